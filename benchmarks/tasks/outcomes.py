"""Two tasks whose reward is not a prompt click: `revenue` and `delayed`."""

import heapq
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from tasks.data import Array, Features

DEVICES = ["ios", "android", "web"]
HOUR, DAY, START = 3600, 86_400, 1_750_000_000


def world(
    rng: Generator, rounds: int, arms: int, base: float
) -> tuple[list[Features], Array, Array]:
    """Contexts, and each arm's log odds for each of them."""
    device, visits = rng.integers(3, size=rounds), rng.normal(size=rounds)
    logits = (
        base
        + rng.normal(0, 0.3, arms)
        + rng.normal(0, 0.25, (3, arms))[device]
        + np.outer(visits, rng.normal(0.3, 0.15, arms))
    )
    return (
        [
            {"device": DEVICES[d], "visits": v}
            for d, v in zip(device.tolist(), visits.tolist(), strict=True)
        ],
        device,
        logits,
    )


def revenue(
    seed: int,
    make_player: Callable[..., Callable[..., object]],
    rounds: int = 100_000,
    arms: int = 8,
) -> float:
    """Dear offers sell less often. Returns the money lost against the best offer for each visitor.

    `make_player(means)` gives `play(context, arms, pay)`, and `pay(place)` gives the amount, which
    is mostly 0. Only a reference player may look at `means[device][arm]`, the true mean of a sale.
    """
    rng = np.random.default_rng(2000 + seed)
    contexts, device, logits = world(rng, rounds, arms, -3.5)
    price, spread = rng.permutation(np.geomspace(20, 160, arms)), rng.uniform(0.4, 1.2, arms)
    rates, means = (
        expit(logits - 0.8 * np.log(price / 57)),
        price * rng.lognormal(0, 0.15, (3, arms)),
    )
    values, uniforms, normals = rates * means[device], rng.random(rounds), rng.normal(size=rounds)
    names, total = [str(a) for a in range(arms)], 0.0
    play = make_player(
        {
            d: dict(zip(names, row, strict=True))
            for d, row in zip(DEVICES, means.tolist(), strict=True)
        }
    )
    for t, context in enumerate(contexts):

        def pay(place: int, t: int = t) -> float:
            nonlocal total
            total += values[t].max() - values[t, place]
            sold = uniforms[t] < rates[t, place]
            return float(
                sold
                * means[device[t], place]
                * np.exp(spread[place] * normals[t] - spread[place] ** 2 / 2)
            )

        play(context, names, pay)
    return total


def delayed(
    seed: int,
    choose: Callable[..., tuple[int, Any]],
    reward: Callable[[Any, float], object],
    rounds: int = 100_000,
    arms: int = 8,
    days: float = 14,
    window: float = 7 * DAY,
    median: float = 6 * HOUR,
) -> float:
    """A fortnight's campaign whose conversions come late. Returns the conversions lost against the
    best arm.

    `choose(context, arms, time)` gives a place and a token. `reward(token, time)` is called when a
    conversion arrives.
    """
    rng = np.random.default_rng(3000 + seed)
    contexts, _, logits = world(rng, rounds, arms, -3.5)
    rates, uniforms = expit(logits), rng.random(rounds)
    delays = np.minimum(median * rng.lognormal(0, 1.5, rounds), window - 1)
    names, total = [str(a) for a in range(arms)], 0.0
    waiting: list[tuple[float, int, Any]] = []
    for t, (context, now) in enumerate(
        zip(contexts, np.linspace(START, START + days * DAY, rounds).tolist(), strict=True)
    ):
        while waiting and waiting[0][0] <= now:
            when, _, token = heapq.heappop(waiting)
            reward(token, when)
        place, token = choose(context, names, now)
        total += rates[t].max() - rates[t, place]
        if uniforms[t] < rates[t, place]:
            heapq.heappush(waiting, (now + float(delays[t]), t, token))
    return total
