"""Odd events, outages, damage, backups and PostgreSQL's addresses."""

import contextlib
import signal
import sqlite3
import time

import pytest
from harness import Bandit, certificate, command, until
from ledger import Ledger
from postgres import Postgres

import pgts

CLICKS = {"arm": "a", "reward": 1, "trials": 10}


def run_sql(path, *statements):
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as db, db:
        for statement in statements:
            db.execute(statement)


def test_a_range_cannot_change_under_rewards_that_were_learnt(bandit):
    bandit.put(reward_range=[0, 10])
    bandit.reward(bandit.decide(), 5e-324)
    bandit.reward(bandit.decide(), 5)
    bandit.post(f"/decisions/{bandit.decide()['id']}/reward", reward=11, status=400)
    assert bandit.close_windows() == (3, 0.5)
    assert "reward_range" in bandit.put(reward_range=[0, 20], status=409)
    assert bandit.get()["refused"] == bandit.get()["recent"]["refused"] == 1


def test_an_outage_does_not_count_against_a_window(bandit, server):
    decision, _ = bandit.decide(), bandit.decide()
    server.stop(signal.SIGKILL)
    time.sleep(8)
    server.start()
    bandit.put(reward_window="7s")
    time.sleep(0.5)
    assert bandit.reward(decision) == "accepted"
    assert bandit.learnt() == (2, 1)


def test_events_take_an_export_and_a_decision_with_its_reward(server):
    one, other = (server.bandit(name, reward_range=[0, 10]) for name in ("one", "other"))
    one.put(holdout=0.5)
    ranked = one.decide(k=2, context={"age": 31}, unit="me")
    one.reward(ranked, 5, arm=ranked["ranking"][1]["arm"])
    answer = one.decide()
    assert one.close_windows() == other.observe(*one.export()) == (3, 0.5)
    unversioned = [line | {"model_version": None} for line in one.export()]
    assert [line | {"model_version": None} for line in other.export()] == unversioned
    assert other.observe(answer | {"id": "answer", "reward": 10}) == (4, 1.5)


def test_events_take_the_librarys_decision(serve):
    decision = pgts.Bandit(seed=1).choose(["a", "b"], {"age": 31})
    bandit = serve().bandit()
    body = '{"events": [' + decision.to_json()[:-1] + ', "reward": 1}]}'
    bandit.server.call("POST", bandit.path + "/events", body.encode())
    assert bandit.learnt() == (1, 1)
    assert bandit.export()[0]["ranking"][0]["propensity"] == decision.propensity


def test_an_upload_lists_the_settings_that_it_changed(serve):
    server = serve()
    bandit = server.bandit(floor=0.1, model="linear")
    file = pgts.Bandit(floor=0.2, model="linear").to_bytes()
    answer = server.call("PUT", bandit.path + "/model", file)
    assert answer["changed_settings"] == {"floor": {"from": 0.1, "to": 0.2}}


def prefers_todays_winner(bandit):
    bandit.observe(
        *[{"arm": arm, "reward": n, "trials": 100} for arm, n in (("a", 5), ("b", 30))] * 9
    )
    bandit.put(floor=0.01)
    return bandit.decide(["a", "b"])["probabilities"]["b"] > 0.99


def test_a_first_event_at_time_zero_does_not_lock_out_today(serve):
    bandit = serve().bandit(half_life="1d")
    bandit.observe({"arm": "a", "reward": 900, "trials": 1000, "time": 0})
    assert prefers_todays_winner(bandit)


def test_an_upload_may_hold_one_event_of_next_year_but_not_its_clock(serve):
    server, now = serve(), time.time()
    model, bandit = pgts.Bandit(1, half_life=pgts.Span.seconds(86_400)), Bandit(server, "shop")
    for when in [now - 60] * 20 + [now + 3e7]:
        model.observe("a", successes=0, time=when)
    server.call("PUT", bandit.path + "/model", model.to_bytes())
    assert prefers_todays_winner(bandit)
    for second in range(20):
        model.observe("a", successes=0, time=now + 3e7 + second)
    assert "clock" in server.call("PUT", bandit.path + "/model", model.to_bytes(), status=400)


def test_a_wide_event_costs_no_arms(serve):
    bandit = serve().bandit()
    bandit.observe(*({"arm": f"a{n}", "reward": 5, "trials": 100} for n in range(2000)))
    wide = {"arm": "a1999", "reward": 0, "context": {f"e{n}": n / 10 for n in range(384)}}
    assert bandit.observe(wide, wide) == (200_002, 10_000)
    assert len(pgts.Bandit.from_bytes(bandit.get("/model")).totals().arms) == 2000


def stops_and_says_so(bandit, cause):
    assert cause in until(lambda: bandit.get()["failure"])
    assert b'pgts_learning_stopped{bandit="shop"} 1' in bandit.server.call("GET", "/metrics")
    until(lambda: any(line["message"] == "learning has stopped" for line in bandit.server.lines()))


def test_a_damaged_checkpoint_falls_back_to_an_older_one(serve, tmp_path):
    server = serve()
    bandit = server.bandit()
    for _ in range(2):
        bandit.observe(CLICKS)
        newest = bandit.post("/checkpoints")["id"]
    file = bandit.get("/model")

    def damage(rows):
        server.stop()
        run_sql(tmp_path / "pgts.db", f"UPDATE pgts_model_files SET content = x'00' WHERE {rows}")
        server.start()

    damage(f"id = {newest}")
    assert bandit.observe(CLICKS) == (30, 3)
    damage("TRUE")
    stops_and_says_so(bandit, "no checkpoint can be read")
    bandit.decide(defer=True)
    server.call("PUT", bandit.path + "/model", file)
    until(lambda: bandit.get()["failure"] is None)


