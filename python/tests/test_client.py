"""A client decides as its server would, and all that it does reaches the server's log."""

import asyncio
import json
from collections import Counter

import pytest
from serving import KEY, until

import pgts

ARMS = ["a", "b", "c"]
IOS = {"device": "ios"}


def teach(server, clicks):
    """200 views of each arm on iOS."""
    described = [{"id": arm, "features": {}} for arm in clicks]
    events = [
        {"arm": arm, "arms": described, "context": IOS, "reward": int(view < count)}
        for arm, count in clicks.items()
        for view in range(200)
    ]
    server.call("POST", "/events", {"events": events})
    server.learnt()


def agreed(server, client, body, *arguments, **options):
    """The client's decision, from the same pool as the server's, with the same probabilities."""

    def both():
        theirs = server.call("POST", "/decisions", body)
        client.sync()
        ours = client.choose(*arguments, **options)
        return ours.model_version == theirs["model_version"] and (ours, theirs)

    ours, theirs = until(both)
    assert ours.probabilities == theirs["probabilities"]
    return ours


def test_it_has_the_server_s_probabilities_holdout_and_shares(server):
    teach(server, {"a": 20, "b": 22, "c": 2})
    server.call("PUT", "", {"holdout": 0.25, "floor": 0.05})
    body = {"arms": [{"id": "a", "max_share": 0.3}, "b", "c"], "context": IOS, "baseline": "c"}
    options = {"max_share": {"a": 0.3}, "baseline": "c"}
    with pgts.Client(server.url, "shop", key=KEY) as client:
        stated = agreed(server, client, body, ARMS, IOS, **options).probabilities
        assert stated["a"] <= 0.3 + 1e-12 and stated["c"] >= 0.25
        decisions = [client.choose(ARMS, IOS, **options) for _ in range(4000)]
        for unit in range(30):
            theirs = server.call("POST", "/decisions", body | {"unit": str(unit)})
            assert client.choose(ARMS, IOS, unit=unit, **options).group == theirs["group"]
    served = Counter(decision.arm for decision in decisions)
    for arm in ARMS:
        mean = sum(decision.probabilities[arm] for decision in decisions)
        assert abs(served[arm] - mean) <= 5 * mean**0.5
    log = server.close_windows()
    for decision in decisions:
        event = log[decision.id]
        [slot] = event["ranking"]
        assert (slot["arm"], slot["propensity"]) == (decision.arm, decision.propensity)
        assert (event["group"], event["context"]) == (decision.group, IOS)


def test_it_follows_the_pool_and_the_catalog_by_itself(server):
    def stock(price):
        server.call(
            "PUT", "/arms", {"arms": [{"id": a, "features": {"price": price}} for a in ARMS]}
        )
        until(lambda: client.catalog and client.catalog.arms["a"] == {"price": price})

    with pgts.Client(server.url, "shop", key=KEY, poll=0.02) as client:
        with pytest.raises(ValueError, match="no catalog"):
            client.choose()
        teach(server, {"a": 2, "b": 90, "c": 2})
        until(lambda: client.choose(ARMS, IOS).probabilities["b"] > 0.95)
        stock(1)
        named, whole, own = client.choose(["b", "a"]), client.choose(), client.choose({"a": {}})
        assert client.choose(["b", "a"]).arms == named.arms
        stock(2)
        assert client.choose(["b", "a"]).arms["a"] == {"price": 2}
        valued = client.choose(values={"a": 0, "b": 0, "c": 1})
        with pytest.raises(ValueError, match='"z" is not in the catalog'):
            client.choose(["z"])
    assert (list(named.arms), list(whole.arms), own.arms) == (["b", "a"], ARMS, {"a": {}})
    assert (named.arms["a"], valued.arms["a"], valued.arm) == ({"price": 1}, {"price": 2}, "c")
    log = server.close_windows()
    for decision in (named, whole, own, valued):
        assert {arm["id"]: arm["features"] for arm in log[decision.id]["arms"]} == decision.arms


def test_a_feature_that_changes_type_is_left_out_as_on_the_server(server):
    teach(server, {"a": 20, "b": 22, "c": 2})
    with pgts.Client(server.url, "shop", key=KEY) as client:
        odd = agreed(server, client, {"arms": ARMS, "context": {"device": 3}}, ARMS, {"device": 3})
        assert client.choose(ARMS, {"device": [0.5, 1.0]}).arm in ARMS
    assert server.close_windows()[odd.id]["arm"] == odd.arm


