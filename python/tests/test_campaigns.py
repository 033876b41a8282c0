import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import pgts

ARMS = ["a", "b", "c"]
ROWS = 4000


@pytest.fixture(scope="module")
def customers():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "customer": 2**60 + rng.permutation(ROWS),
            "device": "ios",
            "age": 30,
            "bid": rng.uniform(1, 2, ROWS),
            "offers": [["a", "c"] if n % 4 == 0 else ARMS for n in range(ROWS)],
            "unused": object(),
        }
    )


def test_rows_get_their_arms_as_often_as_their_propensities_say(trained, customers):
    table = trained.choose_frame(ARMS, customers, id="customer")
    assert table.column_names == ["id", "arm", "propensity", "model_version"]
    assert table["id"].to_pylist() == customers.customer.tolist()
    stated, found = trained.choose(ARMS, {"device": "ios", "age": 30}), table.to_pandas()
    assert (found.propensity == found.arm.map(stated.probabilities)).all()
    assert (found.model_version == stated.model_version).all()
    for arm, p in stated.probabilities.items():
        assert abs((found.arm == arm).sum() - ROWS * p) <= 4 * (ROWS * p * (1 - p)) ** 0.5


def test_a_row_s_decision_follows_from_its_key_and_the_seed(trained, customers, tmp_path):
    def arms(table, **options):
        found = pl.DataFrame(trained.choose_frame(ARMS, table, id="customer", **options))
        return found.sort("id")["arm"].to_list()

    plain = customers.drop(columns="unused")
    plain.to_parquet(tmp_path / "customers.parquet")
    expected = arms(customers)
    for form in (plain[::-1], pl.from_pandas(plain), tmp_path / "customers.parquet"):
        assert arms(form, threads=1) == expected
    assert arms(customers, seed=5) == arms(plain[::-1], seed=5) != expected
    first, second = (trained.choose_frame(ARMS, plain) for _ in range(2))
    assert first["id"].to_pylist() == list(range(ROWS)) and first["arm"] != second["arm"]


def test_eligibility_values_and_capacities(trained, customers):
    options = {"eligible": "offers", "values": {"a": 1, "b": "bid", "c": 1}, "keep": "bid"}
    table = trained.choose_frame(
        ARMS, customers, "customer", capacity={"b": 500}, draws=256, **options
    )
    found = table.to_pandas()
    given = found[found.arm == "b"]
    assert abs(len(given) - 500) <= 4 * 500**0.5
    assert given.bid.mean() > 1.7 and not (given.index % 4 == 0).any()
    prices = {of["arm"]: of["price"] for of in json.loads(table.schema.metadata[b"pgts"])["arms"]}
    assert prices["b"] > 0 == prices["a"]


def test_bad_rows_and_empty_frames(trained):
    frame = {"age": [30, np.inf, 31], "device": ["ios"] * 3}
    with pytest.raises(ValueError, match=r"row 1: .*age"):
        trained.choose_frame(ARMS, frame)
    with pytest.warns(UserWarning, match="1 bad row"):
        assert trained.choose_frame(ARMS, frame, skip_bad_lines=True)["id"].to_pylist() == [0, 2]
    with pytest.raises(TypeError, match="'capcity'"):
        trained.choose_frame(ARMS, frame, capcity={"a": 1})
    assert len(trained.choose_frame(ARMS, pa.table(frame)[:0])) == 0
    assert len(pgts.Bandit().choose_frame(ARMS, frame)) == 3
