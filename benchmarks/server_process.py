"""Servers that a benchmark starts on loopback, and ends."""

import contextlib
import http.client
import json
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

BENCHMARKS = Path(__file__).resolve().parent
PGTS = BENCHMARKS.parent / "target/release/pgts"
BANDIT = "/v1/bandits/benchmark"


class Server:
    def __init__(self, port: int, pid: int) -> None:
        self.port, self.pid = port, pid

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def call(self, method: str, route: str = "", body: object = None) -> Any:
        with contextlib.closing(self.connect()) as connection:
            return call(connection, method, route, body)

    def settle(self) -> None:
        while self.call("GET")["pending"] > 0:
            time.sleep(0.1)

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1e3


def call(connection: http.client.HTTPConnection, method: str, route: str, body: object) -> Any:
    connection.request(method, BANDIT + route, None if body is None else json.dumps(body).encode())
    response = connection.getresponse()
    answer = response.read()
    if response.status != 200:
        raise RuntimeError(f"{method} {route} got {response.status}: {answer!r}")
    return json.loads(answer)


def post_lines(
    server: Server, route: str, bodies: Path, seconds: int, connections: int = 64
) -> dict[str, float]:
    """Has wrk post the lines of a file in turn. Gives the rate, and the p50 and p99 in ms."""
    flags = ["--threads=1", f"--connections={connections}", f"--duration={seconds}", "--timeout=30"]
    url = f"http://127.0.0.1:{server.port}{route}"
    command = ["wrk", *flags, f"--script={BENCHMARKS}/server.lua", url, "--", str(bodies)]
    figures: dict[str, float] = json.loads(subprocess.check_output(command).splitlines()[-1])
    if figures["errors"]:
        raise RuntimeError(f"{figures['errors']} requests failed")
    return figures


@contextlib.contextmanager
def started(command: Callable[[int], Sequence[str | Path]], port: int = 0) -> Iterator[Server]:
    """Runs the command for a port, by default a free one."""
    with socket.create_server(("127.0.0.1", port)) as probe:
        port = probe.getsockname()[1]
    keyless = os.environ | {"PGTS_API_KEY": ""}
    with subprocess.Popen(
        command(port), cwd=BENCHMARKS, env=keyless, stderr=subprocess.DEVNULL
    ) as process:
        server = Server(port, process.pid)
        try:
            while not answers(server):
                if process.poll() is not None:
                    raise RuntimeError(f"{process.args!r} did not start")
                time.sleep(0.1)
            yield server
        finally:
            process.terminate()


def answers(server: Server) -> bool:
    with contextlib.suppress(ConnectionError), contextlib.closing(server.connect()) as connection:
        connection.request("GET", "/healthz")
        return bool(connection.getresponse())
    return False


def serve(program: Path, database: str) -> contextlib.AbstractContextManager[Server]:
    return started(
        lambda port: [
            program.resolve(),
            "serve",
            f"--listen=127.0.0.1:{port}",
            f"--database={database}",
        ]
    )
