"""The routes' snapshot, a stored database of each schema version, and an upgrade under traffic.

UPDATE_EXPECT=1 writes the snapshot again, and PGTS_WRITE_FIXTURE=1 the newest schema's databases.
Never write those again once their schema has been released.
PGTS_RELEASED_COMMAND names the last release's binary, for the upgrade.
"""

import contextlib
import gzip
import json
import os
import random
import re
import signal
import sqlite3
from pathlib import Path

import pytest
from harness import COMMAND, Bandit, command, until
from ledger import Ledger

import pgts

FIXTURES = Path(__file__).parent / "fixtures"
NEWEST = len(list((FIXTURES.parents[1] / "migrations").glob("*.sql")))
CATALOG = [{"id": name, "features": {"price": 2}} for name in "abc"]
COUNTS = [
    "decisions",
    "events",
    "rewards",
    "late",
    "unmatched",
    "pending",
    "learned",
    "successes",
    "paused",
    "settings",
]


def test_the_routes_match_their_snapshot(serve):
    snapshot = FIXTURES.parents[3] / "api" / "openapi.json"
    text = json.dumps(serve().call("GET", "/openapi.json"), indent=1, sort_keys=True) + "\n"
    if os.environ.get("UPDATE_EXPECT"):
        snapshot.write_text(text)
    assert text == snapshot.read_text()


def test_a_put_that_merges_declares_no_default_and_requires_nothing(serve):
    server = serve()
    settings = server.call("GET", "/openapi.json")["components"]["schemas"]["Settings"]
    assert set(settings["properties"]) == set(server.bandit().get()["settings"])
    assert '"default"' not in json.dumps(settings) and "required" not in settings


def contents(bandit):
    state = bandit.get()
    return {
        "counts": {name: state[name] for name in COUNTS},
        "log": bandit.export(),
        **bandit.get("/checkpoints"),
    }


def released_part(found, released):
    """Leaves out the fields that have been added since. The log stays whole."""
    if isinstance(found, list) and all(isinstance(one, dict) and "cause" in one for one in found):
        return [released_part(*pair) for pair in zip(found, released, strict=True)]
    if isinstance(found, dict):
        return {name: released_part(found[name], released[name]) for name in released}
    return found


def fill(bandit):
    """Something in every table, with windows and a retention that outlast the project."""
    bandit.put(reward_window="99y", retention="99y", draws=8, floor=0.1)
    bandit.observe({"id": "old", "arm": "a", "reward": 9, "trials": 9, "time": 1_700_000_000})
    bandit.post("/retractions", since=1_699_999_999, until=1_700_000_001)
    bandit.observe(
        {"id": "event", "arm": "a", "features": {"price": 2.5}, "reward": 3, "trials": 40}
    )
    bandit.post("/checkpoints")
    ranked = bandit.decide(id="ranked", k=2, context={"device": "ios", "age": 31, "member": True})
    bandit.reward(ranked, 0.5, arm=ranked["ranking"][1]["arm"])
    bandit.decide(id="silent")
    bandit.close_windows()
    bandit.decide(id="deferred", defer=True)
    bandit.reward(waiting := bandit.decide(id="waiting"))
    bandit.put(holdout=0.5)
    bandit.server.call("PUT", bandit.path + "/arms", {"arms": CATALOG})
    bandit.post("/batch", rewards=[{"decision": "awaited", "reward": 1, "id": "order"}])
    key = bandit.server.call("POST", "/v1/keys", {"role": "read", "bandits": ["shop"]})
    return {"key": key["id"], "contents": contents(bandit), "waiting": waiting}


def results(bandit):
    state = bandit.get()
    return {
        "total": state["total"],
        "unknown_features": state["diagnostics"]["unknown_features"],
        "groups": bandit.get("/lift")["groups"],
        "tests": bandit.get("/tests")["tests"],
        **contents(bandit),
    }


