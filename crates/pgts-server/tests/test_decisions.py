"""Decisions, rewards and events, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest
from harness import ARMS, Bandit, until


def test_a_click_and_a_silence_are_both_learnt_when_the_window_closes(bandit):
    clicked, silent = bandit.decide(context={"device": "ios"}), bandit.decide()
    assert set(clicked) == {"id", "arm", "propensity", "probabilities", "model_version", "group"}
    assert clicked["propensity"] == clicked["probabilities"][clicked["arm"]] > 0
    assert sum(clicked["probabilities"].values()) == pytest.approx(1)
    assert [bandit.reward(clicked), bandit.reward(clicked, 0)] == ["accepted", "duplicate"]
    state = bandit.get()
    assert [state[count] for count in ("decisions", "rewards", "pending", "learned")] == [
        2,
        1,
        2,
        0,
    ]

    assert bandit.close_windows() == (2, 1)
    bandit.put(reward_window="1ms")
    assert [bandit.reward(clicked), bandit.reward(silent)] == ["duplicate", "late"]
    assert "no decision" in bandit.post("/decisions/nobody/reward", reward=1, status=404)
    state = bandit.get()
    assert [state[count] for count in ("rewards", "late", "unmatched", "successes")] == [1, 1, 1, 1]


def test_an_id_gets_its_first_answer_or_a_conflict(bandit):
    def ask(_):
        return bandit.decide(id="one", context={"a": 1, "b": "x"})

    with ThreadPoolExecutor(8) as pool:
        first, *others = pool.map(ask, range(16))
    assert all(other == first for other in others)
    assert bandit.close_windows() == (1, 0)
    assert bandit.decide(id="one", context={"b": "x", "a": 1.0}) == first
    for change in ({"context": {}}, {"arms": ARMS[:2]}, {"k": 2}, {"defer": True}):
        body = {"id": "one", "context": {"a": 1, "b": "x"}} | change
        assert "another body" in bandit.decide(status=409, **body)
    assert bandit.get()["decisions"] == 1


def test_a_deferred_decision_is_learnt_only_if_it_is_activated(bandit):
    shown, unshown = bandit.decide(defer=True), bandit.decide(defer=True)
    assert [bandit.reward(shown), bandit.reward(unshown)] == ["accepted"] * 2
    for status in ("accepted", "duplicate"):
        assert bandit.post(f"/decisions/{shown['id']}/activate") == {"status": status}
    assert bandit.close_windows() == (1, 1)
    assert bandit.post(f"/decisions/{unshown['id']}/activate") == {"status": "late"}
    assert [line["id"] for line in bandit.export()] == [shown["id"]]


def test_a_ranking_learns_every_slot_and_credits_the_arm_named(bandit):
    decision = bandit.decide(k=2)
    first, second = (slot["arm"] for slot in decision["ranking"])
    [unshown] = {"a", "b", "c"} - {first, second}
    assert first == decision["arm"]
    assert "was not shown" in bandit.post(
        f"/decisions/{decision['id']}/reward", reward=1, arm=unshown, status=400
    )
    assert bandit.reward(decision, arm=second) == "accepted"
    assert bandit.close_windows() == (2, 1)
    successes = {arm["arm"]: arm["successes"] for arm in bandit.get("/insight")["arms"]}
    assert successes == {first: 0, second: 1, unshown: None}


def test_rewards_keep_to_their_range_and_may_be_summed(bandit):
    decision = bandit.decide()
    for reward in (7, -0.1):
        assert "from 0 to 1" in bandit.post(
            f"/decisions/{decision['id']}/reward", reward=reward, status=400
        )
    bandit.put(reward_range=[0, 10], reward_aggregation="sum")
    capped = bandit.decide()
    for target, reward in ((decision, 2), (decision, 3), (capped, 8), (capped, 8)):
        assert bandit.reward(target, reward) == "accepted"
    assert bandit.close_windows() == (2, 1.5)


def test_silence_is_a_reward_of_zero_in_a_signed_range(bandit):
    bandit.put(reward_range=[-1, 1])
    bandit.decide()
    bandit.reward(bandit.decide(), -1)
    assert bandit.close_windows() == (2, 0.5)


@pytest.mark.parametrize("when", ["2024-03-01T12:00:00+01:00", "2024-03-01T12:00:00+0100"])
def test_events_are_stored_all_or_none_and_once(bandit, when):
    good = {"id": "e1", "arm": "a", "features": {"price": 2}, "reward": 12, "trials": 1000}
    for bad, cause in (
        ({"reward": 2}, "from 0 to 1"),
        ({"trials": -1}, "`trials`"),
        ({"time": "2999-01-01T00:00:00Z"}, "future"),
        ({"time": "noon"}, "not a time"),
        ({"propensity": 0.5}, "needs `arms`"),
        ({"arms": [{"id": "z"}]}, "not among"),
    ):
        message = bandit.post("/events", events=[good, {"arm": "a", "reward": 1} | bad], status=400)
        assert message.startswith("events[1]") and cause in message
    assert bandit.post("/events", events=[good, good]) == {"accepted": 1, "duplicates": 1}
    assert bandit.observe(good, {"arm": "b", "reward": 1, "time": when}) == (1001, 13)
    assert bandit.export()[0]["time"] == 1709290800


def test_the_pool_follows_the_evidence_and_the_arms_values(bandit):
    bandit.observe(
        *(
            {
                "arm": arm,
                "context": {"device": device},
                "reward": 300 if arm == liked else 100,
                "trials": 1000,
            }
            for device, liked in (("ios", "a"), ("web", "b"))
            for arm in "abc"
        )
    )
    until(lambda: bandit.decide(context={"device": "ios"})["probabilities"]["a"] == 1)
    assert bandit.decide(context={"device": "web"})["probabilities"] == {"a": 0, "b": 1, "c": 0}
    assert (
        bandit.decide([{"id": "a"}, {"id": "c", "value": 10}], context={"device": "ios"})["arm"]
        == "c"
    )
    bandit.put(floor=0.3)
    assert bandit.decide(context={"device": "web"})["probabilities"] == pytest.approx(
        {"a": 0.1, "b": 0.8, "c": 0.1}
    )


def test_whatever_was_acknowledged_can_be_learnt(bandit, server):
    events = [
        {"arm": "a", "context": {"age": 30, "user": f"u{n}"}, "reward": 0} for n in range(150)
    ]
    assert bandit.observe(*events) == (150, 0)
    bandit.reward(bandit.decide(context={"age": "thirty", "user": 5}))
    assert bandit.close_windows() == (151, 1)
    metrics = server.call("GET", "/metrics").decode()
    assert 'pgts_mended_features_total{bandit="shop",cause="wrong_type"} 2\n' in metrics
    assert bandit.export("?as_sent=true")[-1]["context"] == {"age": "thirty", "user": 5}
    assert bandit.export()[-1]["context"] == {}
    mixed = [{"id": id, "features": {"size": size}} for id, size in (("a", 1), ("b", "large"))]
    bandit.decide(mixed, k=2)
    assert bandit.close_windows() == (153, 1)


def test_users_text_stays_text(bandit):
    text = "'; DROP TABLE pgts_log; -- $1 ?1 \\ / % \" é 😀"
    bandit.decide([{"id": text + "\0\n"}], id=text, context={text + "\0": "\0" + text})
    assert bandit.post(f"/decisions/{quote(text, safe='')}/reward", reward=1) == {
        "status": "accepted"
    }
    bandit.post("/decisions/a%00b/reward", reward=1, status=404)
    assert bandit.close_windows() == (1, 1)
    [line] = bandit.export()
    assert (line["id"], line["arm"], line["context"]) == (
        text,
        text + "\0\n",
        {text + "\0": "\0" + text},
    )


def test_put_keeps_what_was_learnt_and_what_it_does_not_name(bandit):
    bandit.put(reward_window="3h")
    bandit.observe({"arm": "a", "reward": 3, "trials": 10})
    state = bandit.put(draws=128, half_life="7d")
    assert (state["learned"], state["successes"], state["catching_up"]) == (10, 3, False)
    assert state["settings"]["reward_window"] == "3h"
    for bad in ({"reward_window": 10}, {"draws": 1}, {"reward_range": [1, 0]}, {"window": "1s"}):
        assert next(iter(bad)) in bandit.put(status=400, floor=0.5, **bad)
    assert bandit.get()["settings"] == state["settings"]


def test_a_deleted_bandits_name_starts_afresh(bandit, server):
    bandit.decide(id="one")
    server.call("DELETE", bandit.path, status=204)
    bandit.get(status=404)
    server.call("DELETE", "/v1/bandits/default", status=409)
    assert [found["name"] for found in server.call("GET", "/v1/bandits")["bandits"]] == ["default"]
    assert bandit.put()["decisions"] == 0
    assert bandit.decide(ARMS[:1], id="one")["arm"] == "a"


def test_any_replica_takes_any_request(serve, postgres):
    database = postgres.database()
    one, other = serve(database).bandit(), Bandit(serve(database), "shop")
    decision = one.decide(id="x")
    assert other.decide(id="x") == decision
    assert [other.reward(decision), one.reward(decision)] == ["accepted", "duplicate"]
    assert other.close_windows() == (1, 1)
    other.observe(
        *({"arm": arm, "reward": 900 if arm == "c" else 1, "trials": 1000} for arm in "abc")
    )
    for bandit in (one, other):
        until(lambda bandit=bandit: bandit.decide()["probabilities"]["c"] == 1)
