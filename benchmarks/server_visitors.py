"""What a sticky decision and an event cost beside a plain decision, as units grow. It needs wrk.

cargo build --release && python benchmarks/server_visitors.py [--postgres URL]
"""

import argparse
import json
import random
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from server_process import BANDIT, PGTS, Server, post_lines, serve
from server_traffic import requests

ORDER = "Order Completed"
SETTINGS = {"sticky": "7d", "reward_window": "7d", "events": {ORDER: {}}}
BODIES = 200_000


def unit(number: int) -> str:
    """Ids come in no order, as cookies do."""
    return f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"


def enrol(server: Server, numbers: range, request: dict[str, Any]) -> None:
    shown = {"offer": 0, "arm": request["arms"][0]["id"], "propensity": 1}
    for start in range(numbers.start, numbers.stop, 10_000):
        decisions = [
            {"id": f"{n:012}", "unit": unit(n), "context": request["context"], **shown}
            for n in range(start, min(start + 10_000, numbers.stop))
        ]
        body = {"offers": [{"arms": request["arms"]}], "decisions": decisions}
        if refused := server.call("POST", "/batch", body)["refused"]:
            raise RuntimeError(refused[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pgts", type=Path, default=PGTS)
    parser.add_argument("--postgres", help="an empty database, in place of SQLite")
    parser.add_argument("--units", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--seconds", type=int, default=5)
    options, rng = parser.parse_args(), random.Random(1)
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(options.pgts, options.postgres or f"sqlite://{folder}/pgts.db") as server,
    ):
        server.call("PUT", "", SETTINGS)
        asked, enrolled = list(requests(1000)), 0

        def rate(route: str, bodies: Iterable[object]) -> float:
            file = Path(folder) / "bodies"
            file.write_text("".join(json.dumps(body) + "\n" for body in bodies))
            return post_lines(server, route, file, options.seconds)["rate"]

        def decisions(units: Iterable[str | None]) -> float:
            bodies = (rng.choice(asked) | {"unit": id} for id in units)
            return rate(BANDIT + "/decisions", bodies)

        print("| Units | Plain decisions a second | Returning | New | Event | Unlisted event |")
        print("|---|---|---|---|---|---|")
        for size in options.units:
            enrol(server, range(enrolled, size), asked[0])
            enrolled, known = size, [unit(rng.randrange(size)) for _ in range(BODIES)]
            plain = decisions([None] * len(asked))
            rates = [
                decisions(known),
                decisions(unit(size << 20 | n) for n in range(BODIES)),
                *(
                    rate("/v1/track", ({"userId": id, "event": event} for id in known))
                    for event in (ORDER, "Page Viewed")
                ),
            ]
            costs = " | ".join(f"{plain / other:.2f}×" for other in rates)
            print(f"| {size:,} | {plain:,.0f} | {costs} |", flush=True)


if __name__ == "__main__":
    main()
