"""Regret on the `clicks` scenario over HTTP, and in process with the same delay.

    cargo build --release && pip install . && python benchmarks/server_regret.py

The bandit in process meets the same visitors at the same times, and learns each when its window
closes.
"""

import argparse
import contextlib
import tempfile
import time
from collections import deque
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from clicks_world import Array, clicks
from server_process import PGTS, call, serve

import pgts

ARMS = [str(arm) for arm in range(10)]
Contexts = list[dict[str, float]]


def over_http(
    options: argparse.Namespace, contexts: Contexts, clicked: Array
) -> tuple[list[int], list[float]]:
    chosen, times, arms = [], [], [{"id": arm} for arm in ARMS]
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(options.pgts, f"sqlite://{folder}/pgts.db") as server,
        contextlib.closing(server.connect()) as connection,
    ):
        server.call("PUT", "", {"reward_window": f"{options.window}s"})
        for context, rewards in zip(contexts, clicked, strict=True):
            times.append(time.monotonic())
            decision = call(connection, "POST", "/decisions", {"context": context, "arms": arms})
            chosen.append(int(decision["arm"]))
            if rewards[chosen[-1]]:
                call(connection, "POST", f"/decisions/{decision['id']}/reward", {"reward": 1})
    return chosen, times


def in_process(
    seed: int, contexts: Contexts, clicked: Array, times: list[float], window: float
) -> list[int]:
    bandit, chosen = pgts.Bandit(seed), []
    waiting: deque[tuple[float, pgts.Decision, float]] = deque()
    for context, rewards, now in zip(contexts, clicked, times, strict=True):
        while waiting and waiting[0][0] <= now:
            bandit.learn(*waiting.popleft()[1:])
        decision = bandit.choose(ARMS, context)
        chosen.append(int(decision.arm))
        waiting.append((now + window, decision, rewards[chosen[-1]]))
    return chosen


def run(options: argparse.Namespace, seed: int) -> list[float]:
    rng = np.random.default_rng(seed)
    world = clicks(rng, options.rounds)
    clicked = (rng.random((options.rounds, 1)) < world.rates).astype(float)
    contexts = [{f"x{at}": x for at, x in enumerate(row)} for row in world.contexts.tolist()]
    served, times = over_http(options, contexts, clicked)
    direct = in_process(seed, contexts, clicked, times, options.window)
    # The planted fault: a join that credits each reward to the next decision.
    misjoined = in_process(seed, contexts, np.roll(clicked, 1, axis=0), times, options.window)
    gaps = world.rates.max(axis=1, keepdims=True) - world.rates
    regrets = [
        gaps[np.arange(options.rounds), chosen].sum() for chosen in (served, direct, misjoined)
    ]
    return [
        *regrets,
        gaps.mean(axis=1).sum(),
        options.window * options.rounds / (times[-1] - times[0]),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pgts", type=Path, default=PGTS)
    parser.add_argument("--runs", type=int, default=24)
    parser.add_argument("--rounds", type=int, default=40_000)
    parser.add_argument("--window", type=int, default=1, help="seconds")
    options = parser.parse_args()
    with ProcessPoolExecutor(4) as pool:
        *regrets, delays = np.array(list(pool.map(partial(run, options), range(options.runs)))).T
    print(f"A window holds {delays.mean():.0f} decisions")
    for name, regret in zip(["HTTP", "In process", "Misjoined", "Uniform"], regrets, strict=True):
        excess = regret - regrets[1]
        error = excess.std(ddof=1) / np.sqrt(options.runs)
        print(
            f"{name:12}{regret.mean():7.1f}   over in process: {excess.mean():+6.1f} ± {error:.1f}"
        )


if __name__ == "__main__":
    main()
