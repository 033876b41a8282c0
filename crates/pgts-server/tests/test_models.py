"""The kinds of model, amounts, wide features, and learning before windows close."""

import json
import signal
import time

import pytest
from harness import until

import pgts


def test_a_linear_model_moves_to_auto_with_what_it_has_learnt(bandit, server):
    assert bandit.get()["settings"]["model"] == "auto"
    old = server.bandit("old", prior={"arm_constant": 0.7})
    assert old.get()["settings"]["model"] == "linear"
    old.observe(*({"arm": arm, "reward": n, "trials": 2000} for arm, n in (("a", 40), ("b", 400))))
    state = old.put(model="auto")
    assert (state["settings"]["model"], state["learned"], state["failure"]) == ("auto", 4000, None)
    server.stop(signal.SIGKILL)
    server.start()
    rates = [arm["rate"] for arm in old.post("/compare", arms=["a", "b"])["arms"]]
    assert rates == pytest.approx([0.02, 0.2], abs=0.01)


def test_orders_are_summed_once_each_and_refunds_may_pass_zero(bandit):
    bandit.put(outcome="amount")
    kept, returned = bandit.decide(id="kept"), bandit.decide(id="returned")
    bandit.put(reward_aggregation="sum")
    for decision, reward, id, status in (
        (kept, 44.5, 1, "accepted"),
        (kept, 44.5, "1", "duplicate"),
        (kept, 3000, 2, "accepted"),
        (kept, -1000, 3, "accepted"),
        (returned, 20, 4, "accepted"),
        (returned, -25, 5, "accepted"),
    ):
        assert bandit.reward(decision, reward, id=id) == status
    for text in (b"NaN", b"1e999", b"1e200"):
        body = b'{"reward": ' + text + b"}"
        bandit.server.call("POST", bandit.path + "/decisions/kept/reward", body, status=400)
    assert bandit.close_windows() == (2, 2)
    bandit.put(reward_window="1ms")
    assert [bandit.reward(kept, 1, id=id) for id in (2, 9)] == ["duplicate", "late"]
    assert [bandit.get()[count] for count in ("total", "refused")] == [2039.5, 3]
    assert [line["reward"] for line in bandit.export()] == [2044.5, -5]
    assert "outcome" in bandit.put(outcome="rate", status=409)


def test_amounts_are_ranked_and_shown_by_their_means(serve):
    bandit = serve().bandit(outcome="amount")
    often = {"arm": "often", "trials": 1000, "successes": 200, "reward": 2000}
    large = {"arm": "large", "trials": 1000, "successes": 50, "reward": 4000}
    assert "`successes`" in bandit.post("/events", events=[often | {"successes": None}], status=400)
    assert bandit.observe(*[often, large] * 20) == (40_000, 5000)
    bandit.put(floor=0.01)
    assert bandit.decide(["often", "large"])["probabilities"]["large"] > 0.99
    means = {arm["arm"]: arm["reward"]["value"] for arm in bandit.get("/insight")["arms"]}
    assert means == pytest.approx({"often": 2, "large": 4}, rel=0.1)
    assert bandit.server.bandit("copy", outcome="amount").observe(*bandit.export())[1] == 5000


def test_a_reward_carries_its_own_time(bandit):
    bandit.put(reward_window="1h")
    start = round(time.time()) - 7200
    decisions = [
        {"id": id, "time": start, "arms": ["a"], "arm": "a", "propensity": 1} for id in "xy"
    ]
    bandit.post("/batch", decisions=decisions)
    assert bandit.reward({"id": "x"}, time=start + 60) == "accepted"
    assert bandit.reward({"id": "y"}, time=start + 3601) == "late"
    assert "future" in bandit.post("/decisions/y/reward", reward=1, time=start + 1e6, status=400)
    assert bandit.close_windows() == (2, 1)
    assert [line.get("reward_time") for line in bandit.export()] == [start + 60, None]


