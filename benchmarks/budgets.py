"""What a bandit gains within a limit, how well it keeps it, and what metrics cost in time.

    python benchmarks/budgets.py coupons routing weekly rounds --seeds 8

`coupons` and `routing` are the tasks of tasks/limits.py. `weekly` sends four clients through a
server, with a week shrunk to --week seconds. `rounds` times one metric against three.
"""

import argparse
import tempfile
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from server_process import PGTS, Server, started
from tasks import limits as worlds

import pgts

OFF = {"0%": 0.0, "5%": 0.05, "10%": 0.1, "20%": 0.2}


def task(name: str, seed: int) -> dict[str, float]:
    if name == "coupons":
        metrics: Any = {"revenue": "amount", "cost": "amount"}
        goal, limit = "revenue", worlds.COUPON_LIMIT
    else:
        metrics, goal, limit = (
            {"quality": "rate", "cost": "amount"},
            "quality",
            worlds.ROUTING_LIMIT,
        )
    bandit = pgts.Bandit(seed, metrics=metrics, goal=goal, limits={"cost": limit})

    def play(context: Any, arms: list[str], pay: Callable[[str], dict[str, float]]) -> None:
        decision = bandit.choose(arms, context)
        bandit.learn(decision, pay(decision.arm))

    return dict(getattr(worlds, name)(seed, play))


def order(rng: np.random.Generator, keenness: int, off: float) -> float:
    return 60 * rng.lognormal(-0.18, 0.6) * (rng.random() < 0.15 + keenness * off)


def weekly(seed: int, program: Path, week: float, rate: float) -> dict[str, float]:
    """Costs come a day late. Traffic doubles in the second week, and the server restarts in it."""
    rng, day, total = np.random.default_rng(seed), week / 7, 0.8 * rate * week
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def command(port: int) -> list[str | Path]:
            listen = f"--listen=127.0.0.1:{port}"
            return [program.resolve(), "serve", listen, f"--database=sqlite://{folder}/db"]

        running = stack.enter_context(ExitStack())
        server: Server = running.enter_context(started(command))
        port, first = server.port, time.time() + 2
        server.call(
            "PUT",
            body={
                "metrics": {"revenue": "amount", "cost": "amount"},
                "goal": "revenue",
                "limits": {"cost": {"total": total, "per": week, "start": first}},
                "reward_window": f"{round(2000 * day)}ms",
            },
        )
        url = f"http://127.0.0.1:{port}"
        clients = [pgts.Client(url, "benchmark", spool=f"{folder}/{n}") for n in range(4)]
        due: deque[tuple[float, str, float]] = deque()
        spent, age, has_restarted = [0.0, 0.0], 0.0, False
        while age < 2 * week:
            time.sleep(max(0, first + age - time.time()))
            client, keenness = clients[rng.integers(4)], int(rng.integers(3))
            decision = client.choose(list(OFF), {"keenness": str(keenness)})
            if revenue := order(rng, keenness, OFF[decision.arm]):
                client.reward(decision.id, {"revenue": revenue})
                due.append((age + day, decision.id, revenue * OFF[decision.arm]))
                spent[int(age // week)] += due[-1][2]
            while due and due[0][0] <= age:
                _, late, cost = due.popleft()
                client.reward(late, {"cost": cost})
            if age > 9 * day and not has_restarted:
                running.close()
                running.enter_context(started(command, port))
                has_restarted = True
            age += 1 / rate / (2 if age > 10 * day else 1)
        for client in clients:
            client.close()
    return {"first week": spent[0] / total, "second week": spent[1] / total}


def rounds(seed: int, count: int) -> dict[str, float]:
    """Microseconds of processor for each round, refreshes included."""
    three: Any = {"revenue": "amount", "cost": "amount", "refund": "rate"}
    goal, found = {"revenue": 1.0, "refund": -18.0}, {}
    bandits = {
        "one": pgts.Bandit(seed, outcome="amount"),
        "three": pgts.Bandit(seed, metrics=three, goal=goal),
        "three with a limit": pgts.Bandit(seed, metrics=three, goal=goal, limits={"cost": 0.8}),
    }
    for name, bandit in bandits.items():
        rng, arms = np.random.default_rng(seed), list(OFF)
        keen, ages = rng.integers(3, size=count).tolist(), rng.uniform(18, 80, count).tolist()
        visitors = [{"keenness": str(k), "age": age} for k, age in zip(keen, ages, strict=True)]
        luck, sizes = rng.random(count).tolist(), (60 * rng.lognormal(-0.18, 0.6, count)).tolist()
        start = time.process_time()
        for at, visitor in enumerate(visitors):
            decision = bandit.choose(arms, visitor)
            off = OFF[decision.arm]
            revenue = sizes[at] * (luck[at] < 0.05 + keen[at] * off)
            earned = {"revenue": revenue, "cost": revenue * off, "refund": luck[at] < 0.005}
            bandit.learn(decision, revenue if name == "one" else earned)
        found[name] = (time.process_time() - start) / count * 1e6
    return found | {f"{name} / one": found[name] / found["one"] for name in list(found)[1:]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["coupons", "routing", "weekly", "rounds"])
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=100_000)
    parser.add_argument("--week", type=float, default=70, help="seconds")
    parser.add_argument("--rate", type=float, default=300, help="decisions a second, at first")
    parser.add_argument("--program", type=Path, default=PGTS)
    given = parser.parse_args()
    for part in given.parts:
        runs = []
        for seed in range(given.seeds):
            if part == "weekly":
                runs.append(weekly(seed, given.program, given.week, given.rate))
            else:
                runs.append(rounds(seed, given.rounds) if part == "rounds" else task(part, seed))
        for name in runs[0]:
            values = [run[name] for run in runs]
            spread = f"from {min(values):.3f} to {max(values):.3f}"
            print(f"{part}, {name}: mean {np.mean(values):.3f}, {spread}", flush=True)


if __name__ == "__main__":
    main()
