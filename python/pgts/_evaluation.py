"""What a fixed policy would have earned on a log, and whether that beats another."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, Unpack, overload

from pgts import _native
from pgts._arguments import Seed, as_seed, flag, wrong_type
from pgts._bandit import Bandit
from pgts._batches import Id
from pgts._display import Records, build, records
from pgts._frames import Table
from pgts._log_reading import LogOptions, reading
from pgts._log_results import (
    FactorResult,
    Found,
    MetricContrast,
    Rate,
    Result,
    read_factors,
    read_metrics,
    unpacked,
)
from pgts._logs import Model, as_bandit
from pgts._metrics import Metrics
from pgts._plain import arm_id


@dataclass(frozen=True)
class Always:
    """The policy that always shows one arm, for `evaluate`."""

    arm: Id


@dataclass(frozen=True)
class Column:
    """A policy that is written in a column of the log, for `evaluate`.

    Attributes:
        holds: "choices" if each cell is the arm that the policy would have shown, or
            "probabilities" if it is the policy's probability of the arm that was shown. By default
            the values tell which.
    """

    name: str
    _: KW_ONLY
    holds: Literal["choices", "probabilities"] | None = None


Target: TypeAlias = Model | Always | Column | Literal["uniform", "logged"]


@dataclass(frozen=True)
class Paired:
    """What a policy earns, what the other earns, and the difference, in one slot or in all."""

    slot: int | None
    estimate: Rate
    baseline: Rate
    difference: Rate


@dataclass(frozen=True)
class Calibration:
    """Events with alike predictions: their mean, and the mean reward with its 95% interval."""

    predicted: float
    observed: float
    low: float
    high: float
    events: float


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """The result of `evaluate`.

    Attributes:
        events, skipped: The events in use, and the bad rows that were skipped on request.
        ips, snips, dr: The inverse propensity, self-normalised and doubly robust estimates.
        logged: What the log's own policy earned.
        effective_sample_size: How many events of the policy's own would be as precise.
        mean_weight: The mean importance weight, which should be near 1.
        unsupported: The policy's mean probability of arms to which the log gives none.
        policy, against: The names of the two policies.
        baseline, difference: What the second earns, and how much more the first does.
        verdict, conclusion: "better", "worse" or "undecided", and the same as a sentence.
        events_needed: About how many events would settle an undecided verdict.
        direct: On request, the model's own prediction, which the log's rewards do not check.
        slots, ranking: For a log of rankings, the figures of each slot and of the whole, which
            the verdict goes by.
        metrics: Each metric under both policies. The other figures are then of their goal.
        chained: Whether a slot's reward was allowed to depend on the slots above it.
        factors: For a layout, what the log's own pages earned with each option.
        log_loss, constant_log_loss, calibration: How well a model predicts the log's rewards.
        warnings: Reasons to doubt the estimates.
    """

    events: int
    skipped: int
    ips: Rate
    snips: Rate
    dr: Rate
    logged: Rate
    effective_sample_size: float
    mean_weight: float
    unsupported: float
    policy: str
    against: str
    baseline: Rate
    difference: Rate
    verdict: Literal["better", "worse", "undecided"]
    conclusion: str
    events_needed: int | None
    direct: float | None
    slots: Records[Paired]
    ranking: Paired | None
    metrics: Records[MetricContrast]
    chained: bool
    factors: Records[FactorResult]
    log_loss: float | None
    constant_log_loss: float | None
    calibration: Records[Calibration]


@dataclass(frozen=True)
class Policy:
    kind: str
    text: str = ""
    model: bytes | None = None
    known: tuple[str, ...] = ()
    metrics: Metrics | None = None


@dataclass(frozen=True)
class Question:
    policy: Policy
    against: Policy
    name: str | None
    direct: bool
    seed: int

    def known(self) -> list[str]:
        """The features of the models' contexts."""
        return [*self.policy.known, *self.against.known]

    def options(self, given: LogOptions) -> LogOptions:
        """How to read the log. Its metrics are by default those of the first model."""
        model, how = self.policy if self.policy.model else self.against, given.copy()
        if model.metrics and how.get("metrics") is None:
            how["metrics"] = model.metrics
        return how

    def needed(self) -> list[str]:
        """The columns that hold policies."""
        both = (self.policy, self.against)
        return [each.text for each in both if each.kind in ("column", "choices", "probabilities")]


