"""Two tasks whose decision is a whole page: `carousel` and `layout`. Each returns the clicks lost
against the best page.
"""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from tasks.data import Array

AUDIENCES = ["new", "returning", "loyal"]


def carousel(
    seed: int,
    play: Callable[..., object],
    rounds: int = 30_000,
    items: int = 60,
    topics: int = 8,
    k: int = 5,
    repeat: float = 0.35,
) -> float:
    """Lower slots are seen less, several items may be clicked, and an item keeps `repeat` of its
    appeal below one of its own topic.

    `play(context, arms, k, pay)` calls `pay(ids)` once with the ranking, and gets a 0 or a 1 for
    each slot.
    """
    rng = np.random.default_rng(4000 + seed)
    topic, seen = rng.integers(topics, size=items), 0.8 ** np.arange(k)
    appeal = expit(
        -2.8
        + rng.normal(0, 0.3, items)
        + (rng.normal(0, 0.4, topics) + rng.normal(0, 0.3, (3, topics)))[:, topic]
    )
    arms = {str(item): {"topic": f"t{t}"} for item, t in enumerate(topic)}

    def rates(audience: int, ranking: list[int]) -> Array:
        return (
            appeal[audience, ranking]
            * seen
            * [
                repeat if topic[item] in topic[ranking[:slot]] else 1
                for slot, item in enumerate(ranking)
            ]
        )

    def greedy(audience: int) -> float:
        ranking: list[int] = []
        for _ in range(k):
            gains = appeal[audience] * np.where(np.isin(topic, topic[ranking]), repeat, 1)
            gains[ranking] = 0
            ranking.append(int(gains.argmax()))
        return float(rates(audience, ranking).sum())

    best, total = [greedy(audience) for audience in range(3)], 0.0
    for audience, uniforms in zip(
        rng.integers(3, size=rounds), rng.random((rounds, k)), strict=True
    ):

        def pay(ids: list[str], audience: int = audience, uniforms: Array = uniforms) -> Any:
            nonlocal total
            chances = rates(audience, [int(one) for one in ids])
            total += best[audience] - chances.sum()
            return (uniforms < chances).astype(int).tolist()

        play({"audience": AUDIENCES[audience]}, arms, k, pay)
    return total


def layout(
    seed: int,
    play: Callable[..., object],
    rounds: int = 100_000,
    sizes: tuple[int, ...] = (5, 6, 4, 3),
    together: float = 0.25,
) -> float:
    """A page has one option for each factor. Options matter alone, by audience, and in two of the
    pairs of factors.

    `play(context, factors, pay)` calls `pay({factor: option})` once, and gets a 0 or a 1.
    """
    rng = np.random.default_rng(5000 + seed)
    factors = {
        f"f{f}": [f"o{f}.{option}" for option in range(size)] for f, size in enumerate(sizes)
    }

    def spread(sd: float, *axes: int) -> Array:
        return rng.normal(
            0, sd, [size if axis in axes else 1 for axis, size in enumerate((3, *sizes))]
        )

    pairs = rng.permutation(list(itertools.combinations(range(1, len(sizes) + 1), 2)))[:2]
    rates = expit(
        -3.6
        + sum(spread(0.15, f) + spread(0.1, 0, f) for f in range(1, len(sizes) + 1))
        + sum(spread(together, *pair) for pair in pairs)
    )
    best, total = rates.reshape(3, -1).max(1), 0.0
    for audience, uniform in zip(
        rng.integers(3, size=rounds).tolist(), rng.random(rounds).tolist(), strict=True
    ):

        def pay(page: dict[str, str], audience: int = audience, uniform: float = uniform) -> int:
            nonlocal total
            rate = rates[audience, *(factors[name].index(page[name]) for name in factors)]
            total += best[audience] - rate
            return int(uniform < rate)

        play({"audience": AUDIENCES[audience]}, factors, pay)
    return total
