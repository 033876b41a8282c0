import copy
import json
import pickle
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pytest

import pgts

ARMS = ["a", "b", "c"]
IOS = {"device": "ios", "age": 30}


def ids(bandit):
    return [bandit.choose(ARMS, IOS).id for _ in range(5)]


def test_it_learns_the_best_arm_of_each_context():
    bandit, rng = pgts.Bandit(seed=1), np.random.default_rng(1)
    best = {"ios": "a", "web": "c"}
    for device in rng.choice(list(best), 1500):
        decision = bandit.choose(ARMS, context={"device": device})
        bandit.learn(decision, reward=rng.random() < (0.6 if decision.arm == best[device] else 0.1))
    for device, arm in best.items():
        assert bandit.choose(ARMS, {"device": device}).probabilities[arm] > 0.9
    assert bandit.totals().trials == 1500


def test_arms_are_served_as_often_as_their_probabilities_say(trained):
    decisions = [trained.choose(ARMS, IOS) for _ in range(4000)]
    served, probabilities = Counter(d.arm for d in decisions), decisions[0].probabilities
    assert 0.1 < probabilities["a"] < 0.9
    assert all(d.propensity == probabilities[d.arm] for d in decisions)
    for arm, p in probabilities.items():
        assert abs(served[arm] - 4000 * p) <= 4 * (4000 * p * (1 - p)) ** 0.5


def test_a_decision_keeps_what_it_was_given_through_json_and_pickle():
    arms = {"a": {"topic": "tech", "price": 0.1 + 0.2}, "é": {"new": True, "price": None}}
    values = {"a": 2.0, "é": 1.0}
    decision = pgts.Bandit().choose(arms, IOS, k=2, values=values, time=17.5)
    for same in (pgts.Decision.from_json(decision.to_json()), pickle.loads(pickle.dumps(decision))):
        assert (same, hash(same), same.ranking) == (decision, hash(decision), decision.ranking)
        assert (same.arms, same.context, same.values, same.time) == (arms, IOS, values, 17.5)
        other = pgts.Bandit()
        other.learn(same, 1)
        assert other.totals().arms[decision.arm].successes == 1


def test_a_ranking_learns_the_click_and_the_other_slots(trained):
    decision = trained.choose(["x", "y", "z", "w"], k=3)
    shown = [slot.arm for slot in decision.ranking]
    assert shown[0] == decision.arm
    assert pickle.loads(pickle.dumps(decision.ranking)) == decision.ranking
    for slot in decision.ranking:
        assert slot.propensity == slot.probabilities[slot.arm]
        assert sum(slot.probabilities.values()) == pytest.approx(1)
    trained.learn(decision, reward=1, arm=shown[1])
    totals = trained.totals().arms
    assert [(totals[arm].trials, totals[arm].successes) for arm in shown] == [
        (1, 0),
        (1, 1),
        (1, 0),
    ]


def test_values_outweigh_rates(trained):
    assert trained.choose(ARMS, IOS, values={"a": 1, "b": 1, "c": 1000}).probabilities["c"] == 1
    with pytest.raises(ValueError, match='"c" is not in values'):
        trained.choose(ARMS, IOS, values={"a": 1, "b": 1})


def test_estimates_agree_with_the_counts(trained):
    estimates = trained.predict(ARMS, IOS, level=0.9)
    assert estimates["a"] == estimates[0]
    # The posterior sd is about sqrt(0.1 × 0.9 / 300) = 0.017, and the pool has 64 draws.
    assert estimates["a"].rate == pytest.approx(0.1, abs=0.012)
    assert estimates["a"].low < 0.1 < estimates["a"].high
    assert estimates["c"].chance_best == 0


def test_every_setting_reaches_the_engine_and_its_file():
    scales = pgts.PriorScales(
        shared_constant=1,
        shared_slope=2,
        arm_constant=3,
        arm_slope=4,
        slot=5,
        feature_slope=6,
        arm_residual=7,
    )
    given = {"draws": 16, "floor": 0.3, "exploration": 0.9, "max_rows": 500, "prior": scales}
    given |= {"half_life": pgts.Span.events(100), "retire_after": pgts.Span.seconds(60)}
    bandit = pgts.Bandit(**given | {"retire_after": timedelta(minutes=1)})
    assert copy.copy(bandit).settings == pgts.Settings(**given)
    assert min(bandit.choose(ARMS).probabilities.values()) >= 0.1 - 1e-12
    assert repr(pgts.Bandit(floor=0.5)) == "Bandit(floor=0.5)"


def test_the_clock_is_read_only_by_a_bandit_that_needs_it():
    assert pgts.Bandit().choose(ARMS).time is None
    bandit, before = pgts.Bandit(half_life=timedelta(hours=1)), time.time()
    decided = bandit.choose(ARMS).time
    bandit.observe("a", successes=1)
    assert before - 1e-3 <= decided <= bandit.totals().period[0] <= time.time() + 1e-3


