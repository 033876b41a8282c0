"""Amounts, late rewards, and the questions that a bandit answers about what it has learnt."""

import copy
import time
from datetime import timedelta

import numpy as np
import pytest

import pgts

DAY = 86_400


def test_the_model_is_auto_unless_a_prior_fixes_it(root):
    assert pgts.Bandit().settings.model == "auto"
    assert pgts.Bandit(prior=pgts.PriorScales()).settings.model == "linear"
    with pytest.raises(ValueError, match="takes no prior"):
        pgts.Bandit(model="auto", prior=pgts.PriorScales(slot=2))
    stored = pgts.Bandit.load(root / "crates/pgts/tests/fixtures/model-v1.pgts")
    before, trials = stored.settings.model, stored.totals().trials
    stored.upgrade()
    assert (before, stored.settings.model, stored.totals().trials) == ("linear", "auto", trials)


def test_the_new_settings_reach_the_engine_and_its_file():
    given = {"model": "linear", "outcome": "amount", "background": True, "max_coefficients": 5000}
    given["reward_window"] = timedelta(days=7)
    settings = copy.copy(pgts.Bandit(**given)).settings
    assert {name: getattr(settings, name) for name in given} == given
    assert pgts.Bandit(**vars(settings)).settings == settings


def test_amounts_are_ranked_by_their_means_from_events_counts_and_logs():
    """Arm "a" sells twice as often, and "b" earns more: 10 × 0.2 against 50 × 0.1."""
    rng, arms = np.random.default_rng(1), np.tile(["a", "b"], 2000)
    is_a = arms == "a"
    amounts = (rng.random(4000) < np.where(is_a, 0.2, 0.1)) * rng.gamma(
        4, np.where(is_a, 2.5, 12.5)
    )
    single, counted = pgts.Bandit(1, outcome="amount"), pgts.Bandit(1, outcome="amount")
    for arm, amount in zip(arms, amounts, strict=True):
        single.learn(single.choose([arm]), reward=amount)
    for arm in "ab":
        own = amounts[arms == arm]
        counted.observe(arm, successes=np.count_nonzero(own), trials=2000, total=own.sum())
    logged = pgts.train({"arm": arms, "reward": amounts}, outcome="amount", seed=1)
    for bandit in (single, counted, logged):
        bandit.refresh()
        a, b = bandit.predict(["a", "b"])
        assert a.rate > b.rate and a.value_high < b.value_low < b.value
        totals = bandit.totals()
        assert totals.successes == np.count_nonzero(amounts)
        assert totals.total == pytest.approx(amounts.sum())
        assert totals.arms["a"].total == pytest.approx(amounts[is_a].sum())
        # The standard errors of the two means are 5% and 8%.
        assert (a.value, b.value) == pytest.approx(
            (amounts[is_a].mean(), amounts[~is_a].mean()), rel=0.16
        )
        assert bandit.choose(["a", "b"]).probabilities["b"] > 0.95
    for bad in (-1e101, np.nan, np.inf):
        with pytest.raises(ValueError, match="reward"):
            single.learn(single.choose(["a"]), bad)


def test_a_reward_from_before_its_decision_earns_nothing():
    bandit, noon = pgts.Bandit(seed=1, reward_window=timedelta(days=7)), 100.5 * DAY
    statuses = []
    for before in (DAY, 60, 1.5 * DAY, 3, 0.5 * DAY):
        bandit.shown(decision := bandit.choose(["a", "b"], time=noon))
        statuses.append(bandit.reward(decision.id, 1, time=noon - before))
    assert statuses == 3 * ["early"] + 2 * ["accepted"]
    bandit.refresh(time=noon + 8 * DAY)
    assert (bandit.totals().trials, bandit.totals().successes) == (5, 2)


def test_a_window_joins_rewards_and_learns_silence():
    bandit = pgts.Bandit(seed=1, reward_window=timedelta(days=7))
    decisions = [bandit.choose(["a", "b"], time=n) for n in range(10)]
    for decision in decisions:
        bandit.shown(decision)
    assert [bandit.reward(decisions[0].id, 1, time=DAY) for _ in range(2)] == [
        "accepted",
        "duplicate",
    ]
    saved = copy.copy(bandit)
    assert saved.reward(decisions[1].id, 1, time=2 * DAY) == "accepted"
    saved.refresh(time=8 * DAY)
    assert saved.reward(decisions[2].id, 1, time=8 * DAY) == "late"
    assert (saved.totals().trials, saved.totals().successes) == (10, 2)


def test_diagnostics_give_the_curve_of_delays_and_what_the_window_misses():
    """Delays are exponential with a mean of a day, and the window is two days."""
    rng, bandit = np.random.default_rng(1), pgts.Bandit(seed=1, reward_window=2 * DAY)
    times = np.linspace(0, 20 * DAY, 4000)
    decisions = [bandit.choose(["a"], time=at) for at in times]
    events = [(at, n, False) for n, at in enumerate(times)]
    events += [(times[n] + rng.exponential(DAY), n, True) for n in range(0, 4000, 2)]
    for at, n, is_reward in sorted(event for event in events if event[0] <= 20 * DAY):
        if is_reward:
            bandit.reward(decisions[n].id, 1, time=at)
        else:
            bandit.shown(decisions[n])
    state = bandit.diagnostics()
    ages, shares = zip(*state.delays.curve.items(), strict=True)
    # Each tolerance is four standard errors of a share among about 1,600 rewards.
    assert np.interp(DAY, ages, shares) == pytest.approx(np.expm1(-1) / np.expm1(-2), abs=0.045)
    # This is the share that was seen to be late, or a rough trend if that is more.
    assert np.exp(-2) - 0.035 < state.delays.missed < 0.5
    assert 400 <= state.waiting < 600


