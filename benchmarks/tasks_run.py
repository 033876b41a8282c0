"""Regret and time a round of pgts and its peers, on the worlds in tasks/.

    python benchmarks/tasks_run.py regret --players pgts vw-squarecb --seeds 4
    python benchmarks/tasks_run.py speed --players pgts vw-squarecb
    python benchmarks/tasks_report.py

All players meet the same worlds and the same luck. Results are added to a file, and a game that
is there already is not played again. `speed` plays each task's first 30,000 rounds on one core.
To set another release or another PGTS_TUNING beside this one, run it with a `--label`.
"""

import argparse
import json
import os
import time
from itertools import product
from pathlib import Path
from typing import Any

# One core, before any library counts the cores.
os.environ.update(RAYON_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

from tasks.still import regret
from tasks_players import OTHERS, PLAYERS, ROOT, TEN, task

RESULTS = ROOT / "target" / "tasks.jsonl"
TIMED_ROUNDS = 30_000


def read(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def play(one: Any, player: str, seed: int) -> dict[str, float]:
    ready = PLAYERS[player](seed, one)
    start = time.process_time()
    lost = regret(one, ready)
    return {"regret": lost, "micros": 1e6 * (time.process_time() - start) / len(one.rates)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", choices=["regret", "speed"])
    parser.add_argument("--tasks", nargs="+", choices=TEN + OTHERS, default=TEN)
    parser.add_argument("--players", nargs="+", choices=PLAYERS, default=["pgts"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--results", type=Path, default=RESULTS)
    parser.add_argument("--label", default="", help="added to the names of pgts's players")
    options = parser.parse_args()
    is_timed = options.part == "speed"
    keys = ["part", "task", "seed", "player"]
    done = {tuple(row[key] for key in keys) for row in read(options.results)}
    for seed, name in product(range(options.seeds), options.tasks):
        players = ["empty"] * is_timed + options.players
        games = {
            (options.part, name, seed, player + options.label * player.startswith("pgts")): player
            for player in players
        }
        if not (games := {game: player for game, player in games.items() if game not in done}):
            continue
        one = task(name, seed, TIMED_ROUNDS if is_timed else None)
        for game, player in games.items():
            line = json.dumps(dict(zip(keys, game, strict=True)) | play(one, player, seed))
            print(line, flush=True)
            with options.results.open("a") as file:
                print(line, file=file)


if __name__ == "__main__":
    main()
