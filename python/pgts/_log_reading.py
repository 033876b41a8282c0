"""From a user's log, as files or frames, to what the native module reads."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Any, Literal, TypeAlias, TypedDict

from pgts import _native
from pgts._arguments import Time, flag, real, seconds, strings, wrong_type
from pgts._batches import ByArm, Id
from pgts._frames import Frame, Selected, Table, as_path
from pgts._metrics import Goal, Limits, Metrics
from pgts._plain import arm_ids, by_arm
from pgts._settings import duration, finite, goal_of, limits_of, metrics_of

Source: TypeAlias = Path | Selected

_ROLES = (
    "arm",
    "reward",
    "propensity",
    "time",
    "trials",
    "slot",
    "page",
    "candidates",
    "unit",
    "group",
    "successes",
    "reward_time",
)
_LISTS = ("context", "categorical", "words")
_FLAGS = ("no_context", "assume_uniform", "any_order", "skip_bad_lines")
# Columns that play their role by their name alone, if the log has them.
_BY_NAME = ("propensity", "unit", "group")
_OF_CAMPAIGNS = ("id", "model_version", "eligible", "slot", "conditional")


class LogOptions(TypedDict, total=False):
    """How `replay`, `evaluate` and `train` read a log. Each is a flag of the command line too.

    Attributes:
        format: The format of files. A frame is a "table".
        arm, reward: The columns of the shown arm and of its reward: "arm" and "reward" by default.
        propensity: The column of the shown arm's probability: "propensity", if there is one.
        time: The column of the time.
        trials: A column of impressions. The reward is then a count.
        slot, page: The columns of a row's place in its ranking, from 0 or from 1, and of an id that
            the neighbouring rows of one ranking share.
        candidates: A column of lists of the arms on offer. Without it, every arm in the log.
        arms: Or the arms that were on offer in every event.
        unit: A column of visitors' ids. Intervals then allow for repeat visitors.
        group: The column that says whether a decision was held out.
        outcome: "amount" if rewards are amounts, such as money. By default, the model's, or "rate".
        successes: For amounts with `trials`, the column that counts the rewards other than 0.
        metrics, goal, limits: As for a `Bandit`, and by default the model's. Each metric has a
            column of its name. With `trials`, an amount also has one such as "cost_successes".
        prices: What showing some of the arms is known to cost.
        reward_time, reward_window: The column of when each reward came, and how long one may take.
            The log's last events, whose rewards may still come, are then not read as failures.
        context: The columns of the context. By default, those that the model knows.
        categorical: The columns of numbers that are codes.
        words: The columns of text to split into words.
        arm_features: A file or a frame with a row of features for each arm.
        since, until: The events to use: from the first time, and before the second.
        dates: How to read a time that the log leaves in doubt, such as 01/02/2024 or 45352.
        costs: For "vw" and "dsjson", the cost of no reward and of a full one.
        no_context: Whether to leave out the context.
        assume_uniform: Whether events with no propensity were uniform choices.
        any_order: Whether time may run backwards.
        skip_bad_lines: Whether to skip and count bad rows, in place of raising `ValueError`.
    """

    format: Literal["table", "jsonl", "yahoo", "vw", "dsjson"]
    arm: str
    reward: str
    propensity: str
    time: str
    trials: str
    slot: str
    page: str
    candidates: str
    arms: Iterable[Id]
    unit: str
    group: str
    outcome: Literal["rate", "amount"]
    successes: str
    metrics: Metrics
    goal: Goal
    limits: Limits
    prices: ByArm
    reward_time: str
    reward_window: timedelta | float
    words: str | Iterable[str]
    context: str | Iterable[str]
    categorical: str | Iterable[str]
    arm_features: Table
    since: str | date | Time
    until: str | date | Time
    dates: Literal["dmy", "mdy", "excel", "unix"]
    costs: tuple[float, float]
    no_context: bool
    assume_uniform: bool
    any_order: bool
    skip_bad_lines: bool


@dataclass(frozen=True)
class Reading:
    """A log, its table of arms, and the JSON of `pgts_data::logs::Options`."""

    sources: list[Source]
    arm_features: Source | None
    options: str


def reading(
    log: Table, options: LogOptions, known: Iterable[str] = (), needed: Iterable[str] = ()
) -> Reading:
    """A frame must have the `needed` columns, and may have a model's `known` features."""
    settings = checked(options)
    required, optional = columns(settings, known, needed)
    ids = [settings["arm"] or "arm", settings["unit"], settings["candidates"], *needed]
    ids += ["unit", "group"]

    def source(table: Table, name: str, is_log: bool) -> Source:
        if (path := as_path(table)) is not None:
            return path
        frame = Frame(table, name)
        codes = [name for name in settings["categorical"] if name in frame.names]
        if is_log:
            visitors = visitor_columns(frame.names)
            return frame.select(required, codes, [*ids, *visitors], [*optional, *visitors])
        return frame.select(frame.names, codes, ids)

    parts = log if _is_many(log) else [log]
    names = ["the log"] if len(parts) == 1 else [f"log {n + 1}" for n in range(len(parts))]
    sources = [source(part, name, True) for part, name in zip(parts, names, strict=True)]
    arms = options.get("arm_features")
    described = None if arms is None else source(arms, "arm_features", False)
    # Arrow does not say that a pandas `category` of numbers holds codes.
    frames = [table for table in (*sources, described) if isinstance(table, Selected)]
    coded = [name for frame in frames for name in frame.categorical]
    settings["categorical"] = [*dict.fromkeys([*settings["categorical"], *coded])]
    given = {name: value for name, value in settings.items() if value is not None}
    return Reading(sources, described, json.dumps(given))


