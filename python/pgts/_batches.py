"""Arms, contexts, rewards and logs in any form, as the native bandit takes them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgts._arguments import Floats, Time, as_value, per_row, seconds, wrong_type
from pgts._frames import Column, Frame, Table, has_names
from pgts._native import Catalog, Decision
from pgts._plain import arm_id, arm_ids, plain_features

Id: TypeAlias = str | int | np.integer[Any]
Features: TypeAlias = Mapping[str, Any] | Sequence[Any] | NDArray[Any]
Arms: TypeAlias = Catalog | Iterable[Id] | Mapping[Any, Features | None] | Table
ByArm: TypeAlias = Mapping[Any, float]
Names: TypeAlias = str | Iterable[str]


def offered(arms: Arms) -> list[str] | dict[str, Any]:
    """A list of ids, or each id's features."""
    if isinstance(arms, Mapping):
        described = {arm_id(arm): plain_features(features) for arm, features in arms.items()}
        if len(described) < len(arms):
            raise ValueError(
                f"arm {Counter(map(arm_id, arms)).most_common(1)[0][0]!r} is offered twice"
            )
        return described
    if has_names(arms):
        frame = Frame(arms, "the table of arms")
        ids = frame.column("arm", categorical=True).cells()
        columns = frame.columns(name for name in frame.names if name != "arm")
        cells = {column.name: column.cells() for column in columns}
        described = {arm: {name: cells[name][row] for name in cells} for row, arm in enumerate(ids)}
        if len(described) < len(ids):
            raise ValueError(f"arm {Counter(ids).most_common(1)[0][0]!r} is offered twice")
        return described
    if isinstance(arms, str | bytes) or not isinstance(arms, Iterable):
        raise wrong_type("arms", "a list of ids, a mapping from id to features, or a frame", arms)
    return arm_ids("arms", arms)


def times(frame: Frame, time: str | Time | None) -> Floats | None:
    """From a column's name, or from one time for all rows."""
    if time is None:
        return None
    return frame.times(time) if isinstance(time, str) else np.full(frame.rows, seconds(time))


@dataclass(frozen=True)
class Contexts:
    rows: int
    context: list[Column]
    time: Floats | None


@dataclass(frozen=True)
class Rewards:
    decisions: list[Decision]
    rewards: Floats
    arms: list[str | None]


@dataclass(frozen=True)
class Log:
    rows: int
    arm: Column
    successes: Floats
    trials: Floats
    slot: Floats
    time: Floats | None
    context: list[Column]
    features: list[Column]


def read_rewards(
    decisions: Iterable[Decision], rewards: Any, arms: Iterable[Id | None] | None
) -> Rewards:
    made = list(decisions)
    for decision in made:
        if not isinstance(decision, Decision):
            raise wrong_type("each of decisions", "a Decision", decision)
    if isinstance(arms, str):
        raise wrong_type("arms", "a list with an id or None for each decision", arms)
    given = [None] * len(made) if arms is None else map(as_value, arms)
    clicked = [None if arm is None else arm_id(arm) for arm in given]
    return Rewards(made, per_row("rewards", rewards, len(made)), clicked)


def read_slots(frame: Frame, name: str | None) -> Floats:
    slots = np.zeros(frame.rows) if name is None else frame.numbers(name)
    for row in np.flatnonzero(~((slots >= 0) & (slots == np.floor(slots))))[:1]:
        raise ValueError(f"row {row}: the slot is {slots[row]}, but must be a whole number from 0")
    return slots
