"""A client in processes that are forked, frozen, or ended without a flush."""

import os
import signal
import subprocess
import sys
from collections import Counter

import pytest
from serving import KEY


def test_forked_children_decide_apart_and_log_their_own(server, run):
    script = f"""
        import os, signal, threading, pgts

        client, done = pgts.Client({server.url!r}, "shop", key={KEY!r}), threading.Event()

        def keep_flushing():
            while not done.is_set():
                client.choose(["a"], {{"who": "thread"}})
                client.flush()

        threading.Thread(target=keep_flushing).start()
        for _ in range(6):
            client.choose(["a"], {{"who": "parent"}})
            if (child := os.fork()) == 0:
                signal.alarm(60)
                arms = [client.choose(list("abcd"), {{"who": "child"}}).arm for _ in range(40)]
                client.close()
                print("".join(arms), flush=True)
                os._exit(0)
            assert os.waitpid(child, 0)[1] == 0
        done.set()
        # Leaving the interpreter sends this one.
        client.choose(["a"], {{"who": "parent"}})
    """
    assert len(set(run("-c", script).stdout.split())) == 6
    made = Counter(event["context"]["who"] for event in server.close_windows().values())
    assert (made["parent"], made["child"]) == (7, 240)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_workers_that_end_without_a_flush_lose_nothing(server, run, tmp_path, method):
    (tmp_path / "workers.py").write_text(f"""
import multiprocessing, os, pgts

client = pgts.Client({server.url!r}, "shop", key={KEY!r})

def work(who):
    client.reward(client.choose(["a", "b"], {{"who": who}}).id, 1)

if __name__ == "__main__":
    processes = multiprocessing.get_context({method!r})
    worker = processes.Process(target=work, args=["process"])
    worker.start()
    worker.join()
    # Leaving the block sends the workers SIGTERM.
    with processes.Pool(2) as pool:
        pool.map(work, ["pool"] * 20)
    if (child := os.fork()) == 0:
        work("bare")
        os._exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7
""")
    run("workers.py")
    log = server.close_windows().values()
    made = Counter((event["context"]["who"], event["reward"]) for event in log)
    assert made == {("process", 1): 1, ("pool", 1): 20, ("bare", 1): 1}


@pytest.mark.parametrize("has_handler", [False, True])
def test_sigterm_loses_nothing_and_leaves_a_programs_own_handler_alone(server, run, has_handler):
    script = f"""
        import os, signal, sys, time, pgts

        if {has_handler}:
            signal.signal(signal.SIGTERM, lambda *_: sys.exit(3))
        client = pgts.Client({server.url!r}, "shop", key={KEY!r}, spool=False)
        client.reward(client.choose(["a"]).id, 1)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(60)
    """
    run("-c", script, status=3 if has_handler else -signal.SIGTERM)
    assert [event["reward"] for event in server.close_windows().values()] == [1]


def test_sigterm_still_ends_a_worker_that_holds_the_interpreter(server, run):
    script = f"""
        import ctypes, os, signal, pgts

        client, (reader, writer) = pgts.Client({server.url!r}, "shop", key={KEY!r}), os.pipe()
        if (child := os.fork()) == 0:
            signal.alarm(60)
            client.choose(["a"])
            os.write(writer, b".")
            while True:
                ctypes.PyDLL(None).pause()
        os.read(reader, 1)
        os.kill(child, signal.SIGTERM)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGTERM
    """
    run("-c", script)
    assert server.call("GET")["decisions"] == 1


@pytest.mark.parametrize(
    "pause", ["os.fork() and os._exit(os.wait()[1])", "os.kill(os.getpid(), signal.SIGSTOP)"]
)
def test_the_first_decision_after_a_pause_has_the_new_catalog_and_holdout(server, pause):
    server.call("PUT", "/arms", {"arms": ["withdrawn", "kept"]})
    script = f"""if True:
        import os, signal, time, pgts
        client = pgts.Client({server.url!r}, "shop", key={KEY!r})
        print(flush=True)
        {pause}
        input()
        decision = client.choose()
        print(*decision.arms, decision.group, abs(decision.time - time.time()) < 4)
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], text=True, **pipes) as worker:
        worker.stdout.readline()
        if "SIGSTOP" in pause:
            os.waitpid(worker.pid, os.WUNTRACED)
        with pytest.raises(subprocess.TimeoutExpired):
            worker.wait(1)
        server.call("PUT", "/arms", {"arms": ["added", "kept"]})
        server.call("PUT", "", {"holdout": 1})
        print(file=worker.stdin, flush=True)
        worker.send_signal(signal.SIGCONT)
        assert worker.stdout.read().split() == ["added", "kept", "baseline", "True"]
