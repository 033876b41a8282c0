"""On the Open Bandit sample: estimate and predict each of its two logs from the other.

    pip install . && python benchmarks/open_bandit.py

There are only 46 clicks to learn from, so a model must not read much into 34 items and four
categories. The constant is the click rate of the log that the models learn from.
"""

import argparse

import numpy as np
import pandas as pd
from tasks.data import DATA

import pgts

FOLDER = DATA / "open-bandit"
USER = [f"user_feature_{nth}" for nth in range(4)]


def log_loss(clicks: np.ndarray, rates: np.ndarray | float) -> float:
    return float(-np.log(np.where(clicks == 1, rates, 1 - rates)).mean())


def predictions(bandit: pgts.Bandit, log: pd.DataFrame) -> np.ndarray:
    rows = zip(log["item_id"].astype(str), log[USER].to_numpy(), strict=True)
    return np.array(
        [bandit.predict([item], dict(zip(USER, user, strict=True)))[0].rate for item, user in rows]
    )


def print_estimates(uniform: pd.DataFrame, other: pd.DataFrame) -> None:
    """What a uniform choice earns, estimated from the other log and measured on its own."""
    estimated, measured = (
        pgts.evaluate(
            log,
            "uniform",
            arm="item_id",
            reward="click",
            propensity="propensity_score",
            context=USER,
        )
        for log in (other, uniform)
    )
    rates = {"IPS": estimated.ips, "SNIPS": estimated.snips, "DR": estimated.dr}
    for name, rate in (rates | {"measured": measured.logged}).items():
        print(f"{name:8} {rate.value:.3%} ({rate.low:.3%} to {rate.high:.3%})")
    print(f"effective sample {estimated.effective_sample_size:.0f}")
    print(estimated.conclusion, *estimated.warnings, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    seeds = range(parser.parse_args().seeds)
    uniform, other = (pd.read_csv(FOLDER / f"men_{name}.csv.gz") for name in ("random", "bts"))
    print_estimates(uniform, other)
    clicks = other["click"].to_numpy()
    constant = log_loss(clicks, uniform["click"].mean())
    print(f"constant {constant:.5f}")
    for kind in ("auto", "linear"):
        losses = []
        for seed in seeds:
            start = pgts.Bandit(model=kind, seed=seed)
            bandit = pgts.train(uniform, start, arm="item_id", reward="click", context=USER)
            losses.append(log_loss(clicks, predictions(bandit, other)))
        mean, error = np.mean(losses), np.std(losses, ddof=1) / len(losses) ** 0.5
        print(f"{kind:8} {mean:.5f} ± {error:.5f}, {mean / constant:.3f} times the constant's")


if __name__ == "__main__":
    main()
