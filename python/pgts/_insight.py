"""What a bandit believes, what it has seen, and how its last refresh went."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

from pgts._display import Page, Records, Shown, build, figure, records
from pgts._metrics import LimitStatus, read_status


@dataclass(frozen=True)
class Estimate:
    """The posterior of an arm's rate in one context, in the first slot.

    It comes from the pool before shrinking, so it is as coarse as the pool is small.

    Attributes:
        rate: The posterior mean.
        low, high: The central interval.
        chance_best: The chance that no other arm on offer has a higher rate times value.
        value: The expected reward. For amounts that is the mean amount, and `rate` is the chance
            of any.
        value_low, value_high: Its central interval.
    """

    arm: str
    rate: float
    low: float
    high: float
    chance_best: float
    value: float = math.nan
    value_low: float = math.nan
    value_high: float = math.nan


@dataclass(frozen=True)
class Delays:
    """How long rewards take to come.

    Attributes:
        curve: By an age in seconds, the share of the window's rewards that have come by then.
            Until one window has passed it ends early, and its shares are of those that came so far.
        missed: A rough share of all rewards that come after the window, once one has passed.
        rewards: How many rewards the curve rests on.
    """

    curve: dict[float, float] = field(repr=False)
    missed: float | None
    rewards: float


@dataclass(frozen=True)
class Motion:
    """How fast things change.

    Each figure is an effect's typical change over 10,000 trials, in log odds, so 0.1 is about a
    tenth of a small rate. It is 0 until the data show motion.

    Attributes:
        tide: Of the level that all arms share.
        arms: Of each arm's own level.
        tastes: Of an arm's own effects, for each feature of the context whose effects move.
        broken: The arms that are probably far from their usual level just now.
        age: If arms change with age: by an age in the bandit's trials, the change since it was new.
        sizes: For amounts, of the logarithm of an arm's mean sale, with what all arms share.
    """

    tide: float = 0.0
    arms: float = 0.0
    tastes: dict[str, float] = field(default_factory=dict, hash=False)
    broken: list[str] = field(default_factory=list, hash=False)
    age: dict[float, float] = field(default_factory=dict, hash=False)
    sizes: float = 0.0


@dataclass(frozen=True)
class Levels:
    """What the bandit believed of its busiest arms at one moment.

    Attributes:
        trials: How many had been learnt.
        time: In seconds, if the events had one.
        tide: What all arms gained then, in log odds.
        rates: Each arm's chance of a reward in the average context.
    """

    trials: float
    time: float | None
    tide: float
    rates: dict[str, float] = field(hash=False)


@dataclass(frozen=True)
class Diagnostics:
    """The state of the pool, and of the chains at the last full refresh.

    Attributes:
        pending_trials: Trials learnt since the last full refresh.
        rows: Distinct rows that are kept exactly.
        folded: Whether part of the history is in an approximate summary.
        coefficients: Shared coefficients and all arms' own.
        acceptance: Of the Hamiltonian steps. Below about 0.5, the draws lag the data.
        effective_draws: None, since each draw comes from a chain of its own. Watch `acceptance`.
        failure: Why the latest refresh failed, if it did. The last good pool then goes on serving.
        unknown_features: How many decisions, since this bandit was made or loaded, have had each
            feature that it has never learnt from. The arms' features are named as "arm.price".
        missing_features: How many have lacked each feature that nearly every event has had.
        waiting: The decisions that were `shown` and whose windows are open, or have just closed.
        delays: How long their rewards take, if there is a `reward_window`.
        motion: How fast things change.
        odd_features: How many decisions had a value of each feature that counted as absent.
        limits: How each limit stands, by its metric.
    """

    model_version: int
    pending_trials: float
    rows: int
    folded: bool
    coefficients: int
    acceptance: float
    effective_draws: float | None
    failure: str | None
    unknown_features: dict[str, int] = field(default_factory=dict, hash=False)
    missing_features: dict[str, int] = field(default_factory=dict, hash=False)
    waiting: int = 0
    delays: Delays | None = field(default=None, hash=False)
    motion: Motion = Motion()
    odd_features: dict[str, int] = field(default_factory=dict, hash=False)
    limits: dict[str, LimitStatus] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class ArmTotals:
    """One arm's part in the `Totals`."""

    arm: str
    trials: float
    successes: float
    total: float = math.nan


@dataclass(frozen=True)
class KnownFeature:
    """A feature whose type is settled.

    Attributes:
        categories: The values that the model keeps, or None for a number or a vector.
        length: A vector's length.
    """

    name: str
    categories: list[str] | None
    length: int | None = None


