"""When to end a test of headlines. Each test is read after every 250 views.

    python benchmarks/stopping.py winners upworthy --tests 300

`winners` counts how often `compare` names a winner among equal arms, and among unequal ones.
`upworthy` takes the click rates of Upworthy's tests as the truth. The bandit's test ends at
`can_stop` or at the limit. A fixed test splits its views evenly and keeps the leader.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tasks.data import DATA

import pgts

BATCH, LIMIT = 250, 200_000

Rates = NDArray[np.float64]
# The arm that is kept, and each arm's views.
Result = tuple[int, NDArray[np.int64]]

# Each kind of visitor, with the factor by which it moves every arm's rate.
Visitors = list[tuple[dict[str, str], float]]
ALIKE: Visitors = [({}, 1.0)]
DEVICES: Visitors = [({"device": "phone"}, 1.3), ({"device": "desktop"}, 0.7)]


def readings(
    rates: Rates, floor: float, limit: int, rng: np.random.Generator, visitors: Visitors = ALIKE
) -> Iterator[tuple[pgts.Comparison, NDArray[np.int64]]]:
    """The test after each batch, and each arm's views so far."""
    bandit, arms = pgts.Bandit(rng, floor=floor), [str(arm) for arm in range(len(rates))]
    views = np.zeros(len(rates), np.int64)
    while views.sum() < limit:
        for context, factor in visitors:
            chances = np.array(list(bandit.choose(arms, context).probabilities.values()))
            shown = rng.multinomial(BATCH // len(visitors), chances / chances.sum())
            clicked = rng.binomial(shown, factor * rates)
            for arm, trials, clicks in zip(arms, shown, clicked, strict=True):
                bandit.observe(arm, context=context, successes=clicks, trials=trials)
            views = views + shown
        yield bandit.compare(arms), views


def print_winners(count: int, rng: np.random.Generator) -> None:
    print("| Rates | Context | `floor` | Views | `winner` | `chance_best` over 95% |")
    print("|---" * 6 + "|")
    for rates, visitors, floor, limit in [
        ([0.03, 0.03], ALIKE, 0.5, 50_000),
        ([0.03, 0.03], ALIKE, 0.0, 50_000),
        ([0.03, 0.03], DEVICES, 0.5, 15_000),
        ([0.02, 0.04], ALIKE, 0.5, 15_000),
        ([0.02, 0.04], ALIKE, 0.0, 15_000),
        ([0.02, 0.04], DEVICES, 0.5, 15_000),
    ]:
        best = {str(arm) for arm, rate in enumerate(rates) if rate == max(rates)}
        named = passed = 0
        for _ in range(count):
            tests = [test for test, _ in readings(np.array(rates), floor, limit, rng, visitors)]
            named += next((test.winner for test in tests if test.winner), None) in best
            sure = (arm.arm for test in tests for arm in test.arms if arm.chance_best > 0.95)
            passed += next(sure, None) in best
        print(
            f"| {rates[0]:.0%} and {rates[1]:.0%} | {'None' if visitors is ALIKE else 'A device'} "
            f"| {floor:g} | {limit:,} | {named / count:.1%} | {passed / count:.1%} |",
            flush=True,
        )


def adaptive(rates: Rates, floor: float, rng: np.random.Generator) -> Result:
    ends = (
        (int(np.argmin([arm.expected_loss for arm in test.arms])), views)
        for test, views in readings(rates, floor, LIMIT, rng)
        if test.can_stop or views.sum() >= LIMIT
    )
    return next(ends)


def fixed(rates: Rates, total: float, rng: np.random.Generator) -> Result:
    views = np.full(len(rates), round(total / len(rates)))
    return int(np.argmax(rng.binomial(views, rates) + rng.random(len(rates)))), views


def print_row(name: str, tests: list[Rates], results: list[Result]) -> float:
    """Returns the mean views."""
    pairs = list(zip(tests, results, strict=True))
    losses = np.array([1 - rates[kept] / rates.max() for rates, (kept, _) in pairs])
    views = np.array([views.sum() for _, views in results])
    clicks = np.mean([views @ (rates.max() - rates) for rates, (_, views) in pairs])
    print(
        f"| {name} | {np.mean(losses == 0):.0%} | {losses[losses > 0].mean():.1%} | "
        f"{losses.mean():.2%} | {np.median(views):,.0f} | {views.mean():,.0f} | {clicks:.0f} |"
    )
    return float(views.mean())


def print_upworthy(count: int, rng: np.random.Generator) -> None:
    groups = [
        group
        for _, group in pd.read_csv(DATA / "upworthy/packages.csv.gz").groupby("test")
        if len(group) > 1 and group.impressions.min() >= 1000 and group.clicks.max() > 0
    ]
    groups = [groups[at] for at in rng.choice(len(groups), count, replace=False)]
    tests = [(group.clicks / group.impressions).to_numpy() for group in groups]
    print(
        "| Test | Keeps the best | Loss when it does not | Mean loss | Median views | Mean views "
        "| Clicks lost while testing |\n" + "|---" * 7 + "|"
    )
    for floor in (0.0, 0.5):
        results = [adaptive(rates, floor, rng) for rates in tests]
        views = print_row(f"`can_stop`, `floor={floor}`", tests, results)
    print_row("Fixed, as long as that on average", tests, [fixed(r, views, rng) for r in tests])
    real = [fixed(r, g.impressions.sum(), rng) for r, g in zip(tests, groups, strict=True)]
    print_row("Fixed, as long as Upworthy's own", tests, real)


def main() -> None:
    parts = {"winners": print_winners, "upworthy": print_upworthy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    parser.add_argument("--tests", type=int, default=300)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.tests, np.random.default_rng(1))
        print()


if __name__ == "__main__":
    main()
