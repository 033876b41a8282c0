"""Time `pgts train` beside Vowpal Wabbit's own command, on the same file, and score both models.

    cargo build --release && python benchmarks/train.py

Both may use every core. The score is the true click rate of each model's favourite arm on new
customers. Vowpal Wabbit gets its numbers standardised, and the best of three learning rates.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from adult_campaign import ARMS, ROOT, customers, log, rates
from logs_reading import measure

VW: list[str | Path] = [sys.executable, "-m", "vowpalwabbit", "--quiet"]
LAYOUTS = {"cb_adf": ["--cb_adf", "-q", "ua"], "cb": ["--cb", "12", "--cb_force_legacy"]}


def words(people: pd.DataFrame, scales: pd.DataFrame) -> "pd.Series[str]":
    line = pd.Series("|u", people.index)
    for name in scales.columns:
        standard = (people[name] - scales.at["mean", name]) / scales.at["std", name]
        line += f" {name}:" + standard.round(4).astype(str)
    for name in people.columns.difference(scales.columns):
        line += f" {name}=" + people[name].fillna("none")
    return line


def write(path: Path, layout: str, lines: "pd.Series[str]", labels: list[tuple[str, int]]) -> None:
    with path.open("w") as out:
        for line, (shown, reward) in zip(lines, labels, strict=True):
            label = f"{shown}:{-reward}:{1 / len(ARMS):.5f} " if shown else ""
            if layout == "cb":
                print(label + line, file=out)
            else:
                actions = (label * (arm == shown) + f"|a id={arm}" for arm in ARMS)
                print(f"shared {line}", *actions, "", sep="\n", file=out)


def favourites_of_vw(model: Path, unlabelled: Path, layout: str) -> list[int]:
    command = [*VW, "-i", model, "-t", "-d", unlabelled, "-p", "/dev/stdout"]
    lines = subprocess.check_output(command, text=True).split()
    return [int(line.split(":")[0]) - (layout == "cb") for line in lines]


def favourites_of_pgts(binary: Path, model: Path, lines: "pd.Series[str]") -> list[int]:
    """It samples from its probabilities, so this understates its favourites' rate."""
    tokens = [[word.partition(":") for word in line.split()[1:]] for line in lines]
    rows = [{f"u^{name}": number or "true" for name, _, number in row} for row in tokens]
    table = model.with_name("table.csv")
    pd.DataFrame(rows).to_csv(table, index=False)
    command: list[str | Path] = [binary, "choose", table, "--model", model]
    chosen = subprocess.check_output(command, text=True).splitlines()[1:]
    return [ARMS.index(line.split(",")[1]) for line in chosen]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pgts", type=Path, default=ROOT / "target/release/pgts")
    parser.add_argument("--events", type=int, default=300_000)
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=list(LAYOUTS))
    options = parser.parse_args()
    events, new = log(options.events, seed=1), customers(3000, seed=5)
    scales, truth = new.describe().loc[["mean", "std"]], rates(new)
    lines, new_lines = words(events[new.columns], scales), words(new, scales)
    labels = list(zip(events["arm"], events["reward"], strict=True))

    def score(favourites: list[int]) -> float:
        return float(truth[np.arange(len(new)), favourites].mean())

    print(f"Uniform earns {truth.mean():.2%}, and the best arms {truth.max(axis=1).mean():.2%}.")
    with tempfile.TemporaryDirectory() as folder:
        data, unlabelled, model = (Path(folder, name) for name in ("log", "new", "model"))
        # Python only starts Vowpal Wabbit's own program, so its time is taken off.
        start = min(measure([*VW, "-d", "/dev/null"])[0] for _ in range(3))
        for layout in options.layouts:
            write(data, layout, lines, labels)
            write(unlabelled, layout, new_lines, [("", 0)] * len(new))
            runs = []
            for rate in ("0.5", "0.1", "0.02"):
                seconds, _ = measure([*VW, *LAYOUTS[layout], "-l", rate, "-d", data, "-f", model])
                runs.append((seconds - start, score(favourites_of_vw(model, unlabelled, layout))))
            peer, earned = min(run[0] for run in runs), max(run[1] for run in runs)
            print(f"{layout}: Vowpal Wabbit {peer:.2f} s, earning {earned:.2%}")
            for kind in ("auto", "linear"):
                flags = ["--format=vw", "--costs=0,-1", f"--kind={kind}", f"--model={model}"]
                own, memory = measure([options.pgts, "train", data, *flags])
                earned = score(favourites_of_pgts(options.pgts, model, new_lines))
                times = f"{own:.2f} s ({own / peer:.2f} times as long), {memory:.0f} MB"
                print(f"{layout}: pgts {kind} {times}, earning {earned:.2%}")


if __name__ == "__main__":
    main()
