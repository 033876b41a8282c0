"""How a bandit behaves."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, Self

import numpy as np

from pgts import _native
from pgts._arguments import REALS, count, flag, real, seconds, wrong_type
from pgts._metrics import Goal, Limit, Limits, Metrics, by_metric, read_limit

_DEFAULTS = json.loads(_native.default_settings())
_KINDS = _native.setting_kinds()


@dataclass(frozen=True, repr=False)
class Span:
    """A stretch of a bandit's life: `Span.events(50_000)` or `Span.seconds(3600)`."""

    length: float
    unit: Literal["events", "seconds"]

    @classmethod
    def events(cls, length: float) -> Self:
        """So many trials learnt, over all arms."""
        return cls(length, "events")

    @classmethod
    def seconds(cls, length: float) -> Self:
        """So much of the time that comes with each event."""
        return cls(length, "seconds")

    def __repr__(self) -> str:
        return f"Span.{self.unit}({self.length!r})"


@dataclass(frozen=True, kw_only=True)
class PriorScales:
    """The prior standard deviations of a bandit's coefficients, in log odds.

    A slope is for a category, or for one standard deviation of a number.

    Attributes:
        shared_constant: The constant that all arms share.
        feature_slope: Shared slopes of the arms' features.
        shared_slope: Shared slopes of the context, and of its products with the arms' features.
        arm_constant: Each arm's own constant.
        arm_residual: The same once arms have features, which explain part of how they differ.
        arm_slope: Each arm's own slopes, of the context.
        slot: Each later slot against the first.
    """

    shared_constant: float = _DEFAULTS["prior"]["shared_constant"]
    feature_slope: float = _DEFAULTS["prior"]["feature_slope"]
    shared_slope: float = _DEFAULTS["prior"]["shared_slope"]
    arm_constant: float = _DEFAULTS["prior"]["arm_constant"]
    arm_residual: float = _DEFAULTS["prior"]["arm_residual"]
    arm_slope: float = _DEFAULTS["prior"]["arm_slope"]
    slot: float = _DEFAULTS["prior"]["slot"]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of a `Bandit`. Its constructor explains each."""

    draws: int
    floor: float
    exploration: float
    max_rows: int
    half_life: Span | None
    retire_after: Span | None
    prior: PriorScales
    # Settings that name a prior and no model are linear.
    model: Literal["auto", "linear"] = "linear"
    outcome: Literal["rate", "amount"] = _DEFAULTS["outcome"]
    reward_window: timedelta | None = None
    background: bool = _DEFAULTS["background"]
    max_coefficients: int = _DEFAULTS["max_coefficients"]
    metrics: Metrics | None = field(default=None, hash=False)
    goal: Goal | None = field(default=None, hash=False)
    limits: Limits | None = field(default=None, hash=False)


def finite(name: str, given: Any) -> float:
    if not math.isfinite(number := real(name, given)):
        raise ValueError(f"{name} is {number}, but must be finite")
    return number


def _choice(name: str, given: Any) -> str:
    if not isinstance(given, str):
        raise wrong_type(name, "a string", given)
    return given


def _span(name: str, given: Any) -> dict[str, float]:
    span = Span.seconds(given.total_seconds()) if isinstance(given, timedelta) else given
    # A bare number could be either unit.
    if not isinstance(span, Span) or span.unit not in ("events", "seconds"):
        raise wrong_type(name, "Span.events(n), Span.seconds(n) or a timedelta", span)
    return {span.unit: finite(name, span.length)}


def duration(name: str, given: Any) -> float:
    """Seconds, from a number of them, a `timedelta` or a `Span` of time."""
    if isinstance(given, np.timedelta64):
        given = given / np.timedelta64(1, "s")
    elif isinstance(given, timedelta):
        given = given.total_seconds()
    elif isinstance(given, Span) and given.unit == "seconds":
        given = given.length
    elif not isinstance(given, REALS):
        raise wrong_type(name, "a timedelta or a number of seconds", given)
    return finite(name, given)


def _scales(name: str, given: Any) -> dict[str, float]:
    if not isinstance(given, PriorScales):
        raise wrong_type(name, "a PriorScales", given)
    return {scale: finite(scale, sd) for scale, sd in vars(given).items()}


def metrics_of(name: str, given: Any) -> dict[str, str]:
    kinds = by_metric(name, given).items()
    return {metric: _choice(f"the kind of metric {metric!r}", kind) for metric, kind in kinds}


def goal_of(name: str, given: Any) -> dict[str, float]:
    if isinstance(given, str):
        return {given: 1.0}
    weights = by_metric(name, given).items()
    return {metric: finite(f"the weight of {metric!r}", weight) for metric, weight in weights}


def _limit(metric: str, given: Any) -> float | dict[str, float]:
    name = f"the limit on {metric!r}"
    if not isinstance(given, Limit):
        return finite(name, given)
    parts = {part: value for part, value in vars(given).items() if value is not None}
    if "start" in parts:
        parts["start"] = seconds(parts["start"])
    if "per" in parts:
        parts["per"] = duration(f"the period of {name}", parts["per"])
    numbers = {part: finite(name, value) for part, value in parts.items()}
    return numbers["mean"] if list(numbers) == ["mean"] else numbers


def limits_of(name: str, given: Any) -> dict[str, Any]:
    return {metric: _limit(metric, limit) for metric, limit in by_metric(name, given).items()}


def _read_goal(weights: dict[str, float]) -> Goal:
    return next(iter(weights)) if list(weights.values()) == [1] else weights


def _read_span(span: dict[str, float]) -> Span:
    return Span.events(span["events"]) if "events" in span else Span.seconds(span["seconds"])


_WRITERS: dict[str, Callable[[str, Any], Any]] = {
    "choice": _choice,
    "count": count,
    "duration": duration,
    "flag": flag,
    "goal": goal_of,
    "limits": limits_of,
    "metrics": metrics_of,
    "number": finite,
    "scales": _scales,
    "span": _span,
}
_READERS: dict[str, Callable[[Any], Any]] = {
    "duration": lambda length: timedelta(seconds=min(length, timedelta.max.days * 86_400)),
    "goal": _read_goal,
    "limits": lambda limits: {metric: read_limit(limit) for metric, limit in limits.items()},
    "scales": lambda scales: PriorScales(**scales),
    "span": _read_span,
}


def to_native(given: Mapping[str, Any]) -> str:
    """The settings among `given` as JSON. One that is None keeps its default."""
    named = ((name, kind) for name, kind in _KINDS if given.get(name) is not None)
    return json.dumps({name: _WRITERS[kind](name, given[name]) for name, kind in named})


def from_native(text: str) -> Settings:
    found = json.loads(text)
    for name, kind in _KINDS:
        if kind in _READERS and found.get(name) is not None:
            found[name] = _READERS[kind](found[name])
    return Settings(**found)


DEFAULT = from_native(_native.default_settings())
