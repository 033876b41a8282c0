"""What replaying a log and inspecting a model give."""

import json
import math
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from pgts._display import Library, Page, Records, Shown, build, records
from pgts._insight import Levels, Motion

# A result as JSON, its description, its table and its report.
Found: TypeAlias = tuple[str, str, list[list[str]], str]


@dataclass(frozen=True)
class Rate:
    """A mean reward and its 95% interval. The value is NaN if no event bears on it."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class MetricContrast:
    """One metric's mean for each decision under a policy, under the other, and the difference.

    Attributes:
        limit: Its limit for each decision. A total is spread over the log's traffic.
        keeps_limit: Whether the policy surely keeps or breaks that, or None if it is too close.
    """

    metric: str
    estimate: Rate
    baseline: Rate
    difference: Rate
    limit: float | None
    keeps_limit: bool | None


@dataclass(frozen=True)
class OptionResult:
    """What a page earns with one option, and by how much the factor's leader is ahead of that."""

    option: str
    reward: Rate
    behind: Rate


@dataclass(frozen=True)
class FactorResult:
    """A layout's factor, the option that clearly beats every other if one does, and all by rank."""

    factor: str
    winner: str | None
    options: Records[OptionResult] = field(repr=False)


def read_factors(found: dict[str, Any]) -> Records[FactorResult]:
    def options(factor: dict[str, Any]) -> Records[OptionResult]:
        rows = (with_rates(each, "reward", "behind") for each in factor["options"])
        return records(OptionResult, rows)

    return records(FactorResult, (each | {"options": options(each)} for each in found["factors"]))


def with_rates(fields: dict[str, Any], *names: str) -> dict[str, Any]:
    """The fields, with each of these made a `Rate` unless it is None."""
    return fields | {name: fields[name] and build(Rate, fields[name]) for name in names}


def read_metrics(found: dict[str, Any]) -> Records[MetricContrast]:
    rows = (with_rates(each, "estimate", "baseline", "difference") for each in found["metrics"])
    return records(MetricContrast, rows)


@dataclass(frozen=True)
class ReplayedPolicy:
    """One policy's results.

    Attributes:
        kept: The events on which it agreed with the log.
        reward_rate, low, high: Its mean reward on those, and the 95% interval for this run.
        relative: The rate as a multiple of a uniform choice's.
        seconds: The time spent choosing and learning.
        difference: Its rate less that of the log's own policy, with the 95% interval.
        verdict, conclusion: "better", "worse" or "undecided", and the same as a sentence.
        metrics: Each metric beside the log's own. The other figures are then of their goal.
    """

    name: str
    kept: int
    reward_rate: float
    low: float
    high: float
    relative: float
    seconds: float
    difference: Rate = field(repr=False)
    verdict: Literal["better", "worse", "undecided"]
    conclusion: str = field(repr=False)
    metrics: Records[MetricContrast] = field(repr=False)


@dataclass(frozen=True, repr=False, eq=False)
class Result(Shown):
    warnings: list[str]
    _summary: Page
    _report: str

    def _page(self) -> Page:
        return self._summary

    def save_report(self, path: str | os.PathLike[str]) -> None:
        """Write the result as an HTML page with charts."""
        Path(path).write_text(self._report, encoding="utf-8")


def unpacked(shown: Found) -> dict[str, Any]:
    """The result's fields, with those that every `Result` has."""
    text, description, table, report = shown
    found: dict[str, Any] = json.loads(text)
    found["skipped"] = found.get("log", {}).get("skipped")
    page = Page(description, table, found.get("warnings", []))
    return found | {"_summary": page, "_report": report}


