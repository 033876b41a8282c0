"""Regret when rewards are money or come late, and the cost of many waiting decisions.

    python benchmarks/outcomes.py revenue delayed waiting --seeds 12

The tasks are those of tasks/outcomes.py. Every player of a task meets the same worlds, so
each ratio to the first player's regret has a paired standard error.
"""

import argparse
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from tasks import outcomes as worlds

import pgts

WEEK = 7 * 86_400

Context = dict[str, Any]
Pay = Callable[[int], float]
Play = Callable[[Context, list[str], Pay], None]
Means = dict[str, dict[str, float]]


def told(seed: int, means: Means) -> Play:
    bandit = pgts.Bandit(seed)

    def play(context: Context, arms: list[str], pay: Pay) -> None:
        decision = bandit.choose(arms, context, values=means[context["device"]])
        bandit.learn(decision, pay(arms.index(decision.arm)) > 0)

    return play


def amounts(seed: int, _means: Means, cap: float | None = None) -> Play:
    bandit = pgts.Bandit(seed, outcome="rate" if cap else "amount")

    def play(context: Context, arms: list[str], pay: Pay) -> None:
        decision = bandit.choose(arms, context)
        amount = pay(arms.index(decision.arm))
        bandit.learn(decision, min(amount / cap, 1) if cap else amount)

    return play


def wabbit(seed: int, _means: Means, flags: str) -> Play:
    """Amounts are in hundreds, which suits its default rate of learning."""
    import vowpalwabbit

    model = vowpalwabbit.Workspace(f"--cb_explore_adf -q UA --quiet {flags}")
    rng = np.random.default_rng(seed)

    def play(context: Context, arms: list[str], pay: Pay) -> None:
        visitor = f"shared |U device={context['device']} visits:{context['visits']:.5f}"
        lines = [visitor, *(f"|A arm={arm}" for arm in arms)]
        chances = model.predict(lines)
        ends = np.cumsum(chances)
        place = int(ends.searchsorted(rng.random() * ends[-1]))
        lines[place + 1] = f"0:{-pay(place) / 100}:{chances[place]} {lines[place + 1]}"
        model.learn(lines)

    return play


def revenue(player: Callable[[int, Means], Play], seed: int) -> float:
    return worlds.revenue(seed, partial(player, seed))


def delayed(way: str, seed: int) -> float:
    """`way` is "prompt", in a world with no delays, or "early", or "patient"."""
    bandit = pgts.Bandit(seed, reward_window=WEEK if way == "early" else None)
    waiting: deque[tuple[float, pgts.Decision]] = deque()
    rewarded: set[str] = set()
    wait = WEEK if way == "patient" else 0

    def choose(context: Context, arms: list[str], now: float) -> tuple[int, str]:
        while waiting and waiting[0][0] + wait < now:
            _, closed = waiting.popleft()
            bandit.learn(closed, closed.id in rewarded)
        decision = bandit.choose(arms, context, time=now)
        if way == "early":
            bandit.shown(decision)
        else:
            waiting.append((now, decision))
        return arms.index(decision.arm), decision.id

    def reward(id: str, now: float) -> None:
        if way == "early":
            bandit.reward(id, 1, time=now)
        else:
            rewarded.add(id)

    world = {"median": 0} if way == "prompt" else {}
    return worlds.delayed(seed, choose, reward, **world)


WABBIT = ["--epsilon 0.05", "--squarecb --gamma_scale 10", "--squarecb --gamma_scale 100"]
PLAYERS: dict[str, dict[str, Callable[[int], float]]] = {
    "revenue": {
        "Told the true mean amounts": partial(revenue, told),
        '`outcome="amount"`': partial(revenue, amounts),
        "A rate, with amounts over a cap of 500": partial(revenue, partial(amounts, cap=500)),
    },
    "revenue-vw": {
        f"Vowpal Wabbit, `{flags}`": partial(revenue, partial(wabbit, flags=flags))
        for flags in WABBIT
    },
    "delayed": {
        "No delay": partial(delayed, "prompt"),
        "`shown` and `reward`": partial(delayed, "early"),
        "`learn`, after the window": partial(delayed, "patient"),
    },
}


def print_regrets(task: str, seeds: int) -> None:
    print(f"| `{task}` | Regret | Over the first |\n|---|---|---|")
    with ProcessPoolExecutor() as pool:
        runs = {name: pool.map(play, range(seeds)) for name, play in PLAYERS[task].items()}
        regrets = {name: np.array(list(run)) for name, run in runs.items()}
    first = next(iter(regrets.values()))
    for name, found in regrets.items():
        ratio, root = found.mean() / first.mean(), np.sqrt(seeds - 1)
        error = (found - ratio * first).std() / root / first.mean()
        regret = f"{found.mean():,.0f} ± {found.std() / root:,.0f}"
        print(f"| {name} | {regret} | {ratio:.2f} ± {error:.2f} |")
    print(flush=True)


def microseconds(has_window: bool, weekly: int = 1_000_000) -> float:
    """A round's processor time in the half week after a first week. Every context differs."""
    bandit = pgts.Bandit(1, reward_window=WEEK if has_window else None)
    rng, rounds, arms = np.random.default_rng(1), weekly * 3 // 2, list("abcdefgh")
    visits, sales = rng.normal(size=rounds).tolist(), (rng.random(rounds) < 0.03).tolist()
    coming: deque[tuple[int, str]] = deque()
    for at in range(rounds):
        if at == weekly:
            start = time.process_time()
        context = {"device": ("ios", "android", "web")[at % 3], "visits": visits[at]}
        decision = bandit.choose(arms, context, time=at * WEEK / weekly)
        if not has_window:
            bandit.learn(decision, sales[at])
            continue
        bandit.shown(decision)
        if sales[at]:
            coming.append((at + weekly // 28, decision.id))
        if coming and coming[0][0] <= at:
            bandit.reward(coming.popleft()[1], 1)
    return (time.process_time() - start) * 1e6 / (rounds - weekly)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="+", choices=[*PLAYERS, "waiting"])
    parser.add_argument("--seeds", type=int, default=12)
    arguments = parser.parse_args()
    for task in arguments.tasks:
        if task == "waiting":
            usual, waiting = microseconds(False), microseconds(True)
            print(f"A round takes {usual:.1f} µs, and {waiting:.1f} µs with a million waiting.\n")
        else:
            print_regrets(task, arguments.seeds)


if __name__ == "__main__":
    main()