@dataclass(frozen=True, repr=False)
class Totals(Shown):
    """What a bandit has learnt from, without decay.

    Attributes:
        trials: Those of retired arms included.
        successes: The sum of their rewards or, for amounts, how many were not 0.
        total: The sum of their rewards or, with metrics, of the goal.
        metrics: The sum of each metric.
        period: The earliest and latest time passed in.
        arms: Each arm that is not retired, in the order first seen.
    """

    trials: float
    successes: float
    period: tuple[float, float] | None
    arms: Records[ArmTotals]
    context_features: Records[KnownFeature]
    arm_features: Records[KnownFeature]
    total: float = math.nan
    metrics: dict[str, float] = field(default_factory=dict, hash=False)

    def _page(self) -> Page:
        title = f"Trials: {figure(self.trials)}. Successes: {figure(self.successes)}."
        title += "" if self.total == self.successes else f" Total: {figure(self.total)}."
        return Page(title, self.arms._page().cells)


@dataclass(frozen=True)
class ComparedArm:
    """One arm in a `Comparison`.

    Attributes:
        rate, value: The chance of a reward, and the expected reward.
        value_low, value_high: The 95% interval of the expected reward.
        chance_best: The chance that it is the best arm. Its error is under 0.01, or about 0.02
            if it comes from the model.
        expected_loss: What keeping only this arm would cost in each decision, on average.
        trials: How often it has been shown.
    """

    arm: str
    rate: float
    value: float
    value_low: float
    value_high: float
    chance_best: float
    expected_loss: float
    trials: float


@dataclass(frozen=True, repr=False)
class Comparison(Shown):
    """The result of `Bandit.compare`.

    Attributes:
        winner: The arm that is really better than the others, if one is known to be. This stays
            trustworthy however often it is read, which a high `chance_best` does not.
        can_stop: Whether little is left to gain by testing on, with or without a winner.
        arms: By position or by id.
        basis: What the figures rest on: the decisions' probabilities, counts within blocks of
            time, or the model.
        warnings: What limits the test, such as an arm that has not been shown.
    """

    winner: str | None
    can_stop: bool
    arms: Records[ComparedArm]
    basis: Literal["randomised", "counts", "model"]
    warnings: list[str] = field(hash=False)

    def _page(self) -> Page:
        winner = "No arm has won." if self.winner is None else f"The winner is {self.winner}."
        stop = "The test can stop." if self.can_stop else "The test should go on."
        return Page(" ".join([winner, stop, *self.warnings]), self.arms._page().cells)


@dataclass(frozen=True)
class Contribution:
    """What one feature, of the context or else of the arms, adds to an `Explanation`'s lead."""

    feature: str
    of_context: bool
    lead: float


@dataclass(frozen=True, repr=False)
class Explanation(Shown):
    """The result of `Bandit.explain`.

    Attributes:
        arm, runner_up: The best arm in this context, or a decision's, and the best of the others.
            A lone arm has no runner-up.
        lead: How far the first is ahead: `base` plus all contributions. It is in log odds or, for
            amounts and arms with values, the log of the ratio of their expected rewards.
        base: The lead for the average visitor, if both arms had the same features.
        contributions: By position or by the feature's name.
        is_log: False where values may be negative, as with metrics or prices. Leads are then
            plain differences.
        explored: Whether a decision's arm was served to explore, as another was the favourite.
        held_out: Whether a holdout's rule made the decision.
    """

    arm: str
    runner_up: str | None
    lead: float
    base: float
    contributions: Records[Contribution]
    is_log: bool
    explored: bool
    held_out: bool

    def _page(self) -> Page:
        title = f"{self.arm} was served to explore. " if self.explored else ""
        title += f"The holdout's rule chose {self.arm}. " if self.held_out else ""
        title += (
            f"{self.arm} {'trails' if self.lead < 0 else 'leads'} {self.runner_up} by "
            f"{figure(abs(self.lead))}{' on a log scale' if self.is_log else ''}. "
            f"Of its lead, {figure(self.base)} is owed to no feature."
        )
        lone = f"{self.arm} is the only arm."
        return Page(lone if self.runner_up is None else title, self.contributions._page().cells)


def read_comparison(text: str) -> Comparison:
    found = json.loads(text)
    return build(Comparison, found | {"arms": records(ComparedArm, found["arms"])})


def read_explanation(text: str) -> Explanation:
    found = json.loads(text)
    parts = records(Contribution, found["contributions"])
    return build(Explanation, found | {"contributions": parts})


def read_diagnostics(text: str) -> Diagnostics:
    found = json.loads(text)
    if (delays := found["delays"]) is not None:
        curve = {point["age"]: point["share"] for point in delays["curve"]}
        found["delays"] = build(Delays, delays | {"curve": curve})
    found["limits"] = {limit["metric"]: read_status(limit) for limit in found["limits"]}
    return build(Diagnostics, found | {"motion": read_motion(found["motion"])})


def read_motion(found: dict[str, Any]) -> Motion:
    return build(Motion, found | {"age": dict(found["age"])})


def read_levels(text: str) -> Records[Levels]:
    return records(Levels, json.loads(text))


def read_totals(text: str) -> Totals:
    found = json.loads(text)
    kinds = {"arms": ArmTotals, "context_features": KnownFeature, "arm_features": KnownFeature}
    for name, kind in kinds.items():
        found[name] = Records(kind, (kind(*row) for row in found[name]))
    return Totals(**found | {"period": found["period"] and tuple(found["period"])})
