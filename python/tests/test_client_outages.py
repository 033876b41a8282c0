"""A client whose server is away, stalled or killed."""

import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import KEY, until

import pgts

ARMS = ["a", "b", "c"]


def test_all_that_was_flushed_is_learnt_once_through_twenty_kills(server):
    done, made, quota = threading.Event(), [{}, {}, {}, {}], 0
    clients = [pgts.Client(server.url, "shop", key=KEY, poll=0.1) for _ in range(2)]

    def visit(thread):
        rng = random.Random(thread)
        while not done.wait(0.004):
            if len(made[thread]) >= quota:
                continue
            decision = clients[thread % 2].choose(ARMS, {"thread": thread})
            made[thread][decision.id] = reward = int(rng.random() < 0.3)
            # The other client reports the click, so some arrive before their decisions.
            assert not reward or clients[1 - thread % 2].reward(decision.id, 1)

    def wait_for_more(count):
        """The visitors go on for a while after that, but never bury a slow machine's server."""
        nonlocal quota
        before = [len(each) for each in made]
        quota = max(before) + count + 30
        until(lambda: all(len(each) >= n + count for each, n in zip(made, before, strict=True)))

    with ThreadPoolExecutor(4) as pool:
        visitors = [pool.submit(visit, thread) for thread in range(4)]
        try:
            for kill in range(20):
                clients[kill % 2].flush()
                wait_for_more(kill)
                # A stalled server has batches half read or half answered. No choice waits.
                server.process.send_signal(signal.SIGSTOP if kill % 2 else signal.SIGKILL)
                wait_for_more(15)
                server.kill()
                server.start()
        finally:
            done.set()
    assert [visitor.result() for visitor in visitors] == [None] * 4
    for client in clients:
        client.flush()
        status = client.status()
        assert (status.queued, status.dropped, status.refused, status.fallbacks) == (0, 0, 0, 0)
        client.close()
    expected = {id: reward for each in made for id, reward in each.items()}
    assert {id: event["reward"] for id, event in server.close_windows().items()} == expected
    assert server.learnt() == (len(expected), sum(expected.values()))


def test_with_no_pool_it_serves_the_baseline_and_logs_that(server):
    server.kill()
    with pgts.Client(server.url, "shop", key=KEY, poll=0.02) as client:
        first, named = client.choose(ARMS), client.choose(ARMS, baseline="c")
        assert (first.probabilities, named.arm) == ({"a": 1, "b": 0, "c": 0}, "c")
        assert client.choose(baseline="b").arm == "b"
        with pytest.raises(ConnectionError, match="no baseline"):
            client.choose()
        status = client.status()
        assert (status.fallbacks, status.model_version) == (3, None)
        assert "unavailable" in status.failure
        server.start()
        until(lambda: client.choose(ARMS).propensity < 1)
        client.flush()
    [slot] = server.close_windows()[named.id]["ranking"]
    assert (slot["arm"], slot["propensity"]) == ("c", 1)


def test_arms_that_were_named_before_the_catalog_came_are_logged_with_its_features(server):
    server.call("PUT", "/arms", {"arms": [{"id": arm, "features": {"price": 2}} for arm in ARMS]})
    server.kill()
    with pgts.Client(server.url, "shop", key=KEY) as client:
        named, described = client.choose(["a"]), client.choose({"a": {}})
        whole = client.choose(baseline="b")
        server.start()
        client.flush()
    log = server.close_windows()
    logged = [log[decision.id]["arms"][0]["features"] for decision in (named, described, whole)]
    assert logged == [{"price": 2}, {}, {"price": 2}]


def test_a_full_queue_drops_clicks_and_silence_alike(server):
    client, other = (pgts.Client(server.url, "shop", key=KEY, max_queue=300) for _ in range(2))
    server.kill()
    decisions = [client.choose(ARMS) for _ in range(1000)]
    # Every click comes when the queue is already full, and half of them in another client.
    sent = [(client, other)[n % 2].reward(d.id, 1) for n, d in enumerate(decisions[::5])]
    assert (sum(sent), client.status().dropped, client.status().queued) == (60, 700, 330)
    server.start()
    with pytest.warns(UserWarning, match="700 decisions were not logged"):
        client.flush()
    other.flush()
    server.close_windows()
    assert server.learnt() == (300, 60)


def test_even_rewards_have_a_bound(server):
    server.kill()
    client = pgts.Client(server.url, "shop", key=KEY, max_queue=5, spool=False)
    assert sum(client.reward(f"d{n}", 1) for n in range(100)) == 20
    with pytest.warns(UserWarning, match="not sent"), pytest.warns(UserWarning, match="80 rewards"):
        client.close()


def test_batches_grow_while_the_server_is_slow(server, tmp_path):
    spool = tmp_path / "spool"
    with pgts.Client(server.url, "shop", key=KEY, spool=spool) as client:
        server.process.send_signal(signal.SIGSTOP)
        start = time.monotonic()
        for _ in range(100):
            client.choose(ARMS)
            time.sleep(0.01)
        batches, seconds = sum(f.is_file() for f in spool.rglob("*")), time.monotonic() - start
        server.process.send_signal(signal.SIGCONT)
        client.flush()
    # At the usual pace there would be twenty a second.
    assert batches <= 4 + seconds
    assert len(server.close_windows()) == 100


def test_large_decisions_fill_the_queue_by_their_bytes(server, run):
    server.kill()
    script = f"""
        import os, resource, signal, sys, numpy as np, pgts

        client = pgts.Client({server.url!r}, "shop", key={KEY!r})
        unit = 2**20 if sys.platform == "darwin" else 2**10
        peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit
        before, visitor = peak(), {{f"v{{n}}": np.full(4096, 1 / 3) for n in range(32)}}
        # A mebibyte each.
        for _ in range(1000):
            client.choose(["a"], visitor)
        print(peak() - before, client.status().dropped, flush=True)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    mebibytes, dropped = map(float, run("-c", script, status=-signal.SIGKILL).stdout.split())
    assert mebibytes < 400 and dropped > 700