def _policy(name: str, given: Target) -> Policy:
    if isinstance(given, Always):
        return Policy("always", arm_id(given.arm))
    if isinstance(given, Column):
        if given.holds not in (None, "choices", "probabilities"):
            raise ValueError(f"holds must be 'choices' or 'probabilities', not {given.holds!r}")
        return Policy(given.holds or "column", given.name)
    if isinstance(given, str) and given in ("uniform", "logged"):
        return Policy(given)
    if not isinstance(given, Bandit | str | os.PathLike):
        raise wrong_type(name, 'a Bandit, a model file, Always, Column or "uniform"', given)
    model = as_bandit(name, given)
    known, metrics = tuple(_native.context_names(model)), model.settings.metrics
    return Policy("model", model=model.to_bytes(), known=known, metrics=metrics)


def question(
    policy: Target, against: Target, direct: bool, seed: Seed, name: str | None = None
) -> Question:
    both = _policy("policy", policy), _policy("against", against)
    return Question(*both, name, flag("direct", direct), as_seed(seed))


def read_evaluation(shown: Found) -> Evaluation:
    def rates(fields: Mapping[str, Any], *names: str) -> dict[str, Rate]:
        unknown = dict.fromkeys(("value", "low", "high"))
        return {name: build(Rate, fields[name] or unknown) for name in names}

    def paired(fields: Mapping[str, Any]) -> Paired:
        return Paired(fields.get("slot"), **rates(fields, "estimate", "baseline", "difference"))

    found = unpacked(shown)
    prediction = found["prediction"] or {}
    found |= rates(found, "ips", "snips", "dr", "logged", "baseline", "difference")
    found |= {name: prediction.get(name) for name in ("log_loss", "constant_log_loss")}
    found["calibration"] = records(Calibration, prediction.get("calibration", ()))
    found["slots"] = Records(Paired, map(paired, found["slots"]))
    found["ranking"] = found["ranking"] and paired(found["ranking"])
    return build(
        Evaluation, found | {"metrics": read_metrics(found), "factors": read_factors(found)}
    )


@overload
def evaluate(
    log: Table,
    policy: Target,
    *,
    against: Target = ...,
    direct: bool = ...,
    seed: Seed = ...,
    **options: Unpack[LogOptions],
) -> Evaluation: ...
@overload
def evaluate(
    log: Table,
    policy: list[Target],
    *,
    against: Target = ...,
    direct: bool = ...,
    seed: Seed = ...,
    **options: Unpack[LogOptions],
) -> list[Evaluation]: ...
@overload
def evaluate(
    log: Table,
    policy: Mapping[str, Target],
    *,
    against: Target = ...,
    direct: bool = ...,
    seed: Seed = ...,
    **options: Unpack[LogOptions],
) -> dict[str, Evaluation]: ...
def evaluate(
    log: Table,
    policy: Target | list[Target] | Mapping[str, Target],
    *,
    against: Target = "logged",
    direct: bool = False,
    seed: Seed = 1,
    **options: Unpack[LogOptions],
) -> Evaluation | list[Evaluation] | dict[str, Evaluation]:
    """Estimate what a fixed policy would have earned on a log, as `pgts evaluate` does.

    Args:
        log: A frame or a file, or a list of them in order of time. It needs propensities.
        policy: A `Bandit`, which is not changed, a model file, an `Always`, a `Column` or
            "uniform". A list of these, or a mapping from names to them, gives the same of results.
        against: The policy to compare with. By default, the one that made the log.
        direct: Whether to give a model's own prediction too, which needs no propensities.
        seed: The seed of the doubly robust estimate's reward model.
        options: How to read the log: see `LogOptions`.
    """

    def run(each: Target, name: str | None = None) -> Evaluation:
        asked = question(each, against, direct, seed, name)
        read = reading(log, asked.options(options), asked.known(), asked.needed())
        return read_evaluation(_native.evaluate(read, asked))

    if isinstance(policy, Mapping):
        return {name: run(each, name) for name, each in policy.items()}
    return [run(each) for each in policy] if isinstance(policy, list) else run(policy)
