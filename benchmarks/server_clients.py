"""Decisions a second that a server stores for clients, beside Vowpal Wabbit behind FastAPI.

    cargo build --release && pip install . && python benchmarks/server_clients.py [--postgres URL]

It needs wrk and Linux. It also says where the processor's time goes, so keep the machine quiet.
"""

import argparse
import contextlib
import itertools
import os
import statistics
import time
from functools import partial
from pathlib import Path

from server import Bench, Case, Figures
from server_process import BANDIT, PGTS, Server
from server_traffic import ARMS, requests

import pgts

CATALOG = pgts.Catalog({arm["id"]: arm["features"] for arm in ARMS})
CONTEXTS = [request["context"] for request in requests(20_000)]
PARTS = ["client", "http", "writer", "leader", "learner", "elsewhere"]


def seconds_used(server: Server) -> Figures:
    """By this process, by the server's threads, and elsewhere, which is mostly PostgreSQL."""
    used = dict.fromkeys(PARTS, 0.0) | {"client": time.process_time()}
    tick = 1 / os.sysconf("SC_CLK_TCK")
    for stat in Path(f"/proc/{server.pid}/task").glob("*/stat"):
        name, _, fields = stat.read_text().partition("(")[2].rpartition(")")
        if name in PARTS:
            used[name] += tick * sum(map(int, fields.split()[11:13]))
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    used["elsewhere"] = tick * (user + nice + system) - sum(used.values())
    return used


def through_clients(server: Server, options: argparse.Namespace, learns: bool) -> Figures:
    """The clock stops once all is stored or, if the server `learns`, once all is learnt."""
    server.call("PUT", "", {"reward_window": "200ms" if learns else "10m"})
    made, address = 0, (f"http://127.0.0.1:{server.port}", BANDIT.rpartition("/")[2])
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(pgts.Client(*address)) for _ in range(options.clients)]
        start, before = time.perf_counter(), seconds_used(server)
        turns = itertools.cycle(clients)
        while time.perf_counter() - start < options.seconds:
            client = next(turns)
            for context in CONTEXTS[made % len(CONTEXTS) :][:2000]:
                decision = client.choose(CATALOG, context)
                if (made := made + 1) % 33 == 0:
                    client.reward(decision.id, 1)
            while client.status().queued > 10_000:
                time.sleep(0.005)
        for client in clients:
            client.flush()
        assert sum(client.status().sent for client in clients) == made + made // 33
    if learns:
        server.settle()
    rate, after = made / (time.perf_counter() - start), seconds_used(server)
    server.call("PUT", "", {"reward_window": "1ms"})
    server.settle()
    return {"rate": rate} | {part: (after[part] - before[part]) / made * 1e6 for part in PARTS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pgts", type=Path, default=PGTS)
    parser.add_argument("--postgres", help="an empty database on this machine")
    parser.add_argument("--folder", help="where SQLite's files go; it should be on a real disk")
    parser.add_argument("--clients", type=int, default=4)
    parser.add_argument("--seconds", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with Bench(options) as bench:
        cases: dict[str, Case] = {"VW": partial(bench.load, bench.peer(os.cpu_count() or 1))}
        for name, database in bench.databases().items():
            load = partial(through_clients, bench.pgts(database), options)
            cases |= {name: partial(load, False), f"{name}, learning": partial(load, True)}
        rounds = [{name: case() for name, case in cases.items()} for _ in range(options.rounds)]

    def median(name: str, figure: str) -> float:
        return statistics.median(each[name][figure] for each in rounds)

    for name in cases:
        rate = median(name, "rate")
        costs = [f"{part} {median(name, part):.1f}" for part in PARTS if name != "VW"]
        print(f"{name:22}{rate:8.0f}/s {rate / median('VW', 'rate'):5.1f}×  {', '.join(costs)}")
    print("Costs are microseconds of processor time for each decision.")


if __name__ == "__main__":
    main()
