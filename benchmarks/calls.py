"""The cost of the shortest calls from Python, in microseconds.

    pip install . && python benchmarks/calls.py

A round among two arms with no features has almost nothing to compute, so it bounds the overhead.
"""

import timeit
from typing import Any

import numpy as np
from polyagamma import random_polyagamma

import pgts

CALLS = {
    "A round among 2 arms": "bandit.learn(bandit.choose(two), 0)",
    "A decision among 2 arms": "bandit.choose(two)",
    "A decision among 20 ids, with 5 numbers": "bandit.choose(ids, context)",
    "The same, with features in dictionaries": "bandit.choose(described, context)",
    "The same, from a Catalog": "bandit.choose(catalog, context)",
    "One draw of pgts.polya_gamma": "ours(1, 2.0, seed=rng)",
    "One draw of polyagamma": "theirs(1, 2.0, random_state=rng)",
    "Ten draws of pgts.polya_gamma": "ours(1, tilts, seed=rng)",
    "Ten draws of polyagamma": "theirs(1, tilts, random_state=rng)",
}


def main() -> None:
    described = {f"arm{n}": {"price": n / 2, "topic": f"t{n % 4}"} for n in range(20)}
    names: dict[str, Any] = {
        "two": ["a", "b"],
        "ids": list(described),
        "described": described,
        "catalog": pgts.Catalog(described),
        "context": {f"x{n}": n / 3 for n in range(5)},
        "ours": pgts.polya_gamma,
        "theirs": random_polyagamma,
        "rng": np.random.default_rng(1),
        "tilts": np.linspace(-4, 0, 10),
    }
    for name, call in CALLS.items():
        names["bandit"] = pgts.Bandit(seed=1)
        times = timeit.repeat(call, globals=names, number=20_000, repeat=7)
        print(f"{name:42}{np.median(times) / 20_000 * 1e6:6.2f}")


if __name__ == "__main__":
    main()