def wait_for_rewards(bandit, count):
    """Decisions over the last 1,000 s, whose rewards take from 0 to 800 s.

    Arm a earns on 10% of its decisions and b on 40%, of which only 60% have come by now.
    """
    now, decisions, rewards = time.time(), [], []
    for n in range(count):
        arm, age, delay = "ab"[n % 2], 1000 * n / count, 800 * (n // 20 * 0.618034 % 1)
        shown = {"arms": ["a", "b"], "arm": arm, "propensity": 0.5}
        decisions.append({"id": str(n), "time": now - age, **shown})
        if n // 2 % 10 < {"a": 1, "b": 4}[arm] and delay < age:
            rewards.append({"decision": str(n), "reward": 1, "time": now - age + delay})
    assert not bandit.post("/batch", decisions=decisions, rewards=rewards)["refused"]
    return now, len(rewards)


def rates(bandit):
    return [arm["rate"] for arm in bandit.post("/compare", arms=["a", "b"])["arms"]]


def test_open_windows_are_learnt_by_their_age_and_never_twice(bandit, server):
    bandit.put(reward_window="1000s", learn_early=True)
    now, rewards = wait_for_rewards(bandit, 4000)

    def has_learnt(count):
        until(
            lambda: bandit.get()["learned_early"] == count and bandit.get()["diagnostics"]["delays"]
        )
        bandit.post("/resume")
        # Whole trials would give 6% and 24%.
        assert rates(bandit) == pytest.approx([0.1, 0.4], rel=0.15)
        assert bandit.get()["learned"] == 0

    has_learnt(4000)
    curve = bandit.get()["diagnostics"]["delays"]["curve"]
    assert all(abs(point["share"] - min(1, point["age"] / 800)) < 0.1 for point in curve)
    checkpoint = bandit.post("/checkpoints")["id"]
    server.stop(signal.SIGKILL)
    server.start()
    has_learnt(4000)
    bandit.post("/rollback", checkpoint=checkpoint)
    has_learnt(4000)
    bandit.post("/retractions", since=now - 0.1, until=now + 1)
    has_learnt(3999)
    assert bandit.close_windows() == (3999, rewards)
    assert bandit.put(floor=0.1)["learned_early"] == 0
    trials = [arm["trials"] for arm in bandit.post("/compare", arms=["a", "b"])["arms"]]
    assert trials == pytest.approx([1999, 2000])


def test_a_checkpoint_holds_no_open_windows(serve):
    bandit = serve().bandit(learn_early=True, retention="4s")
    for _ in range(20):
        bandit.reward(bandit.decide(["a"]))
    until(lambda: bandit.get()["learned_early"] == 20)
    bandit.post("/events", events=[{"arm": "b", "reward": 1, "trials": 10}])
    newest = until(
        lambda: (found := bandit.get("/checkpoints")["checkpoints"][0])["learned"] and found
    )
    model = pgts.Bandit.from_bytes(bandit.get(f"/model?checkpoint={newest['id']}"))
    assert [arm.trials for arm in model.compare(["a", "b"]).arms] == [0, 10]


def test_values_of_two_types_do_not_stop_early_learning(serve):
    bandit = serve().bandit(learn_early=True)
    bandit.post("/pause")
    for age in (30, "thirty", 31):
        bandit.decide(context={"age": age})
    state = bandit.post("/resume")
    assert (state["learned_early"], state["failure"]) == (3, None)
    assert bandit.put(learn_early=False)["learned_early"] == 0
    assert bandit.close_windows() == (3, 0)


def test_a_big_city_that_comes_after_a_thousand_others_is_learnt(serve):
    bandit = serve().bandit()

    def clicks(city, arm, reward, trials):
        return {"arm": arm, "context": {"city": city}, "reward": reward, "trials": trials}

    bandit.observe(*(clicks(f"c{n}", "a", 2, 10) for n in range(1000)))
    bandit.observe(*(clicks(f"c{n}", "b", 1, 10) for n in range(1000)))
    bandit.observe(clicks("late", "a", 500, 5000), clicks("late", "b", 2000, 5000))
    bandit.put(floor=0.01)
    assert bandit.decide(["a", "b"], context={"city": "late"})["probabilities"]["b"] > 0.99


def test_old_values_and_stray_features_leave(serve):
    bandit = serve().bandit(half_life=500)

    def coefficients_after_traffic():
        usual = {"arm": "a", "context": {"campaign": "today"}, "reward": 25, "trials": 500}
        bandit.observe(*[usual] * 100)
        state = bandit.put(floor=bandit.get()["settings"]["floor"] + 0.01)
        return state["diagnostics"]["coefficients"]

    before = coefficients_after_traffic()
    old = ({"campaign": f"old{n}"} for n in range(300))
    stray = {f"e{n}": n / 10 for n in range(200)}
    bandit.observe(*({"arm": "a", "context": c, "reward": 1, "trials": 5} for c in (*old, stray)))
    assert coefficients_after_traffic() <= before + 2


def test_lists_and_vectors_are_learnt_and_bad_json_changes_nothing(serve):
    bandit = serve().bandit()
    context = {"likes": ["tech", "food"], "query": [0.5, -1.0, 2.0]}
    assert bandit.observe({"arm": "a", "context": context, "reward": 1}) == (1, 1)
    assert bandit.export()[0]["context"] == context
    body = json.dumps({"arms": ["a"], "context": {"query": [1, float("nan"), 2]}}).encode()
    assert "query" in bandit.server.call("POST", bandit.path + "/decisions", body, status=400)
    assert [bandit.get()[count] for count in ("decisions", "events")] == [0, 1]


def test_unknown_and_missing_features_are_counted_by_name(bandit, server):
    event = {"arm": "a", "features": {"price": 2}, "context": {"device": "ios"}, "reward": 0}
    bandit.observe(*[event] * 50)
    bandit.put(floor=0.1)
    bandit.decide([{"id": "a", "features": {"price": 3}}], context={"device": "web"})
    for _ in range(2):
        bandit.decide(["a"], context={'dev"ice': "ios"})
    found = bandit.get()["diagnostics"]
    assert found["unknown_features"] == {'dev"ice': 2}
    assert found["missing_features"] == {"device": 2, "arm.price": 2}
    assert found["recently_skewed"] == ["arm.price", 'dev"ice', "device"]
    line = rb'pgts_skewed_features_total{bandit="shop",kind="unknown",feature="dev\"ice"} 2'
    assert line in server.call("GET", "/metrics")
