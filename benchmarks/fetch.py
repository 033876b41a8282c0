"""Downloads the benchmarks' public data from its publishers into benchmarks/data.

    python benchmarks/fetch.py [FILE...]

Files that are there already are kept. The data have their publishers' terms, so do not commit them.
"""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.request import urlopen

import pandas as pd
from tasks.data import DATA, MORE_TABLES

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
GITHUB = "https://raw.githubusercontent.com"
OPEN_BANDIT = f"{GITHUB}/st-tech/zr-obp/12eb4f1738b8220498f9faed5ff6a4ffe5f4c626/obp/dataset/obd"
PARETO = f"{GITHUB}/ParetoBandit/ParetoBandit/8f5758b7a8b9053e135cd097ad184eb1eb35b636"
OUTDOOR = f"{GITHUB}/vlosing/driftDatasets/89f1665ed89af78caecabec62c680a57a4f16646/realWorld"

ADULT = """age workclass fnlwgt education education_num marital_status occupation relationship race
sex capital_gain capital_loss hours_per_week native_country income"""


def labelled(frame: Any, labels: Any, label: str = "label") -> Any:
    """Missing cells get the median or `?`. A prefix keeps categories from reading as numbers."""
    for name in frame:
        if pd.api.types.is_numeric_dtype(frame[name]) and frame[name].dtype != bool:
            frame[name] = frame[name].fillna(frame[name].median())
        else:
            frame[name] = "c" + frame[name].astype("string").fillna("?")
    return frame.dropna(axis=1).assign(**{label: "c" + labels.astype("string")})


def openml(name: str, label: str = "label") -> Any:
    from sklearn.datasets import fetch_openml

    frame, labels = fetch_openml(name, version=1, as_frame=True, return_X_y=True)
    return labelled(frame, labels, label)


def last_column(address: str) -> Any:
    frame = pd.read_csv(address)
    return labelled(frame.iloc[:, :-1], frame.iloc[:, -1])


def adult() -> Any:
    return pd.read_csv(f"{UCI}/adult/adult.data", names=ADULT.split(), skipinitialspace=True)


def covertype() -> Any:
    from sklearn.datasets import fetch_covtype

    return fetch_covtype(as_frame=True).frame.astype(int)


def outdoor() -> Any:
    def read(part: str) -> Any:
        return pd.read_csv(f"{OUTDOOR}/outdoor/outdoorStream.{part}", sep=r"\s+", header=None)

    return labelled(read("data").add_prefix("x"), read("labels")[0])


def upworthy() -> Any:
    """The Upworthy Research Archive's exploratory sample."""
    frame = pd.read_csv("https://osf.io/download/3vqmp/", low_memory=False)
    frame = frame.rename(columns={"clickability_test_id": "test"}).sort_values(
        "test", kind="stable"
    )
    frame["package"] = frame.groupby("test").cumcount()
    return frame[["test", "package", "impressions", "clicks"]]


def banking() -> Any:
    folder = f"{GITHUB}/PolyAI-LDN/task-specific-datasets/master/banking_data"
    return pd.concat(pd.read_csv(f"{folder}/{part}.csv") for part in ("train", "test"))


def routing() -> Any:
    rows = []
    for split in ("val", "test"):
        with urlopen(f"{PARETO}/data_collection/rewards/{split}_k4.jsonl", timeout=60) as lines:
            for line in map(json.loads, lines):
                row = {"prompt": line["prompt"], "source": line["source"], "split": split}
                for metric in ("reward", "cost"):
                    for model, judged in line["arms"].items():
                        row[f"{metric}:{model.split('/')[-1]}"] = judged[metric]
                rows.append(row)
    return pd.DataFrame(rows)


OTHER_PUBLISHERS: dict[str, Callable[[], Any]] = {
    "outdoor": outdoor,
    "online-shoppers": partial(last_column, f"{UCI}/00468/online_shoppers_intention.csv"),
    "weather": partial(
        last_column, f"{GITHUB}/scikit-multiflow/streaming-datasets/master/weather.csv"
    ),
}

SOURCES: dict[str, Callable[[], Any]] = {
    "classification/adult": adult,
    "classification/magic": partial(openml, "MagicTelescope", "class"),
    "classification/mushroom": partial(openml, "mushroom", "class"),
    "classification/shuttle": partial(openml, "shuttle", "Class"),
    "covertype/covtype": covertype,
    "open-bandit/men_bts": partial(pd.read_csv, f"{OPEN_BANDIT}/bts/men/men.csv"),
    "open-bandit/men_random": partial(pd.read_csv, f"{OPEN_BANDIT}/random/men/men.csv"),
    "routing/paretobandit": routing,
    "text/banking77": banking,
    "upworthy/packages": upworthy,
}
SOURCES |= {
    f"tables/{name}": OTHER_PUBLISHERS.get(name, partial(openml, name)) for name in MORE_TABLES
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help="any of " + ", ".join(SOURCES))
    names, failed = parser.parse_args().files or list(SOURCES), False
    if unknown := set(names) - set(SOURCES):
        parser.error(f"there is no file {min(unknown)}")
    for name in names:
        if (path := DATA / f"{name}.csv.gz").exists():
            continue
        try:
            frame = SOURCES[name]()
        except (OSError, ValueError) as error:
            failed = True
            print(f"{name}: {error}", file=sys.stderr)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.to_csv(part := path.with_suffix(".part"), index=False, compression="gzip")
        part.rename(path)
        print(f"{name}: {len(frame):,} rows")
    sys.exit(failed)


if __name__ == "__main__":
    main()
