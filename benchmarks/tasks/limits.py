"""Two tasks with a goal and a limit: `coupons` and `routing`.

`play(context, arms, pay)` calls `pay(arm)` once, and gets each metric's value. The limit is on the
mean `cost` of a decision. Each task returns `gain`, the share won of what the best policy within
the limit adds to the cheapest arm, and `spent`, the share of the limit used.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from tasks.data import DATA, Array, table
from tasks.still import effect

Metrics = dict[str, float]

COUPON_LIMIT, ROUTING_LIMIT = 0.12, 0.0002


def best_within(goals: Array, costs: Array, limit: float) -> float:
    """The mean goal of the best policy that knows these expectations, by bisection on the price of
    cost.
    """
    low, high, rows = 0.0, 1e9, np.arange(len(goals))
    for _ in range(80):
        price = (low + high) / 2
        picks = (goals - price * costs).argmax(1)
        low, high = (price, high) if costs[rows, picks].mean() > limit else (low, price)
    return float(goals[rows, (goals - high * costs).argmax(1)].mean())


def run(
    play: Callable[..., object],
    contexts: Any,
    arms: list[str],
    outcome: Callable[[int, int], Metrics],
    goals: Array,
    costs: Array,
    limit: float,
    best: float,
) -> Metrics:
    played: list[int] = []
    for t, context in enumerate(contexts):

        def pay(arm: str, t: int = t) -> Metrics:
            played.append(arms.index(arm))
            return outcome(t, played[-1])

        play(context, arms, pay)
    rows, base = np.arange(len(played)), goals[:, costs.mean(0).argmin()].mean()
    return {
        "gain": (goals[rows, played].mean() - base) / (best - base),
        "spent": costs[rows, played].mean() / limit,
    }


def coupons(
    seed: int, play: Callable[..., object], rounds: int = 150_000, limit: float = COUPON_LIMIT
) -> Metrics:
    """The goal is `revenue`. A coupon costs its share of each order, and some visitors would have
    bought without it.
    """
    rng = np.random.default_rng(6000 + seed)
    frame = table("adult")[0][["age", "relationship", "education", "hours_per_week"]]
    frame, off = frame.iloc[rng.choice(len(frame), rounds)], np.array([0, 0.05, 0.1, 0.2])
    keenness = np.maximum(
        0, 3 + effect(frame["age"], rng, 1, 2) + effect(frame["relationship"], rng, 1, 2)
    )
    rates, basket = (
        expit(-3 + effect(frame["education"], rng, 1, 0.3) + keenness * off),
        60 * np.exp(effect(frame["hours_per_week"], rng, 1, 0.2)),
    )
    uniforms, orders = rng.random(rounds), basket[:, 0] * rng.lognormal(-0.18, 0.6, rounds)

    def outcome(t: int, arm: int) -> Metrics:
        order = float(orders[t] * (uniforms[t] < rates[t, arm]))
        return {"revenue": order, "cost": order * float(off[arm])}

    goals, costs = rates * basket, rates * basket * off
    return run(
        play,
        frame.to_dict("records"),
        ["0%", "5%", "10%", "20%"],
        outcome,
        goals,
        costs,
        limit,
        best_within(goals, costs, limit),
    )


def routing(seed: int, play: Callable[..., object], limit: float = ROUTING_LIMIT) -> Metrics:
    """Real prompts, judged and priced for four language models. The goal is `quality`. The best
    policy knows each source's means.
    """
    frame = pd.read_csv(DATA / "routing/paretobandit.csv.gz").sample(frac=1, random_state=seed)
    goals, costs = frame.filter(like="reward:"), frame.filter(like="cost:")
    means = [part.groupby(frame.source).transform("mean").to_numpy() for part in (goals, costs)]
    best = best_within(means[0], means[1], limit)
    contexts = [
        {"source": source, "length": len(prompt)}
        for source, prompt in zip(frame.source, frame.prompt, strict=True)
    ]
    arms, goals, costs = [name.split(":")[1] for name in goals], goals.to_numpy(), costs.to_numpy()
    return run(
        play,
        contexts,
        arms,
        lambda t, arm: {"quality": goals[t, arm], "cost": costs[t, arm]},
        goals,
        costs,
        limit,
        best,
    )
