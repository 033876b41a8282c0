"""Threads, forks, Ctrl-C and memory. Whatever could hang runs in a process of its own."""

import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import pgts

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork here")


def test_threads_share_a_bandit_and_lose_nothing():
    bandit = pgts.Bandit(seed=1)

    def play(thread):
        decisions = [bandit.choose(["a", "b"], {"thread": thread}) for _ in range(200)]
        for decision in decisions[:100]:
            bandit.learn(decision, 1)
        bandit.learn_batch(decisions[100:], 0)
        return {decision.id for decision in decisions}

    with ThreadPoolExecutor(4) as pool:
        assert len(set().union(*pool.map(play, range(4)))) == 800
    assert (bandit.totals().trials, bandit.totals().successes) == (800, 400)


@needs_fork
@pytest.mark.parametrize("background", [False, True])
def test_children_forked_during_learning_work_and_explore_apart(run, background):
    script = f"""
        import os, signal, threading, numpy as np, pgts

        bandit, done = pgts.Bandit(seed=1, background={background}), threading.Event()
        log = dict(arm=["a", "b"] * 500, reward=[0, 1, 0, 0] * 250, x=np.arange(1000.0))
        bandit.observe_batch(log, context="x")
        pgts.fit([[0], [1]], [0, 1], seed=1)

        def keep_learning():
            while not done.is_set():
                bandit.refresh()
                bandit.observe("a", successes=0, trials=200)

        threads = [threading.Thread(target=keep_learning) for _ in range(2)]
        for thread in threads:
            thread.start()
        for _ in range(8):
            if (child := os.fork()) == 0:
                signal.alarm(15)
                decision = bandit.choose(["a", "b"])
                bandit.learn(decision, 1)
                pgts.fit([[0], [1]], [0, 1], seed=1)
                print(decision.id, flush=True)
                os._exit(0)
            print("status", os.waitpid(child, 0)[1], flush=True)
        done.set()
    """
    lines = run("-c", script).stdout.splitlines()
    assert lines[1::2] == ["status 0"] * 8
    assert len(set(lines[::2])) == 8


@needs_fork
def test_a_fork_waits_for_a_refresh_in_the_background(run):
    script = """
        import os, signal, numpy as np, pgts

        bandit, x = pgts.Bandit(seed=1, background=True), np.arange(20_000.0)
        bandit.observe_batch(dict(arm=x % 2, reward=x % 3 == 0, x=x), context="x")
        if (child := os.fork()) == 0:
            signal.alarm(60)
            bandit.learn(bandit.choose(["0", "1"]), 1)
            print(bandit.totals().trials, flush=True)
            os._exit(0)
        print(os.waitpid(child, 0)[1])
    """
    assert run("-c", script).stdout.split() == ["20001.0", "0"]


@needs_fork
def test_a_fork_leaves_the_parent_s_stream_alone(run):
    script = """
        import os, pgts

        bandit = pgts.Bandit(seed=1)
        if os.fork() == 0:
            print(bandit.choose(["a"]).id, flush=True)
            os._exit(0)
        os.wait()
        print(bandit.choose(["a"]).id)
    """
    child, parent = run("-c", script).stdout.split()
    assert child != parent == pgts.Bandit(seed=1).choose(["a"]).id


@pytest.mark.parametrize(
    "call",
    [
        "pgts.polya_gamma(1e6, 0, size=10**6, method='exact')",
        "pgts.fit(X, y, draws=10**6)",
        "pgts.simulate(rounds=10**7, runs=1000)",
        "bandit.observe_batch(log, context='x')",
    ],
)
def test_a_long_call_lets_threads_run_and_answers_ctrl_c(run, call):
    script = f"""
        import signal, threading, numpy as np, pgts

        X, y = np.random.default_rng(1).normal(size=(200_000, 1)), np.arange(200_000) % 2
        log = dict(arm=y, reward=y * (X[:, 0] > 0), x=X[:, 0])
        bandit = pgts.Bandit(draws=4096)
        version = bandit.diagnostics().model_version
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print("refreshes so far:", bandit.choose(["a"]).model_version - version)
    """
    assert run("-c", script).stdout == "refreshes so far: 0\n"


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_stays_level_over_loads_and_decisions(run):
    script = """
        import os, pathlib, numpy as np, pgts

        def resident():
            pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
            return pages * os.sysconf("SC_PAGE_SIZE")

        bandit = pgts.Bandit(seed=1)
        log = {"arm": ["a", "b"] * 1000, "reward": [0, 1, 0, 0] * 500, "x": np.arange(2000.0)}
        bandit.observe_batch(log, context="x")
        bandit.save("model")

        def work(loads):
            for _ in range(loads):
                loaded = pgts.Bandit.load("model")
                for x in range(1000):
                    loaded.choose(["a", "b"], {"x": x}).probabilities

        work(20)
        before = resident()
        work(1000)
        print(resident() - before)
    """
    # A leak of one small object in each decision would be 16 MB or more.
    assert int(run("-c", script).stdout) < 2**21


@needs_fork
def test_the_command_stops_on_ctrl_c(run):
    script = """
        import os, signal, sys, threading
        from pgts.__main__ import main

        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        sys.argv[1:] = ["simulate", "--rounds=10000000", "--json"]
        main()
    """
    assert run("-c", script, status=-signal.SIGINT).stderr == ""
