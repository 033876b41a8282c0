"""Arms, rewards and logs in any form, as the native bandit takes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgts import _native
from pgts._arguments import Floats, Time, as_value, per_row, strings, wrong_type
from pgts._frames import Frame, Table, has_names
from pgts._metrics import Metrics, by_metric
from pgts._native import Catalog, Decision, Layout
from pgts._plain import arm_id, arm_ids, items, plain_features

Id: TypeAlias = str | int | np.integer[Any]
Features: TypeAlias = Mapping[str, Any] | Sequence[Any] | NDArray[Any]
Arms: TypeAlias = Catalog | Iterable[Id] | Mapping[Any, Features | None] | Table
ByArm: TypeAlias = Mapping[Any, float]
Names: TypeAlias = str | Iterable[str]


def offered(arms: Arms, tolerant: bool = False) -> list[str] | dict[str, Any]:
    """A list of ids, or each id's plain features, for arms that the native module cannot read."""
    pairs: Iterable[tuple[str | None, Any]]
    if isinstance(arms, Layout):
        raise TypeError("this call takes a list of arms; `layout.pages` makes one of some pages")
    if isinstance(arms, Mapping):
        pairs = ((arm_id(arm), plain_features(given, tolerant)) for arm, given in arms.items())
    elif has_names(arms):
        frame = Frame(arms, "the table of arms")
        key = "id" if "id" in frame.names and "arm" not in frame.names else "arm"
        pairs = _native.read_arms(frame.select([key, *frame.names], ids=[key]), key)
    elif isinstance(arms, str | bytes) or not isinstance(arms, Iterable):
        raise wrong_type("arms", "a list of ids, a mapping from id to features, or a frame", arms)
    else:
        return arm_ids("arms", arms)
    described = {}
    for row, (arm, features) in enumerate(pairs):
        if arm is None:
            raise ValueError(f"row {row} of the table of arms has no arm")
        if arm in described:
            raise ValueError(f"arm {arm!r} is offered twice")
        described[arm] = features
    return described


def by_factor(factors: Mapping[str, Any]) -> list[tuple[str, Any]]:
    if not isinstance(factors, Mapping):
        raise wrong_type("factors", "a mapping from each factor to its options", factors)
    for name, options in factors.items():
        if not isinstance(name, str):
            raise wrong_type("a factor's name", "a string", name)
        if isinstance(options, str | bytes) or not (
            isinstance(options, Iterable) or has_names(options)
        ):
            raise wrong_type(f"the options of {name!r}", "a list, a mapping or a frame", options)
    return [*factors.items()]


def page_options(options: Mapping[str, Id]) -> list[tuple[str, str]]:
    if not isinstance(options, Mapping):
        raise wrong_type("a page", "a mapping from each factor to its option", options)
    return [(arm_id(name, "a factor's name"), arm_id(one)) for name, one in options.items()]


def by_slot(reward: Any, has_arm: bool = False) -> list[Any] | None:
    """The rewards of a ranking's slots, or None if this is one reward."""
    labels = getattr(reward, "index", None)
    is_by_metric = isinstance(labels, Iterable) and any(isinstance(name, str) for name in labels)
    slots = None if is_by_metric or isinstance(reward, set | frozenset) else items(reward)
    if slots is not None and has_arm:
        raise ValueError("a list has a reward for every slot, so it takes no `arm`")
    return slots


@dataclass(frozen=True)
class Roles:
    """The columns of a log that `observe_batch` reads. The time may also be one for all rows."""

    arm: str
    successes: list[tuple[str | None, str]]
    trials: str | None
    total: str | None
    slot: str | None
    time: str | Time | None
    context: list[str]
    features: list[str]
    propensity: str | None
    unit: str | None

    def names(self) -> list[str]:
        given = self.trials, self.total, self.slot, self.propensity, self.unit
        optional = [name for name in given if name is not None]
        timed = [self.time] if isinstance(self.time, str) else []
        rewards = [column for _, column in self.successes]
        return [self.arm, *rewards, *optional, *timed, *self.context, *self.features]


def reward_columns(given: Names | None, metrics: Metrics | None) -> list[tuple[str | None, str]]:
    """Each metric with its column, or None with that of the one reward."""
    names = list(metrics or ["reward"]) if given is None else strings("successes", given)
    if len(names) == 1 and names[0] not in (metrics or ()):
        return [(None, names[0])]
    return [(name, name) for name in names]


def _reward_values(rewards: Any, rows: int, has_metrics: bool) -> list[tuple[str | None, Floats]]:
    """Each metric with its values, or None with those of the one reward."""
    if isinstance(rewards, list | tuple) and any(isinstance(row, Mapping) for row in rewards):
        given = [by_metric("each of rewards", row or {}) for row in rewards]
        names = dict.fromkeys(name for row in given for name in row)
        return [(name, per_row(name, [row.get(name, 0) for row in given], rows)) for name in names]
    if not (has_metrics and (isinstance(rewards, Mapping) or has_names(rewards))):
        return [(None, per_row("rewards", rewards, rows))]
    return [(name, per_row(name, rewards[name], rows)) for name in Frame(rewards, "rewards").names]


def read_decisions(decisions: Iterable[Decision]) -> list[Decision]:
    made = list(decisions)
    for decision in made:
        if not isinstance(decision, Decision):
            raise wrong_type("each of decisions", "a Decision", decision)
    return made


def rows_by_slot(rewards: Any) -> list[Any] | None:
    """The rows, if they are lists with a reward for each slot. A column holds single rewards."""
    if isinstance(rewards, np.ndarray) and rewards.ndim == 2:
        rewards = list(rewards) if rewards.shape[1] > 1 else None
    is_listed = isinstance(rewards, list | tuple) and len(rewards) > 0
    has_slots = is_listed and by_slot(rewards[0]) is not None
    return (
        list(rewards) if has_slots and any(len(by_slot(row) or ()) > 1 for row in rewards) else None
    )


def read_rewards(
    rows: int, rewards: Any, arms: Iterable[Id | None] | None, has_metrics: bool
) -> tuple[list[tuple[str | None, Floats]], list[str | None]]:
    if isinstance(arms, str | bytes):
        raise wrong_type("arms", "a list with an id or None for each decision", arms)
    given = [None] * rows if arms is None else map(as_value, arms)
    # A frame holds a gap among ids as NaN.
    clicked = [None if arm is None or arm != arm else arm_id(arm) for arm in given]
    return _reward_values(rewards, rows, has_metrics), clicked
