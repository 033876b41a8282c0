"""Python's objects mean the same however they come, and whatever came in the calls before."""

import enum
import pickle
import random
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

import pgts


def test_no_call_sees_what_an_earlier_one_was_given():
    """The same objects are changed in place between calls, one small step at a time."""
    bandit, rng = pgts.Bandit(seed=1), random.Random(1)
    values = [None, True, False, 0, 1, 1.0, 2.5, "", "x", "true", "é" * 200, [], ["x"], ["x", "y"]]
    values += [[1.0], [1.0, 2.0], [2, 1]]
    arms, context = {"a": {}, "b": {}}, {}

    def typed(features):
        return [(name, value, isinstance(value, bool)) for name, value in features.items()]

    for _ in range(5000):
        features, name = rng.choice([context, *arms.values()]), rng.choice("fg")
        if (step := rng.random()) < 0.5:
            features[name] = pickle.loads(pickle.dumps(rng.choice(values)))
        elif step < 0.6:
            features.pop(name, None)
        elif step < 0.7 and features.get(name) and isinstance(features[name], list):
            features[name][0] *= 0 if isinstance(features[name][0], str) else -2
        elif step < 0.9:
            arm = rng.choice("abcd")
            arms[arm] = arms.pop(arm, {})
        elif len(arms) > 1:
            del arms[rng.choice(list(arms))]
        decision = bandit.choose(arms, context)
        assert typed(decision.context) == typed(context)
        assert [(a, typed(f)) for a, f in decision.arms.items()] == [
            (a, typed(f)) for a, f in arms.items()
        ]
        if step > 0.97:
            assert bandit.choose(list(arms)).arms == {arm: {} for arm in arms}


def test_a_value_that_changes_its_dictionary_while_it_is_read():
    class Meddling(Decimal):
        def __float__(self):
            context.clear()
            return 2.0

    context = {"a": 1, "b": Meddling(), "c": "x"}
    assert pgts.Bandit().choose(["a"], context).context == {"a": 1, "b": 2, "c": "x"}


def test_an_integer_id_means_its_digits_everywhere():
    big = 2**70 + 1
    by_number, by_text = pgts.Bandit(seed=1), pgts.Bandit(seed=1)
    for bandit, (a, b, c) in ((by_number, (7, np.int64(8), big)), (by_text, ("7", "8", str(big)))):
        page = bandit.choose([a, b, c], k=3, values={a: 1, b: 2, c: 3}, min_share={a: 0})
        bandit.learn(page, 1, arm=b)
        bandit.learn_batch([page, page], [1, 0], arms=[c, None])
        bandit.observe(a, successes=1)
        bandit.observe_batch({"arm": [a, b, c], "reward": [0, 1, 1]})
        bandit.retire(a)
    assert by_number.to_bytes() == by_text.to_bytes()
    assert [(of.arm, of.successes) for of in sorted(by_number.totals().arms, key=str)] == [
        (str(big), 2),
        ("8", 2),
    ]
    one = uuid.UUID(int=7)
    for arms in (range(7, 9), np.array([7, 8]), pd.Series([7.0, 8.0]), pl.Series([7, 8]), {8, 7}):
        assert list(by_number.choose(arms).arms) == ["7", "8"]
    assert list(by_number.choose([one, Decimal(101)]).arms) == [str(one), "101"]


@pytest.mark.parametrize(
    "kind", ["csr_matrix", "dok_matrix", "coo_array", "dok_array", "lil_array"]
)
def test_a_sparse_row_is_a_context(kind):
    row, bandit = getattr(scipy.sparse, kind)(np.array([[0, 1.5, 0]])), pgts.Bandit()
    assert bandit.choose(["a"], row).context == {"x0": 0, "x1": 1.5, "x2": 0}
    assert bandit.choose_batch(["a"], row)[0].context == {"x0": 0, "x1": 1.5, "x2": 0}
    with pytest.raises(ValueError, match="must be one row"):
        bandit.choose(["a"], getattr(scipy.sparse, kind)(np.eye(2)))


def test_lists_and_vectors_in_every_form():
    class Topic(enum.StrEnum):
        TECH = "tech"

    def read(value):
        return pgts.Bandit().choose(["a"], {"x": value}).context["x"]

    words = ["food", "tech"]
    for form in (list, tuple, set, np.array, pd.Series, pl.Series):
        assert read(form(words)) == words
    assert (read([Topic.TECH]), read(Topic.TECH), read(()), read(np.empty(0))) == (
        ["tech"],
        "tech",
        [],
        [],
    )
    matrix = np.array([[1.0, 9], [2, 9]])
    for vector in (
        [1, 2.0],
        (1, 2),
        matrix[:, 0],
        np.float32([1, 2]),
        np.int8([1, 2]),
        pl.Series([1, 2]),
    ):
        assert read(vector) == [1, 2]
    assert read(np.array([1, 2], ">f8")) == [1, 2]
    for bad in (matrix, np.ma.array([1.0, 2], mask=[0, 1]), [True], ["a", None], {1.0, 2.0}):
        with pytest.raises((TypeError, ValueError), match='"x"'):
            read(bad)


def test_a_catalog_decides_as_its_arms_do(trained):
    arms = {"a": {"topic": "tech", "tags": ["new"]}, "b": {}, 7: {"price": 2}}
    catalog = pickle.loads(pickle.dumps(pgts.Catalog(arms, max_share={"a": 0.2})))
    twin = pgts.Bandit.from_bytes(trained.to_bytes(), resume=True)
    assert trained.choose(catalog, {"age": 3}) == twin.choose(
        arms, {"age": 3}, max_share={"a": 0.2}
    )
    assert trained.choose(catalog.select([7, "b"])) == twin.choose({7: arms[7], "b": {}})
    assert trained.choose(catalog, values={"a": 0, "b": 0, 7: 1}).arm == "7"
    assert trained.predict(catalog) == trained.predict(arms)
    assert (len(catalog), list(catalog), 7 in catalog, "z" in catalog) == (
        3,
        ["a", "b", "7"],
        True,
        False,
    )
    with pytest.raises(ValueError, match='"z"'):
        catalog.select(["z"])
    with pytest.raises(ValueError, match="price"):
        pgts.Catalog({"a": {"price": np.nan}})


def test_shares_bound_probabilities(trained):
    ios = {"device": "ios", "age": 30}
    bounded = trained.choose(["a", "b", "c"], ios, min_share={"c": 0.2}, max_share={"a": 0.1})
    assert bounded.probabilities == pytest.approx({"a": 0.1, "b": 0.7, "c": 0.2})
    with pytest.raises(ValueError, match="cannot all hold"):
        trained.choose(["a", "b"], min_share={"a": 0.6, "b": 0.6})


def test_a_subclass_may_have_a_constructor_of_its_own():
    class Shop(pgts.Bandit):
        def __init__(self, name, *, start=True):
            if start:
                super().__init__(floor=1)
            self.name = name

    assert Shop("north").choose(["a", "b"]).propensity == 0.5
    with pytest.raises(RuntimeError, match="__init__ was not called"):
        Shop("south", start=False).choose(["a"])
