"""The same data gives the same features and the same model from every kind of table."""

import datetime
import struct
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import pgts

BIG = 2**53 + 1
ROWS = [
    {
        "shop": BIG,
        "country": "NA",
        "tags": ["x", "y"],
        "query": [0.5, 1.0],
        "user": {"age": 31, "os": "ios"},
    },
    {"shop": None, "country": None, "tags": [], "query": None, "user": {"age": None, "os": "web"}},
    {"shop": BIG - 1, "country": "null", "tags": None, "query": [0.0, -1.0], "user": None},
]
CONTEXTS = [
    {
        "shop": str(BIG),
        "country": "NA",
        "tags": ["x", "y"],
        "query": [0.5, 1],
        "user.age": 31,
        "user.os": "ios",
    },
    {"shop": None, "country": None, "tags": [], "query": None, "user.age": None, "user.os": "web"},
    {
        "shop": str(BIG - 1),
        "country": "null",
        "tags": None,
        "query": [0, -1],
        "user.age": None,
        "user.os": None,
    },
]


def duckdb_relation(rows):
    return pytest.importorskip("duckdb").from_arrow(pa.Table.from_pylist(rows))


def in_uneven_chunks(rows):
    table = pa.Table.from_pylist(rows)
    chunks = ([c[: n % 4], c[n % 4 :]] for n, c in enumerate(table.combine_chunks().columns))
    columns = (pa.chunked_array([part.combine_chunks() for part in parts]) for parts in chunks)
    return dict(zip(table.column_names, columns, strict=True))


def dictionary_encoded(rows):
    table = pa.Table.from_pylist(rows)
    at = table.column_names.index("country")
    return table.set_column(at, "country", table["country"].dictionary_encode())


KINDS = {
    "rows": list,
    "pandas": lambda rows: pd.DataFrame(rows, dtype=object).astype(
        {"shop": "Int64", "country": "str"}
    ),
    "pandas category": lambda rows: pd.DataFrame(rows, dtype=object).astype(
        {"shop": "category", "country": "category"}
    ),
    "pandas on arrow": lambda rows: pa.Table.from_pylist(rows).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": lambda rows: pl.DataFrame(rows).cast(
        {"country": pl.Categorical, "query": pl.Array(pl.Float32, 2)}
    ),
    "arrow": pa.Table.from_pylist,
    "arrow dictionary": dictionary_encoded,
    "arrow chunks": in_uneven_chunks,
    "arrow reader": lambda rows: pa.Table.from_pylist(rows).to_reader(2),
    "duckdb": duckdb_relation,
}


@pytest.mark.parametrize("kind", KINDS)
def test_types_survive(kind):
    decisions = pgts.Bandit().choose_batch(["a"], KINDS[kind](ROWS), categorical="shop")
    assert [decision.context for decision in decisions] == CONTEXTS


@pytest.mark.parametrize("kind", KINDS)
def test_a_frame_teaches_what_single_calls_do(kind):
    rows = [row | {"arm": BIG + n % 2, "reward": n % 4 == 0} for n, row in enumerate(ROWS * 8)]
    framed, single = pgts.Bandit(seed=1), pgts.Bandit(seed=1)
    framed.observe_batch(KINDS[kind](rows), context=list(ROWS[0]), categorical="shop")
    decisions = [
        pgts.Bandit().choose([row["arm"]], c) for row, c in zip(rows, CONTEXTS * 8, strict=True)
    ]
    single.learn_batch(decisions, [row["reward"] for row in rows])
    # Only the decisions have propensities, which a model file keeps for `compare`.
    assert framed.totals() == single.totals()
    for context in CONTEXTS:
        assert framed.predict([BIG, BIG + 1], context) == single.predict([BIG, BIG + 1], context)
    trained = pgts.train(KINDS[kind](rows), context=list(ROWS[0]), categorical="shop")
    assert trained.totals().arms == single.totals().arms
    assert trained.totals().context_features == single.totals().context_features


def test_pandas_needs_no_pyarrow(run):
    script = """
        import sys
        sys.modules["pyarrow"] = None
        import pandas as pd, polars as pl, pgts

        frame = pd.DataFrame({"reward": [1, 0], "os": ["NA", None]})
        frame["arm"] = pd.array([2**53 + 1, 7], "Int64")
        frame["at"] = pd.to_datetime(["1970-01-02", "1970-01-03"], utc=True)
        bandit = pgts.train(frame, context="os", time="at")
        totals = bandit.totals()
        print([of.arm for of in totals.arms], totals.context_features[0].categories, totals.period)
        print(pl.DataFrame(bandit.choose_frame(["a"], frame))["arm"].to_list())
    """
    assert run("-c", script).stdout.splitlines() == [
        "['9007199254740993', '7'] ['NA'] (86400.0, 172800.0)",
        "['a', 'a']",
    ]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("cell", "spelling"),
    [
        (Decimal(101), "101"),
        (Decimal(10**30 + 1), str(10**30 + 1)),
        (uuid.UUID(int=7), str(uuid.UUID(int=7))),
        (7.0, "7"),
        (b"sku-1", "sku-1"),
        (datetime.date(2024, 3, 1), "2024-03-01"),
    ],
)
def test_ids_keep_their_spelling(make, cell, spelling):
    assert pgts.train(make({"arm": [cell], "reward": [1]})).totals().arms[0].arm == spelling


