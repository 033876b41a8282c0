"""Regret on the `delayed` task through a server, with its fortnight scaled down to seconds.

    cargo build --release && pip install . && python benchmarks/server_delays.py

The reference is a bandit in process that gets each reward before its next decision.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from server_process import BANDIT, PGTS, serve
from tasks import outcomes as task

import pgts

Context = dict[str, Any]


def served(options: argparse.Namespace, seed: int, learn_early: bool) -> float:
    scale = options.seconds / (14 * task.DAY)
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(options.pgts, f"sqlite://{folder}/pgts.db") as server,
    ):
        window = f"{options.seconds * 500}ms"
        server.call("PUT", "", {"reward_window": window, "learn_early": learn_early})
        url, name = f"http://127.0.0.1:{server.port}", BANDIT.rpartition("/")[2]
        with pgts.Client(url, name, poll=0.05) as client:
            start = time.monotonic()

            def choose(context: Context, arms: list[str], now: float) -> tuple[int, str]:
                if (early := start + scale * (now - task.START) - time.monotonic()) > 0.002:
                    time.sleep(early)
                decision = client.choose(arms, context)
                return int(decision.arm), decision.id

            return float(task.delayed(seed, choose, lambda id, _: client.reward(id, 1)))


def at_once(seed: int) -> float:
    bandit = pgts.Bandit(seed)
    last: list[pgts.Decision] = []

    def choose(context: Context, arms: list[str], _: float) -> tuple[int, None]:
        if last:
            bandit.learn(last.pop(), 0)
        last.append(bandit.choose(arms, context))
        return int(last[0].arm), None

    return float(task.delayed(seed, choose, lambda *_: bandit.learn(last.pop(), 1), median=0))


def run(options: argparse.Namespace, mode: str, seed: int) -> float:
    return at_once(seed) if mode == "none" else served(options, seed, mode == "early")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pgts", type=Path, default=PGTS)
    parser.add_argument("--runs", type=int, default=12)
    parser.add_argument("--seconds", type=int, default=40, help="how long the fortnight takes")
    parser.add_argument("--workers", type=int, default=4)
    parser.add_argument("--waiting", action="store_true", help="also run without learn_early")
    options = parser.parse_args()
    names = {"none": "No delay", "early": "learn_early", "waiting": "Waiting"}
    with ProcessPoolExecutor(options.workers) as pool:
        regrets = {
            mode: np.array(list(pool.map(partial(run, options, mode), range(options.runs))))
            for mode in list(names)[: 2 + options.waiting]
        }
    base = regrets["none"]
    for mode, regret in regrets.items():
        ratio = regret.mean() / base.mean()
        error = (regret - ratio * base).std(ddof=1) / np.sqrt(options.runs) / base.mean()
        print(f"{names[mode]:12}{regret.mean():7.1f}   {ratio:.2f} ± {error:.2f}×")


if __name__ == "__main__":
    main()
