"""Time `pgts.polya_gamma` beside `polyagamma` on the cases of sampler.py, through Python.

    python benchmarks/peers_sampler.py

Prints nanoseconds a draw: the median over rounds in which the two take turns. Both make a new
array in each call. Only pgts checks its arguments: `polyagamma` would refuse the smallest b.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np
from polyagamma import random_polyagamma
from sampler import BUDGET_SECONDS, ROUNDS, Case, cases, print_row

import pgts


def nanoseconds(draw: Callable[..., object], case: Case) -> float:
    """One draw is asked for as people do, with two floats."""
    count = case.slice_length
    b, c = (case.b[:count], case.c[:count]) if count > 1 else (case.b.item(0), case.c.item(0))
    start, draws = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < BUDGET_SECONDS:
        draw(b, c)
        draws += count
    return elapsed * 1e9 / draws


def main() -> None:
    rng = np.random.default_rng(1)
    samplers: list[Callable[..., object]] = [
        lambda b, c: random_polyagamma(b, c, random_state=rng, disable_checks=True),
        lambda b, c: pgts.polya_gamma(b, c, seed=rng),
    ]
    for title, group in cases().items():
        print_row(title, "polyagamma", "pgts")
        print("|---|---|---|")
        for case in group:
            rounds = [[nanoseconds(draw, case) for draw in samplers] for _ in range(ROUNDS)]
            theirs, ours = map(statistics.median, zip(*rounds, strict=True))
            print_row(case.name, f"{theirs:,.0f}", f"{ours:,.1f} ({theirs / ours:.1f}×)")
        print()


if __name__ == "__main__":
    main()
