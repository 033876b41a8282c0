"""Each queue, cache, page and message stays within its bytes, under a cap on memory."""

import contextlib
import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import KEY, Bandit, command, until

MIB = 1 << 20
SHOWN = {"arms": ["a", "b"], "arm": "a", "propensity": 0.5}


@pytest.fixture
def capped(serve):
    return serve(memory=2048 * MIB)


@contextlib.contextmanager
def growth_under(server, mebibytes):
    def peak():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    before = peak()
    yield
    assert peak() - before < mebibytes


@contextlib.contextmanager
def unread(server, path, clients):
    """The answers of clients that have yet to read their bodies."""
    with contextlib.ExitStack() as stack:
        answers = []
        for _ in range(clients):
            link = stack.enter_context(contextlib.closing(server.connect()))
            link.request("GET", path, headers={"Authorization": f"Bearer {KEY}"})
            answers.append(stack.enter_context(link.getresponse()))
        yield answers


def bulky(count, features=8):
    """Arms of a kilobyte for each feature."""
    return [
        {"id": f"item-{n}", "features": {f"f{f}": f"{n % 3}" * 1000 for f in range(features)}}
        for n in range(count)
    ]


def put_arms(bandit, arms):
    return bandit.server.call("PUT", bandit.path + "/arms", {"arms": arms})["version"]


def test_a_message_quotes_little_and_keeps_its_place_and_cause(capped):
    bandit, text = capped.bandit(), "é" * 100_000
    decision = bandit.decide()
    for route, body, cause in (
        ("/decisions", {"arms": text}, "expected a sequence"),
        ("/decisions", {text: 1}, "expected one of"),
        ("/events", {"events": [SHOWN | {"arm": text, "reward": 1}]}, "is not among"),
        (f"/decisions/{decision['id']}/reward", {"reward": text}, "expected a reward"),
        ("/retractions", {"since": text, "until": 1}, ""),
    ):
        said = capped.call("POST", bandit.path + route, body, status=400)
        assert len(said.encode()) <= 600 and cause in said, said
    assert len(bandit.put(status=400, **{text: 1}).encode()) <= 600
    assert len(bandit.get("/export?" + "x" * 30_000, status=400)) <= 600
    with growth_under(capped, 100):
        sharing = [{"id": str(n), "offer": 0, "arm": "a", "propensity": 1} for n in range(10_000)]
        refused = bandit.post("/batch", offers=[{"arms": text}], decisions=sharing)["refused"]
    assert len(refused) == 10_000
    waiting = bandit.post("/batch", rewards=[{"decision": "later", "reward": 1, "arm": text}])
    assert "an arm's id" in waiting["refused"][0]["message"]
    assert refused[-1]["message"].startswith("arms: invalid type")
    assert len(refused[-1]["message"].encode()) <= 600


def test_a_small_body_cannot_expand_into_endless_probabilities(capped):
    bandit = capped.bandit()
    put_arms(bandit, list(range(20_000)))
    ranking = [{"arm": n, "probabilities": {n: 1}} for n in range(100)]
    [refused] = bandit.post("/batch", decisions=[{"id": "x", "ranking": ranking}])["refused"]
    assert "2000000 probabilities" in refused["message"]


def test_a_dense_body_is_refused_before_it_is_parsed(capped):
    bandit, arms = capped.bandit(), b'{"arms": [' + b"1," * (3 * MIB) + b"1]}"
    with growth_under(capped, 100):
        assert "100000" in capped.call("PUT", bandit.path + "/arms", arms, status=400)
        batch = b'{"offers": [%s]}' % arms
        assert "send fewer" in capped.call("POST", bandit.path + "/batch", batch, status=413)