@dataclass(frozen=True, repr=False, eq=False)
class Replay(Result):
    """The result of `replay`.

    Attributes:
        events, skipped: The events in use, and the bad rows that were skipped on request.
        policies: Each policy's results, by position or by name.
        uniform: The rate of a uniform choice, estimated from every event.
        seed: The seed that gives this result again, here or in `pgts replay`.
        logged: What the log's own policy earned.
        unsupported: The share of the arms on offer that the log never tried in their context.
        mean_weight: The mean importance weight of a uniform choice, which should be near 1.
        warnings: Reasons to doubt the result.
    """

    events: int
    skipped: int
    policies: Records[ReplayedPolicy]
    uniform: Rate
    seed: int
    logged: Rate
    unsupported: float
    mean_weight: float

    def to_frame(self, library: Library = "pandas") -> Any:
        """A pandas or Polars frame with one row for each policy."""
        return self.policies.to_frame(library)


@dataclass(frozen=True)
class ArmRate:
    """An arm's totals, and its posterior averaged over real contexts.

    Attributes:
        rate, value: The chance of a reward, and the expected reward.
        low, high: The 95% interval of the expected reward.
        chance_best: The chance that it would be the best arm, were everybody shown the same one.
        total: The sum of its rewards.
        share: The share of contexts in which it is best, or NaN if it was not among those compared.
        over_control: Its lead over the control, if one was named.
        metrics: The mean of each metric that it would give.
    """

    arm: str
    trials: float
    successes: float
    rate: float
    low: float
    high: float
    chance_best: float
    value: float = math.nan
    total: float = math.nan
    share: float = math.nan
    over_control: Rate | None = field(default=None, repr=False)
    metrics: dict[str, float] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Coefficient:
    """A posterior in log odds, for a category or for one standard deviation of a number.

    Attributes:
        arm: The arm whose own it is, or None if all arms share it.
        low, high: The 95% interval.
    """

    name: str
    arm: str | None
    mean: float
    sd: float
    low: float
    high: float


@dataclass(frozen=True)
class Importance:
    """How much one feature of the context matters to the choice.

    Attributes:
        changes: The share of contexts whose best arm changes when given another context's value.
        worth, low, high: The reward per decision that would be lost by choosing on those wrong
            values, with its 95% interval. That reaches 0 unless the feature clearly matters.
        curve: For each category or range, what the leading arms would earn from those who have it.
        groups: Each of the curve's keys in words, such as "30 < age ≤ 35" for the median 33.
    """

    feature: str
    changes: float
    worth: float
    low: float
    high: float
    curve: dict[float | str | None, dict[str, Rate]] = field(repr=False)
    groups: dict[float | str | None, str] = field(repr=False)


@dataclass(frozen=True)
class Segment:
    """A group of contexts, such as "device = ios and age ≤ 35", with its best arm.

    Attributes:
        share: Its share of all contexts.
        value: The best arm's expected reward there.
        gain, low, high: That arm's lead over the runner-up, with its 95% interval.
        agreement: The share of its contexts in which that arm is also the best one by one.
        over_control: That arm's lead over the control, if one was named.
        metrics: The mean of each metric under that arm.
    """

    description: str
    share: float
    arm: str
    value: float
    runner_up: str
    gain: float
    low: float
    high: float
    agreement: float
    over_control: Rate | None = field(repr=False)
    metrics: dict[str, float] = field(repr=False)


@dataclass(frozen=True, repr=False, eq=False)
class Inspection(Result):
    """The result of `inspect`.

    Attributes:
        conclusion: Which arm is best, for whom and by how much, in plain words.
        arms: The arms, highest expected reward first.
        shared: The coefficients that all arms share.
        own: Each arm's own coefficients, which add to those.
        importance: The features, by how much they change which arm wins.
        segments: Groups of contexts, each with its best arm.
        gain: What following the segments earns over the control, or else over the best single arm.
        factors: For a layout, each option on the best page. `arms` then has some of the pages.
        motion: How fast things change.
        levels: The busiest arms' rates over time.
        warnings: Signs that the pool is not to be trusted.
    """

    arms: Records[ArmRate]
    shared: Records[Coefficient]
    own: dict[str, Records[Coefficient]]
    importance: Records[Importance]
    segments: Records[Segment]
    conclusion: str
    gain: Rate | None
    factors: Records[FactorResult]
    motion: Motion
    levels: Records[Levels]
