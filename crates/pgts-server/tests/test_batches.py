"""What a client that decides by itself fetches and sends, and catalogs."""

import json
import signal
import time

import pytest
from harness import ARMS, Bandit, until

PRICED = [{"id": f"arm{n}", "features": {"price": n}} for n in range(20)]


def made(id, **more):
    return {"id": id, "arms": ["a", "b"], "arm": "a", "propensity": 0.5, **more}


def counts(tally):
    return {name: count for name, count in tally.items() if count}


def test_a_batch_is_safe_to_send_again_and_a_reward_may_come_first(bandit):
    bandit.put(reward_aggregation="sum")
    early = {"rewards": [{"decision": "x", "reward": 0.25, "id": "first"}]}
    assert counts(bandit.post("/batch", **early)["rewards"]) == {"waiting": 1}
    assert counts(bandit.post("/batch", **early)["rewards"]) == {"duplicates": 1}
    batch = {
        "decisions": [made("x"), made("y", defer=True), made("z", defer=True)],
        "activations": ["y"],
        "rewards": [{"decision": "x", "reward": 0.5, "id": "second"}, *early["rewards"]],
    }
    receipt = bandit.post("/batch", **batch)
    assert counts(receipt["decisions"]) == {"accepted": 3}
    assert counts(receipt["rewards"]) == {"accepted": 1, "duplicates": 1}
    for _ in range(2):
        receipt = bandit.post("/batch", **batch)
        duplicates = [receipt[part]["duplicates"] for part in batch]
        assert (duplicates, receipt["refused"]) == ([3, 1, 2], [])
        assert bandit.close_windows() == (2, 0.75)
    state = bandit.get()
    assert (state["rewards"], state["waiting_rewards"], state["unmatched"]) == (2, 0, 0)


def test_a_bad_item_is_refused_with_its_cause_and_blocks_nothing(bandit):
    bad = [
        (made("1", propensity=0), "propensity is 0"),
        (made("2", propensity=None), "`propensity`"),
        (made("3", arm="z"), "not among"),
        (made("4", time=time.time() + 3e7), "future"),
        (made("5", time=0), "retention"),
        (made("6", probabilities=[0.9, 0.1]), "`probabilities` gives 0.9"),
        (made("7", probabilities=[0.5]), "add up"),
        (made("8", offer=4), "`offer`"),
        (made("9", catalog=3), "no catalog"),
        (made("10", context=[1, "a"]), "context"),
        (made("11", holdout=0.1), "`group`"),
        (made("\0"), "control"),
        (7, "JSON object"),
    ]
    rewards = [{"decision": "good", "reward": reward} for reward in (44.47, "1", 1)]
    decisions = [item for item, _ in bad] + [made("good", propensity=1.0000001)]
    refused = bandit.post("/batch", decisions=decisions, rewards=rewards)["refused"]
    expected = [("decisions", index, cause) for index, (_, cause) in enumerate(bad)]
    expected += [("rewards", 0, 'outcome="amount"'), ("rewards", 1, "reward")]
    for refusal, (part, index, cause) in zip(refused, expected, strict=True):
        assert (refusal["list"], refusal["index"]) == (part, index)
        assert cause in refusal["message"]
    assert bandit.close_windows() == (1, 1)
    assert bandit.get()["refused"] == 2
    assert bandit.export()[0]["ranking"] == [{"arm": "a", "propensity": 1}]


def test_arms_that_a_batch_shares_are_exported_whole(bandit):
    chances = [0.81] + [0.01] * 19
    ranking = [{"arm": "arm3", "propensity": 0.01, "probabilities": chances}]
    decisions = [{"id": str(n), "offer": 0, "ranking": ranking} for n in range(50)]
    assert not bandit.post("/batch", offers=[{"arms": PRICED}], decisions=decisions)["refused"]
    assert bandit.close_windows() == (50, 0)
    assert [(line["arms"], line["ranking"]) for line in bandit.export()] == [(PRICED, ranking)] * 50


