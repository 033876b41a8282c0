import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import pgts

CONTEXT = ["age", "device", "member"]


def rows_of(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


KINDS = {
    "columns": dict,
    "rows": rows_of,
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas category": lambda columns: pd.DataFrame(columns).astype({"device": "category"}),
    "polars": pl.DataFrame,
    "polars category": lambda columns: pl.DataFrame(columns).cast({"device": pl.Categorical}),
    "arrow": lambda columns: pl.DataFrame(columns).to_arrow(),
}


@pytest.fixture(params=KINDS)
def kind(request):
    if request.param == "arrow":
        pytest.importorskip("pyarrow")
    return KINDS[request.param]


def test_a_batch_chooses_as_single_calls_do(kind):
    columns = {"age": [31, None, 5], "device": ["ios", "web", None], "member": [None, True, False]}
    batch = pgts.Bandit(seed=1).choose_batch(["a", "b"], kind(columns), k=2)
    single = pgts.Bandit(seed=1)
    assert batch == [single.choose(["a", "b"], row, k=2) for row in rows_of(columns)]


def test_a_log_teaches_what_its_decisions_do(kind, ads):
    from_log, from_decisions = pgts.Bandit(seed=1), pgts.Bandit(seed=1)
    from_log.observe_batch(kind(ads), context=CONTEXT)
    chooser = pgts.Bandit()
    decisions = [chooser.choose([row["arm"]], {n: row[n] for n in CONTEXT}) for row in rows_of(ads)]
    from_decisions.learn_batch(decisions, ads["reward"])
    assert from_log.totals().successes == sum(ads["reward"])
    # Only the decisions have propensities, which a model file keeps for `compare`.
    assert from_log.totals() == from_decisions.totals()
    arms = sorted(set(ads["arm"]))
    for decision in decisions[:20]:
        assert from_log.predict(arms, decision.context) == from_decisions.predict(
            arms, decision.context
        )


def test_every_role_of_a_log():
    log = {"item": [2**60 + 1], "clicks": [3], "views": [40], "zip": [75.0], "price": [2.5]}
    log |= {"place": [1], "at": pd.to_datetime(["1970-01-02T01:00+01:00"])}
    batch, single = pgts.Bandit(seed=1), pgts.Bandit(seed=1)
    roles = {"arm": "item", "successes": "clicks", "trials": "views", "slot": "place", "time": "at"}
    batch.observe_batch(
        pd.DataFrame(log), **roles, context="zip", features="price", categorical="zip"
    )
    single.observe(
        str(2**60 + 1), {"price": 2.5}, {"zip": "75"}, successes=3, trials=40, slot=1, time=86_400
    )
    assert batch.to_bytes() == single.to_bytes()


def test_a_polars_time_column_is_not_a_feature():
    frame = pl.DataFrame({"at": [1500], "age": [3]}).cast({"at": pl.Datetime("ms", "Asia/Tokyo")})
    [decision] = pgts.Bandit().choose_batch(["a"], frame, time="at")
    assert (decision.time, decision.context) == (1.5, {"age": 3})


@pytest.mark.parametrize("matrix", [np.array, scipy.sparse.csr_array, list])
def test_matrices_as_contexts(matrix):
    decisions = pgts.Bandit().choose_batch(["a"], matrix([[1, 0], [0, 2]]))
    assert [d.context for d in decisions] == [{"x0": 1, "x1": 0}, {"x0": 0, "x1": 2}]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, rows_of])
def test_arms_from_a_frame(make):
    decision = pgts.Bandit().choose(make({"arm": [7, 8], "price": [1.5, None]}))
    assert decision.arms == {"7": {"price": 1.5}, "8": {"price": None}}
    with pytest.raises(ValueError, match="'7' is offered twice"):
        pgts.Bandit().choose(make({"arm": [7, 7]}))


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("reward", 7, "row 250: successes is 7"),
        ("reward", None, "row 250: successes is NaN"),
        ("arm", None, "row 250 has no arm"),
        ("age", np.inf, 'row 250: feature "age"'),
        ("age", "old", "column 'age' mixes numbers"),
    ],
)
def test_one_bad_row_refuses_the_whole_log(trained, ads, column, cell, message):
    before, log = trained.to_bytes(), rows_of(ads)
    log[250][column] = cell
    with pytest.raises(ValueError, match=message):
        trained.observe_batch(log, context=CONTEXT)
    assert trained.to_bytes() == before


def test_a_batch_of_rankings_names_the_decision_at_fault(trained):
    good, bad = trained.choose(["a", "b"], k=2), pgts.Bandit().choose(["a"], {"age": "old"})
    with pytest.raises(ValueError, match=r"row 2: .* has been a number"):
        trained.learn_batch([good, good, bad], [1, 0, 0])
    trained.learn_batch([good, good], [1, 0], arms=["b", None])
    assert [(of.trials, of.successes) for of in trained.totals().arms[:2]] == [(302, 30), (302, 32)]


@pytest.mark.parametrize(
    ("log", "message"),
    [
        ({"arm": ["a"], "click": [1]}, "no column 'reward'; it has 'arm', 'click'"),
        ({"arm": ["a"], "reward": [1, 0]}, "from 1 to 2 values"),
        (pd.DataFrame([["a", 1, 1]], columns=["arm", "reward", "reward"]), "comes twice"),
        (pl.LazyFrame({"arm": ["a"]}), "collect"),
    ],
)
def test_unusable_tables(log, message):
    with pytest.raises((ValueError, TypeError), match=message):
        pgts.Bandit().observe_batch(log)
