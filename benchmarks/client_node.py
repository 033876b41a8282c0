"""The cost of a decision in Node and in Python, from one pool, and in Eppo's SDK. It needs Linux.

cargo build --release && pip install .
(cd node && npm ci && npm run build && npm install --no-save @eppo/node-server-sdk@3.10.2)
python benchmarks/client_node.py
"""

import argparse
import json
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from client import DESCRIBED, connect, cost
from server_process import BANDIT, BENCHMARKS, PGTS, serve
from server_traffic import ARMS, events, requests

import pgts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pgts", type=Path, default=PGTS)
    parser.add_argument("--events", type=int, default=50_000, help="that the model has learnt")
    parser.add_argument("--calls", type=int, default=20_000, help="in each round")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    contexts = [request["context"] for request in requests(options.calls)]
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(options.pgts, f"sqlite://{folder}/pgts.db") as server,
    ):
        server.call("PUT", "", {"reward_window": "1h"})
        for done in range(0, options.events, 2000):
            batch = events(min(2000, options.events - done), 1 + done)
            server.call("POST", "/events", {"events": batch})
        server.settle()
        server.call("POST", "/pause")
        with connect(server) as client:
            python = {
                form: [
                    cost(client.choose, client.flush, arms, contexts) for _ in range(options.rounds)
                ]
                for form, arms in (("catalog", pgts.Catalog(DESCRIBED)), ("list", DESCRIBED))
            }
        job = {"url": f"http://127.0.0.1:{server.port}", "bandit": BANDIT.rpartition("/")[2]}
        sizes = {"arms": ARMS, "contexts": contexts, "rounds": options.rounds}
        command = ["node", str(BENCHMARKS.parent / "node/bench/choose.mjs")]
        # Otherwise Eppo's SDK prints its own log.
        env = os.environ | {"NODE_ENV": "production"}
        given = json.dumps(job | sizes).encode()
        node = json.loads(subprocess.check_output(command, input=given, env=env))
    print("µs in the calling thread (and in the whole process)")
    for form, rounds in node.items():
        thread, process = np.median(rounds, axis=0)
        line = f"{form:8} Node {thread:.2f} ({process:.2f})"
        if form in python:
            base, whole = np.median(python[form], axis=0)
            line += f", Python {base:.2f} ({whole:.2f}): {thread / base:.2f}×"
        print(line)


if __name__ == "__main__":
    main()