def fill_with_orders(bandit):
    """What schema 2 added to the log: amounts, ids and times of rewards, units and groups."""
    bandit.put(reward_window="99y", retention="99y", draws=8, holdout=0.5)
    bandit.put(outcome="amount", reward_aggregation="sum")
    bandit.observe({"arm": "a", "context": {"likes": ["tech"], "query": [0.5, 2]}, "reward": 30})
    for unit in range(6):
        decision = bandit.decide(unit=unit % 4, context={"coupon": True})
        bandit.reward(decision, 10 * unit, id="order")
    bandit.close_windows()
    bandit.post("/checkpoints")
    bandit.reward(bandit.decide(id="open", unit=0), 7, id="order")
    bandit.put(learn_early=True)
    # Schema 3 stores the second version as its difference from the first.
    for arms in (CATALOG[::-1], CATALOG):
        bandit.server.call("PUT", bandit.path + "/arms", {"arms": arms})
    return results(bandit)


def write_fixture(serve, database, stem, request):
    server = serve(database)
    expected = fill(server.bandit()) | {"orders": fill_with_orders(server.bandit("orders"))}
    server.stop()
    if database.startswith("sqlite"):
        stored = Path(database.removeprefix("sqlite://")).read_bytes()
    else:
        dump = request.getfixturevalue("postgres").run(
            "pg_dump", database, "--no-owner", "--inserts"
        )
        stored = re.sub(r"(?m)^(\\(un)?restrict|--).*\n", "", dump).encode()
    stem.with_suffix(".gz").write_bytes(gzip.compress(stored, mtime=0))
    stem.with_suffix(".json").write_text(json.dumps(expected, indent=1) + "\n")


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
def test_a_stored_database_opens_whole_and_learns_on(serve, database, version, request):
    kind = database.partition(":")[0]
    stem = FIXTURES / f"{kind}-v{version}"
    if os.environ.get("PGTS_WRITE_FIXTURE") and version == NEWEST:
        write_fixture(serve, database, stem, request)
        pytest.skip("wrote the fixture")
    stored = gzip.decompress(stem.with_suffix(".gz").read_bytes())
    if kind == "sqlite":
        Path(database.removeprefix("sqlite://")).write_bytes(stored)
    else:
        request.getfixturevalue("postgres").sql(database, stored.decode())
    expected = json.loads(stem.with_suffix(".json").read_text())

    for line in expected["contents"]["log"]:
        line["closed"] = True

    bandit = Bandit(serve(database), "shop")
    assert released_part(contents(bandit), expected["contents"]) == expected["contents"]
    assert released_part(bandit.decide(id="waiting"), expected["waiting"]) == expected["waiting"]
    assert bandit.get()["settings"]["model"] == ("linear" if version == 1 else "auto")
    assert all(one["bytes"] > 0 for one in bandit.get("/checkpoints")["checkpoints"])
    assert bandit.post("/decisions/deferred/activate") == {"status": "accepted"}
    totals = (45, 4.5)
    if version > 1:
        assert bandit.get("/arms")["arms"] == CATALOG
        [key] = bandit.server.call("GET", "/v1/keys")["keys"]
        assert key["id"] == expected["key"]
        awaited = {"id": "awaited", "catalog": 1, "arm": "a", "propensity": 1}
        bandit.post("/batch", decisions=[awaited])
        totals = (46, 5.5)
    assert bandit.close_windows() == totals
    assert bandit.decide()["model_version"] > expected["waiting"]["model_version"]
    assert bandit.post("/rollback", checkpoint=2)["learned"] == 40
    if version > 1:
        orders = Bandit(bandit.server, "orders")
        assert released_part(results(orders), expected["orders"]) == expected["orders"]
        assert orders.get("/arms")["arms"] == (CATALOG if version > 2 else [])
        assert orders.reward({"id": "open"}, 7, id="order") == "duplicate"
        assert (orders.close_windows(), orders.get()["total"]) == ((8, 7), 187)
        groups = orders.get("/lift")["groups"].values()
        assert [sum(group[name] for group in groups) for name in ("decisions", "units")] == [7, 4]
        assert bandit.server.call("DELETE", "/v1/units/0")["decisions"] == 3
        assert (orders.learnt(), orders.get()["total"]) == ((5, 5), 140)


