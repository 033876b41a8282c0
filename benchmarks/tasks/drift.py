"""Worlds that change while the bandit runs. `drifting(name, seed)` gives a `Task`, in order of
time. A simulated one spans four weeks.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.signal import lfilter
from scipy.special import expit

from tasks.data import Array, table
from tasks.still import Task, effect, fixed_arms

DAYS = 28


def wave(rng: Generator, rounds: int, count: int, sd: float, days: float) -> Array:
    """`count` Ornstein-Uhlenbeck paths with spread `sd`, which forget their past over `days`."""
    keep = np.exp(-DAYS / days / rounds)
    shocks = rng.normal(0, sd * np.sqrt(1 - keep**2), (rounds, count))
    shocks[0] = rng.normal(0, sd, count)
    return lfilter([1], [1, -keep], shocks, axis=0)


def audience(rng: Generator, rounds: int) -> tuple[Any, Array]:
    """Visitors, and the log odds that all arms share: a daily cycle, and a slow tide."""
    frame = table("adult")[0][["age", "relationship", "education", "hours_per_week"]]
    frame = frame.iloc[rng.choice(len(frame), rounds)]
    day = np.linspace(0, DAYS, rounds)[:, None]
    return frame, -3.4 + 0.3 * np.sin(2 * np.pi * day) + wave(rng, rounds, 1, 0.2, 7) + effect(
        frame["education"], rng, 1, 0.2
    )


def steady(rng: Generator, rounds: int = 300_000, arms: int = 8) -> Task:
    """Only what all arms share changes. Forgetting can only cost here."""
    frame, common = audience(rng, rounds)
    return fixed_arms(
        frame,
        expit(common + rng.normal(0, 0.3, arms) + effect(frame["relationship"], rng, arms, 0.2)),
        rng,
    )


def wander(rng: Generator, rounds: int = 300_000, arms: int = 8) -> Task:
    frame, common = audience(rng, rounds)
    return fixed_arms(
        frame, expit(common + rng.normal(0, 0.2, arms) + wave(rng, rounds, arms, 0.35, 10)), rng
    )


def jumps(rng: Generator, rounds: int = 300_000, arms: int = 8) -> Task:
    """Every arm gets a new level, at three moments."""
    frame, common = audience(rng, rounds)
    era = np.searchsorted(np.sort(rng.uniform(0.15, 0.9, 3)) * rounds, np.arange(rounds))
    return fixed_arms(frame, expit(common + rng.normal(0, 0.35, (4, arms))[era]), rng)


def tastes(rng: Generator, rounds: int = 300_000, arms: int = 8) -> Task:
    """What each kind of visitor likes drifts."""
    frame, common = audience(rng, rounds)
    kind = pd.factorize(frame["relationship"])[0]
    liking = wave(rng, rounds, 6 * arms, 0.45, 14).reshape(rounds, 6, arms)[np.arange(rounds), kind]
    return fixed_arms(frame, expit(common + liking), rng)


def outage(rng: Generator, rounds: int = 300_000, arms: int = 8) -> Task:
    """The best arm's page is broken for three days, and is then mended."""
    frame, common = audience(rng, rounds)
    levels = rng.normal(0, 0.2, arms)
    levels[0] = levels.max() + 0.25
    rates, start = expit(common + levels), int(rng.uniform(0.35, 0.6) * rounds)
    rates[start : start + 3 * rounds // DAYS, 0] *= 0.02
    return fixed_arms(frame, rates, rng)


def news(rng: Generator, rounds: int = 300_000, live: int = 12) -> Task:
    """A story comes every three hours and replaces the oldest. Each fades at its own pace."""
    frame, common = audience(rng, rounds)
    clock = np.linspace(0, 8 * DAYS, rounds, endpoint=False)[:, None]
    offered = clock.astype(int) + np.arange(live)
    quality, pace = (
        rng.normal(0.5, 0.45, offered.max() + 1),
        rng.lognormal(-2.3, 0.4, offered.max() + 1),
    )
    rates = expit(common + quality[offered] - pace[offered] * (clock + live - 1 - offered))
    return Task(frame.reset_index(drop=True), offered, rates, rng.random(rounds))


def survey(rng: Generator, rounds: int = 100_000) -> Task:
    """Covertype in the file's own order, in which the land changes as the survey moves."""
    frame, labels = table("covertype")
    rows = np.sort(rng.choice(len(labels), rounds, replace=False))
    return fixed_arms(frame.iloc[rows], np.eye(labels.max() + 1)[labels[rows]], rng)


def electricity(rng: Generator) -> Task:
    """Two and a half years of an electricity market, in order, without the date."""
    frame, labels = table("electricity")
    return fixed_arms(frame.drop(columns="date"), np.eye(2)[labels], rng)


WORLDS: dict[str, Callable[..., Task]] = {
    f.__name__: f for f in (steady, wander, jumps, tastes, outage, news, survey, electricity)
}


def drifting(name: str, seed: int, **sizes: Any) -> Task:
    return WORLDS[name](np.random.default_rng(3000 + seed), **sizes)
