"""A simulated campaign among 12 arms, for customers drawn from the Adult data set."""

from pathlib import Path

import numpy as np
import pandas as pd
from tasks.data import DATA

ROOT = Path(__file__).resolve().parent.parent
ADULT = DATA / "classification/adult.csv.gz"
ARMS = [str(number) for number in range(1, 13)]


def customers(rows: int, seed: int) -> pd.DataFrame:
    """Adult's 14 columns. One number is jittered, so that no two rows are alike."""
    people = pd.read_csv(ADULT).drop(columns="income")
    drawn = people.sample(rows, replace=True, random_state=seed, ignore_index=True)
    drawn["fnlwgt"] += np.random.default_rng(seed).integers(0, 1000, rows)
    return drawn


def rates(people: pd.DataFrame) -> np.ndarray:
    """Each row's click rate for each arm. The same world serves every seed."""
    rng = np.random.default_rng(0)
    known = pd.read_csv(ADULT)
    odds = -2.5 + np.outer((people["age"] - 39) / 14, rng.normal(0, 0.4, len(ARMS)))
    for name in ("occupation", "sex", "education"):
        values = sorted(known[name].dropna().unique())
        effects = rng.normal(0, 0.3, (len(values) + 1, len(ARMS)))
        odds += effects[pd.Index(values).get_indexer(people[name])]
    return np.asarray(1 / (1 + np.exp(-odds)))


def log(rows: int, seed: int) -> pd.DataFrame:
    """Uniform choices and their clicks."""
    people, rng = customers(rows, seed), np.random.default_rng(seed + 1)
    shown = rng.integers(0, len(ARMS), rows)
    clicks = rng.random(rows) < rates(people)[np.arange(rows), shown]
    return people.assign(arm=np.array(ARMS)[shown], reward=clicks.astype(int))