def test_one_bandits_failure_to_seal_stops_no_other(serve, tmp_path):
    server = serve()
    bandit, other = server.bandit(), server.bandit("tail")
    run_sql(
        tmp_path / "pgts.db",
        "CREATE TRIGGER planted BEFORE INSERT ON pgts_log WHEN NEW.id = 'odd'"
        " BEGIN SELECT RAISE(ABORT, 'planted'); END",
    )
    bandit.post("/events", events=[CLICKS | {"id": "odd"}])
    stops_and_says_so(bandit, "planted")
    assert other.observe(CLICKS) == (10, 1)
    run_sql(tmp_path / "pgts.db", "DROP TRIGGER planted")
    assert bandit.learnt() == (10, 1)
    until(lambda: bandit.get()["failure"] is None)


def test_old_units_and_rewards_with_no_decision_leave(serve, tmp_path):
    server, path = serve(), tmp_path / "pgts.db"
    bandit = server.bandit(holdout=0.5)
    shared = {"arms": ["a"], "arm": "a", "propensity": 1, "group": "bandit", "holdout": 0.5}
    bandit.post(
        "/batch",
        decisions=[{"id": str(n), "unit": n, **shared} for n in range(2500)],
        rewards=[{"decision": f"lost{n}", "reward": 1} for n in range(2500)],
    )
    bandit.close_windows()
    until(lambda: bandit.get("/lift")["groups"]["bandit"]["units"] == 2500)
    server.stop()
    run_sql(path, "UPDATE pgts_units SET time = 0", "UPDATE pgts_waiting_rewards SET stored = 0")
    server.start()
    until(lambda: bandit.get()["unmatched"] == 2500)
    assert bandit.get()["waiting_rewards"] == 0
    assert bandit.get("/lift")["groups"]["bandit"]["units"] == 2500
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT COUNT(*) FROM pgts_units").fetchone() == (0,)


def test_skew_stops_being_recent_and_keeps_its_count(serve, tmp_path):
    bandit = serve().bandit()
    bandit.observe(CLICKS | {"trials": 1000})
    bandit.decide(context={"typo": 1})
    assert bandit.get()["diagnostics"]["recently_skewed"] == ["typo"]
    run_sql(tmp_path / "pgts.db", "UPDATE pgts_skew SET latest = latest - 3601000000")
    until(lambda: not bandit.get()["diagnostics"]["recently_skewed"])
    assert bandit.get()["diagnostics"]["unknown_features"] == {"typo": 1}


def test_a_backup_made_under_traffic_is_restored(serve, tmp_path):
    server, copy = serve(), tmp_path / "copy.db"
    with Ledger([server]) as ledger:
        ledger.advance(200)
        before = set(ledger.rewards)
        run_sql(tmp_path / "pgts.db", f"VACUUM INTO '{copy}'")
    restored = Bandit(serve(f"sqlite://{copy}"), "shop")
    trials, _ = restored.learnt()
    assert trials == restored.get()["decisions"]
    assert before <= {line["id"] for line in restored.export()} <= set(ledger.rewards)


def refusal(database):
    return command("serve", "--listen=127.0.0.1:0", f"--database={database}", status=2).stderr


def test_postgres_needs_utf8_but_no_right_to_change_a_current_schema(serve, postgres, monkeypatch):
    database = postgres.database()
    serve(database).stop()
    postgres.sql(
        database,
        "CREATE ROLE app LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC;"
        "GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app;"
        "CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0",
    )
    assert "UTF8" in refusal(postgres.url("latin"))
    monkeypatch.setenv("PGHOST", str(postgres.folder))
    monkeypatch.setenv("PGUSER", "app")
    monkeypatch.setenv("PGDATABASE", database.rpartition("/")[2])
    assert serve("postgres://").bandit().observe(CLICKS) == (10, 1)


@pytest.fixture
def encrypted(short_folder):
    made = certificate(short_folder / "tls")
    cluster = Postgres(short_folder, tls=made)
    yield f"postgres://pgts@{{}}:{cluster.port}/postgres", made.authority
    cluster.stop()


def test_sslmode_means_what_it_means_to_libpq(encrypted, serve, tmp_path):
    address, authority = encrypted
    named, numbered = address.format("localhost"), address.format("127.0.0.1")
    stranger = certificate(tmp_path / "stranger").authority
    for database in (
        numbered,
        f"{numbered}?sslmode=allow",
        f"{numbered}?sslmode=verify-ca&sslrootcert={authority}",
        f"{named}?sslmode=verify-full&sslrootcert={authority}",
    ):
        assert serve(database).stop() == 0
    for database, cause in (
        (f"{numbered}?sslmode=disable", "pg_hba"),
        (f"{numbered}?sslmode=verify-full&sslrootcert={authority}", "not valid for name"),
        (f"{named}?sslmode=verify-ca&sslrootcert={stranger}", "certificate"),
        (f"{named}?sslmode=require", "certificate"),
    ):
        assert cause in refusal(database)
