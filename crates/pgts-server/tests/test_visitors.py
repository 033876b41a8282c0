"""Sticky decisions, rewards from a visitor's events, and logins."""

import base64
import gzip
import http.client
import json
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest
from harness import KEY, Bandit, until

import pgts

ORDERS = {"Order Completed": {"value": "revenue"}}
SHOP = {"outcome": "amount", "reward_aggregation": "sum", "events": ORDERS}


def order(user, revenue, **more):
    message = {"type": "track", "event": "Order Completed", "userId": user}
    return message | {"properties": {"revenue": revenue}} | more


def login(anonymous, user):
    return {"type": "identify", "anonymousId": anonymous, "userId": user}


def made(id, unit, when, **more):
    shown = {"arms": ["a", "b"], "arm": "a", "propensity": 0.5}
    return {"id": id, "unit": unit, "time": when} | shown | more


def send(server, *messages, **more):
    return server.call("POST", "/v1/batch", {"batch": messages} | more)


def earned(bandit):
    bandit.close_windows()
    return {line["id"]: line["reward"] for line in bandit.export()}


def fates(bandit, name="Order Completed"):
    [row] = (row for row in bandit.get("/events")["events"] if row.pop("name") == name)
    return {fate: count for fate, count in row.items() if count}


def test_a_unit_keeps_one_decision_on_every_replica_at_once(serve, database):
    one = serve(database).bandit(sticky="1d")
    other = Bandit(serve(database), "shop") if "postgres" in database else one

    def ask(n):
        return (one, other)[n % 2].decide(unit=f"u{n // 12}", context={"n": n})

    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(ask, range(120)))
    assert all(answer == answers[n // 12 * 12] for n, answer in enumerate(answers))
    assert len({answer["id"] for answer in answers}) == 10
    assert one.close_windows() == (10, 0)
    assert other.decide(unit="u0") == answers[0]
    assert other.reward(answers[0]) == "accepted"
    assert one.learnt() == (10, 1)


def test_a_decision_is_kept_for_its_span_and_while_its_arm_is_on_offer(bandit):
    bandit.put(sticky="1h")
    first = bandit.decide(["a"], unit="u")
    second = bandit.decide(["b", "c"], unit="u")
    assert second["id"] != first["id"]
    assert bandit.decide(["a", "d"], unit="u") == first
    assert bandit.decide(["b", "c"], unit="u") == second
    assert len(bandit.decide(k=2, unit="u")["ranking"]) == 2
    assert bandit.decide(["a"])["id"] != bandit.decide(["a"])["id"]

    old = [made(id, id, time.time() - age) for id, age in (("recent", 3500), ("expired", 3700))]
    bandit.post("/batch", decisions=old)
    assert bandit.decide(unit="recent")["id"] == "recent"
    assert bandit.decide(unit="expired")["id"] != "expired"


def test_a_callers_own_id_stands_for_the_decision_that_was_kept(bandit):
    bandit.put(sticky="1h")
    first = bandit.decide(id="one", unit="u")
    assert bandit.decide(id="two", unit="u") == bandit.decide(id="two", unit="u") == first
    assert "another body" in bandit.decide(id="one", unit="u", context={"x": 1}, status=409)
    assert [bandit.reward({"id": id}) for id in ("two", "one")] == ["accepted", "duplicate"]
    assert earned(bandit) == {"one": 1}
    rng = random.Random(1)
    unit, *ids = ("".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(256)) for _ in "123")
    assert [bandit.decide(id=id, unit=unit)["id"] for id in ids] == [ids[0]] * 2


def test_a_later_showing_opens_the_window_again_but_not_the_gap_before_it(bandit, server):
    bandit.put(sticky="1d", reward_window="1h", **SHOP)
    start = time.time() - 5 * 3600
    bandit.post("/batch", decisions=[made("kept", "u", start)])
    assert earned(bandit) == {"kept": 0}
    assert bandit.decide(unit="u")["id"] == "kept"
    within, between = (order("u", n, timestamp=start + n) for n in (60, 7200))
    send(server, within, between, order("u", 1))
    assert (earned(bandit), bandit.get()["total"]) == ({"kept": 61}, 61)
    assert fates(bandit) == {"credited": 2, "late": 1}


def test_a_visitor_who_logs_in_keeps_the_arm_the_group_and_the_credit(bandit, server):
    bandit.put(sticky="1h", holdout=0.5, **SHOP)
    before = [bandit.decide(unit=f"a{n}") for n in range(16)]
    send(server, *(order(f"u{n}", n) for n in range(16)))
    assert fates(bandit) == {"unknown_visitor": 16}
    send(server, *(login(f"a{n}", f"u{n}") for n in range(16)))
    assert fates(bandit) == {"credited": 16}
    assert [bandit.decide(unit=f"u{n}") for n in range(16)] == before
    later = [bandit.decide(["x", "y"], unit=f"u{n}") for n in range(16)]
    assert [one["group"] for one in later] == [one["group"] for one in before]
    rewards = earned(bandit)
    assert [rewards[one["id"]] for one in before] == list(range(16))
    lift = until(lambda: (found := bandit.get("/lift"))["per_unit"] and found)
    assert sum(group["units"] for group in lift["groups"].values()) == 16
    assert {line["unit"] for line in bandit.export()} == {
        f"{k}{n}" for k in "au" for n in range(16)
    }


@pytest.mark.parametrize("sealed", [True, False])
def test_two_devices_become_one_unit_with_the_first_ones_arm_and_group(bandit, server, sealed):
    bandit.put(sticky="1h", holdout=0.5, **SHOP)
    people = range(16)
    firsts = [bandit.decide(unit=f"phone{n}") for n in people]
    seconds = [bandit.decide(unit=f"laptop{n}") for n in people]
    assert [one["group"] for one in firsts] != [one["group"] for one in seconds]
    send(server, *(order(f"laptop{n}", 1) for n in people))

    def groups(decisions):
        found = bandit.get("/lift")["groups"]
        return sum(group["decisions"] for group in found.values()) == decisions and found

    # A later showing makes the first decisions enter the log last.
    if not sealed:
        assert [bandit.decide(unit=f"phone{n}") for n in people] == firsts
    else:
        bandit.close_windows()
        until(lambda: groups(32))
    send(server, *(login(f"{id}{n}", f"u{n}") for n in people for id in ("laptop", "phone")))
    bandit.close_windows()
    units = {name: group["units"] for name, group in until(lambda: groups(32)).items()}
    assert units == Counter(one["group"] for one in firsts)
    for id in ("u", "laptop"):
        assert [bandit.decide(unit=f"{id}{n}") for n in people] == firsts


def test_a_kept_decision_follows_its_arms_payload_and_withdrawal(bandit):
    bandit.put(sticky="1h")
    first, again = (bandit.decide([{"id": "a", "payload": n}], unit="u") for n in (10, 5))
    assert again == first | {"payload": 5}
    assert bandit.decide([{"id": "a", "max_share": 0}, "b"], unit="u")["arm"] == "b"


def test_an_event_that_one_bandit_takes_is_no_400(bandit, server):
    bandit.put(**SHOP)
    server.bandit("rates", events=ORDERS)
    receipt = server.call("POST", "/v1/track", order("u", 3))
    assert "rates" in receipt["refused"][0]["message"]
    assert fates(bandit) == {"unknown_visitor": 1}


def test_a_time_that_was_cut_to_a_second_or_a_date_finds_its_decision(bandit, server):
    bandit.put(**SHOP)
    day = (time.time() // 86_400 - 2) * 86_400
    noon = day + 43_200
    events = [order("second", 1, timestamp=noon), order("date", 2, timestamp=day)]
    events += [order("two", 4, timestamp=noon), order("sooner", 8, timestamp=noon - 1)]
    decisions = [made(unit, unit, noon + 0.5) for unit in ("second", "date", "two", "sooner")]
    send(server, *events)
    bandit.post("/batch", decisions=[*decisions, made("before", "two", noon - 5)])
    assert earned(bandit) == {"second": 1, "date": 2, "two": 0, "before": 4, "sooner": 0}


def test_an_events_rule_must_name_one_of_several_metrics(server):
    metrics = {"revenue": "amount", "cost": "amount"}
    bandit = server.bandit(metrics=metrics, goal="revenue")
    assert "must name its metric" in bandit.put(events=ORDERS, status=400)


def test_a_missing_value_that_was_printed_is_no_user(bandit, server):
    bandit.put(sticky="1h", **SHOP)
    users = ["null", "null", "undefined", "undefined", " ", " "]
    before = [bandit.decide(unit=f"a{n}") for n in range(6)]
    send(server, *(order(user, n, anonymousId=f"a{n}") for n, user in enumerate(users)))
    send(server, *(login(f"a{n}", user) for n, user in enumerate(users)))
    assert [bandit.decide(unit=f"a{n}") for n in range(6)] == before
    assert earned(bandit) == {one["id"]: n for n, one in enumerate(before)}


def test_a_refund_may_have_its_orders_id(bandit, server):
    bandit.put(**SHOP | {"events": ORDERS | {"Refunded": {"value": "revenue"}}})
    decision = bandit.decide(unit="u")
    both = order("u", 50, messageId="1"), order("u", -20, messageId="1", event="Refunded")
    send(server, *both, *both)
    send(server, both[1])
    assert earned(bandit) == {decision["id"]: 30}
    assert fates(bandit, "Refunded") == {"credited": 1, "duplicate": 2}
    send(server, order("u", -5, messageId="1", event="Refunded"))
    assert earned(bandit) == {decision["id"]: 25}


@pytest.mark.parametrize("turns", list(permutations(range(4)))[::3])
def test_a_refund_is_charged_to_the_decision_that_earned_its_order(bandit, server, turns):
    bandit.put(**SHOP | {"events": ORDERS | {"Refunded": {"value": "revenue"}}})
    start = time.time() - 100
    sold = order(None, 50, anonymousId="cookie", messageId="1", timestamp=start + 1)
    refund = order("ann", -20, messageId="1", event="Refunded", timestamp=start + 3)
    decisions = [made("first", "cookie", start), made("second", "ann", start + 2)]
    for turn in turns:
        if turn == 3:
            bandit.post("/batch", decisions=decisions)
        else:
            send(server, [sold, refund, login("cookie", "ann")][turn])
    assert earned(bandit) == {"first": 30, "second": 0}


def test_another_visitors_event_with_the_same_id_is_no_part_of_an_order(bandit, server):
    bandit.put(**SHOP | {"events": ORDERS | {"Signed Up": {}}})
    start = time.time() - 100
    bandit.post("/batch", decisions=[made("a", "ann", start), made("b", "bob", start + 2)])
    send(server, order("ann", 0, messageId="17", event="Signed Up", timestamp=start + 1))
    send(server, order("bob", 50, messageId="17", timestamp=start + 3))
    assert earned(bandit) == {"a": 1, "b": 50}


def test_each_line_of_an_order_counts_once(bandit, server):
    bandit.put(**SHOP | {"events": {"Order Completed": {"value": "revenue", "arm": "item"}}})
    bandit.decide(["a", "b"], unit="u", k=2)
    lines = [order("u", 0, messageId="1", properties={"revenue": 5, "item": id}) for id in "ab"]
    send(server, *lines, lines[0])
    send(server, lines[1])
    assert fates(bandit) == {"credited": 2, "duplicate": 2}


def test_visitors_whose_missing_id_was_printed_do_not_share_a_decision(bandit, server):
    bandit.put(sticky="1h")
    assert len({bandit.decide(unit="undefined")["id"] for _ in range(3)}) == 3
    with pgts.Client(server.url, "shop", key=KEY, spool=False) as client:
        assert len({client.choose(["a", "b"], unit="None").id for _ in range(3)}) == 3


def test_two_users_of_one_device_stay_two_unless_they_are_aliased(bandit, server):
    bandit.put(sticky="1h")
    first = bandit.decide(unit="device")
    send(server, login("device", "ann"), login("device", "bob"), login("device", "ann"))
    assert bandit.decide(unit="ann") == first != bandit.decide(unit="bob")
    assert fates(bandit, "identify").keys() == {"credited", "duplicate", "refused", "cause"}
    server.call("POST", "/v1/alias", {"previousId": "ann", "userId": 7})
    assert bandit.decide(unit=7) == bandit.decide(unit="device") == first


def test_an_event_goes_to_the_latest_decision_that_showed_its_item(bandit, server):
    bandit.put(events={"Clicked": {"arm": "item.id"}, "Bought": {}})
    start = time.time() - 100
    page = [{"arm": arm, "propensity": 0.5} for arm in "ba"]
    decisions = [
        made("page", "u", start, arm=None, ranking=page),
        made("other", "u", start + 1, arm="b"),
        made("unshown", "u", start + 2, defer=True),
    ]
    bandit.post("/batch", decisions=decisions)
    clicks = ({"event": "Clicked", "properties": {"item": {"id": id}}} for id in "az")
    send(server, *({"type": "track", "userId": "u"} | e for e in (*clicks, {"event": "Bought"})))
    rewards = {
        one["id"]: one for one in map(bandit.get, (f"/decisions/{d['id']}" for d in decisions))
    }
    assert [one["rewarded_arm"] for one in rewards.values()] == ["a", "b", None]
    assert fates(bandit, "Clicked") == {"credited": 1, "before_decision": 1}
    bandit.post("/decisions/unshown/activate")
    assert earned(bandit) == {"page": 0, "other": 0, "unshown": 1}


def test_one_bad_message_does_not_fail_its_batch(bandit, server):
    bandit.put(**SHOP)
    decision = bandit.decide(unit="u")
    bad = {
        "an object": 7,
        "`type`": {"event": "Order Completed"},
        "cannot read userId": order(["u"], 1),
        "`userId` or `anonymousId`": order(None, 1),
        "no property": order("u", None),
        "not a number": order("u", "NaN"),
        "future": order("u", 1, timestamp="2999-01-01T00:00:00Z"),
        "retention": order("u", 1, timestamp="2001-01-01T00:00:00Z"),
        "32 KiB": order("u", 1, context="x" * 40_000),
        "control character": order("u\0", 1),
    }
    others = [{"type": "page"}, order("secret", 1, event="Viewed"), login(None, "u")]
    receipt = send(server, *bad.values(), *others, order("u", " 2.5"), order("u", True))
    assert (receipt["accepted"], receipt["ignored"]) == (2, 3)
    for (index, cause), refused in zip(enumerate(bad), receipt["refused"], strict=True):
        assert refused["index"] == index and cause in refused["message"]
    report = bandit.get("/events")
    assert (report["unlisted"], sum(report["unreadable"].values())) == ({"Viewed": 1}, 4)
    assert fates(bandit)["refused"] == bandit.get()["refused"] == 6
    assert "no property" in server.call("POST", "/v1/track", order("u", None), status=400)
    assert earned(bandit) == {decision["id"]: 3.5}
    for events in ({"x": {"metric": "nothing"}}, {"x": {"valu": "y"}}, {"": {}}, ["x"]):
        assert "events" in bandit.put(events=events, status=400)


def test_a_senders_clock_is_corrected_unless_segment_has_done_that(serve):
    server = serve()
    bandit = server.bandit(**SHOP)
    now = time.time()
    bandit.post("/batch", decisions=[made("d", "u", now - 60)])
    send(server, order("u", 1, timestamp=now - 7230), sentAt=now - 7200)
    send(server, order("u", 2, timestamp=now + 7170), sentAt=now + 7200)
    send(server, order("u", 4, timestamp=now - 7230, sentAt=now - 7200, receivedAt=now - 7200))
    send(server, order("u", 8, timestamp=now - 61))
    assert earned(bandit) == {"d": 3}
    assert fates(bandit) == {"credited": 2, "before_decision": 2}


def test_a_write_key_comes_in_any_of_segments_ways_and_keeps_to_its_bandits(serve):
    server = serve()
    shop, other = (server.bandit(name, **SHOP) for name in ("shop", "other"))
    decisions = [bandit.decide(unit="u")["id"] for bandit in (shop, other)]
    key = server.call("POST", "/v1/keys", {"role": "decide", "bandits": ["shop"]})["key"]

    def post(revenue, headers, zipped=False, **more):
        body = json.dumps({"batch": [order("u", revenue)]} | more).encode()
        headers |= {"Content-Encoding": "gzip"} if zipped else {}
        return server.request(
            "POST", "/v1/batch", gzip.compress(body) if zipped else body, headers
        )[0]

    basic = {"Authorization": "Basic " + base64.b64encode(f"{key}:".encode()).decode()}
    assert [post(1, basic), post(2, {}, writeKey=key), post(4, {}, True, writeKey=KEY)] == [200] * 3
    assert [post(8, {}), post(8, {}, writeKey="wrong")] == [401] * 2
    assert post(8, basic, True, padding=" " * (5 << 20)) == 413
    assert [earned(shop), earned(other)] == [{decisions[0]: 7}, {decisions[1]: 4}]


def story(rng, start):
    """What 60 visitors did over a day, and what each decision should earn by the plain rule."""
    requests, expected = [], {}
    for person in range(60):
        ids = [f"anon-{person}", f"phone-{person}", f"user-{person}"]
        requests += [("/v1/identify", login(id, ids[2])) for id in ids[:2]]
        times = {f"{person}-{n}": start + rng.uniform(0, 30_000) for n in range(rng.randrange(5))}
        for id, when in times.items():
            expected[id] = []
            body = {"decisions": [made(id, rng.choice(ids), when)]}
            requests.append(("/v1/bandits/shop/batch", body))
        for n in range(rng.randrange(7)):
            when, revenue = start + rng.uniform(0, 30_000), rng.randrange(1, 100)
            message = order(rng.choice(ids), revenue, timestamp=when, messageId=f"m{person}-{n}")
            requests += [("/v1/track", message)] * rng.choice((1, 1, 3))
            latest = max((id for id in times if times[id] < when), key=times.get, default=None)
            if latest and when - times[latest] <= 7200:
                expected[latest].append((when, revenue))
    rng.shuffle(requests)
    return requests, expected


@pytest.mark.parametrize(
    ("database", "aggregation"),
    [("sqlite", "earliest"), ("postgres", "sum")],
    indirect=["database"],
)
def test_each_event_is_credited_once_in_any_order_through_20_kills(serve, database, aggregation):
    rng = random.Random(1)
    servers = [serve(database) for _ in range(1 + ("postgres" in database))]
    bandit = servers[0].bandit(**SHOP | {"reward_aggregation": aggregation}, reward_window="2h")
    requests, expected = story(rng, time.time() - 86_400)
    answered = threading.Semaphore(0)

    def deliver(request):
        def is_answered():
            try:
                status, answer = random.choice(servers).request("POST", *request)
            except (OSError, http.client.HTTPException):
                return False
            assert status in (200, 503), answer
            return status == 200

        until(is_answered)
        answered.release()

    # The first half is sealed before the second comes, so that credits move within the log too.
    for half in (requests[::2], requests[1::2]):
        with ThreadPoolExecutor(4) as pool:
            delivered = pool.map(deliver, half)
            for _ in range(10):
                assert all(answered.acquire(timeout=90) for _ in range(len(half) // 12))
                (victim := rng.choice(servers)).stop(signal.SIGKILL)
                victim.start()
            list(delivered)
        while answered.acquire(blocking=False):
            pass
        rewards = earned(bandit)
    count = None if aggregation == "sum" else 1
    totals = {id: sum(r for _, r in sorted(orders)[:count]) for id, orders in expected.items()}
    assert rewards == totals
    assert bandit.learnt() == (len(totals), sum(map(bool, totals.values())))
    state, credited = bandit.get(), sum(map(len, expected.values()))
    assert (state["total"], state["rewards"]) == (sum(totals.values()), credited)
    assert fates(bandit)["credited"] == credited > 20


def test_a_client_gives_two_known_ids_the_first_ones_arm_and_group(serve):
    server = serve()
    server.bandit(sticky="1h", holdout=0.5)
    with pgts.Client(server.url, "shop", KEY, spool=False) as client:
        for n in range(20):
            ids = [f"user-{n}", f"cookie-{n}"]
            first, _ = (client.choose(["a", "b"], unit=id) for id in ids[:: (-1) ** n])
            client.identify(*ids)
            for id in ids:
                assert client.choose(["a", "b"], unit=id).id == first.id
                assert client.choose(["x", "y"], unit=id).group == first.group
        strangers = {id: client.choose(["a", "b"], unit=id).id for id in ("one", "other")}
        for id in strangers:
            client.identify("null", id)
        assert {id: client.choose(["a", "b"], unit=id).id for id in strangers} == strangers


def test_a_client_does_not_keep_a_withdrawn_arm(serve):
    server = serve()
    server.bandit(sticky="1h")
    with pgts.Client(server.url, "shop", KEY, spool=False) as client:
        client.choose(["a"], unit="ann")
        assert client.choose(["a", "b"], max_share={"a": 0}, unit="ann").arm == "b"
