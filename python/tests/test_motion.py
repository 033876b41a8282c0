"""A world that moves, through `train`, `diagnostics` and `inspect`."""

import numpy as np
import pandas as pd
import pytest

import pgts

ROWS = 80_000


@pytest.fixture(scope="module")
def launched():
    """`new` is a fifth better throughout, and gets most of the traffic only after rates fell."""
    rng, done = np.random.default_rng(1), np.arange(ROWS) / ROWS
    new = rng.random(ROWS) < np.where(done < 0.5, 0.1, 0.9)
    reward = rng.random(ROWS) < (0.2 - 0.1 * done) * np.where(new, 1.2, 1)
    log = pd.DataFrame({"arm": np.where(new, "new", "old"), "reward": reward})
    assert log.groupby("arm").reward.mean().idxmax() == "old"
    return pgts.train(log.assign(time=1.7e9 + 28 * 86_400 * done), time="time", seed=1)


def test_train_serves_the_arm_that_was_better_at_every_moment(launched):
    assert launched.choose(["old", "new"]).probabilities["new"] > 0.9
    now = launched.predict(["old", "new"], level=0.99)
    assert now["new"].low < 0.12 < now["new"].high


def test_the_tide_and_the_levels_are_shown(launched):
    assert launched.diagnostics().motion.tide > 0.03
    levels = launched.levels()
    assert [moment.time for moment in levels] == sorted(moment.time for moment in levels)
    errors = [abs(each.rates["old"] - (0.2 - 0.1 * each.trials / ROWS)) for each in levels[10:]]
    assert np.mean(errors) < 0.015

    found = pgts.inspect(launched)
    assert (found.motion, len(found.levels)) == (launched.diagnostics().motion, len(levels))


def test_a_log_in_any_order_gives_the_model_of_the_sorted_one():
    rng, done = np.random.default_rng(3), np.arange(20_000) / 20_000
    log = pd.DataFrame({"arm": rng.random(len(done)) < done, "time": 1.7e9 + 86_400 * done})
    log["reward"] = rng.random(len(done)) < 0.3 - 0.2 * done
    shuffled = pgts.train(log.sample(frac=1, random_state=1), time="time", any_order=True, seed=1)
    assert shuffled.diagnostics().motion.tide > 0
    assert shuffled.to_bytes() == pgts.train(log, time="time", seed=1).to_bytes()


def test_a_log_that_is_grouped_by_outcome_invents_no_motion():
    rng, rates = np.random.default_rng(2), np.array([0.054, 0.042, 0.029])
    arm = rng.integers(3, size=ROWS)
    log = pd.DataFrame({"arm": arm, "reward": rng.random(ROWS) < rates[arm]})
    log["time"] = 1.7e9 + 10 * np.arange(ROWS)
    for order in (["reward", "time"], ["day", "reward", "time"]):
        grouped = log.assign(day=log.time // 86_400).sort_values(order, ascending=False)
        bandit = pgts.train(grouped, time="time", any_order=True, seed=1)
        found = [each.rate for each in bandit.predict([0, 1, 2])]
        assert found == pytest.approx(rates, abs=4 * (0.054 * 3 / ROWS) ** 0.5)
        assert bandit.totals().period == (log.time.min(), log.time.max())
