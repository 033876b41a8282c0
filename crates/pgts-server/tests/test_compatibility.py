"""The routes' snapshot, and a stored database of each schema version."""

import contextlib
import gzip
import json
import os
import re
import sqlite3
from pathlib import Path

import pytest
from harness import Bandit, command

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


def contents(bandit):
    state = bandit.get()
    return {
        "counts": {name: state[name] for name in COUNTS},
        "log": bandit.export(),
        **bandit.get("/checkpoints"),
    }


def released_part(found, released):
    """Leaves out the fields that have been added since. The log stays whole."""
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


def write_fixture(serve, database, stem, request):
    server = serve(database)
    expected = fill(server.bandit())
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
    if (
        os.environ.get("PGTS_WRITE_FIXTURE")
        and version == NEWEST
        and not stem.with_suffix(".gz").exists()
    ):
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
    assert bandit.post("/decisions/deferred/activate") == {"status": "accepted"}
    assert bandit.close_windows() == (45, 4.5)
    assert bandit.decide()["model_version"] > expected["waiting"]["model_version"]
    assert bandit.post("/rollback", checkpoint=2)["learned"] == 40
    if version > 1:
        assert bandit.get("/arms")["arms"] == CATALOG
        assert [key["id"] for key in bandit.server.call("GET", "/v1/keys")["keys"]] == [
            expected["key"]
        ]
        awaited = {"id": "awaited", "catalog": 1, "arm": "a", "propensity": 1}
        bandit.post("/batch", decisions=[awaited])
        assert bandit.close_windows() == (42, 4)


def test_a_newer_schema_is_refused(serve, tmp_path):
    serve().stop()
    with contextlib.closing(sqlite3.connect(tmp_path / "pgts.db")) as db, db:
        db.execute("INSERT INTO pgts_schema VALUES (?)", [NEWEST + 1])
    flags = ["--listen=127.0.0.1:0", f"--database=sqlite://{tmp_path}/pgts.db"]
    assert "use a newer pgts" in command("serve", *flags, status=2).stderr
