"""How the bandit's time and memory grow, and what threads buy.

    python benchmarks/scale.py growth wide shop threads background

Each measurement has a process of its own, so that its peak memory is its alone.
"""

import argparse
import os
import resource
import time
from collections.abc import Callable
from multiprocessing import get_context
from typing import Any

import numpy as np
import pandas as pd

import pgts

CONTEXT = ["city", "age"]


def apart(work: Callable[..., Any], *arguments: int, threads: int = 1) -> Any:
    os.environ["RAYON_NUM_THREADS"] = str(threads)
    with get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def peak() -> float:
    """In megabytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000


def timed(work: Callable[..., Any], *arguments: Any, **named: Any) -> float:
    start = time.perf_counter()
    work(*arguments, **named)
    return time.perf_counter() - start


def log(arms: int, values: int, events: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    arm, city = rng.integers(arms, size=events), rng.integers(values, size=events)
    age = rng.normal(size=events)
    score = -3 + rng.normal(0, 0.3, arms)[arm] + rng.normal(0, 0.3, values)[city] + 0.3 * age
    reward = (rng.logistic(size=events) < score).astype(int)
    return pd.DataFrame({"arm": arm, "city": city.astype(str), "age": age, "reward": reward})


def learn(arms: int, values: int, events: int) -> tuple[float, float, float]:
    """The seconds to learn a log in batches, the memory that takes, and one refresh."""
    whole, bandit = log(arms, values, events), pgts.Bandit(1)
    batches = [whole[at : at + 1000] for at in range(0, events, 1000)]
    before = peak()
    seconds = sum(timed(bandit.observe_batch, batch, context=CONTEXT) for batch in batches)
    return seconds, peak() - before, min(timed(bandit.refresh) for _ in range(3))


def growth() -> None:
    sizes = {
        "First": (20, 300, 30_000),
        "Ten times the arms": (200, 300, 30_000),
        "Ten times the values": (20, 3000, 30_000),
        "Ten times the events": (20, 300, 300_000),
    }
    results = {name: np.array(apart(learn, *size)) for name, size in sizes.items()}
    for name, result in results.items():
        times = result / results["First"]
        print(f"{name}: {result[0]:.2f} s ({times[0]:.1f}×), {result[1]:.0f} MB ({times[1]:.1f}×)")


def play_wide(numbers: int, words: int, rounds: int) -> tuple[float, float]:
    """The mean seconds of a round, and the longest that one `learn` took."""
    rng, bandit = np.random.default_rng(1), pgts.Bandit(1)
    frequencies = np.arange(1, 20_001) ** -0.8
    frequencies /= frequencies.sum()
    seconds, longest = 0.0, 0.0
    for _ in range(rounds):
        context: dict[str, Any] = {
            f"x{at}": x for at, x in enumerate(rng.normal(size=numbers).tolist())
        }
        if words:
            context["text"] = [f"w{word}" for word in rng.choice(20_000, words, False, frequencies)]
        start = time.perf_counter()
        decision = bandit.choose(["0", "1", "2"], context)
        seconds += time.perf_counter() - start
        score = -3 + 0.5 * context.get(f"x{decision.arm}", 0)
        pause = timed(bandit.learn, decision, int(rng.logistic() < score))
        seconds, longest = seconds + pause, max(longest, pause)
    return seconds / rounds, longest


def wide() -> None:
    """Three of the numbers matter, and none of the words."""
    sizes = [(50, 0, 5000), (500, 0, 5000), (500, 0, 20_000), (0, 100, 2000), (0, 1000, 2000)]
    for numbers, words, rounds in sizes:
        seconds, longest = apart(play_wide, numbers, words, rounds)
        print(
            f"{numbers} numbers, {words} words, {rounds:,} rounds: "
            f"{1e6 * seconds:.0f} µs a round, and the longest learn took {longest:.2f} s"
        )


def threads() -> None:
    one, two = (apart(learn, 20, 300, 50_000, threads=count)[2] for count in (1, 2))
    print(f"A refresh takes {1e3 * one:.0f} ms, and is {one / two:.2f} times as fast on two")


def run_shop() -> None:
    rng, count, stretch = np.random.default_rng(1), 100_000, 200_000
    brand, bandit = rng.zipf(1.3, count) % 500, pgts.Bandit(1)
    quality = rng.normal(0, 0.3, 500)[brand] + rng.normal(0, 0.2, count)
    for done in range(stretch, 1_000_001, stretch):
        seconds = 0.0
        for _ in range(stretch // 5000):
            item, city = rng.integers(count, size=(2, 5000))
            reward = (rng.logistic(size=5000) < quality[item] - 3).astype(int)
            batch = {"arm": item, "brand": brand[item].astype(str), "city": city.astype(str)}
            frame = pd.DataFrame(batch | {"reward": reward})
            seconds += timed(bandit.observe_batch, frame, context=["city"], features=["brand"])
        print(f"{done:,} events: {1e6 * seconds / stretch:.1f} µs each, {peak():.0f} MB at most")
    catalog = pgts.Catalog({str(item): {"brand": str(brand[item])} for item in range(count)})
    top = min(timed(bandit.choose, catalog, {"city": "7"}, k=10) for _ in range(5))
    coefficients = bandit.diagnostics().coefficients
    print(f"A top 10 of {count:,}: {1e3 * top:.0f} ms, with {coefficients:,} coefficients")


def shop() -> None:
    """A million events, with 100,000 items and 100,000 cities."""
    apart(run_shop)


def background() -> None:
    rows, bandit = log(20, 300, 150_000), pgts.Bandit(1, background=True)
    bandit.observe_batch(rows[:50_000], context=CONTEXT)
    bandit.refresh()  # This one also waits for the batch.
    refresh = timed(bandit.refresh)
    arms, calls = [str(arm) for arm in range(20)], []
    for _, city, age, reward in rows[50_000:].itertuples(index=False):
        decision = bandit.choose(arms, {"city": city, "age": age})
        calls.append(timed(bandit.learn, decision, reward))
    usual, slow, slowest = 1e6 * np.quantile(calls, [0.5, 0.999, 1])
    print(f"A refresh takes {1e3 * refresh:.0f} ms.")
    print(f"learn takes {usual:.0f} µs, {slow:.0f} at the 99.9th percentile, {slowest:.0f} at most")


if __name__ == "__main__":
    parts = {part.__name__: part for part in [growth, wide, shop, threads, background]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    for name in parser.parse_args().parts:
        parts[name]()
