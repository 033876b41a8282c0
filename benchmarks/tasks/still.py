"""Worlds that stay still. `task(name, seed)` gives the rounds, and `regret(task, player)` plays
them.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import expit

from tasks.data import DATA, TABLES, Array, Features, table

Pay = Callable[[int], int]
Offer = dict[str, Features]
Play = Callable[[Features, Offer, Pay], object]
Embed = Callable[[list[str]], Array]

TEXTS = {"banking": DATA / "text/banking77.csv.gz"}


@dataclass
class Task:
    contexts: pd.DataFrame  # one row a round
    offered: Array  # rounds by places: the arms on offer, or -1 for an empty place
    rates: Array  # rounds by places: their true rates
    uniforms: Array  # a round pays if its uniform is below the rate of the arm played
    arm_features: list[Features] | None = None


def fixed_arms(
    contexts: Any, rates: Array, rng: Generator, arm_features: list[Features] | None = None
) -> Task:
    offered = np.broadcast_to(np.arange(rates.shape[1]), rates.shape)
    return Task(
        contexts.reset_index(drop=True), offered, rates, rng.random(len(rates)), arm_features
    )


def labelled(
    name: str, rng: Generator, rounds: int = 10_000, right: float = 1.0, wrong: float = 0.0
) -> Task:
    frame, labels = table(name)
    rows = rng.choice(len(labels), rounds) if wrong else rng.permutation(len(labels))[:rounds]
    return fixed_arms(
        frame.iloc[rows], np.where(np.eye(labels.max() + 1)[labels[rows]], right, wrong), rng
    )


def effect(column: Any, rng: Generator, count: int, sd: float) -> Array:
    """`count` random functions of one column, each with mean 0 and spread `sd`."""
    if pd.api.types.is_numeric_dtype(column):
        values = np.cos(
            np.outer(column.rank(pct=True), rng.uniform(2, 6, count))
            + rng.uniform(0, 2 * np.pi, count)
        )
    else:
        codes, levels = pd.factorize(column)
        values = rng.normal(size=(len(levels), count))[codes]
    return sd * (values - values.mean(0)) / values.std(0)


def visitors(
    rng: Generator,
    arm_columns: list[str],
    rounds: int = 100_000,
    arms: int = 10,
    source: str = "adult",
) -> Task:
    """Real rows as visitors. Three columns move all arms alike, and only `arm_columns` change
    which is best.
    """
    frame = table(source)[0]
    frame = frame.iloc[rng.choice(len(frame), rounds)]
    logits = np.tile(rng.normal(-4.0, 0.3, arms), (rounds, 1))
    for name in rng.choice(frame.columns, 3, replace=False):
        logits += np.clip(effect(frame[name], rng, 1, 0.3), -1, 1)
    for name in arm_columns:
        logits += effect(frame[name], rng, arms, 0.35)
    return fixed_arms(frame, expit(logits), rng)


def linear(rng: Generator) -> Task:
    x = rng.normal(size=(40_000, 5))
    weights = rng.normal(0, 0.25, 5) + rng.normal(0, 0.25, (10, 5))
    return fixed_arms(
        pd.DataFrame(x).add_prefix("x"), expit(x @ weights.T + rng.normal(-4.1, 0.3, 10)), rng
    )


def headlines(rng: Generator, tests: int = 30) -> Task:
    """Upworthy's tests, one after another. Each brings new arms, with the rates and half the
    traffic that it had.
    """
    packages = pd.read_csv(DATA / "upworthy/packages.csv.gz")
    groups = [g for _, g in packages.groupby("test") if len(g) > 1 and g.impressions.min() >= 1000]
    start = rng.integers(len(groups) - tests)
    groups = groups[start : start + tests]
    offered, rates = (
        np.full((tests, max(map(len, groups))), -1),
        np.zeros((tests, max(map(len, groups)))),
    )
    for i, g in enumerate(groups):
        offered[i, : len(g)], rates[i, : len(g)] = (
            offered.max() + 1 + np.arange(len(g)),
            g.clicks / g.impressions,
        )
    story = np.repeat(np.arange(tests), [g.impressions.sum() // 2 for g in groups])
    return Task(
        pd.DataFrame({"story": [f"s{s}" for s in story]}),
        offered[story],
        rates[story],
        rng.random(len(story)),
    )


def catalog(rng: Generator, rounds: int = 200_000, items: int = 2_000, shown: int = 30) -> Task:
    """A shop: 30 of 2,000 items on offer, long-tailed brands and cities, and visitors with lists
    of interests.
    """

    def zipf(count: int, size: Any) -> Array:
        weights = 1 / np.arange(1, count + 1)
        return rng.choice(count, size, p=weights / weights.sum())

    topic, brand, price = zipf(40, items), zipf(500, items), rng.lognormal(3, 1, items)
    city, device, interests = (
        zipf(3_000, rounds),
        rng.integers(3, size=rounds),
        zipf(40, (rounds, 3)),
    )
    offered = (rng.integers(items, size=(rounds, 1)) + rng.permutation(items)[:shown]) % items
    quality = (
        rng.normal(0, 0.3, 40)[topic]
        + rng.normal(0, 0.3, 500)[brand]
        + rng.normal(0, 0.2, items)
        - 0.2 * (np.log(price) - 3)
    )
    logits = (
        -4.3
        + quality[offered]
        + rng.normal(0, 0.3, 3_000)[city, None]
        + rng.normal(0, 0.25, (3, 40))[device[:, None], topic[offered]]
    )
    logits += 0.7 * (topic[offered][:, :, None] == interests[:, None, :]).any(2)
    contexts = pd.DataFrame(
        {
            "city": [f"c{c}" for c in city],
            "device": np.array(["ios", "android", "web"])[device],
            "interests": [[f"t{t}" for t in sorted(set(row))] for row in interests.tolist()],
        }
    )
    features = [
        {"topic": f"t{t}", "brand": f"b{b}", "price": round(p, 2)}
        for t, b, p in zip(topic, brand, price.tolist(), strict=True)
    ]
    return Task(contexts, offered, expit(logits), rng.random(rounds), features)


def minilm(texts: list[str]) -> Array:
    """Unit vectors of 384 numbers from all-MiniLM-L6-v2. Needs onnxruntime, tokenizers 0.22 and
    huggingface_hub.
    """
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    model = onnxruntime.InferenceSession(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    )
    tokenizer = Tokenizer.from_file(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"))
    order, vectors = np.argsort([len(text) for text in texts]), np.zeros((len(texts), 384))
    for rows in np.array_split(order, len(texts) // 64 + 1):
        batch = [np.trim_zeros(np.array(tokenizer.encode(texts[row]).ids), "b") for row in rows]
        ids = np.array([np.pad(e, (0, max(map(len, batch)) - len(e))) for e in batch], np.int64)
        mask = (ids > 0).astype(np.int64)
        states = model.run(
            None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
        )[0]
        vectors[rows] = (states * mask[:, :, None]).sum(1)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def queries(name: str, rng: Generator, embed: Embed | None = None) -> Task:
    """Route a query to its intent. Both sides are lists of words or, given `embed` (texts to an
    array), vectors.
    """
    frame = pd.read_csv(TEXTS[name])
    labels, intents = pd.factorize(frame.category, sort=True)
    texts = [*frame.text, *(intent.replace("_", " ") for intent in intents)]
    values = (
        embed(texts).tolist()
        if embed
        else [sorted(set(re.findall(r"\w+", text.lower()))) for text in texts]
    )
    rows = rng.permutation(len(frame))[:13_000]
    contexts = pd.DataFrame({"query": [values[row] for row in rows]})
    return fixed_arms(
        contexts,
        np.eye(len(intents))[labels[rows]],
        rng,
        [{"title": value} for value in values[len(frame) :]],
    )


def task(name: str, seed: int, embed: Embed | None = None) -> Task:
    rng = np.random.default_rng(1000 + seed)
    if name in TABLES:
        return labelled(name, rng)
    if name in TEXTS:
        return queries(name, rng, embed)
    worlds: dict[str, Callable[[Generator], Task]] = {
        "linear": linear,
        "noise": lambda rng: visitors(rng, []),
        "segments": lambda rng: visitors(rng, ["age", "relationship"]),
        "faint": lambda rng: labelled("covertype", rng, 100_000, right=0.04, wrong=0.01),
        "headlines": headlines,
        "catalog": catalog,
    }
    return worlds[name](rng)


def regret(task: Task, player: Play) -> float:
    """`player(context, arms, pay)` plays a round: it calls `pay(place)` once, which gives the
    reward, and learns it.
    """
    total = 0.0
    for context, offered, rates, uniform in zip(
        task.contexts.to_dict("records"),
        task.offered.tolist(),
        task.rates.tolist(),
        task.uniforms.tolist(),
        strict=True,
    ):

        def pay(place: int, rates: list[float] = rates, uniform: float = uniform) -> int:
            nonlocal total
            total += max(rates) - rates[place]
            return int(uniform < rates[place])

        player(
            context,
            {str(a): task.arm_features[a] if task.arm_features else {} for a in offered if a >= 0},
            pay,
        )
    return total


def pgts_player(seed: int, **settings: Any) -> Play:
    import pgts

    bandit = pgts.Bandit(seed=seed, **settings)

    def play(context: Features, arms: Offer, pay: Pay) -> None:
        decision = bandit.choose(arms, context=context)
        bandit.learn(decision, reward=pay(list(arms).index(decision.arm)))

    return play
