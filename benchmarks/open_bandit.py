"""Train on the Open Bandit sample's uniform log, and predict the clicks of its other log.

    pip install . && python benchmarks/open_bandit.py

There are only 46 clicks to learn from, so a model must not read much into 34 items and four
categories. The constant is the click rate of the log that the models learn from.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import pgts

FOLDER = Path(__file__).resolve().parents[2] / "shared/data/open-bandit"
USER = [f"user_feature_{nth}" for nth in range(4)]


def log_loss(clicks: np.ndarray, rates: np.ndarray | float) -> float:
    return float(-np.log(np.where(clicks == 1, rates, 1 - rates)).mean())


def predictions(bandit: pgts.Bandit, log: pd.DataFrame) -> np.ndarray:
    rows = zip(log["item_id"].astype(str), log[USER].to_numpy(), strict=True)
    return np.array(
        [bandit.predict([item], dict(zip(USER, user, strict=True)))[0].rate for item, user in rows]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=4)
    seeds = range(parser.parse_args().seeds)
    uniform, other = (pd.read_csv(FOLDER / f"men_{name}.csv.gz") for name in ("random", "bts"))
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
