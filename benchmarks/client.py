"""The client beside a local bandit: the cost of a decision, and regret.

cargo build --release && pip install . && python benchmarks/client.py choose|regret
"""

import argparse
import contextlib
import itertools
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import server_regret
from clicks_world import clicks
from server import Bench
from server_process import BANDIT, PGTS, Server, serve
from server_traffic import ARMS, requests

import pgts

DESCRIBED = {arm["id"]: arm["features"] for arm in ARMS}
CONTEXTS = [request["context"] for request in requests(20_000)]


def connect(server: Server) -> pgts.Client:
    return pgts.Client(f"http://127.0.0.1:{server.port}", BANDIT.rpartition("/")[2])


def cost(
    decide: Callable[..., Any], finish: Callable[[], Any], arms: object, contexts: list[Any]
) -> tuple[float, float]:
    """Microseconds in the calling thread, and in the whole process, which also packs and sends."""
    thread, process = time.thread_time(), time.process_time()
    for context in contexts:
        decide(arms, context)
    thread = time.thread_time() - thread
    finish()
    return thread / len(contexts) * 1e6, (time.process_time() - process) / len(contexts) * 1e6


def choose(options: argparse.Namespace) -> None:
    catalog = pgts.Catalog(DESCRIBED)
    with Bench(options) as bench, connect(server := bench.pgts()) as client:
        with contextlib.closing(server.connect()) as connection:
            connection.request("GET", f"{BANDIT}/model")
            local = pgts.Bandit.from_bytes(connection.getresponse().read())
        server.call("PUT", "", {"reward_window": "10m"})
        timed = partial(cost, arms=catalog, contexts=CONTEXTS)
        rounds = [(timed(local.choose, int), timed(client.choose, client.flush)) for _ in range(7)]
    (base, _), (thread, process) = np.median(rounds, axis=0)
    print(f"Bandit.choose {base:.2f} µs, Client.choose {thread:.2f} µs: {thread / base:.2f}×")
    print(f"With the client's background threads: {process:.2f} µs")


def regrets(options: argparse.Namespace, seed: int) -> list[float]:
    """Through four clients at a steady pace, and in one process with the same delay."""
    rng, rounds, window = np.random.default_rng(seed), options.rounds, 1.0
    world = clicks(rng, rounds)
    clicked = (rng.random((rounds, 1)) < world.rates).astype(float)
    contexts = [{f"x{at}": x for at, x in enumerate(row)} for row in world.contexts.tolist()]
    served: list[int] = []
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir=options.folder))
        server = stack.enter_context(serve(options.pgts, f"sqlite://{folder}/pgts.db"))
        server.call("PUT", "", {"reward_window": f"{window:.0f}s"})
        clients = itertools.cycle([stack.enter_context(connect(server)) for _ in range(4)])
        times = (time.monotonic() + np.arange(rounds) / options.pace).tolist()
        for context, rewards, due, client in zip(contexts, clicked, times, clients, strict=False):
            if (early := due - time.monotonic()) > 0.002:
                time.sleep(early)
            decision = client.choose(server_regret.ARMS, context)
            served.append(int(decision.arm))
            if rewards[served[-1]]:
                client.reward(decision.id, 1)
    direct = server_regret.in_process(seed, contexts, clicked, times, window)
    gaps = world.rates.max(axis=1, keepdims=True) - world.rates
    return [gaps[np.arange(rounds), chosen].sum() for chosen in (served, direct)]


def regret(options: argparse.Namespace) -> None:
    with ProcessPoolExecutor(4) as pool:
        served, direct = np.array(list(pool.map(partial(regrets, options), range(options.runs)))).T
    error = (served - direct).std(ddof=1) / np.sqrt(options.runs)
    print(f"Four clients {served.mean():.1f}, one process {direct.mean():.1f}")
    print(f"The difference is {(served - direct).mean():+.1f} ± {error:.1f}")


def main() -> None:
    studies = {"choose": choose, "regret": regret}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--pgts", type=Path, default=PGTS)
    parser.add_argument("--folder", help="where SQLite's files go; it should be on a real disk")
    parser.add_argument("--rounds", type=int, default=40_000, help="of a run, for regret")
    parser.add_argument("--runs", type=int, default=24)
    parser.add_argument("--pace", type=float, default=1000, help="decisions a second, for regret")
    options = parser.parse_args()
    studies[options.study](options)


if __name__ == "__main__":
    main()
