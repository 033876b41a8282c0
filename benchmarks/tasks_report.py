"""The tables of what tasks_run.py has measured."""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from tasks_players import OTHERS, SHUFFLED, TEN
from tasks_run import RESULTS, read

GROUPS = {
    "the ten tasks": TEN,
    "the 21 tables": SHUFFLED,
    "the moving worlds": ["wander", "jumps", "tastes", "outage", "news"],
}


def geometric(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def with_best(table: pd.DataFrame) -> pd.DataFrame:
    """Adds Vowpal Wabbit at the setting with the lowest mean, for each task."""
    means = table.filter(like="vw-").groupby("task").mean().dropna(how="all")
    if means.empty:
        return table
    best = {key: table.loc[key, name] for task, name in means.idxmin(axis=1).items()
            for key in table.loc[[task]].index}  # fmt: skip
    return table.assign(**{"vw-best": pd.Series(best)})


def ratios(table: pd.DataFrame, player: str, other: str) -> pd.Series:
    """For each task, on the seeds that both played."""
    means = table[[player, other]].dropna().groupby("task").mean()
    return means[player] / means[other]


def with_error(values: pd.Series) -> str:
    values = values.dropna()
    error = f" ± {values.sem():,.0f}" if len(values) > 1 else ""
    return f"{values.mean():,.0f}{error} ({len(values)})" if len(values) else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS)
    options = parser.parse_args()
    games = pd.DataFrame(read(options.results)).set_index(["part", "task", "seed", "player"])
    games = games.sort_index()

    regret = with_best(games.loc["regret", "regret"].unstack())
    shown = regret.groupby("task").agg(with_error).reindex(TEN + OTHERS).dropna()
    print("Regret ± its standard error (seeds)", shown.to_string(), sep="\n")
    worst = regret.groupby("task").quantile(0.9).reindex(shown.index)
    print("\nWhat the worst tenth of the seeds exceed", worst.round().to_string(), sep="\n")
    for (group, names), other in product(GROUPS.items(), regret.columns.drop("pgts")):
        if len(each := ratios(regret, "pgts", other).filter(names)):
            print(f"\nOver {other} on {group}: {geometric(each):.2f}", each.round(2).to_dict())

    if "speed" in games.index:
        timed = games.loc["speed", "micros"].unstack().groupby("task").median()
        micros = timed.drop(columns="empty").sub(timed["empty"], axis=0)
        print("\nMicroseconds a round", micros.round(1).to_string(), sep="\n")
        fastest = micros.filter(like="vw-").min(axis=1)
        for (group, names), player in product(GROUPS.items(), micros.filter(like="pgts")):
            if len(each := (fastest / micros[player]).dropna().filter(names)):
                times = f"{geometric(each):.1f} times as fast"
                print(f"\nOn {group}, {player} is {times}", each.round(1).to_dict())


if __name__ == "__main__":
    main()