def test_a_window_reads_the_clock_when_given_no_time():
    bandit, before = pgts.Bandit(reward_window=timedelta(days=7)), time.time()
    decision = bandit.choose(["a"])
    bandit.shown(decision)
    assert (decision.time >= before - 1e-3, bandit.reward(decision.id, 1)) == (True, "accepted")
    with pytest.raises(ValueError, match="reward_window"):
        pgts.Bandit().shown(decision)


def test_compare_names_a_winner_only_when_there_is_one():
    bandit = pgts.Bandit(seed=1)
    for arm, clicks in {"a": 400, "same": 402, "poor": 200}.items():
        bandit.observe(arm, successes=clicks, trials=10_000)
    bandit.refresh()
    clear, level = bandit.compare(["poor", "a"]), bandit.compare(["a", "same"])
    assert (clear.winner, clear.can_stop, level.winner) == ("a", True, None)
    assert clear.arms[1].chance_best > 0.99 and 0.3 < level.arms["a"].chance_best < 0.7
    assert "The winner is a" in repr(clear)


def test_explain_finds_the_feature_behind_a_choice():
    bandit = pgts.Bandit(seed=1)
    for device, best in (("ios", "a"), ("web", "b")):
        for arm in "ab":
            for day in ("mon", "tue"):
                clicks = 200 if arm == best else 50
                bandit.observe(
                    arm, context={"device": device, "day": day}, successes=clicks, trials=2000
                )
    bandit.refresh()
    why = bandit.explain(["a", "b"], {"device": "web", "day": "mon"})
    assert (why.arm, why.runner_up, why.contributions[0].feature) == ("b", "a", "device")
    assert why.lead == pytest.approx(
        why.base + sum(part.lead for part in why.contributions), abs=1e-4
    )
    assert "b leads a" in repr(why)
    assert pgts.inspect(bandit).importance[0].feature == "device"


def test_a_decision_is_explained_by_its_own_arm_and_says_when_it_explored():
    bandit = pgts.Bandit(seed=1, floor=0.5)
    for arm, clicks in {"good": 400, "poor": 200}.items():
        bandit.observe(arm, successes=clicks, trials=10_000)
    decisions = {one.arm: one for one in bandit.choose_batch(["good", "poor"], [{}] * 50)}
    good, poor = (bandit.explain(decisions[arm]) for arm in ("good", "poor"))
    assert (good.explored, poor.explored, poor.arm) == (False, True, "poor")
    assert poor.lead == pytest.approx(-good.lead) and good.lead > 0.5
    assert "poor was served to explore" in repr(poor) and "explore" not in repr(good)
    with pytest.raises(TypeError, match="pass it alone"):
        bandit.explain(decisions["good"], {"device": "ios"})


def test_compare_counts_a_visitor_who_comes_back_as_one():
    # One visitor has nearly all of a's lead.
    rows = [
        {"arm": arm, "who": f"{arm}{n}", "reward": int(n % 20 == 0), "p": 0.5}
        for arm in "ab"
        for n in range(2000)
    ]
    rows[100:100] = [{"arm": "a", "who": "fan", "reward": 1, "p": 0.5}] * 150
    for unit, winner in ((None, "a"), ("who", None)):
        bandit = pgts.Bandit(seed=1)
        bandit.observe_batch(rows, unit=unit, propensity="p")
        result = bandit.compare(["a", "b"])
        assert (result.winner, result.basis) == (winner, "randomised")
    with pytest.raises(ValueError, match="propensity"):
        bandit.observe("a", successes=1, propensity=50, unit=7)


def test_compare_and_explain_follow_the_goal_with_its_losses_and_prices():
    metrics = {"revenue": "amount", "refund": "rate"}
    bandit = pgts.Bandit(seed=1, floor=1, metrics=metrics, goal={"revenue": 1, "refund": -30})
    for n in range(8000):
        decision = bandit.choose(["pushy", "plain"])
        sale, every = (12, 4) if decision.arm == "pushy" else (8, 40)
        bandit.learn(decision, {"revenue": -2 if n % 2 else sale, "refund": n % every == 0})
    bandit.refresh()
    result = bandit.compare(["pushy", "plain"])
    assert result.winner == "plain"
    for arm, truth in zip(result.arms, (5 - 30 / 4, 3 - 30 / 40), strict=True):
        assert arm.value_low < truth < arm.value_high < truth + 1.5
    assert bandit.of_metric("revenue").compare(["pushy", "plain"]).winner == "pushy"
    assert bandit.compare(["pushy", "plain"], prices={"plain": 8}).winner == "pushy"
    why = bandit.explain(["pushy", "plain"])
    assert (why.arm, why.is_log, why.lead) == ("plain", False, pytest.approx(4.75, abs=1))