def contexts(table):
    return [decision.context for decision in pgts.Bandit().choose_batch(["a"], table)]


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(
    ("cell", "seconds"),
    [(datetime.timedelta(days=1, milliseconds=500), 86_400.5), (datetime.time(1, 2, 3), 3723)],
)
def test_durations_and_times_of_day_are_seconds(make, cell, seconds):
    assert contexts(make({"wait": [cell, None]})) == [{"wait": seconds}, {"wait": None}]
    assert pgts.Bandit().choose(["a"], {"wait": cell}).context == {"wait": seconds}


@pytest.mark.parametrize(
    "cells", [[[], []], [{"age": 31, "city": None}], [{"tags": []}], [{"a": {"b": None}}]]
)
def test_polars_nulls_inside_a_column_are_read_as_pyarrows(cells):
    assert contexts(pl.DataFrame({"x": cells})) == contexts(pa.table({"x": cells}))


def test_a_wide_integer_spoils_no_other_column(tmp_path):
    wide = pl.Series([5], dtype=pl.Int128)
    columns = {"arm": "a", "reward": 1, "hash": wide, "hashes": wide.implode()}
    pl.DataFrame(columns | {"wait": datetime.timedelta(seconds=3)}).write_parquet(tmp_path / "log")
    kept = pgts.Bandit().choose_frame(["a"], tmp_path / "log", keep="wait")
    assert kept["wait"].to_pylist() == [datetime.timedelta(seconds=3)]
    with pytest.raises(ValueError, match="`hash` holds 128-bit integers"):
        pgts.train(tmp_path / "log", context="hash")


def test_periods_in_a_file_are_not_taken_for_seconds(tmp_path):
    day = pd.period_range("2026-01-01", periods=2, freq="D")
    pd.DataFrame({"arm": "a", "reward": [0, 1], "day": day}).to_parquet(tmp_path / "log")
    assert pgts.train(tmp_path / "log").totals().trials == 2
    with pytest.raises(ValueError, match="`day` holds pandas' periods"):
        pgts.train(tmp_path / "log", time="day")


def test_int96_times_keep_their_century(tmp_path):
    times = [datetime.datetime(year, 1, 1) for year in (1600, 2024, 9999)]
    table = pa.table({"at": times, "all": [[time] for time in times]})
    for has_schema in (True, False):
        pq.write_table(
            table, tmp_path / "t", use_deprecated_int96_timestamps=True, store_schema=has_schema
        )
        kept = pgts.Bandit().choose_frame(["a"], tmp_path / "t", keep=["at", "all"])
        assert kept.select(["at", "all"]).to_pydict() == table.to_pydict()


def test_a_damaged_page_is_refused(tmp_path):
    table, path = pa.table({"arm": ["a"], "reward": [1], "price": [1.5]}), tmp_path / "log"
    pq.write_table(table, path, write_page_checksum=True, compression="none")
    assert pgts.train(path, context="price").totals().trials == 1
    path.write_bytes(path.read_bytes().replace(struct.pack("d", 1.5), struct.pack("d", 3), 1))
    with pytest.raises(ValueError, match="checksum"):
        pgts.train(path, context="price")


def test_spark_vectors_are_vectors():
    sparse = {"type": 0, "size": 3, "indices": [2], "values": [0.5]}
    dense = {"type": 1, "size": None, "indices": None, "values": [1.0, 2.0, 3.0]}
    expected = [{"v": [0, 0, 0.5]}, {"v": [1, 2, 3]}, {"v": None}]
    assert contexts(pa.table({"v": [sparse, dense, None]})) == expected
    assert contexts(pd.DataFrame({"v": [sparse, dense, None]})) == expected
    for change, cause in [({"indices": [3]}, "do not agree"), ({"size": 2**18}, "at most 4,096")]:
        with pytest.raises(ValueError, match=cause):
            contexts(pa.table({"v": [sparse | change]}))


def test_a_matrix_in_a_column_is_a_vector_and_unused_columns_may_hold_anything():
    log = {"arm": ["a", "b"], "reward": [0, 1], "v": np.eye(2), "odd": [object(), 1j]}
    assert [f.name for f in pgts.train(log, context="v").totals().context_features] == ["v"]
    assert pgts.Bandit().choose_batch(["a"], {"v": np.eye(2)})[1].context == {"v": [0, 1]}


@pytest.mark.parametrize("make", [list, np.array, pd.Series, pd.Categorical, pl.Series, pa.array])
def test_fit_takes_yes_and_no(make):
    x, answers = {"x": [1.0, 2, 3, 4]}, ["No", "yes", "NO", "Yes"]
    options = {"seed": 1, "prior_sd": 1, "threads": 1}
    expected = pgts.fit(x, [0, 1, 0, 1], **options).draws
    assert np.array_equal(pgts.fit(x, make(answers), **options).draws, expected)
    assert np.array_equal(pgts.fit(x | {"y": make(answers)}, "y", **options).draws, expected)
    with pytest.raises(ValueError, match="`maybe`"):
        pgts.fit(x, make([*answers[:3], "maybe"]))


def test_pandas_indexes_that_disagree_are_refused():
    data = pd.DataFrame({"x": [1.0, 2, 3, 4], "y": [0, 1, 0, 1], "n": 1})
    for arguments in ((data[["x"]][::-1], data.y), (data[["x"]], data.y, data.n[::-1])):
        with pytest.raises(ValueError, match="different indexes"):
            pgts.fit(*arguments)
    with pytest.raises(ValueError, match="different indexes"):
        pgts.train({"arm": data.x, "reward": data.y[::-1]})
