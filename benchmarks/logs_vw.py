"""Check that pgts reads Vowpal Wabbit's logs as the `vowpalwabbit` package does.

    cargo build --release && python benchmarks/logs_vw.py FILE...

A `.json` file is DSJSON, and any other is cb_adf text with costs from 1 to -1. Labels come from
the package's parser, and the features' names and values from its audit.
"""

import argparse
import json
import math
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vowpalwabbit import Workspace

ROOT = Path(__file__).resolve().parent.parent
ID = "i^id^"


@dataclass
class Event:
    shown: int
    reward: float
    propensity: float
    # Each action's features, with the shared ones.
    actions: list[dict[str, float]]
    feature_count: int

    def matches(self, other: "Event") -> bool:
        names = [[sorted(action) for action in event.actions] for event in (self, other)]
        pairs = zip(self.numbers(), other.numbers(), strict=False)
        return names[0] == names[1] and all(math.isclose(*p, abs_tol=1e-5) for p in pairs)

    def numbers(self) -> list[float]:
        values = [value for action in self.actions for _, value in sorted(action.items())]
        return [self.shown, self.reward, self.propensity, self.feature_count, *values]


def audit(flags: list[str], text: str) -> list[list[dict[str, float]]]:
    """The features of each action of each event. It only predicts, so none is listed twice."""
    command = [sys.executable, "-m", "vowpalwabbit", *flags, "--audit", "--testonly"]
    marked = [*command, "--predictions", "/dev/stdout", "--data", "/dev/stdin"]
    printed = subprocess.run(marked, input=text, text=True, capture_output=True, check=True).stdout
    events: list[list[dict[str, float]]] = [[]]
    for line in printed.splitlines():
        if line.startswith("\t"):
            fields = (word.rsplit(":", 3) for word in line.strip().split("\t"))
            events[-1].append({name: float(value) for name, _, value, _ in fields})
        elif not line and events[-1]:
            events.append([])
    return [event for event in events if event]


def by_package(path: Path) -> list[Event]:
    is_json, text = path.suffix == ".json", path.read_text()
    flags = ["--cb_adf", "--quiet", "--noconstant", *["--dsjson", "--chain_hash"] * is_json]
    workspace = Workspace(arg_list=flags)
    blocks = text.splitlines() if is_json else re.split(r"\n\s*\n", text.strip("\n"))
    events = []
    for block, audited in zip(blocks, audit(flags, text), strict=True):
        lines = workspace.parse(block)
        labels = [line.get_label().costs for line in lines][-len(audited) :]
        count = sum(
            line.num_features_in(at) for line in lines for at in range(line.num_namespaces())
        )
        # To pgts an action's id names the arm, and is not a feature too.
        count -= sum(name.startswith(ID) for action in audited for name in action)
        features = [{n: x for n, x in a.items() if not n.startswith(ID)} for a in audited]
        for shown, costs in enumerate(labels):
            if costs:
                reward = -costs[0].cost if is_json else (1 - costs[0].cost) / 2
                events.append(Event(shown, reward, costs[0].probability, features, count))
    return events


def as_audited(features: dict[str, Any]) -> Counter[str]:
    """A category is an indicator of its name and value, in which spaces become `_`."""
    audited: Counter[str] = Counter()
    for name, value in features.items():
        is_text = isinstance(value, str)
        audited[f"{name}^{value}".replace(" ", "_") if is_text else name] = 1 if is_text else value
    return audited


def by_pgts(binary: Path, path: Path) -> list[Event]:
    flags = ["--format=dsjson"] if path.suffix == ".json" else ["--format=vw", "--costs=1,-1"]
    events = []
    command: list[str | Path] = [binary, "convert", path, "--linear", *flags]
    for line in subprocess.check_output(command).splitlines():
        event = json.loads(line)
        shared, arms = as_audited(event["context"]), event["arms"]
        events.append(
            Event(
                shown=[arm["id"] for arm in arms].index(event["arm"]),
                reward=event["reward"],
                propensity=event["ranking"][0]["propensity"],
                actions=[dict(as_audited(arm["features"]) + shared) for arm in arms],
                feature_count=len(shared) + sum(len(arm["features"]) for arm in arms),
            )
        )
    return events


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--pgts", type=Path, default=ROOT / "target/release/pgts")
    options = parser.parse_args()
    print("Sums of events, actions, shown positions, features, rewards and propensities:")
    for path in options.files:
        theirs, ours = by_package(path), by_pgts(options.pgts, path)
        for their, our in zip(theirs, ours, strict=True):
            if not their.matches(our):
                sys.exit(f"{path} differs:\n{their}\n{our}")
        terms = [
            (1, len(e.actions), e.shown, e.feature_count, e.reward, e.propensity) for e in theirs
        ]
        sums = [round(float(sum(column)), 5) for column in zip(*terms, strict=True)]
        print(f"{path.name}: the same, {sums}")


if __name__ == "__main__":
    main()
