"""Metrics, losses, prices and limits."""

import signal
import time

import pytest
from harness import until

import pgts

SHOP = {"metrics": {"revenue": "amount", "cost": "amount", "refund": "rate"}, "goal": "revenue"}
HISTORY = [
    {"arm": "a", "trials": 9000, "reward": {"revenue": 9000}, "successes": {"revenue": 900}},
    {
        "arm": "b",
        "trials": 9000,
        "reward": {"revenue": 18_000, "cost": 3600, "refund": 900},
        "successes": {"revenue": 1800, "cost": 1800},
    },
]


def totals(bandit):
    return bandit.get()["diagnostics"]["metrics"]


def limit(bandit):
    return next(iter(bandit.get()["diagnostics"]["limits"]), {})


def chance_of_b(bandit, b="b"):
    return bandit.decide(["a", b], defer=True)["probabilities"]["b"]


def test_metrics_come_in_any_order_and_go_through_the_export_to_another_bandit(server):
    bandit = server.bandit(**SHOP, reward_aggregation="sum")
    first, second = bandit.decide(), bandit.decide()
    assert bandit.reward(first, {"revenue": -50, "refund": 1}, id="refund") == "accepted"
    assert bandit.reward(first, {"revenue": 37.5, "cost": 3.75}, id="order") == "accepted"
    assert bandit.reward(first, {"revenue": 37.5, "cost": 3.75}, id="order") == "duplicate"
    assert bandit.reward(second, 0) == "accepted"
    bandit.close_windows()
    earned = {"revenue": -12.5, "cost": 3.75, "refund": 1}
    assert totals(bandit) == earned
    assert [line["reward"] for line in bandit.export()] == [earned, {}]
    copy = server.bandit("copy", **SHOP)
    copy.observe(*bandit.export(), *HISTORY)
    assert totals(copy) == {"revenue": 26_987.5, "cost": 3603.75, "refund": 901}
    counts = copy.export("?events=true")[-2:]
    assert sorted(line["successes"]["revenue"] for line in counts) == [900, 1800]


@pytest.mark.parametrize("is_early", [False, True])
def test_one_orders_id_counts_once_for_each_metric(server, is_early):
    bandit = server.bandit(**SHOP, reward_aggregation="sum")
    made = {"decisions": [{"id": "d", "arms": ["a"], "arm": "a", "propensity": 1}]}
    values = {"revenue": 50}, {"cost": 5}, {"revenue": 50, "cost": 5}, {"cost": 5}
    earned = {"rewards": [{"decision": "d", "id": "order", "reward": one} for one in values]}
    for body in (earned, made) if is_early else (made, earned):
        bandit.post("/batch", **body)
    bandit.close_windows()
    assert [line["reward"] for line in bandit.export()] == [{"revenue": 50, "cost": 5}]


def test_the_goal_and_prices_change_the_choice_with_no_retraining(server):
    bandit = server.bandit(**SHOP)
    bandit.observe(*HISTORY)
    until(lambda: chance_of_b(bandit) > 0.95)
    assert chance_of_b(bandit, {"id": "b", "price": 1.5}) < 0.05
    goal = {"revenue": 1, "refund": -18}
    assert bandit.put(goal=goal)["settings"]["goal"] == goal
    until(lambda: chance_of_b(bandit) < 0.05)


def test_a_bad_metric_is_refused_and_changes_nothing(server):
    bandit = server.bandit(**SHOP)
    path = f"/decisions/{bandit.decide()['id']}/reward"
    for reward, cause in [
        ({"revenue": 1, "cots": 1}, 'no metric "cots"'),
        ({"revenue": 1, "refund": 2}, "from 0 to 1"),
        (5, "must name its metric"),
    ]:
        assert cause in bandit.post(path, 400, reward=reward)
        assert cause in bandit.post("/events", 400, events=[{"arm": "a", "reward": reward}])
    assert "no metric" in bandit.put(400, goal="profit")
    assert "limits" in bandit.put(400, limits={"cost": {"total": 5, "per": "soon"}})
    bandit.post("/events", events=HISTORY)
    assert "cannot change" in bandit.put(409, metrics={"revenue": "rate"})
    bandit.close_windows()
    assert totals(bandit) == {"revenue": 27_000, "cost": 3600, "refund": 900}


