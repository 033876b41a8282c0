"""Time `choose_frame` on one core with 64 draws, and weigh the memory of `pgts choose`.

    cargo build --release && pip install .
    python benchmarks/campaign.py --earlier OTHER_PYTHON

`--earlier` is a Python that has an earlier release, whose `choose_batch` is timed in the same run.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd
from adult_campaign import ARMS, ROOT, customers, log
from logs_reading import measure

import pgts


def speed(call: Callable[[], object], rows: int) -> float:
    """Rows a second, as the median of three."""
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return rows / statistics.median(seconds)


def trained(people: pd.DataFrame, start: pgts.Bandit) -> pgts.Bandit:
    return pgts.train(log(20_000, seed=1), start, context=list(people))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pgts", type=Path, default=ROOT / "target/release/pgts")
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--earlier", type=Path)
    parser.add_argument("--batch-only", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    people, rows = customers(options.rows, seed=3), options.rows
    bandit = trained(people, pgts.Bandit(seed=1))
    if options.batch_only:
        print(speed(lambda: bandit.choose_batch(ARMS, people), rows))
        return
    linear = trained(people, pgts.Bandit(seed=1, model="linear"))
    limits = dict.fromkeys(ARMS[:2], rows // 100)
    calls: dict[str, Callable[[], object]] = {
        "choose_frame": lambda: bandit.choose_frame(ARMS, people, threads=1),
        "with a linear model": lambda: linear.choose_frame(ARMS, people, threads=1),
        "with 2 capacities": lambda: bandit.choose_frame(ARMS, people, capacity=limits, threads=1),
    }
    earlier = None
    if options.earlier:
        command = [options.earlier, __file__, "--batch-only", f"--rows={rows}"]
        earlier = float(subprocess.check_output(command))
        print(f"{'earlier choose_batch':22}{earlier:10,.0f} rows/s")

    def show(name: str, own: float, note: str = "") -> None:
        ratio = f", {own / earlier:.1f} times" if earlier else ""
        print(f"{name:22}{own:10,.0f} rows/s{ratio}{note}")

    for name, call in calls.items():
        show(name, speed(call, rows))
    with tempfile.TemporaryDirectory() as folder:
        model, table, out = (Path(folder, name) for name in ("m", "in.parquet", "out.parquet"))
        bandit.save(model)
        for copies in (2, 20):
            pd.concat([people] * copies).to_parquet(table, index=False, row_group_size=100_000)
            flags = [f"--model={model}", f"--output={out}", "--threads=1"]
            seconds, memory = measure([options.pgts, "choose", table, *flags])
            show(
                "pgts choose",
                copies * rows / seconds,
                f", {copies * rows:,} rows in {memory:.0f} MB",
            )


if __name__ == "__main__":
    main()