def test_large_bodies_take_turns(capped):
    bandit = capped.bandit()
    body = b'{"decisions": []' + b" " * (4 * MIB - 20) + b"}"

    def send(_):
        with contextlib.closing(capped.connect()) as link:
            # Each holds back its last byte, so that all of them are under way at once.
            parts = (time.sleep(pause) or part for pause, part in ((0, body[:-1]), (0.5, b"}")))
            headers = {"Authorization": f"Bearer {KEY}", "Content-Length": len(body)}
            link.request("POST", bandit.path + "/batch", parts, headers)
            return link.getresponse().status

    with growth_under(capped, 200), ThreadPoolExecutor(80) as threads:
        assert set(threads.map(send, range(80))) == {200}


def test_decisions_among_many_arms_take_turns(capped):
    bandit = capped.bandit(draws=2048)
    put_arms(bandit, [{"id": n, "features": {"price": n}} for n in range(5000)])
    bandit.observe(*({"arm": n, "reward": n % 2} for n in range(20)))
    with growth_under(capped, 500), ThreadPoolExecutor(30) as threads:
        decisions = threads.map(lambda _: bandit.post("/decisions"), range(30))
        assert [len(decision["probabilities"]) for decision in decisions] == [5000] * 30


def test_slow_readers_share_a_pool_and_a_catalog(capped):
    bandit = capped.bandit(draws=4096)
    bandit.observe(*({"arm": f"item-{n}", "reward": n % 2} for n in range(400)))
    bandit.post("/pause")
    put_arms(bandit, bulky(800))
    for route in ("/pool", "/arms"):
        with growth_under(capped, 100), unread(capped, bandit.path + route, 50) as answers:
            assert {answer.status for answer in answers} == {200}
            assert len(answers[-1].read()) > 5 * MIB
    assert bandit.get("/arms") == {"version": 1, "arms": bulky(800)}


def test_slow_readers_of_one_bandits_files_are_limited_and_spare_the_others(capped):
    bandit, other = capped.bandit(), capped.bandit("other")
    for one in (bandit, other):
        put_arms(one, bulky(2000))
        one.post("/decisions", id="large")
        one.close_windows()
    with growth_under(capped, 300), unread(capped, bandit.path + "/export", 30) as answers:
        assert [answer.status for answer in answers] == [200] * 8 + [429] * 22
        assert "large answers" in bandit.get("/decisions/large", status=503)
        assert len(other.export()) == 2001
    until(lambda: capped.request("GET", bandit.path + "/export")[0] == 200)


def test_comparisons_wait_for_their_own_bandit_alone(capped):
    bandit, other = capped.bandit(), capped.bandit("other")
    put_arms(bandit, list(range(500)))
    bandit.observe(*({"arm": n, "reward": n % 2, "context": {"d": n % 5}} for n in range(500)))
    with growth_under(capped, 350), ThreadPoolExecutor(7) as threads:
        comparisons = [threads.submit(bandit.post, "/compare") for _ in range(7)]
        until(lambda: any(comparison.done() for comparison in comparisons))
        other.post("/batch", decisions=[SHOWN | {"id": "x"}])
        other.post("/compare", arms=["a", "b"])
        assert not all(comparison.done() for comparison in comparisons)
        assert all(len(comparison.result()["arms"]) == 500 for comparison in comparisons)


def test_replaced_catalogs_leave_memory_and_are_stored_as_differences(capped, tmp_path):
    bandit, arms = capped.bandit(), bulky(100)
    put_arms(bandit, arms)
    with growth_under(capped, 30):
        for n in range(60):
            arms[n]["features"]["price"] = n
            assert put_arms(bandit, arms) == n + 2
    capped.stop()
    with contextlib.closing(sqlite3.connect(tmp_path / "pgts.db")) as db:
        [(stored,)] = db.execute("SELECT SUM(LENGTH(arms)) FROM pgts_catalogs")
    assert stored < 61 * len(json.dumps(arms)) / 4


def test_every_version_of_a_catalog_comes_back_as_it_was(bandit, server):
    arms, versions = [{"id": str(n), "features": {"price": n}} for n in range(40)], {}
    for n in range(30):
        arms = [*arms[1:], {"id": f"new-{n}", "features": {"price": -n}}]
        if n % 7 == 3:
            arms.reverse()
        versions[put_arms(bandit, arms)] = arms
        assert put_arms(bandit, arms) == n + 1
    server.stop()
    server.start()
    decisions = [
        {"id": f"{version:02}", "catalog": version, "arm": arms[0]["id"], "propensity": 1}
        for version, arms in versions.items()
    ]
    assert not bandit.post("/batch", decisions=decisions)["refused"]
    bandit.close_windows()
    assert [line["arms"] for line in bandit.export()] == list(versions.values())


