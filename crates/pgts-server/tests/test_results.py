"""Holdouts, shares, tests, and the figures that the dashboard shows."""

import math
import time

import pytest


def teach(bandit, trials=100_000, **rates):
    events = [
        {"arm": arm, "reward": rate * trials, "trials": trials} for arm, rate in rates.items()
    ]
    bandit.observe(*events)
    # A change of settings is answered once the pool is fresh.
    bandit.put(exploration=1)


@pytest.mark.parametrize("is_timed", [False, True])
def test_only_events_with_times_of_their_own_show_a_world_that_moves(serve, is_timed):
    bandit, start = serve().bandit(), time.time() - 3600
    for at in range(30):
        when = {"time": start + at} if is_timed else {}
        rate = 0.3 - 0.009 * at
        bandit.observe(*({"arm": arm, "reward": 500 * rate, "trials": 500} | when for arm in "ab"))
    bandit.learnt()
    bandit.put(floor=0.01)
    assert (bandit.get()["diagnostics"]["motion"]["tide"] > 0.1) == is_timed


def test_a_holdout_keeps_units_in_their_groups_and_mixes_the_propensities(serve):
    bandit = serve().bandit(holdout=0.25)
    teach(bandit, a=0.1, b=0.1, c=0.5)
    groups = {}
    for unit in [*range(200), *range(20)]:
        decision = bandit.decide(unit=unit, baseline="b")
        assert decision["probabilities"] == {"a": 0, "b": 0.25, "c": 0.75}
        assert decision["arm"] == {"baseline": "b", "bandit": "c"}[decision["group"]]
        assert groups.setdefault(unit, decision["group"]) == decision["group"]
    assert abs(list(groups.values()).count("baseline") - 50) < 4 * (200 * 0.25 * 0.75) ** 0.5
    assert "not on offer" in bandit.decide(baseline="z", status=400)
    bandit.close_windows()
    lines = bandit.export("?events=false")
    assert {int(line["unit"]): line["group"] for line in lines} == groups
    counted = bandit.get("/lift")["groups"].values()
    assert [sum(group[name] for group in counted) for name in ("decisions", "units")] == [220, 200]


def test_a_full_holdout_serves_the_baseline_and_says_why_it_cannot_compare(serve):
    bandit = serve().bandit(holdout=1)
    decision = bandit.decide()
    assert (decision["arm"], decision["propensity"], decision["group"]) == ("a", 1, "baseline")
    bandit.reward(decision)
    assert bandit.close_windows() == (1, 1)
    lift = bandit.get("/lift")
    assert lift["verdict"] == "undecided" and "holdout is 1" in lift["reason"]


def test_the_lift_counts_closed_windows_and_forgets_retracted_ones(bandit):
    bandit.put(holdout=0.5, reward_range=[0, 10])
    since = time.time() - 1
    for group, every in (("bandit", 4), ("baseline", 10)):
        shared = {"arms": ["a"], "arm": "a", "propensity": 1, "group": group, "holdout": 0.5}
        bandit.post(
            "/batch",
            decisions=[{"id": f"{group}{n}", "unit": f"{group}{n}", **shared} for n in range(1000)],
            rewards=[{"decision": f"{group}{n}", "reward": 10} for n in range(0, 1000, every)],
        )
    assert bandit.get("/lift")["difference"]["value"] is None
    bandit.close_windows()
    lift = bandit.get("/lift")
    value, low, high = (lift["difference"][name] for name in ("value", "low", "high"))
    assert (lift["verdict"], value) == ("better", pytest.approx(1.5))
    # It is wider than an interval that is read once, but not by much.
    once = 1.96 * 10 * (0.25 * 0.75 / 1000 + 0.1 * 0.9 / 1000) ** 0.5
    assert 1.3 * once < (high - low) / 2 < 2 * once
    bandit.post("/retractions", since=since, until=time.time())
    assert bandit.get("/lift")["groups"]["bandit"]["decisions"] == 0


def test_shares_bound_the_probabilities(serve):
    bandit = serve().bandit()
    teach(bandit, a=0.1, b=0.3, c=0.5)
    arms = [{"id": "a", "min_share": 0.1}, "b", {"id": "c", "max_share": 0.6}]
    assert bandit.decide(arms)["probabilities"] == pytest.approx({"a": 0.1, "b": 0.3, "c": 0.6})
    assert "min_share" in bandit.decide([{"id": n, "min_share": 0.6} for n in "ab"], status=400)


def test_a_test_is_found_by_any_of_its_arms(bandit):
    for arms in (["Cats win", "Dogs 100%"], ["Dogs 100%", "Cats win"], ["Rain", "Sun", "Snow"]):
        bandit.decide(arms)
    assert len(bandit.get("/tests")["tests"]) == 2
    for search in ("CATS", "0%25"):
        [test] = bandit.get(f"/tests?search={search}")["tests"]
        assert (len(test["arms"]), test["decisions"]) == (2, 2)
    assert bandit.get("/tests?search=_")["tests"] == []
    assert [found["id"] for found in bandit.get(f"/tests?id={test['id']}")["tests"]] == [test["id"]]
    assert "`id`" in bandit.get("/tests?id=storm", status=400)


