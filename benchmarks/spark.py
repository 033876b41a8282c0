"""Spark's `train` beside one machine's: passes, time, bytes and held-out loss. It needs Java.

    pip install '.[spark]' && python benchmarks/spark.py narrow wide amounts [--rows N,N]

Narrow data has 10 arms, four numbers and a category of three values. Wide data adds a category
of 5,000 values, each with its own effect. Amounts are the narrow data with a gamma amount a click.
"""

import argparse
import itertools
import math
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow
import pyarrow.parquet
from pyspark.sql import SparkSession

import pgts
from pgts.spark._logs import add_up_log

ARMS = np.array([f"arm{n}" for n in range(10)])
CITIES = np.array([f"city{n}" for n in range(5000)])
PART_ROWS = 500_000
CONFIG = {
    # About the least that Spark takes, at every size.
    "spark.driver.memory": "512m",
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def part(kind: str, seed: int, rows: int) -> Any:
    world, rng = np.random.default_rng(0), np.random.default_rng(seed)
    arm, x, device = (
        rng.integers(10, size=rows),
        rng.normal(size=(rows, 4)),
        rng.integers(3, size=rows),
    )
    odds = -3 + (world.normal(0, 0.3, (10, 4))[arm] * x).sum(axis=1) + 0.3 * np.abs(x[:, 0])
    odds += world.normal(0, 0.3, (10, 3))[arm, device]
    columns = {f"x{n}": x[:, n] for n in range(4)} | {"device": np.array(["a", "b", "c"])[device]}
    if kind == "wide":
        city = (len(CITIES) * rng.random(rows) ** 3).astype(int)
        odds += world.normal(0, 0.5, len(CITIES))[city]
        columns["city"] = CITIES[city]
    reward = 1.0 * (rng.random(rows) < 1 / (1 + np.exp(-odds)))
    if kind == "amounts":
        reward *= rng.gamma(2, 10 * np.exp(world.normal(0, 0.4, 10)[arm] + 0.3 * x[:, 1]))
    return pyarrow.table(columns | {"arm": ARMS[arm], "reward": reward})


def loss(bandit: pgts.Bandit, held_out: Any, context: list[str]) -> float:
    """Log loss. For amounts it adds that of an exponential amount, relative to their mean."""
    unit, total = np.mean([y for y in held_out["reward"].to_pylist() if y]), 0.0
    for row in held_out.to_pylist():
        [found] = bandit.predict([row["arm"]], {name: row[name] for name in context})
        total -= np.log(found.rate if row["reward"] else 1 - found.rate)
        if row["reward"] and bandit.settings.outcome == "amount":
            mean = found.value / found.rate
            total += np.log(mean / unit) + row["reward"] / mean
    return float(total / len(held_out))


def write(kind: str, rows: int, folder: Path) -> None:
    """An even number of files, so that two executors have the same work."""
    files = 2 * math.ceil(rows / (2 * PART_ROWS))
    for at in range(files):
        pyarrow.parquet.write_table(part(kind, 2 + at, rows // files), folder / f"{at:05}.parquet")


def options_of(kind: str) -> Any:
    context = part(kind, 1, 1).column_names[:-2]
    return {"context": context, "outcome": "amount" if kind == "amounts" else "rate"}


def compare(kind: str, folder: Path, spread: pgts.Bandit) -> str:
    options, start = options_of(kind), time.perf_counter()
    local = pgts.train(folder, seed=1, **options)
    seconds, held_out = time.perf_counter() - start, part(kind, 1, 100_000)
    ours, base = (loss(bandit, held_out, options["context"]) for bandit in (spread, local))
    return f"{seconds:.1f} s, held-out loss {base:.5f}; Spark's is {ours / base - 1:+.3%}"


def train(frame: Any, kind: str) -> pgts.Bandit:
    passes: list[tuple[float, int]] = []

    def timed_pass(*arguments: Any) -> tuple[bytes, int]:
        start, (summary, skipped) = time.perf_counter(), add_up_log(*arguments)
        passes.append((time.perf_counter() - start, len(summary)))
        return summary, skipped

    with mock.patch("pgts.spark._train.add_up_log", timed_pass):
        start = time.perf_counter()
        bandit = pgts.spark.train(frame, **options_of(kind))
        seconds = time.perf_counter() - start
    each, sent = np.median(passes, axis=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"  train: {seconds:.1f} s, with {len(passes)} passes of {each:.1f} s")
    print(f"  {sent / 1e3:,.0f} kB to the driver a pass, whose Python has peaked at {peak:.0f} MB")
    return bandit


def choose(frame: Any, bandit: pgts.Bandit, rows: int) -> None:
    decisions, start = pgts.spark.choose(frame, bandit, ARMS, id="x0"), time.perf_counter()
    decisions.write.format("noop").mode("overwrite").save()
    print(f"  choose: {rows / (time.perf_counter() - start):,.0f} rows a second")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="+", choices=["narrow", "wide", "amounts"])
    parser.add_argument("--rows", default="1000000,10000000", help="each above 200,000")
    parser.add_argument("--master", default="local-cluster[2,1,1024]")
    parser.add_argument("--skip", nargs="*", choices=["choose", "local"], default=[])
    options = parser.parse_args()
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    os.environ["SPARK_SCALA_VERSION"] = "2.13"
    with (
        SparkSession.builder.master(options.master).config(map=CONFIG).getOrCreate() as spark,
        # The data and one machine's model are made apart, to stay out of the driver's peak.
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart,
    ):
        # Starts the executors and their Python workers.
        warm = spark.range(100, numPartitions=2).selectExpr("id % 2 AS arm", "0 AS reward")
        pgts.spark.train(warm)
        for kind, rows in itertools.product(options.kinds, map(int, options.rows.split(","))):
            with tempfile.TemporaryDirectory() as name:
                apart.submit(write, kind, rows, folder := Path(name)).result()
                print(f"{kind}, {rows:,} rows")
                bandit = train(frame := spark.read.parquet(name), kind)
                if "choose" not in options.skip:
                    choose(frame, bandit, rows)
                if "local" not in options.skip:
                    print("  one machine:", apart.submit(compare, kind, folder, bandit).result())


if __name__ == "__main__":
    main()
