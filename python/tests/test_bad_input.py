"""Each argument of each call gets each awkward value. A Rust panic would be a BaseException."""

import inspect
import zlib
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import pgts

SCALARS = [
    *[None, True, 0, -1, 7, 2**63, 10**400, 0.5, -0.0, 1e-320, 1e308, np.nan, -np.inf, 1j],
    *["", "a", "\0", "\ud800", "é" * 2000, b"a", object(), Decimal("sNaN"), pd.NA, pd.NaT],
    *[datetime.min, timedelta(0), np.datetime64("NaT", "s"), np.timedelta64(1, "s"), np.float16(2)],
]
AWKWARD = [
    *SCALARS,
    *([value, value] for value in SCALARS),
    *({"a": value} for value in SCALARS),
    *({"a": {"x": value}} for value in SCALARS),
    *({"arm": ["a", "b"], "reward": [0, 1], "x": [value, value]} for value in SCALARS),
    *({"arm": ["a", value], "reward": [0, value], "x": [0, 1]} for value in SCALARS),
    *[[], {}, set(), {1: 2}, {"a", 1}, [[]], [[1], [2, 3]], [{}], [{"x": []}], range(2)],
    *[
        np.empty((0, 1)),
        np.empty((2, 0)),
        np.ones((2, 2, 2)),
        np.array(1),
        np.array([["a"], ["b"]]),
    ],
    *[pd.DataFrame(), pd.Series([1, 2]), scipy.sparse.csr_array((2, 1)), scipy.sparse.eye(2) * 1j],
]
LOG = {"arm": ["a", "b"], "reward": [0, 1], "x": [0.5, 2.0]}
DECISION = pgts.Bandit(seed=1).choose(["a", "b"], {"x": 1.0}, k=2)
FIT = {"X": [[0.0], [1.0]], "y": [0, 1], "draws": 4, "chains": 1, "threads": 1}

METHODS = [
    ("choose", {"arms": ["a"]}),
    ("predict", {"arms": ["a"]}),
    ("compare", {"arms": ["a", "b"]}),
    ("explain", {"arms": ["a", "b"]}),
    ("learn", {"decision": DECISION, "reward": 1}),
    ("observe", {"arm": "a", "successes": 0}),
    ("choose_batch", {"arms": ["a"], "contexts": {"x": [1, 2]}}),
    ("learn_batch", {"decisions": [DECISION] * 2, "rewards": [0, 1]}),
    ("observe_batch", {"log": LOG, "context": "x"}),
    ("observe_batch", {"log": LOG, "time": "x", "slot": "x", "trials": "x"}),
    ("refresh", {}),
    ("retire", {"arms": "a"}),
    ("reseed", {}),
]
FUNCTIONS = [
    (pgts.Bandit, {"draws": 8}),
    (pgts.Bandit.from_bytes, {"data": pgts.Bandit().to_bytes()}),
    (pgts.Bandit.load, {"path": "absent"}),
    (pgts.Decision.from_json, {"text": DECISION.to_json()}),
    (pgts.Catalog, {"arms": ["a"]}),
    (pgts.Catalog(["a"]).select, {"ids": ["a"]}),
    (pgts.polya_gamma, {"b": 1, "c": 0}),
    (pgts.polya_gamma_cdf, {"x": 1, "b": 1, "c": 0}),
    (pgts.polya_gamma_pdf, {"x": 1, "b": 1, "c": 0}),
    (pgts.fit, FIT),
    (pgts.fit, FIT | {"prior_sd": 1}),
    (pgts.simulate, {"policies": "uniform", "rounds": 2, "runs": 1, "threads": 1}),
]


def variations(function, valid):
    for name in inspect.signature(function).parameters:
        for value in AWKWARD:
            # Without these, a simulation takes its long defaults.
            if not (function is pgts.simulate and value is None):
                yield valid | {name: value}


