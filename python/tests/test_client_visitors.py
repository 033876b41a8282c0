"""A client keeps its own visitors' decisions, and reports what they do."""

import json
import time
from decimal import Decimal

import pytest
from serving import KEY

import pgts

SHOP = {
    "sticky": "1d",
    "holdout": 0.5,
    "outcome": "amount",
    "reward_aggregation": "sum",
    "events": {"Order Completed": {"value": "revenue"}},
}


@pytest.fixture
def client(server):
    server.call("PUT", "", SHOP)
    with pgts.Client(server.url, "shop", KEY, spool=False) as client:
        yield client


def test_a_visitor_keeps_the_arm_the_group_and_the_credit_through_a_login(server, client):
    expected = {}
    for n in range(30):
        client.track(f"cookie-{n}", "Order Completed", {"revenue": 1000})
        time.sleep(0.001)
        first = client.choose(["a", "b", "c"], unit=f"cookie-{n}")
        assert client.choose(["c", "b", "a"], {"page": 2}, unit=f"cookie-{n}").id == first.id
        client.identify(n, f"cookie-{n}")
        assert client.choose(["a", "b", "c"], unit=n).id == first.id
        for _ in range(2):
            client.track(n, "Order Completed", {"revenue": Decimal(n)}, event_id=f"order-{n}")
        client.track(n, "Page Viewed")
        other = client.choose(["x", "y"], unit=n)
        assert other.id != first.id and other.group == first.group
        expected |= {first.id: n, other.id: 0}
    client.flush()
    assert server.call("POST", "/decisions", {"arms": ["x", "y"], "unit": 29})["id"] == other.id
    assert {id: line["reward"] for id, line in server.close_windows().items()} == expected


def test_a_clients_later_showing_opens_the_window_again(server, client):
    server.call("PUT", "", {"reward_window": "1s"})
    decision = client.choose(["a", "b"], unit="ann")
    time.sleep(1.1)
    client.track("ann", "Order Completed", {"revenue": 1})
    client.choose(["a", "b"], unit="ann")
    shown = time.time()
    client.track("ann", "Order Completed", {"revenue": 2}, time=shown)
    client.flush()
    assert server.close_windows()[decision.id]["reward"] == 2
    server.call("PUT", "", {"sticky": None})
    client.sync()
    assert client.choose(["a", "b"], unit="ann").id != decision.id


def test_an_event_that_the_server_could_not_store_is_refused_at_once(client):
    for unit, properties, cause in (
        ("", {}, "characters"),
        ("ann", {"revenue": float("nan")}, "properties"),
        ("ann", {"cart": "x" * 40_000}, "32 KiB"),
    ):
        with pytest.raises(ValueError, match=cause):
            client.track(unit, "Order Completed", properties)
    with pytest.raises(TypeError, match="properties"):
        client.track("ann", "Order Completed", 37.5)
    client.track("ann", "Order Completed", {"total": 1})
    with pytest.warns(UserWarning, match='no property "revenue"'):
        client.flush()


def test_a_client_forgets_an_erased_visitor_once_it_has_shown_their_decision_again(server, client):
    kept = {unit: client.choose(["a", "b"], unit=unit).id for unit in ("ann", "bob")}
    client.flush()
    server.read("DELETE", "/v1/units/ann")
    for unit in kept:
        client.choose(["a", "b"], unit=unit)
    client.flush()
    fresh = client.choose(["a", "b"], unit="ann").id
    assert fresh != kept["ann"] and client.choose(["a", "b"], unit="bob").id == kept["bob"]
    client.flush()
    assert server.close_windows().keys() == {fresh, kept["bob"]}


def test_a_kept_page_gives_way_to_distinct(server, client):
    server.call("PUT", "", {"holdout": 0})
    client.sync()
    items = {arm: {"kind": arm[0]} for arm in ("a1", "a2", "a3", "b1")}
    listed = [{"id": arm, "features": features} for arm, features in items.items()]
    for n in range(12):
        for distinct in None, "kind":
            ours = [
                slot.arm for slot in client.choose(items, k=2, distinct=distinct, unit=n).ranking
            ]
            asked = {"arms": listed, "k": 2, "distinct": distinct, "unit": f"other-{n}"}
            theirs = [slot["arm"] for slot in server.call("POST", "/decisions", asked)["ranking"]]
        assert "b1" in ours and "b1" in theirs


def test_orders_add_up_unless_the_first_is_asked_for(server):
    def aggregation(name, settings):
        return json.loads(server.read("PUT", f"/v1/bandits/{name}", settings))["settings"][
            "reward_aggregation"
        ]

    orders = {"outcome": "amount", "events": SHOP["events"]}
    assert aggregation("plain", {"outcome": "amount"}) == "earliest"
    assert (
        aggregation("plain", orders)
        == aggregation("costs", {"metrics": {"cost": "amount"}})
        == "sum"
    )
    assert aggregation("first", orders | {"reward_aggregation": "earliest"}) == "earliest"
    assert aggregation("first", {"holdout": 0.1}) == "earliest"
