"""Metrics, goals and limits."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import Any, Literal, TypeAlias

from pgts._arguments import Time, real, wrong_type
from pgts._display import build


@dataclass(frozen=True, kw_only=True, repr=False)
class Limit:
    """A bound on a metric. Give one of `mean`, `at_least` and `total`.

    Attributes:
        mean: The most that the metric's mean for each decision may be. A plain number means this.
        at_least: The least that its mean may be.
        total: The most that it may add up to over the decisions of each period.
        per: The length of that period, as a timedelta or in seconds. A campaign takes none.
        start: When any one period starts. By default the first decision starts one.
    """

    mean: float | None = None
    at_least: float | None = None
    total: float | None = None
    per: timedelta | float | None = None
    start: Time | None = None

    def __repr__(self) -> str:
        values = ((field.name, getattr(self, field.name)) for field in fields(self))
        given = (f"{name}={value!r}" for name, value in values if value is not None)
        return f"Limit({', '.join(given)})"


Metrics: TypeAlias = Mapping[str, Literal["rate", "amount"]]
Goal: TypeAlias = str | Mapping[str, float]
Limits: TypeAlias = Mapping[str, float | Limit]
Reward: TypeAlias = float | Mapping[str, float]


@dataclass(frozen=True)
class LimitStatus:
    """How one limit stands.

    Attributes:
        period: When the present period starts and ends, in seconds, if the limit is a total.
        decisions: Those in that period or, for a mean, since the limit was set.
        spent: The sum of their metric so far.
        expected: What those with open windows are expected to add.
        budget: What the limit lets the two add up to.
        price: What the limit costs at the margin: the goal that one more unit of room would gain.
            It is 0 while the limit does not bind.
        can_be_met: False if no choice of arms can keep it. What comes closest is served.
    """

    metric: str
    limit: float | Limit
    period: tuple[float, float] | None
    decisions: float
    spent: float
    expected: float
    budget: float
    price: float
    can_be_met: bool


def by_metric(name: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, Mapping):
        raise wrong_type(name, "a mapping from metrics' names", given)
    for metric in given:
        if not isinstance(metric, str):
            raise wrong_type(f"a metric's name in {name}", "a string", metric)
    return dict(given)


def plain_reward(given: Any) -> float | dict[str, float]:
    """For a reward that the native module cannot read. A row of a frame is a mapping too."""
    if hasattr(given, "keys") and not isinstance(given, Mapping):
        given = dict(given)
    if not isinstance(given, Mapping):
        return real("reward", given)
    return {name: real(name, value) for name, value in by_metric("the reward", given).items()}


def read_limit(found: Any) -> float | Limit:
    if not isinstance(found, dict):
        return float(found)
    per = timedelta(seconds=found["per"]) if "per" in found else None
    return build(Limit, found | {"per": per})


def read_status(found: dict[str, Any]) -> LimitStatus:
    period = found["period"] and tuple(found["period"])
    return build(LimitStatus, found | {"limit": read_limit(found["limit"]), "period": period})
