"""A visitor's values leave the server on request, and when they pass the retention."""

import json
import signal
import struct
import time
from urllib.parse import quote

import pytest
from harness import until
from test_visitors import SHOP, login, made, order, send

import pgts

INCOME = 73_911.271828
ANN = {"email": "ann@example.org", "income": INCOME, "device": "ios"}
TRACES = [b"ann@example.org", b"ann/cookie", b"ann-user", struct.pack("<d", INCOME)]


def traces(data):
    data = data if isinstance(data, bytes) else json.dumps(data).encode()
    return [trace for trace in TRACES if trace in data]


def populate(bandit, count=30):
    """Ann has one decision that is learnt and one that waits, under two ids."""
    now = time.time()
    others = [
        made(
            str(n),
            f"u{n}",
            now,
            context={"email": f"{n}@example.org", "income": n, "device": "ios"},
        )
        for n in range(count)
    ]
    bandit.post("/batch", decisions=[made("ann-user-1", "ann/cookie", now, context=ANN), *others])
    orders = order("ann-user", 50, messageId="ann-user-order"), order("u1", 5)
    send(bandit.server, login("ann/cookie", "ann-user"), *orders)
    assert bandit.close_windows() == (count + 1, 2)
    return bandit.decide(unit="ann-user", context=ANN)["id"]


def test_an_erased_visitor_leaves_no_trace(bandit, server, tmp_path):
    bandit.put(holdout=0.01, learn_early=True, **SHOP)
    waiting = populate(bandit)
    until(lambda: bandit.get()["learned_early"] == 1)
    checkpoint = bandit.post("/checkpoints")["id"]
    assert len(traces(bandit.get("/model"))) == 2
    unit = server.call("GET", "/v1/units/" + quote("ann/cookie", safe=""))
    assert unit["aliases"] == ["ann-user"]
    assert [(one["id"], one["reward"]) for one in unit["decisions"]] == [
        ("ann-user-1", 50),
        (waiting, None),
    ]
    assert [(one["value"], one["decision"]) for one in unit["events"]] == [(50, "ann-user-1")]

    assert server.call("DELETE", "/v1/units/ann-user") == {"ids": 2, "decisions": 2, "events": 1}
    assert server.call("DELETE", "/v1/units/ann-user") == {"ids": 0, "decisions": 0, "events": 0}
    for route in ("/export?as_sent=true", "/model", "/insight"):
        assert not traces(bandit.get(route))
    assert not traces(server.call("GET", "/v1/audit"))
    server.call("GET", "/v1/units/" + quote("ann/cookie", safe=""), status=404)
    for id in ("ann-user-1", waiting):
        bandit.get(f"/decisions/{id}", status=404)
    assert (*bandit.close_windows(), bandit.get()["total"]) == (30, 1, 5)
    assert len(bandit.export()) == 30 and len(server.call("GET", "/v1/units/u1")["events"]) == 1
    assert not traces(bandit.get(f"/model?checkpoint={checkpoint}"))
    assert server.stop() == 0
    assert not any(traces(file.read_bytes()) for file in tmp_path.glob("test.db*"))


def test_an_uploaded_model_loses_the_visitors_rows_and_no_others(serve):
    server = serve()
    bandit = server.bandit(**SHOP)
    populate(bandit)
    file = bandit.get("/model")
    copy = server.bandit("copy")
    for target in (bandit, copy):
        server.call("PUT", target.path + "/model", file)
    server.call("DELETE", "/v1/units/ann-user")
    server.stop(signal.SIGKILL)
    server.start()
    for target in (bandit, copy):
        assert not traces(cleaned := target.get("/model"))
        assert b"29@example.org" in cleaned
        assert pgts.Bandit.from_bytes(cleaned).diagnostics().rows == 30


def test_a_limited_key_erases_only_from_its_own_bandits(serve):
    server = serve()
    shop, other = server.bandit(), server.bandit("other")
    for bandit in (shop, other):
        bandit.decide(unit="u")
    key = server.call("POST", "/v1/keys", {"role": "admin", "bandits": ["shop"]})["key"]
    _, erased = server.request("DELETE", "/v1/units/u", None, {"Authorization": f"Bearer {key}"})
    assert erased["decisions"] == 1
    assert [one["bandit"] for one in server.call("GET", "/v1/units/u")["decisions"]] == ["other"]


def test_a_visitors_values_leave_the_model_with_the_retention_and_what_they_taught_stays(serve):
    server = serve()
    bandit = server.bandit(retention="3s")
    events = [
        {"arm": "a", "context": {"device": device, "income": n}, "reward": int(n % every == 0)}
        for device, every in (("ios", 2), ("web", 10))
        for n in range(500)
    ]
    bandit.observe({"arm": "a", "context": ANN, "unit": "ann-user", "reward": 1}, *events)
    until(lambda: not traces(bandit.get("/model")))
    until(lambda: server.request("GET", "/v1/units/ann-user")[0] == 404)
    model = pgts.Bandit.from_bytes(bandit.get("/model"))
    rates = [model.predict(["a"], {"device": d, "income": 250})[0].rate for d in ("ios", "web")]
    assert (model.totals().trials, rates) == (1001, pytest.approx([0.5, 0.1], abs=0.03))
    [*_, oldest] = until(
        lambda: (found := bandit.get("/checkpoints")["checkpoints"])[-1]["id"] > 2 and found
    )
    assert not traces(bandit.get(f"/model?checkpoint={oldest['id']}"))