def test_a_bandit_of_clicks_gains_a_guardrail_and_keeps_what_it_learnt(bandit):
    bandit.observe(*({"arm": arm, "trials": 1000, "reward": n} for arm, n in [("a", 9), ("b", 90)]))
    bandit.put(metrics={"reward": "rate", "complaint": "rate"})
    assert bandit.reward(bandit.decide(), {"reward": 1, "complaint": 1}) == "accepted"
    bandit.close_windows()
    assert totals(bandit) == {"reward": 100, "complaint": 1}
    assert chance_of_b(bandit) > 0.95


def test_a_kill_a_retraction_and_a_rollback_count_no_cost_twice(server):
    bandit = server.bandit(
        **SHOP, limits={"cost": {"total": 1000, "per": "7d"}}, reward_window="1h"
    )

    def spend(*costs):
        for cost in costs:
            assert bandit.reward(bandit.decide(), {"cost": cost}) == "accepted"

    def stands_at(spent, decisions):
        until(
            lambda: (
                [limit(bandit).get(part) for part in ("spent", "decisions")] == [spent, decisions]
            )
        )

    spend(1, 2)
    stands_at(3, 2)
    bandit.close_windows()
    checkpoint = bandit.post("/checkpoints")["id"]
    since = time.time()
    spend(4)
    end = time.time()
    bandit.close_windows()
    spend(8)
    stands_at(15, 4)
    server.stop(signal.SIGKILL)
    server.start()
    spend(16)
    stands_at(31, 5)
    bandit.close_windows()
    bandit.post("/retractions", since=since, until=end)
    stands_at(27, 4)
    bandit.post("/rollback", checkpoint=checkpoint)
    stands_at(27, 4)
    assert bandit.get()["settings"]["limits"] == {"cost": {"total": 1000, "per": "7d"}}


def test_a_client_keeps_a_limit_and_sends_metrics(server, tmp_path):
    bandit = server.bandit(**SHOP, limits={"cost": 0.1})
    bandit.observe(*HISTORY)
    bandit.decide(["a", "b"])
    until(lambda: limit(bandit).get("decisions") == 1 and limit(bandit)["price"] > 0)
    # A coupon gains 1 and costs 0.4, so a quarter of the visitors can have one.
    assert limit(bandit)["price"] == pytest.approx(2.5, rel=0.15)
    with pgts.Client(server.url, "shop", key=server.key, spool=tmp_path / "spool") as client:
        decision = client.choose(["a", "b"])
        assert decision.probabilities["b"] == pytest.approx(0.25, abs=0.15)
        assert client.choose(["a", "b"], prices={"b": -9}).probabilities["b"] > 0.95
        with pytest.raises(ValueError, match="no metric"):
            client.reward(decision.id, {"cots": 1})
        client.reward(decision.id, {"revenue": -3, "cost": 2})
    until(lambda: limit(bandit)["spent"] == 2)


def test_the_lift_is_the_goals_and_shows_a_guardrail_that_gets_worse(server):
    metrics = SHOP["metrics"] | {"seconds": "amount"}
    bandit = server.bandit(metrics=metrics, goal={"revenue": 1, "refund": -18}, holdout=0.5)
    decisions, rewards = [], []
    for n in range(2000):
        is_bandit, luck = n % 2, n // 2 % 10
        group = ["baseline", "bandit"][is_bandit]
        shown = {"arms": ["a"], "arm": "a", "propensity": 1, "group": group, "holdout": 0.5}
        decisions.append(shown | {"id": str(n)})
        earned = {"revenue": 10 * (luck < 2 + 2 * is_bandit), "refund": is_bandit * (luck < 3) * 1}
        rewards.append(
            {"decision": str(n), "reward": earned | {"seconds": 5 + luck - 3 * is_bandit}}
        )
    assert bandit.post("/batch", decisions=decisions, rewards=rewards)["refused"] == []
    bandit.close_windows()
    lift = until(lambda: not (found := bandit.get("/lift"))["catching_up"] and found)
    assert (lift["verdict"], lift["difference"]["value"]) == ("worse", pytest.approx(2 - 18 * 0.3))
    verdicts = {name: figures["verdict"] for name, figures in lift["metrics"].items()}
    assert verdicts == {
        "revenue": "better",
        "refund": "worse",
        "cost": "undecided",
        "seconds": "lower",
    }
