"""The lift for each unit, its periods, and the check of the split."""

import time

import pytest

HOUR, DAY = 3600, 86_400


def send(bandit, visits):
    """Each visit is a unit, a group, a time, a reward and perhaps a holdout."""
    decisions, rewards = [], []
    for unit, group, when, reward, *holdout in visits:
        id = f"{unit}@{when}"
        chosen = {"arms": ["a"], "arm": "a", "propensity": 1, "holdout": [*holdout, 0.5][0]}
        decisions.append({"id": id, "unit": unit, "group": group, "time": when} | chosen)
        if reward:
            rewards.append({"decision": id, "reward": reward, "time": when})
    bandit.post("/batch", decisions=decisions, rewards=rewards)
    bandit.close_windows()


def test_the_verdict_is_for_each_unit_when_the_bandit_drives_visitors_away(bandit):
    bandit.put(holdout=0.5, outcome="amount")
    now = time.time() - 60
    once = [(f"x{n}", "bandit", now, 15 * (n % 2)) for n in range(400)]
    thrice = [(f"y{n}", "baseline", now + k, 10 * (n % 2)) for n in range(400) for k in range(3)]
    send(bandit, once + thrice)
    lift = bandit.get("/lift")
    assert (lift["verdict"], lift["warnings"]) == ("worse", [])
    assert lift["difference"]["value"] == pytest.approx(2.5)
    assert [lift["per_unit"][name] for name in ("bandit", "baseline")] == [7.5, 15]
    assert lift["per_unit"]["low"] < -7.5 < lift["per_unit"]["high"] < 0


def test_a_period_has_its_own_rewards_over_all_units_enrolled_by_its_end(bandit):
    bandit.put(holdout=0.5)
    # The visits fall in whole days, in whole hours and in parts of an hour.
    start = (time.time() // DAY - 2) * DAY + 10.5 * HOUR
    times = [start + gap for gap in (0, 600, 3 * HOUR, DAY, DAY + 600)]
    visits = [
        (f"{group}{n}", group, when, int((n + at) % every == 0))
        for at, when in enumerate(times)
        for group, every in (("bandit", 2), ("baseline", 5))
        for n in range(20 * at, 20 * at + 60)
    ]
    send(bandit, visits)
    for since, until in [(0, 5), (1, 4), (1, 2), (3, 5), (0, 1), (2, 3)]:
        ends = [*times, times[-1] + 1]
        lift = bandit.get(f"/lift?since={ends[since]}&until={ends[until]}")
        assert (lift["since"], lift["until"], lift["warnings"]) == (ends[since], ends[until], [])
        for group, found in lift["groups"].items():
            so_far = [visit for visit in visits if visit[1] == group and visit[2] < ends[until]]
            rewards = [visit[3] for visit in so_far if visit[2] >= ends[since]]
            units = len({visit[0] for visit in so_far})
            assert (found["decisions"], found["units"]) == (len(rewards), units)
            assert lift["per_unit"][group] == pytest.approx(sum(rewards) / units)
    recent = bandit.get(f"/lift?period=20m&until={times[-1] + 1}")
    assert recent["groups"]["bandit"]["decisions"] == 120
    assert bandit.get("/lift?period=1m")["difference"]["value"] is None
    for bad in ("since=2&until=1", "since=1&period=1d", "period=7", "since=monday"):
        bandit.get(f"/lift?{bad}", status=400)


def test_a_unit_counts_under_its_first_chance_of_either_group(serve):
    bandit, now = serve().bandit(holdout=0.5), time.time() - 60
    groups = ["bandit", "baseline"]
    send(bandit, [(n, "baseline", now, 1, 1) for n in range(100)])
    send(bandit, [(n, groups[n % 2], now + 1, 0) for n in range(100)])
    send(bandit, [(n, "bandit", now + 2, n % 2, 0.1) for n in range(100)])
    lift = bandit.get("/lift")
    assert [lift["per_unit"][group] for group in groups] == [0, 1]
    [warning] = lift["warnings"]
    assert "first group" in warning


def test_an_uneven_split_is_named_and_gives_no_verdict(serve):
    bandit, now = serve().bandit(holdout=0.5), time.time() - 60
    sizes = {"bandit": (400, 2), "baseline": (650, 9)}
    visits = [
        (f"{group}{n}", group, now, int(n % every == 0))
        for group, (units, every) in sizes.items()
        for n in range(units)
    ]
    send(bandit, visits)
    lift = bandit.get("/lift")
    assert lift["verdict"] == "undecided" and lift["per_unit"]["low"] > 0
    assert "400 units" in lift["warnings"][0]


def test_a_reward_that_comes_after_its_decision_was_counted_joins_the_lift(bandit):
    bandit.put(holdout=0.5)
    now = time.time() - 60
    send(bandit, [("x", "bandit", now, 0), ("y", "baseline", now, 0)])
    assert bandit.get("/lift")["per_unit"]["value"] == 0
    assert bandit.reward({"id": f"x@{now}"}, 1, time=now) == "accepted"
    for query in ("", "?period=3d", "?period=2m"):
        lift = bandit.get(f"/lift{query}")
        assert (lift["per_unit"]["value"], lift["groups"]["bandit"]["units"]) == (1, 1)