@pytest.mark.parametrize("version", range(1, NEWEST + 1))
def test_a_stored_pool_is_served_until_a_learner_replaces_it(serve, postgres, version):
    database, stem = postgres.database(), FIXTURES / f"postgres-v{version}"
    postgres.sql(database, gzip.decompress(stem.with_suffix(".gz").read_bytes()).decode())
    postgres.sql(database, f"UPDATE public.pgts_lease SET expires = {2**62}")
    bandit = Bandit(server := serve(database), "shop")
    pool = bandit.get("/pool")
    assert b"device" in pool and b"ios" not in pool
    context = {"device": "ios", "age": 31}
    with pgts.Client(server.url, "shop", key=server.key) as client:
        found = client.choose(["a", "b", "c"], context).probabilities
    assert found == bandit.decide(["a", "b", "c"], context=context)["probabilities"]
    assert len(set(found.values())) > 1 and not server.is_learner()


def test_the_last_releases_server_is_replaced_under_traffic(serve, database):
    if not (released := os.environ.get("PGTS_RELEASED_COMMAND")):
        pytest.skip("PGTS_RELEASED_COMMAND does not name the last release's binary")
    server, rng = serve(database, program=released), random.Random(1)
    news = server.bandit("news", half_life="30d", floor=0.03, max_rows=1000, draws=256)

    def event():
        # The release kept a category's first 100 values, and called the others "(other)".
        context, arm = {"age": rng.uniform(18, 80), "city": f"c{rng.randrange(150)}"}, rng.random()
        rate = context["age"] / 100 if arm < 0.5 else 0.5
        return {"arm": "ab"[arm >= 0.5], "context": context, "reward": int(rng.random() < rate)}

    def chances():
        contexts = ({"age": age, "city": "c7"} for age in (20, 48, 52, 80))
        decisions = (news.decide(CATALOG[:2], context=c, defer=True) for c in contexts)
        return [decision["probabilities"]["a"] for decision in decisions]

    totals = news.observe(*(event() for _ in range(4000)))
    news.post("/checkpoints")
    before, log = chances(), news.export("?as_sent=true")
    model = news.get()["settings"]["model"]
    assert before[0] < 0.1 and before[-1] > 0.9
    with Ledger([server]) as ledger:
        until(lambda: Bandit(server, "shop").get()["learned"] > 100)
        server.stop(signal.SIGKILL)
        server.program = COMMAND
        server.start()
        ledger.advance(200)
    ledger.audit()
    assert news.export("?as_sent=true") == [line | {"closed": True} for line in log]
    # Two pools of 256 draws from one posterior: four standard errors at even odds.
    assert chances() == pytest.approx(before, abs=4 * (2 * 0.25 / 256) ** 0.5)
    assert (news.close_windows(), news.get()["settings"]["model"]) == (totals, model)
    assert news.put(model="auto")["failure"] is None
    assert news.observe(*(event() for _ in range(100)))[0] == 4100
    assert chances()[0] < 0.1 and chances()[-1] > 0.9


def test_a_newer_schema_is_refused(serve, tmp_path):
    serve().stop()
    with contextlib.closing(sqlite3.connect(tmp_path / "pgts.db")) as db, db:
        db.execute("INSERT INTO pgts_schema VALUES (?)", [NEWEST + 1])
    flags = ["--listen=127.0.0.1:0", f"--database=sqlite://{tmp_path}/pgts.db"]
    assert "use a newer pgts" in command("serve", *flags, status=2).stderr
