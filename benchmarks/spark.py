"""Spark's `train` beside one machine's: passes, time, bytes and held-out loss. It needs Java.

    pip install '.[spark]' && python benchmarks/spark.py narrow|wide|amounts [--rows N,N]

Narrow data has 10 arms, four numbers and a category of three values. Wide data adds a category
of 5,000 values, each with its own effect. Amounts are the narrow data with a gamma amount a click.
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow
import pyarrow.parquet
from pyspark.sql import SparkSession

import pgts
from pgts import _native

ARMS = np.array([f"arm{n}" for n in range(10)])
CITIES = np.array([f"city{n}" for n in range(5000)])
PART_ROWS = 500_000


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


def measure(spark: Any, kind: str, rows: int, folder: Path) -> None:
    for at in range(0, rows, PART_ROWS):
        table = part(kind, 2 + at, min(PART_ROWS, rows - at))
        pyarrow.parquet.write_table(table, folder / f"{at:010}.parquet")
    held_out, frame = part(kind, 1, 100_000), spark.read.parquet(str(folder))
    context = held_out.column_names[:-2]
    options: Any = {"context": context, "outcome": "amount" if kind == "amounts" else "rate"}
    with mock.patch.object(_native, "with_summary", wraps=_native.with_summary) as passes:
        start = time.perf_counter()
        spread = pgts.spark.train(frame, **options)
        seconds = time.perf_counter() - start
    sent = max((len(call.args[1]) for call in passes.call_args_list), default=0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(f"{rows:,} rows: {passes.call_count} passes in {seconds:.1f} s")
    print(f"  {sent / 1e3:,.0f} kB to the driver a pass, whose Python has peaked at {peak:.0f} MB")
    start = time.perf_counter()
    pgts.spark.choose(frame, spread, ARMS, id="x0").write.format("noop").mode("overwrite").save()
    print(f"  choose: {rows / (time.perf_counter() - start):,.0f} rows a second", flush=True)
    start = time.perf_counter()
    local = pgts.train(folder, seed=1, **options)
    print(f"  one machine trains in {time.perf_counter() - start:.1f} s")
    ours, base = loss(spread, held_out, context), loss(local, held_out, context)
    print(f"  held-out loss {ours:.5f} against {base:.5f}: {ours / base - 1:+.3%}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["narrow", "wide", "amounts"])
    parser.add_argument("--rows", default="1000000,10000000")
    parser.add_argument("--master", default="local[2]")
    options = parser.parse_args()
    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    quiet = {"spark.ui.enabled": "false", "spark.ui.showConsoleProgress": "false"}
    with SparkSession.builder.master(options.master).config(map=quiet).getOrCreate() as spark:
        for rows in map(int, options.rows.split(",")):
            with tempfile.TemporaryDirectory() as folder:
                measure(spark, options.kind, rows, Path(folder))


if __name__ == "__main__":
    main()