def test_compare_names_a_winner_only_when_there_is_one_and_stores_nothing(serve):
    bandit = serve().bandit()
    teach(bandit, a=0.02, b=0.04, c=0.04)
    result = bandit.post("/compare", arms=["a", "b"])
    assert (result["winner"], result["can_stop"]) == ("b", True)
    assert [arm["rate"] for arm in result["arms"]] == pytest.approx([0.02, 0.04], abs=0.002)
    tied = bandit.post("/compare", arms=["b", "c"])
    assert tied["winner"] is None and 0.2 < tied["arms"][0]["chance_best"] < 0.8
    assert bandit.get()["decisions"] == 0


def test_a_decision_is_explained_by_the_feature_that_made_it(serve):
    bandit = serve().bandit()
    bandit.observe(
        *(
            {"arm": arm, "context": {"device": device, "day": day}, "trials": 10_000}
            | {"reward": 3000 if arm == liked else 1000}
            for device, liked in (("ios", "a"), ("web", "b"))
            for day in ("mon", "tue")
            for arm in "ab"
        )
    )
    bandit.put(exploration=1)
    bandit.decide(["a", "b"], id="x", context={"device": "web", "day": "mon"})
    why = bandit.get("/decisions/x")["explanation"]
    assert (why["runner_up"], why["contributions"][0]["feature"]) == ("a", "device")
    assert why["lead"] == pytest.approx(math.log(3 / 7 * 9), abs=0.15)


def test_a_decision_is_looked_up_at_each_stage(bandit):
    bandit.put(reward_range=[0, 10])
    decision = bandit.decide(id="x", context={"device": "ios"}, unit="me")
    bandit.decide(id="hidden", defer=True)
    found = bandit.get("/decisions/x")
    assert (found["status"], found["reward"], found["unit"]) == ("waiting", None, "me")
    assert found["ranking"][0]["probabilities"] == decision["probabilities"]
    bandit.reward(decision, 7)
    bandit.close_windows()
    found = bandit.get("/decisions/x")
    assert (found["status"], found["reward"], found["context"]) == ("learned", 7, {"device": "ios"})
    assert found["reward_time"] > found["time"]
    assert bandit.get("/decisions/hidden")["status"] == "not_shown"
    bandit.get("/decisions/nobody", status=404)


def test_the_gain_allows_for_values_and_shares_for_trials(serve):
    bandit = serve().bandit()
    teach(bandit, a=0.4, b=0.1)
    bandit.observe({"arm": "a", "reward": 80_000, "trials": 200_000})
    shares = {arm["arm"]: arm["share"] for arm in bandit.get("/insight")["arms"]}
    assert shares == {"a": 0.75, "b": 0.25}
    assert bandit.decide(["a", {"id": "b", "value": 20}])["arm"] == "b"
    assert bandit.get("/insight")["gain"]["value"] == pytest.approx(2 / 1.2 - 1, abs=0.02)
    insight = bandit.get("/insight?arms=1")
    assert (len(insight["arms"]), insight["arm_count"]) == (1, 2)
    assert [arm["arm"] for arm in bandit.get("/insight?search=B")["arms"]] == ["b"]


def test_silence_in_a_signed_range_is_shown_as_zero(bandit):
    bandit.put(reward_range=[-1, 1])
    bandit.decide()
    bandit.close_windows()
    insight = bandit.get("/insight")
    assert ([step["mean"] for step in insight["traffic"]], insight["gain"]) == ([0], None)


def test_compare_weighs_decisions_by_their_chances_within_the_bandits_group(bandit):
    # The arms are equal. Keen visitors mostly get a, and all who are held out get it and click.
    bandit.put(holdout=0.5)
    decisions, rewards = [], []
    for n in range(3000):
        is_keen, is_held_out, turn = n % 2 == 0, n % 3 == 0, n // 6
        own = 0.8 if is_keen else 0.2
        arm = "a" if is_held_out or turn % 5 < 5 * own - 0.5 else "b"
        chances = {"a": 0.5 + own / 2, "b": (1 - own) / 2}
        decisions.append(
            {"id": str(n), "arms": ["a", "b"], "arm": arm, "probabilities": list(chances.values())}
            | {"propensity": chances[arm], "context": {"keen": is_keen}, "holdout": 0.5}
            | {"group": "baseline" if is_held_out else "bandit"}
        )
        if is_held_out or turn // 5 % 10 < (6 if is_keen else 1):
            rewards.append({"decision": str(n), "reward": 1})
    bandit.post("/batch", decisions=decisions, rewards=rewards)
    assert bandit.post("/compare", arms=["a", "b"])["can_stop"] is False
    bandit.close_windows()
    result = bandit.post("/compare", arms=["a", "b"])
    assert (result["winner"], result["basis"], result["warnings"]) == (None, "randomised", [])
    assert [arm["value"] for arm in result["arms"]] == pytest.approx([0.35, 0.35], abs=0.02)
    assert sum(arm["trials"] for arm in result["arms"]) == 2000


def test_a_range_gives_values_their_unit_in_verdicts_in_choices_and_in_a_copy(serve):
    server = serve()
    bandit, copy = server.bandit(reward_range=[-20, 40]), server.bandit("copy")
    teach(bandit, trials=5000, gain=9, loss=-5)
    server.call("PUT", copy.path + "/model", bandit.get("/model"))
    assert copy.get()["settings"]["reward_range"] == [-20, 40]
    arms = ["gain", {"id": "loss", "value": 3}]
    for one in (bandit, copy):
        result = one.post("/compare", arms=arms)
        assert result["winner"] == "gain" and one.decide(arms)["probabilities"]["gain"] > 0.99
        assert [arm["value"] for arm in result["arms"]] == pytest.approx([9, -15], abs=0.1)
