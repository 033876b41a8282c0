"""Decisions a second over HTTP, beside Vowpal Wabbit behind FastAPI. It needs wrk.

    cargo build --release && python benchmarks/server.py peer|history [--postgres URL]

`peer` compares the two. `history` compares a log with one ten times as long.
"""

import argparse
import contextlib
import itertools
import json
import os
import statistics
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from server_process import BANDIT, PGTS, Server, post_lines, serve, started
from server_traffic import events, requests

Figures = dict[str, float]
Case = Callable[[], Figures]


class Bench(contextlib.ExitStack):
    def __init__(self, options: argparse.Namespace) -> None:
        super().__init__()
        self.options, self.names = options, itertools.count()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(dir=options.folder)))
        self.bodies = self.folder / "bodies"
        self.bodies.write_text("".join(json.dumps(body) + "\n" for body in requests(100_000)))

    def pgts(self, database: str | None = None) -> Server:
        """A server whose model has all the rows that it keeps, so refreshes cost their most."""
        database = database or f"sqlite://{self.folder}/{next(self.names)}.db"
        server = self.enter_context(serve(self.options.pgts, database))
        server.call("PUT", "", {"reward_window": "1ms"})
        for seed in range(1, 26):
            server.call("POST", "/events", {"events": events(2000, seed)})
        server.settle()
        return server

    def databases(self) -> dict[str, str | None]:
        postgres = {"PostgreSQL": self.options.postgres} if self.options.postgres else {}
        return {"SQLite": None, **postgres}

    def peer(self, workers: int) -> Server:
        flags = ["--loop=uvloop", "--http=httptools", "--log-level=error", f"--workers={workers}"]
        command = [sys.executable, "-m", "uvicorn", "server_peer:app", *flags]
        return self.enter_context(started(lambda port: [*command, f"--port={port}"]))

    def load(self, server: Server, connections: int = 64) -> Figures:
        route = BANDIT + "/decisions"
        return post_lines(server, route, self.bodies, self.options.seconds, connections)

    def learning(self, server: Server, connections: int = 64) -> Figures:
        """Each decision is also sealed and learnt, and the learner is left with nothing to do."""
        server.call("PUT", "", {"reward_window": "100ms"})
        figures = self.load(server, connections)
        figures["behind"] = server.call("GET")["pending"] / figures["rate"]
        server.settle()
        return figures | {"MB": server.megabytes()}

    def storing(self, server: Server, connections: int = 64, refresh: bool = False) -> Figures:
        """No window closes during the load."""
        server.call("PUT", "", {"reward_window": "10m"})
        with refreshing(server) if refresh else contextlib.nullcontext():
            figures = self.load(server, connections)
        server.call("PUT", "", {"reward_window": "1ms"})
        server.settle()
        return figures


@contextlib.contextmanager
def refreshing(server: Server) -> Iterator[None]:
    """One full refresh after another: each change of a model's settings makes one."""
    ended = threading.Event()

    def refresh() -> None:
        for exploration in itertools.cycle([0.51, 0.5]):
            server.call("PUT", "", {"exploration": exploration})
            if ended.is_set():
                return

    thread = threading.Thread(target=refresh)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def peer_cases(bench: Bench) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for workers in sorted({1, os.cpu_count() or 1}):
        cases[f"VW, {workers} workers"] = partial(bench.load, peer := bench.peer(workers))
    cases["VW, 256 connections"] = partial(bench.load, peer, 256)
    cases["VW, one connection"] = partial(bench.load, peer, 1)
    for name, database in bench.databases().items():
        server = bench.pgts(database)
        cases[f"{name}, 256 connections"] = partial(bench.storing, server, 256)
        cases[name] = partial(bench.storing, server)
        cases[f"{name}, refreshing"] = partial(bench.storing, server, refresh=True)
        cases[f"{name}, learning"] = partial(bench.learning, server)
        cases[f"{name}, one connection"] = partial(bench.storing, server, 1)
    return cases


def history_cases(bench: Bench) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for size in (bench.options.history, 10 * bench.options.history):
        server = bench.pgts()
        while (stored := server.call("GET")["learned"]) < size:
            bench.learning(server)
        cases[f"{stored:,} stored"] = partial(bench.storing, server)
        cases[f"{stored:,} stored, learning"] = partial(bench.learning, server)
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["peer", "history"])
    parser.add_argument("--pgts", type=Path, default=PGTS)
    parser.add_argument("--postgres", help="an empty database on this machine")
    parser.add_argument("--folder", help="where SQLite's files go; it should be on a real disk")
    parser.add_argument("--history", type=int, default=150_000)
    parser.add_argument("--seconds", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with Bench(options) as bench:
        cases = (peer_cases if options.study == "peer" else history_cases)(bench)
        rounds = [{name: case() for name, case in cases.items()} for _ in range(options.rounds)]
    medians = {
        name: {key: statistics.median(each[name][key] for each in rounds) for key in figures}
        for name, figures in rounds[0].items()
    }
    peers = [figures["rate"] for name, figures in medians.items() if name.startswith("VW")]
    base = max(peers, default=next(iter(medians.values()))["rate"])
    for name, figures in medians.items():
        rate, p50, p99 = figures["rate"], figures["p50"], figures["p99"]
        more = (
            f"  {figures['behind']:.1f} s behind, {figures['MB']:.0f} MB" if "MB" in figures else ""
        )
        latency = f"p50 {p50:6.2f} ms  p99 {p99:6.2f} ms"
        print(f"{name:40}{rate:7.0f}/s {rate / base:5.2f}×  {latency}{more}")


if __name__ == "__main__":
    main()