def test_a_reward_from_another_client_may_arrive_before_its_decision(server):
    server.kill()
    with pgts.Client(server.url, "shop", key=KEY) as deciding:
        decision = deciding.choose(ARMS)
        with pytest.raises(TimeoutError, match="1 events are still queued"):
            deciding.flush(timeout=0)
        server.start()
        with pgts.Client(server.url, "shop", key=KEY) as rewarding:
            assert rewarding.reward(decision.id, 1)
            rewarding.flush()
        deciding.flush()
    assert server.close_windows()[decision.id]["reward"] == 1


def test_deferred_decisions_rankings_and_rewards_with_ids(server):
    server.call("PUT", "", {"reward_aggregation": "sum"})
    with pgts.Client(server.url, "shop", key=KEY) as client:
        shown, unseen = (client.choose(ARMS, defer=True) for _ in range(2))
        client.activate(shown.id)
        for order in (17, 17, 18):
            client.reward(shown.id, 0.25, reward_id=order)
        page = client.choose(ARMS, k=2)
        client.reward(page.id, 1, arm=page.ranking[1].arm)
    log = server.close_windows()
    assert (log[shown.id]["reward"], unseen.id in log) == (0.5, False)
    assert server.learnt() == (3, 1.5)


def test_a_decision_that_no_server_would_store_is_refused_at_the_call(server):
    with pgts.Client(server.url, "shop", key=KEY) as client:
        with pytest.raises(ValueError, match="513 features"):
            client.choose({"a": {f"f{n}": n for n in range(513)}})
        # As JSON, each of these characters takes six bytes.
        with pytest.raises(ValueError, match="MiB of JSON"):
            client.choose(ARMS, dict.fromkeys("xy", ["\0" * 1000] * 3000))
        assert client.status().queued == 0


def test_what_only_the_server_can_refuse_is_told_and_holds_up_nothing(server):
    with pgts.Client(server.url, "shop", key=KEY) as client:
        first, last = client.choose(ARMS), client.choose(ARMS)
        client.reward(first.id, 1, arm="never shown")
        client.reward(last.id, 1)
        with pytest.warns(UserWarning, match="1 events were refused"):
            client.flush()
        assert (client.status().sent, client.status().queued) == (3, 0)
    log = server.close_windows()
    assert (log[first.id]["reward"], log[last.id]["reward"]) == (0, 1)


def test_it_forgets_the_catalog_of_a_bandit_that_was_made_again(server):
    server.call("PUT", "/arms", {"arms": ["old"]})
    with pgts.Client(server.url, "shop", key=KEY, poll=600) as client:
        server.read("DELETE", "/v1/bandits/shop")
        for floor in (0.01, 0.02, 0.03):
            server.call("PUT", "", {"floor": floor})
        server.call("PUT", "/arms", {"arms": ["new"]})
        client.sync()
        assert client.choose().arm == "new"


def test_a_wrong_key_name_or_address_is_an_error(server):
    with pytest.raises(PermissionError, match="401"):
        pgts.Client(server.url, "shop", key="another")
    with pytest.raises(ValueError, match="404"):
        pgts.Client(server.url, "absent", key=KEY)
    for url, name, key in [
        (server.url[7:], "shop", KEY),
        (server.url, "../x", KEY),
        (server.url, "shop", "a\n"),
    ]:
        with pytest.raises(ValueError, match=r"address|name|key"):
            pgts.Client(url, name, key=key)


def test_a_revoked_key_holds_up_the_queue_until_it_is_replaced(server, caplog):
    made = json.loads(server.read("POST", "/v1/keys", {"role": "decide", "bandits": ["shop"]}))
    client = pgts.Client(server.url, "shop", key=made["key"], poll=0.02)
    client.choose(ARMS)
    client.flush()
    server.read("DELETE", f"/v1/keys/{made['id']}")
    until(lambda: "old pool: the server answered 401" in caplog.text)
    assert client.choose(ARMS).propensity < 1
    with pytest.raises(PermissionError):
        client.flush()
    with pytest.raises(ValueError, match="line break"):
        client.set_key(KEY + "\n")
    client.set_key(KEY)
    client.flush()
    client.sync()
    assert server.call("GET")["decisions"] == 2
    client.close()
    with pytest.raises(ValueError, match="closed"):
        client.choose(ARMS)


def test_asyncio(server):
    async def visit(client):
        decision = client.choose(ARMS)
        await asyncio.sleep(0)
        client.reward(decision.id, 1)

    async def main():
        async with pgts.Client(server.url, "shop", key=KEY) as client:
            await asyncio.gather(*(visit(client) for _ in range(100)))
            await asyncio.to_thread(client.flush)
            return client.status().sent

    assert asyncio.run(main()) == 200