@pytest.mark.parametrize(
    "moment",
    [86_400, datetime(1970, 1, 2), datetime(1970, 1, 2, tzinfo=UTC), np.datetime64("1970-01-02")],
)
def test_times_in_every_form(moment):
    assert pgts.Bandit().choose(ARMS, time=moment).time == 86_400


def test_refresh_lets_time_pass_and_retire_drops_arms():
    bandit = pgts.Bandit(seed=1, retire_after=pgts.Span.seconds(100))
    for arm, moment in (("a", 0), ("b", 50), ("c", 60)):
        bandit.observe(arm, successes=1, trials=9, time=moment)
    version = bandit.diagnostics().model_version
    bandit.refresh(time=120)
    bandit.retire("b")
    assert [totals.arm for totals in bandit.totals().arms] == ["c"]
    assert bandit.diagnostics().model_version == version + 2


def test_numpy_and_other_types_mean_what_plain_ones_do():
    given = {"n": np.int8(3), "f": np.float32(0.5), "b": np.True_, "s": np.str_("x")}
    context = MappingProxyType(given | {"d": Decimal("1.5")})
    decision = pgts.Bandit().choose(np.array(ARMS), context)
    assert decision.context == {"n": 3, "f": 0.5, "b": True, "s": "x", "d": 1.5}
    assert decision.context["b"] is True
    assert pgts.Bandit().choose(ARMS, np.array([1.0, 2.0])).context == {"x0": 1, "x1": 2}


def test_seeds():
    assert (
        ids(pgts.Bandit(seed=1)) == ids(pgts.Bandit(seed=np.uint8(1))) != ids(pgts.Bandit(seed=2))
    )
    assert ids(pgts.Bandit()) != ids(pgts.Bandit())
    rng = np.random.default_rng(1)
    first = ids(pgts.Bandit(rng))
    assert first == ids(pgts.Bandit(np.random.default_rng(1))) != ids(pgts.Bandit(rng))


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda bandit: pickle.loads(pickle.dumps(bandit)),
        lambda bandit: pgts.Bandit.from_bytes(bandit.to_bytes()),
    ],
)
def test_a_copy_knows_the_same_but_explores_and_learns_apart(trained, duplicate):
    first, second = duplicate(trained), duplicate(trained)
    assert first.predict(ARMS, IOS) == trained.predict(ARMS, IOS)
    assert len({*ids(first), *ids(second), *ids(trained)}) == 15
    first.observe("a", successes=1)
    assert (first.totals().trials, trained.totals().trials) == (901, 900)


class Tagged(pgts.Bandit):
    tag = None


def test_a_subclass_is_pickled_whole():
    bandit = Tagged()
    bandit.tag = "home page"
    same = pickle.loads(pickle.dumps(bandit))
    assert (type(same), same.tag) == (Tagged, "home page")


def test_a_resumed_bandit_goes_on_exactly(trained, tmp_path):
    path = tmp_path / "model.pgts"
    trained.save(path)
    resumed = pgts.Bandit.load(path, resume=True)
    assert ids(pgts.Bandit.load(path)) != ids(pgts.Bandit.load(path, resume=True))
    for bandit in (trained, resumed):
        for _ in range(100):
            bandit.learn(bandit.choose(ARMS, IOS), 1)
    assert resumed.to_bytes() == trained.to_bytes()


def test_a_file_of_the_first_format_is_read_and_saved_with_nothing_lost(root, tmp_path):
    fixture = root / "crates/pgts/tests/fixtures/model-v1.pgts"
    bandit = pgts.Bandit.load(fixture, resume=True)
    counts = [bandit.totals().trials, bandit.totals().successes, bandit.diagnostics().rows]
    assert counts == json.loads(fixture.with_suffix(".json").read_text())[-3:]
    bandit.save(tmp_path / "again")
    again = pgts.Bandit.load(tmp_path / "again", resume=True)
    assert (again.totals(), again.settings) == (bandit.totals(), bandit.settings)
    assert again.to_bytes() == bandit.to_bytes()


def test_diagnostics_name_misspelt_and_omitted_features(trained):
    trained.choose(ARMS, {"device": "ios", "age": 30})
    for _ in range(3):
        trained.choose({"a": {"price": 2}}, {"devise": "ios", "age": 30})
    state = trained.diagnostics()
    assert state.unknown_features == {"devise": 3, "arm.price": 3}
    assert (state.missing_features, state.delays) == ({"device": 3}, None)


def test_missing_and_damaged_files(trained, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        pgts.Bandit.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError):
        trained.save(tmp_path / "absent" / "model")
    (tmp_path / "short").write_bytes(trained.to_bytes()[:-9])
    with pytest.raises(ValueError, match="cut short"):
        pgts.Bandit.load(tmp_path / "short")
