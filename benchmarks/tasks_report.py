"""The tables of what tasks_run.py has measured, and the picture of regret against time.

python benchmarks/tasks_report.py --picture docs/regret.png
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from tasks_players import OTHERS, SHUFFLED, TEN
from tasks_run import RESULTS, read

NAMES = {
    "pgts": "pgts",
    "pgts-linear": 'pgts, model="linear"',
    "vw-best": "Vowpal Wabbit, best setting for each task",
    "vw-epsilon": "Vowpal Wabbit, epsilon",
    "vw-squarecb": "Vowpal Wabbit, SquareCB",
    "vw-logistic": "Vowpal Wabbit, logistic SquareCB",
    "vw-cover": "Vowpal Wabbit, cover",
}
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


def draw(regret: pd.DataFrame, micros: pd.DataFrame, path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
    for player in [name for name in NAMES if name in regret and name in micros]:
        x, y = geometric(micros[player]), geometric(ratios(regret, player, "vw-best"))
        colour = "#1f5fbf" if player.startswith("pgts") else "#b5541c"
        axes.plot(x, y, "o", color=colour, markersize=9)
        label = NAMES[player].replace("Vowpal Wabbit", "VW")
        axes.annotate(label, (x, y), (6, -14), textcoords="offset points", color=colour)
    axes.axhline(1, color="grey", linestyle=":")
    axes.text(495, 1.03, NAMES["vw-best"], color="grey", horizontalalignment="right")
    axes.margins(y=0.15)
    axes.set(xscale="log", xlim=(5, 500), ylim=(0, None))
    axes.set(xlabel="Microseconds a round, through Python", ylabel="Regret, relative")
    axes.set_title("Ten tasks, geometric means. Lower left is better.", loc="left")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    games = pd.DataFrame(read(options.results)).set_index(["part", "task", "seed", "player"])
    games = games.sort_index()

    regret = with_best(games.loc["regret", "regret"].unstack())
    ten = regret[regret.index.isin(TEN, level="task")]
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
        if options.picture:
            draw(ten, micros.loc[TEN], options.picture)


if __name__ == "__main__":
    main()