def is_refused(function, arguments, allowed=()):
    try:
        function(**arguments)
    except (ValueError, TypeError, *allowed):
        return True
    except BaseException as error:
        error.add_note(f"with {arguments!r:.400}")
        raise
    return False


@pytest.mark.parametrize(("method", "valid"), METHODS, ids=[name for name, _ in METHODS])
def test_a_refused_call_changes_nothing_and_an_accepted_one_breaks_nothing(method, valid):
    start = pgts.Bandit(seed=1, draws=8)
    start.observe_batch(LOG, context="x")
    saved = start.to_bytes()
    for arguments in variations(getattr(start, method), valid):
        bandit = pgts.Bandit.from_bytes(saved, resume=True)
        if is_refused(getattr(bandit, method), arguments):
            assert method == "choose_batch" or bandit.to_bytes() == saved, arguments
        else:
            probabilities = bandit.choose(["a", "b"], {"x": 1}).probabilities
            assert sum(probabilities.values()) == pytest.approx(1), arguments


@pytest.mark.filterwarnings("ignore::pgts.ConvergenceWarning")
@pytest.mark.parametrize(("function", "valid"), FUNCTIONS, ids=[f.__name__ for f, _ in FUNCTIONS])
def test_functions_raise_only_what_they_promise(function, valid):
    allowed = [OSError] if function.__name__ in ("load", "simulate") else []
    assert sum(is_refused(function, each, allowed) for each in variations(function, valid)) > 0


def test_a_model_file_with_changed_bytes_and_a_matching_checksum(trained):
    body, rng, refused = trained.to_bytes()[:-4], np.random.default_rng(1), 0

    def use(data):
        bandit = pgts.Bandit.from_bytes(data + zlib.crc32(data).to_bytes(4, "little"))
        bandit.learn(bandit.choose(["a", "new"], {"device": "ios"}, time=0), 1)
        bandit.refresh()
        bandit.totals()

    for at in [*range(700), *rng.integers(len(body), size=300)]:
        refused += is_refused(use, {"data": body[:at] + rng.bytes(1) + body[at + 1 :]})
    assert refused > 100


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda b: b.choose("abc"), TypeError, "arms must be a list of ids"),
        (lambda b: b.choose([1.5]), TypeError, "id must be a string or an integer, not float"),
        (lambda b: b.choose([True]), TypeError, "id must be a string or an integer, not bool"),
        (lambda b: b.choose({7: {}, "7": {}}), ValueError, "offered twice"),
        (lambda b: b.choose([]), ValueError, "no arms"),
        (lambda b: b.choose(["a"], {"age": np.nan}), ValueError, '"age" of the context is NaN'),
        (lambda b: b.choose(["a"], {"tags": {"x": 1}}), TypeError, '"tags" must be a number'),
        (lambda b: b.choose(["a"], {"tags": ["x", 1]}), ValueError, "only strings or of only"),
        (lambda b: b.choose(["a"], {"v": [0.5, np.nan]}), ValueError, '"v" .*NaN'),
        (lambda b: b.choose(["a"], {"v": np.ones(5000)}), ValueError, "4096"),
        (lambda b: b.learn(DECISION, 44.47), ValueError, 'outcome="amount"'),
        (lambda b: pgts.Bandit(model="deep"), ValueError, "auto"),
        (lambda b: b.choose(["a"], {"age": "old"}), ValueError, "has been a number"),
        (lambda b: b.learn(DECISION, 7), ValueError, "reward is 7.0, but must be from 0 to 1"),
        (lambda b: b.learn(DECISION, "1"), TypeError, "reward must be a number"),
        (lambda b: b.learn(DECISION, 1, arm="z"), ValueError, "was not shown"),
        (lambda b: pgts.Bandit(half_life=60), TypeError, "Span.events"),
    ],
)
def test_common_mistakes_are_named(trained, call, error, message):
    with pytest.raises(error, match=message):
        call(trained)
