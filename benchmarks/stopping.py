"""When to end a test of headlines, on the click rates of Upworthy's tests.

    python benchmarks/stopping.py --tests 300

Each test's measured rates are taken as the truth. The bandit's test is read after every 250 views,
and ends at `can_stop` or at the limit. A fixed test splits its views evenly and keeps the leader.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import pgts

DATA = Path(__file__).resolve().parents[2] / "shared" / "data" / "upworthy" / "packages.csv.gz"
BATCH, LIMIT = 250, 200_000

Rates = NDArray[np.float64]
# The arm that is kept, and each arm's views.
Result = tuple[int, NDArray[np.int64]]


def adaptive(rates: Rates, floor: float, rng: np.random.Generator) -> Result:
    bandit, arms = pgts.Bandit(rng, floor=floor), [str(arm) for arm in range(len(rates))]
    views = np.zeros(len(rates), np.int64)
    while True:
        chances = np.array(list(bandit.choose(arms).probabilities.values()))
        shown = rng.multinomial(BATCH, chances / chances.sum())
        for arm, trials, clicks in zip(arms, shown, rng.binomial(shown, rates), strict=True):
            bandit.observe(arm, successes=clicks, trials=trials)
        views += shown
        test = bandit.compare(arms)
        if test.can_stop or views.sum() >= LIMIT:
            return int(np.argmin([arm.expected_loss for arm in test.arms])), views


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=300)
    count, rng = parser.parse_args().tests, np.random.default_rng(1)
    groups = [
        group
        for _, group in pd.read_csv(DATA).groupby("test")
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


if __name__ == "__main__":
    main()