def fetch(bandit, cursor=""):
    answer = bandit.get(f"/pool?since={cursor}")
    length = int.from_bytes(answer[:4], "little")
    header = json.loads(answer[4 : 4 + length])
    assert len(answer) == 4 + length + sum(size for _, size in header["blocks"])
    return header


def test_the_pool_is_sent_only_when_it_has_changed(bandit):
    first = fetch(bandit)
    assert first["whole"] and first["blocks"]
    bandit.observe({"arm": "a", "reward": 1, "trials": 100})
    bandit.put(holdout=0.2, floor=0.1)
    second = fetch(bandit, first["cursor"])
    assert second["version"] > first["version"] and second["blocks"] and second["holdout"] == 0.2
    assert fetch(bandit, second["cursor"])["blocks"] == []


def test_the_pool_holds_no_category_and_a_client_of_another_format_is_told_so(bandit, server):
    context = {"email": "ada@example.com"}
    bandit.observe({"arm": "a", "context": context, "reward": 30, "trials": 100})
    pool = bandit.get("/pool")
    assert b"email" in pool and b"example.com" not in pool

    def ask(agent):
        headers = {"Authorization": f"Bearer {server.key}", "User-Agent": agent}
        return server.request("GET", bandit.path + "/pool", headers=headers)

    assert ask("pgts-client/9.9.9 pool/3")[0] == 200
    for agent in ("pgts-client/0.1.0", "pgts-client/9.9.9 pool/30"):
        status, answer = ask(agent)
        assert status == 400 and "same release" in answer["error"]["message"]


def test_events_between_refreshes_reach_every_replica_as_one_arms_block(serve, postgres):
    database = postgres.database()
    one, other = serve(database).bandit(), Bandit(serve(database), "shop")
    one.observe(*({"arm": arm, "reward": 2000, "trials": 10_000} for arm in "abc"))

    def rates(bandit):
        return [arm["rate"] for arm in bandit.post("/compare", arms=["a", "b"])["arms"]]

    def shifted():
        """False if a full refresh came between, as one does every ten seconds."""
        one.put(floor=one.get()["settings"]["floor"] + 0.01)
        held, before = fetch(one), rates(one)
        one.observe(*[{"arm": "a", "reward": 1}] * 60)
        until(lambda: rates(other) == rates(one) != before)
        after, update = rates(other), fetch(one, held["cursor"])
        return not update["whole"] and (held, update, before, after)

    held, update, before, after = until(shifted)
    assert (update["version"], len(update["blocks"])) == (held["version"] + 1, 2)
    # A click moves a rate by its surprise over the trials. Where the two arms were shown side by
    # side they earned alike, so the other is placed beside it.
    assert after[0] - before[0] == pytest.approx(60 * 0.8 / 10_000, rel=0.25)
    assert after[1] == pytest.approx(after[0], abs=2e-4)


def test_a_catalog_lasts_and_the_log_keeps_the_features_of_the_time(bandit, server):
    def put(arms, status=200):
        return server.call("PUT", bandit.path + "/arms", {"arms": arms}, status)

    assert put(PRICED) == put(PRICED) == {"version": 1, "count": 20}
    assert "twice" in put(ARMS + ARMS, 400)
    first = bandit.decide(["arm1", {"id": "arm2", "value": 2}], id="named")
    assert len(bandit.decide(None, id="whole")["probabilities"]) == 20
    assert "not in the catalog" in bandit.decide(["nobody"], status=400)
    dearer = [{"id": "arm1", "features": {"price": 99}}, PRICED[2]]
    assert put(dearer)["version"] == 2
    server.stop(signal.SIGKILL)
    server.start()
    assert bandit.get("/arms") == {"version": 2, "arms": dearer}
    assert bandit.decide(["arm1", {"id": "arm2", "value": 2}], id="named") == first
    bandit.decide(["arm1"])
    assert bandit.close_windows() == (3, 0)
    offered = [line["arms"] for line in bandit.export()]
    assert offered == [[PRICED[1], PRICED[2] | {"value": 2}], PRICED, dearer[:1]]
    put([])
    assert bandit.decide([101])["arm"] == "101"
