"""Measure the production bandit through `pgts simulate`.

cargo build --release && python benchmarks/bandit.py settings
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from tasks.data import DATA

ROOT = Path(__file__).resolve().parents[1]
POOL = "pg-ts-pool"


def simulate(flags: str, policies: list[str], folder: Path = ROOT) -> list[dict[str, Any]]:
    command = [str(ROOT / "target/release/pgts"), "simulate", *flags.split(), "--json"]
    command += ["--policies", ",".join(policies)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, cwd=folder)
    results: list[dict[str, Any]] = json.loads(output.stdout)["policies"]
    return results


def show(result: dict[str, Any]) -> str:
    error = result["regret_se"]
    return f"{result['regret_mean']:.1f}" + ("" if error is None else f" ± {error:.1f}")


def settings(options: argparse.Namespace) -> None:
    """What each default costs and buys."""
    changes = ["", ":draws=16", ":draws=256", ":floor=0.01", ":floor=0.05"]
    changes += [":exploration=0.25", ":exploration=1"]
    policies = [POOL + change for change in changes]
    for flags in [
        "--data classification/shuttle.csv.gz --label Class",
        "covertype",
    ]:
        print(flags)
        for result in simulate(f"{flags} --runs {options.runs}", policies, options.data):
            print(f"  {result['name']:30}{show(result):>16}{result['seconds']:8.2f} s a run")


def dimensions(options: argparse.Namespace) -> None:
    """Time and regret over 100 rounds among 20 arms, by the number of the arms' features."""
    random = np.random.default_rng(1)
    policies = [f"pg-ts:sweeps={sweeps}" for sweeps in [1, 10, 100]] + [POOL]
    with tempfile.TemporaryDirectory() as folder:
        for dimension in [10, 100, 1000]:
            arms = random.standard_normal((20, dimension - 1)) / np.sqrt(dimension - 1)
            rates = 1 / (1 + np.exp(-arms @ random.standard_normal(dimension - 1)))
            header = ",".join(["arm", "rate", *(f"x{j}" for j in range(dimension - 1))])
            table = np.column_stack([np.arange(20), rates, arms])
            np.savetxt(f"{folder}/arms.csv", table, "%.6g", ",", header=header, comments="")
            # A sweep of 1,000 columns takes milliseconds, so those get few runs.
            counts = [options.runs] * 4 if dimension < 1000 else [8, 2, 1, 2]
            for policy, runs in zip(policies, counts, strict=True):
                flags = f"--arms arms.csv --rounds 100 --runs {runs}"
                [result] = simulate(flags, [policy], Path(folder))
                millis = 1e3 * result["seconds"] / 100
                print(f"{dimension:5} {policy:18}{show(result):>14}{millis:10.3f} ms a round")


def folding(options: argparse.Namespace) -> None:
    """A million rounds of `clicks` with and without folding, in the same worlds."""
    policies = [POOL, f"{POOL}:max-rows=2000000"]
    folded, whole = simulate(f"clicks --rounds 1000000 --runs {options.runs}", policies)
    gaps = np.subtract(folded["regrets"], whole["regrets"])
    error = gaps.std(ddof=1) / np.sqrt(len(gaps))
    print(f"Folded {show(folded)}, whole {show(whole)}; difference {gaps.mean():.0f} ± {error:.0f}")


def main() -> None:
    parts = {part.__name__: part for part in [settings, dimensions, folding]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=24)
    parser.add_argument("--data", type=Path, default=DATA)
    options = parser.parse_args()
    parts[options.part](options)


if __name__ == "__main__":
    main()
