"""All the tasks by name, and who plays them."""

import dataclasses
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from tasks import drift, peers, still
from tasks.data import MORE_TABLES, Features, table
from tasks.still import Play

ROOT = Path(__file__).resolve().parents[1]

TABLES = ["adult", "magic", "shuttle", "mushroom", "covertype"]
CLICKS = ["linear", "noise", "segments", "faint", "headlines"]
TEN = TABLES + CLICKS
PAIRS = {"number-pair": ("age", "hours_per_week"), "category-pair": ("relationship", "education")}
OTHERS = ["useless", *PAIRS, "catalog", "banking", "vectors", *drift.WORLDS]
# A table that is also a stream has a name of its own when it is shuffled.
SHUFFLED = [name + "-shuffled" * (name in drift.WORLDS) for name in MORE_TABLES]
OTHERS += SHUFFLED


@cache
def embedded(texts: tuple[str, ...]) -> Any:
    """MiniLM takes minutes on these texts, so its vectors are kept."""
    path = ROOT / "target" / "banking-vectors.npy"
    if not path.exists():
        np.save(path, still.minilm(list(texts)))
    return np.load(path)


def interacting(first: str, second: str, rng: np.random.Generator) -> Any:
    """Adult's rows as visitors. Which of 10 arms is best depends mostly on two columns together."""
    frame = table("adult")[0]
    frame = frame.iloc[rng.choice(len(frame), 100_000)]
    product = still.effect(frame[first], rng, 10, 1) * still.effect(frame[second], rng, 10, 1)
    logits = rng.normal(-3, 0.3, 10) + 0.4 * product.clip(-3, 3)
    logits += still.effect(frame[first], rng, 10, 0.15)
    return still.fixed_arms(frame, 1 / (1 + np.exp(-logits)), rng)


def task(name: str, seed: int, rounds: int | None = None) -> Any:
    """`useless` is `linear` with twenty features of noise, and `vectors` is `banking` embedded."""
    if name == "vectors":
        made = still.task("banking", seed, lambda texts: embedded(tuple(texts)))
    elif name in drift.WORLDS:
        made = drift.drifting(name, seed)
    elif name in PAIRS:
        made = interacting(*PAIRS[name], np.random.default_rng(seed))
    else:
        made = still.task("linear" if name == "useless" else name.removesuffix("-shuffled"), seed)
    if name == "useless":
        rng, count = np.random.default_rng(seed), len(made.rates)
        for at in range(10):
            made.contexts[f"number{at}"] = rng.normal(size=count)
            made.contexts[f"category{at}"] = rng.choice(list("abcde"), count)
    parts = ["contexts", "offered", "rates", "uniforms"]
    return dataclasses.replace(made, **{part: getattr(made, part)[:rounds] for part in parts})


def bandit(seed: int, one: Any, **settings: Any) -> Play:
    """Arms with features come from a catalog, as Vowpal Wabbit's lines are made only once."""
    import pgts

    if not one.arm_features:
        return still.pgts_player(seed, **settings)
    model = pgts.Bandit(seed, **settings)
    catalog = pgts.Catalog({str(arm): row for arm, row in enumerate(one.arm_features)})

    def from_catalog(context: Features, arms: dict[str, Features], pay: Any) -> None:
        ids = list(arms)
        decision = model.choose(catalog.select(ids), context)
        model.learn(decision, pay(ids.index(decision.arm)))

    return from_catalog


def cosine(_seed: int, one: Any) -> Play:
    """The nearest title to the query, with no learning."""
    titles = np.array([row["title"] for row in one.arm_features])
    return lambda context, _arms, pay: pay(int((titles @ context["query"]).argmax()))


def empty(_seed: int, _task: Any) -> Play:
    """It only takes the harness's time."""
    return lambda _context, _arms, pay: pay(0)


PLAYERS: dict[str, Callable[[int, Any], Play]] = peers.PLAYERS | {
    "pgts": bandit,
    "pgts-linear": partial(bandit, model="linear"),
    "cosine": cosine,
    "empty": empty,
}
