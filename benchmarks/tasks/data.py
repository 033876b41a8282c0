"""The public data sets, which fetch.py downloads. `PGTS_DATA` names another folder for them."""

import os
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

Array: TypeAlias = Any
Features: TypeAlias = dict[str, Any]

DATA = Path(os.environ.get("PGTS_DATA") or Path(__file__).resolve().parents[1] / "data")

MORE_TABLES = """abalone bank-marketing eeg-eye-state electricity first-order-theorem-proving jm1
kr-vs-kp kropt mammography mozilla4 nursery online-shoppers optdigits outdoor page-blocks phoneme
sick spambase wall-robot-navigation waveform-5000 weather""".split()  # noqa: SIM905

# Each table's file, and its column of classes.
TABLES = {
    "adult": (DATA / "classification/adult.csv.gz", "income"),
    "magic": (DATA / "classification/magic.csv.gz", "class"),
    "shuttle": (DATA / "classification/shuttle.csv.gz", "Class"),
    "mushroom": (DATA / "classification/mushroom.csv.gz", "class"),
    "covertype": (DATA / "covertype/covtype.csv.gz", "Cover_Type"),
} | {name: (DATA / f"tables/{name}.csv.gz", "label") for name in MORE_TABLES}


@cache
def table(name: str) -> tuple[Any, Array]:
    """A table's features, and each row's class as a number from 0."""
    path, label = TABLES[name]
    frame = pd.read_csv(path, keep_default_na=False)
    labels = pd.factorize(frame.pop(label), sort=True)[0]
    if name == "covertype":
        codes = {k: frame.filter(like=k).idxmax(axis=1) for k in ("Wilderness_Area", "Soil_Type")}
        frame = frame.iloc[:, :10].assign(**codes)
    return frame, labels
