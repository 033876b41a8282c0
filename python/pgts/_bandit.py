"""The bandit to deploy."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import Any, Literal, Self, Unpack

from numpy.typing import ArrayLike

from pgts import _campaign, _insight, _native
from pgts._arguments import Seed, Time, as_seed, count, flag, real, seconds, strings
from pgts._batches import (
    Arms,
    ByArm,
    Features,
    Id,
    Names,
    Roles,
    read_decisions,
    read_rewards,
    reward_columns,
    rows_by_slot,
)
from pgts._campaign import CampaignOptions
from pgts._display import Records
from pgts._frames import Frame, Table
from pgts._insight import Comparison, Diagnostics, Estimate, Explanation, Levels, Totals
from pgts._metrics import Goal, Limits, Metrics
from pgts._native import Decision, Layout
from pgts._plain import arm_ids
from pgts._settings import DEFAULT, PriorScales, Settings, Span, from_native, to_native

if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_native.before_fork,
        after_in_parent=_native.after_fork_in_parent,
        after_in_child=_native.after_fork_in_child,
    )


class Bandit(_native.Bandit):
    """A contextual bandit for clicks or amounts, with exact propensities.

    Learning refreshes a pool of draws from the posterior. A decision picks one draw and serves its
    best arm, so the share of the pool under which an arm wins is exactly its probability.

    Threads may share a bandit: deciding never waits for learning. A copy, whether made by `load`,
    `pickle`, `copy` or `fork`, gets a new random stream. A call that is refused changes nothing.

    Args:
        seed: An integer or a NumPy generator.
        draws: The size of the pool. Probabilities come in steps of one over this.
        floor: The share of decisions made uniformly at random. Above 0, every arm has some
            probability, so that any policy can later be evaluated on the log.
        exploration: Shrinks the draws toward the mode. 1 is exact Thompson sampling.
        max_rows: The most distinct rows to keep exactly. Others go into an approximate summary.
        half_life: The age at which an event counts half. By default nothing is forgotten.
        retire_after: How long an arm may go without an event. By default arms stay for good.
        prior: Fixed scales for the prior, which make the model "linear".
        model: "auto", the default, finds curves and learns its own scales. "linear" does neither.
        outcome: "rate" for rewards from 0 to 1, or "amount" for any amount. A loss is negative.
        reward_window: How long a decision that was `shown` waits for its `reward`.
        background: Whether refreshes run on a thread of their own, beside `learn`.
        max_coefficients: The most coefficients to keep, past which the least useful leave.
        metrics: What is measured of each decision: each name's "rate" or "amount". By default
            there is one, "reward", of the `outcome`.
        goal: The metric to get the most of, or a weight for each of some.
        limits: For some metrics, the most that their mean for each decision may be, or a `Limit`.
    """

    def __init__(
        self,
        seed: Seed = None,
        *,
        draws: int = DEFAULT.draws,
        floor: float = DEFAULT.floor,
        exploration: float = DEFAULT.exploration,
        max_rows: int = DEFAULT.max_rows,
        half_life: Span | timedelta | None = None,
        retire_after: Span | timedelta | None = None,
        prior: PriorScales | None = None,
        model: Literal["auto", "linear"] | None = None,
        outcome: Literal["rate", "amount"] = DEFAULT.outcome,
        reward_window: timedelta | float | None = None,
        background: bool = DEFAULT.background,
        max_coefficients: int = DEFAULT.max_coefficients,
        metrics: Metrics | None = None,
        goal: Goal | None = None,
        limits: Limits | None = None,
    ) -> None:
        _native.start(self, to_native(locals()), as_seed(seed))

    def choose_batch(
        self,
        arms: Arms | Layout,
        contexts: Table,
        *,
        k: int = 1,
        distinct: str | None = None,
        values: ByArm | None = None,
        prices: ByArm | None = None,
        time: str | Time | None = None,
        categorical: Names = (),
        min_share: ByArm | None = None,
        max_share: ByArm | None = None,
    ) -> list[Decision]:
        """Call `choose` for each row of a frame, a matrix or a list of mappings.

        Every column is a feature, except one that `time` names. A null or NaN is absent.
        `categorical` names the columns of numbers that are codes.
        """
        frame = Frame(contexts, "contexts")
        timed = [time] if isinstance(time, str) else []
        table = frame.select([*frame.names, *timed], strings("categorical", categorical))
        names = [name for name in frame.names if name not in timed]
        rules = values, min_share, max_share, prices
        return _native.choose_batch(
            self, arms, rules, (count("k", k), distinct), table, names, time
        )

    def choose_frame(
        self, arms: Arms, frame: Table, id: str | None = None, **options: Unpack[CampaignOptions]
    ) -> Any:
        """Decide for every row of a frame or a file, on every core, with no object for a row.

        Args:
            id: A column of keys. A row's decision follows from its key and the seed, wherever the
                row stands. Without one, the key is the row's number from 0.
            options: Eligible arms, values, capacities and more: see `CampaignOptions`.

        Returns:
            An Arrow table with the columns id, arm, propensity and model_version, in the frame's
            order. It is a `pyarrow.Table` if PyArrow is installed. Either way Polars and DuckDB
            read it. Its schema's metadata "pgts" holds each arm's count and price, as JSON.
        """
        return _campaign.choose_frame(self, frame, _campaign.plan(self, arms, id, options))

    def learn_batch(
        self,
        decisions: Iterable[Decision],
        rewards: ArrayLike | Table,
        arms: Iterable[Id | None] | None = None,
    ) -> None:
        """As `learn` for each decision, with at most one refresh. All are learnt, or none.

        With `metrics`, `rewards` is a frame with a column for each, or a list of mappings. For
        rankings, each row may be a list with a reward for each slot.
        """
        made, has_metrics = read_decisions(decisions), self.settings.metrics is not None
        if arms is None and (rows := rows_by_slot(rewards)) is not None:
            _native.learn_slots(self, made, rows)
        else:
            _native.learn_batch(self, made, *read_rewards(len(made), rewards, arms, has_metrics))

    def observe_batch(
        self,
        log: Table,
        *,
        arm: str = "arm",
        successes: str | Names | None = None,
        trials: str | None = None,
        context: Names = (),
        features: Names = (),
        slot: str | None = None,
        time: str | Time | None = None,
        categorical: Names = (),
        total: str | None = None,
        propensity: str | None = None,
        unit: str | None = None,
    ) -> None:
        """As `observe` for each row of a frame, with at most one refresh. All are learnt, or none.

        Each argument names the column, or the columns, that hold that argument of `observe`.
        Other columns are left out. `categorical` names the columns of numbers that are codes.
        `successes` is "reward" by default. With `metrics` it names those that have a column, by
        default all.
        """
        sides = strings("context", context), strings("features", features)
        rewards = reward_columns(successes, self.settings.metrics)
        roles = Roles(arm, rewards, trials, total, slot, time, *sides, propensity, unit)
        codes, ids = strings("categorical", categorical), [arm] if unit is None else [arm, unit]
        _native.observe_batch(self, Frame(log, "the log").select(roles.names(), codes, ids), roles)

    def refresh(self, time: Time | None = None) -> None:
        """Redraw the whole pool now. With a `time`, first let time pass until then."""
        _native.refresh(self, None if time is None else seconds(time))

    def retire(self, arms: Id | Iterable[Id]) -> None:
        """Refresh, and drop these arms' histories. What they taught about shared features stays."""
        _native.retire(self, arm_ids("arms", arms))

    def upgrade(self) -> None:
        """Move a "linear" model, such as an earlier release's, to "auto". It forgets nothing."""
        _native.upgrade(self)

    def configure(
        self,
        *,
        metrics: Metrics | None = None,
        goal: Goal | None = None,
        limits: Limits | None = None,
    ) -> None:
        """Replace the settings that are given, with no retraining. `limits={}` lifts all limits."""
        _native.configure(self, to_native(locals()))

    def of_metric(self, metric: str) -> Self:
        """A copy whose one reward is this metric, with no limits, to `predict` by."""
        copy = type(self).__new__(type(self))
        _native.of_metric(self, metric, copy)
        return copy

    def predict(
        self,
        arms: Arms,
        context: Features | None = None,
        *,
        values: ByArm | None = None,
        level: float = 0.95,
    ) -> Records[Estimate]:
        """Each arm's rate, with its central interval at `level` and its chance of being best."""
        rows = _native.predict(self, (arms, context, values, None), real("level", level))
        return Records(Estimate, (Estimate(arm, *numbers) for arm, numbers in rows))

    def compare(
        self,
        arms: Arms | Layout,
        context: Features | None = None,
        *,
        by: str | None = None,
        metric: str | None = None,
        values: ByArm | None = None,
        prices: ByArm | None = None,
    ) -> Comparison:
        """Say whether one arm has won, and whether a test can stop. It may be read at any time.

        For a `Layout`, `by` names the factor whose options are compared. With a `metric`, arms are
        compared by that and not by the goal, or by its negative if less of it is better.
        """
        question = (arms, context, values, prices)
        return _insight.read_comparison(_native.compare(self, question, by, metric))

    def explain(
        self,
        arms: Arms | Decision,
        context: Features | None = None,
        *,
        values: ByArm | None = None,
        prices: ByArm | None = None,
    ) -> Explanation:
        """Split the best arm's lead over the runner-up, in this context, by feature.

        Given a decision, it explains the arm that was served, under today's model, and says
        whether that was served to explore.
        """
        if not isinstance(arms, Decision):
            found = _native.explain(self, (arms, context, values, prices))
        elif context is None and values is None and prices is None:
            found = _native.explain_decision(self, arms)
        else:
            raise TypeError("a decision has its own context, values and prices; pass it alone")
        return _insight.read_explanation(found)

    def diagnostics(self) -> Diagnostics:
        """The pool's state, odd features and rewards' delays. It waits for any running refresh."""
        return _insight.read_diagnostics(_native.diagnostics(self))

    def levels(self) -> Records[Levels]:
        """The busiest arms' rates at up to 256 evenly spread moments, oldest first."""
        return _insight.read_levels(_native.levels(self))

    def totals(self) -> Totals:
        """What has been learnt from. It waits for any refresh that is running."""
        return _insight.read_totals(_native.totals(self))

    @property
    def settings(self) -> Settings:
        """The bandit's settings."""
        return from_native(_native.settings(self))

    def reseed(self, seed: Seed = None) -> None:
        """Start a new random stream: that of `seed`, or one of its own."""
        _native.reseed(self, as_seed(seed))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which Rust reads too. `path` gets all of it or stays as it was."""
        _native.save(self, _path(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str], resume: bool = False) -> Self:
        """Read a model file. With `resume`, go on exactly as the saved bandit would have."""
        return cls._from(_native.resume, _path(path), resume)

    def to_bytes(self) -> bytes:
        """The content of a model file."""
        return _native.to_bytes(self)

    @classmethod
    def from_bytes(cls, data: bytes | bytearray | memoryview, resume: bool = False) -> Self:
        """As `load`, from memory."""
        return cls._from(_native.resume_from_bytes, bytes(memoryview(data)), resume)

    @classmethod
    def _from(cls, read: Callable[[Self, Any], None], source: str | bytes, resume: bool) -> Self:
        bandit = cls.__new__(cls)
        read(bandit, source)
        if not flag("resume", resume):
            bandit.reseed()
        return bandit

    def __reduce__(self) -> tuple[Callable[[bytes], Self], tuple[bytes], dict[str, Any]]:
        return type(self).from_bytes, (self.to_bytes(),), vars(self)

    def __repr__(self) -> str:
        settings = vars(self.settings).items()
        changed = (f"{name}={value!r}" for name, value in settings if value != vars(DEFAULT)[name])
        return f"{type(self).__name__}({', '.join(changed)})"


def _path(path: str | os.PathLike[str]) -> str:
    text = os.fsdecode(path)
    if "\0" in text:
        raise ValueError("the path holds a null character")
    return text