def test_a_large_catalog_is_exported_once_and_trained_on(bandit, server, tmp_path):
    arms = bulky(2100)
    changed = [arms[0] | {"features": {"f0": "new"}, "value": 2}, *arms[1:]]
    for catalog in (arms, changed):
        put_arms(bandit, catalog)
        for _ in range(3):
            bandit.post("/decisions")
    bandit.close_windows()
    log = tmp_path / "log.jsonl"
    assert 16 * MIB < log.write_bytes(bandit.get("/export")) < 18 * MIB
    lines, known, offers = bandit.export(), {}, []
    for line in lines:
        if "describe" in line:
            known[line["describe"]["id"]] = line["describe"]["features"]
        else:
            offers.append([arm | {"features": known[arm["id"]]} for arm in line["arms"]])
    assert offers == [arms] * 3 + [changed] * 3
    command("train", log, "--format=jsonl", "--model", tmp_path / "model.pgts")
    assert "standalone" in bandit.post("/events", events=lines[-1:], status=400)
    [last] = bandit.export(f"?standalone=true&since={lines[-1]['time'] - 1e-6}")
    assert last["arms"] == changed


def test_pages_of_long_rows_lose_none(bandit):
    bandit.put(learn_early=True)
    context = {f"f{n}": "x" * 1000 for n in range(300)}
    for part in range(3):
        ids = [f"{part}-{n}" for n in range(12)]
        bandit.post("/batch", decisions=[SHOWN | {"id": id, "context": context} for id in ids])
    until(lambda: bandit.get()["learned_early"] == 36)
    assert bandit.get("/insight")["sample"] == 14
    assert bandit.close_windows() == (36, 0)
    assert len({line["id"] for line in bandit.export()}) == 36


def test_open_windows_past_their_memory_are_sampled(capped):
    bandit, count = capped.bandit(), 2400
    # A list takes far more memory than text, and a row with a reward cannot be merged away.
    tags = json.dumps([""] * 4096, separators=(",", ":"))
    for start in range(0, count, 200):
        ids = range(start, start + 200)
        one = '{"id":"%d","offer":0,"arm":"%s","propensity":0.5,"context":{"n":%d,"tags":%s}}'
        decisions = ",".join(one % (n, "ab"[n % 2], n, tags) for n in ids)
        rewards = json.dumps([{"decision": str(n), "reward": (0.2, 0.6)[n % 2]} for n in ids])
        body = f'{{"offers":[{{"arms":["a","b"]}}],"decisions":[{decisions}],"rewards":{rewards}}}'
        capped.call("POST", bandit.path + "/batch", body.encode())
    with growth_under(capped, 350):
        bandit.put(learn_early=True)
        until(lambda: bandit.get()["learned_early"] == count)
    for arm, rate in zip(bandit.post("/compare", arms=["a", "b"])["arms"], (0.2, 0.6), strict=True):
        assert count / 16 < arm["trials"] < count / 3
        assert arm["rate"] == pytest.approx(rate, abs=4 * (0.25 / arm["trials"]) ** 0.5)


def test_a_stop_does_not_wait_for_a_busy_learner(serve):
    server = serve()
    bandit, words = server.bandit(draws=4096), [f"w{n}" for n in range(4096)]
    events = [
        {"arm": n % 3, "reward": n % 2, "context": dict.fromkeys("uvw", words[n:])}
        for n in range(30)
    ]
    bandit.post("/events", events=events)
    until(lambda: len(bandit.export()) == 30)
    assert server.stop() == 0
    server.start()
    state = Bandit(server, "shop").get()
    assert (state["events"], state["pending"] > 0) == (30, True)