def checked(options: LogOptions) -> dict[str, Any]:
    """The options as the engine takes them, apart from the table of arms."""
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if unknown := sorted(options.keys() - LogOptions.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    for name in (*_ROLES, "format", "dates", "outcome"):
        if not isinstance(given.get(name, ""), str):
            raise wrong_type(name, "a string", given[name])
    costs, window = given.get("costs"), given.get("reward_window")
    if costs is not None and not (isinstance(costs, Sequence) and len(costs) == 2):
        raise wrong_type("costs", "two numbers", costs)
    prices = by_arm("prices", given.get("prices", {}))
    return {
        **{name: given.get(name) for name in (*_ROLES, "dates", "outcome")},
        **{name: strings(name, given.get(name, ())) for name in _LISTS},
        **{name: flag(name, given.get(name, False)) for name in _FLAGS},
        **{name: _moment(given.get(name)) for name in ("since", "until")},
        "metrics": metrics_of("metrics", given.get("metrics", {})),
        "goal": goal_of("goal", given.get("goal", {})),
        "limits": limits_of("limits", given.get("limits", {})),
        "prices": {arm: finite("prices", price) for arm, price in prices.items()},
        "format": given.get("format", "table"),
        "arms": arm_ids("arms", given.get("arms", ())),
        "costs": None if costs is None else ",".join(str(real("costs", cost)) for cost in costs),
        "reward_window": None if window is None else duration("reward_window", window),
    }


def visitor_columns(names: Iterable[str]) -> list[str]:
    return [name for name in names if _native.is_visitor_column(name)]


def columns(
    settings: dict[str, Any], known: Iterable[str], needed: Iterable[str]
) -> tuple[list[str], list[str]]:
    """The columns that a log must have, and those that are read if it has them."""
    measured = [*settings["metrics"], *filter(None, [settings["reward"]])]
    measured += [f"{name}_successes" for name in measured]
    roles = {"arm": "arm"} | ({} if settings["metrics"] else {"reward": "reward"})
    roles |= {role: settings[role] for role in _ROLES if settings[role]}
    required = [*roles.values(), *settings["context"], *settings["words"], *needed]
    return required, [*_BY_NAME, *_OF_CAMPAIGNS, *settings["categorical"], *known, *measured]


def _is_many(log: Table) -> bool:
    """Whether this is a list of files or frames, and not one of rows."""
    is_part = isinstance(log, list | tuple) and len(log) > 0
    return is_part and (isinstance(log[0], str | os.PathLike) or hasattr(log[0], "columns"))


def _moment(time: str | date | Time | None) -> str | None:
    if isinstance(time, date) and not isinstance(time, datetime):
        return time.isoformat()
    return time if isinstance(time, str | None) else repr(seconds(time))
