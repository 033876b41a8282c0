"""How often `inspect` ranks first the two features that decide the winner on the `segments` task.

    pip install . && python benchmarks/importance.py

The bandit learns from its own choices, so its log is as uneven as one in service.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from typing import Any

from tasks import still

import pgts

DECIDING = {"age", "relationship"}


def ranking(seed: int) -> list[str]:
    task, bandit = still.task("segments", seed), pgts.Bandit(seed)
    arms = [str(arm) for arm in range(task.rates.shape[1])]
    contexts: list[dict[str, Any]] = task.contexts.to_dict("records")
    for context, rates, luck in zip(contexts, task.rates, task.uniforms, strict=True):
        decision = bandit.choose(arms, context)
        bandit.learn(decision, int(luck < rates[int(decision.arm)]))
    return [one.feature for one in pgts.inspect(bandit).importance]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=12)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        rankings = list(pool.map(ranking, range(options.runs)))
    for seed, names in enumerate(rankings):
        print(f"seed {seed}: {', '.join(names[:4])}")
    for top in (2, 3):
        found = sum(set(names[:top]) >= DECIDING for names in rankings)
        print(f"Both are among the first {top} in {found} of {options.runs} runs")


if __name__ == "__main__":
    main()
