"""Replay and training from files or frames, and looking into a model."""

import os
import warnings
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, Literal, TypeAlias, Unpack, cast

from pgts import _native
from pgts._arguments import Seed, as_seed, count, real, strings, thread_count, wrong_type
from pgts._bandit import Bandit
from pgts._batches import ByArm, Id
from pgts._display import build, records
from pgts._frames import Table
from pgts._insight import Levels, read_motion
from pgts._log_reading import LogOptions, reading
from pgts._log_results import (
    ArmRate,
    Coefficient,
    Importance,
    Inspection,
    Rate,
    Replay,
    ReplayedPolicy,
    Segment,
    read_factors,
    read_metrics,
    unpacked,
    with_rates,
)
from pgts._plain import arm_id, by_arm
from pgts._settings import DEFAULT, PriorScales, Span

Model: TypeAlias = Bandit | str | os.PathLike[str]


class TrainOptions(LogOptions, total=False):
    """The `LogOptions`, and the settings of a new `Bandit`."""

    draws: int
    floor: float
    exploration: float
    max_rows: int
    half_life: Span | timedelta
    retire_after: Span | timedelta
    prior: PriorScales
    model: Literal["auto", "linear"]
    background: bool
    max_coefficients: int


def replay(
    log: Table,
    policies: str | Iterable[str] = ("pg-ts-pool", "uniform"),
    *,
    batch: int | str | timedelta = 1,
    min_propensity: float = 0.0,
    seed: Seed = None,
    threads: int | None = None,
    **options: Unpack[LogOptions],
) -> Replay:
    """Compare learning policies by replaying a log, as `pgts replay` does.

    Args:
        log: A frame or a file, or a list of them in order of time.
        policies: Such as ["pg-ts-pool", "laplace-ts:prior-sd=2", "uniform"].
        batch: Holds rewards back for a number of kept events, or for a time such as "10m".
        min_propensity: Lets through, and weights, all events with a propensity below this. It
            keeps more events than exact rejection sampling.
        seed: An integer or a NumPy generator. The number of threads changes no result.
        threads: By default, every core.
        options: How to read the log: see `LogOptions`.
    """
    specs = strings("policies", policies.split(",") if isinstance(policies, str) else policies)
    if isinstance(batch, timedelta):
        batch = f"{batch // timedelta(microseconds=1)}us"
    span = batch if isinstance(batch, str) else str(count("batch", batch, 1))
    settings = real("min_propensity", min_propensity), as_seed(seed), thread_count(threads)
    found = unpacked(_native.replay(reading(log, options), specs, span, *settings))
    played = (
        with_rates(policy, "difference")
        | {"relative": policy["relative"]["value"], "metrics": read_metrics(policy)}
        for policy in found["policies"]
    )
    found = with_rates(found, "uniform", "logged")
    return build(Replay, found | {"policies": records(ReplayedPolicy, played)})


def train(
    log: Table, start: Model | None = None, *, seed: Seed = None, **options: Unpack[TrainOptions]
) -> Bandit:
    """A new bandit that has learnt a log of events or of counts, as from `pgts train`.

    Args:
        log: A frame or a file, or a list of them in order of time.
        start: A `Bandit` or a model file whose settings and history to start from. It is not
            changed. By default, a new bandit.
        seed: An integer or a NumPy generator.
        options: How to read the log (see `LogOptions`), and any settings of the new bandit.
    """
    number = as_seed(seed)
    model, how = starting(start, number, options)
    read = reading(log, how, _native.context_names(model))
    trained, notes, _ = _native.train(read, model.to_bytes(), number)
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return Bandit.from_bytes(trained, resume=True)


def starting(start: Model | None, seed: int, options: TrainOptions) -> tuple[Bandit, LogOptions]:
    """The bandit that training starts from, and the options that are about the log."""
    names, of_log = vars(DEFAULT), LogOptions.__annotations__
    settings: dict[str, Any] = {n: v for n, v in options.items() if n in names and v is not None}
    how = cast(LogOptions, {n: v for n, v in options.items() if n in of_log or n not in names})
    if start is None:
        return Bandit(seed, **settings), how
    model = as_bandit("start", start)
    if scoring := {n: settings.pop(n) for n in ("metrics", "goal", "limits") if n in settings}:
        model = Bandit.from_bytes(model.to_bytes(), resume=True)
        model.configure(**scoring)
    how["metrics"] = model.settings.metrics or {}
    for name, value in settings.items():
        if name != "reward_window" and value != getattr(model.settings, name):
            raise ValueError(f"start has settings of its own, so {name}= cannot be given with it")
    return model, how


def inspect(model: Model, *, control: Id | None = None, prices: ByArm | None = None) -> Inspection:
    """What a `Bandit` or a model file has learnt, as `pgts inspect` shows it.

    Args:
        model: The bandit, which is not changed, or its file.
        control: An arm to set every arm and segment against, such as sending nothing.
        prices: Known costs, by arm, to take off the expected rewards.
    """
    given = {} if prices is None else by_arm("prices", prices)
    costs = [(arm, real("prices", price)) for arm, price in given.items()]
    rival = None if control is None else arm_id(control)
    found = unpacked(_native.inspect(as_bandit("model", model).to_bytes(), rival, costs))
    found = with_rates(found, "gain") | {"factors": read_factors(found)}
    for name in ("arms", "segments"):
        found[name] = [with_rates(each, "over_control") for each in found[name]]
    owned: dict[Any, list[Any]] = {}
    for coefficient in found["coefficients"]:
        owned.setdefault(coefficient["arm"], []).append(coefficient)
    curves = {curve["feature"]: _curve(curve) for curve in found["curves"]}
    for feature in found["importance"]:
        worth, curve = feature["worth"], curves.get(feature["feature"], {"curve": {}, "groups": {}})
        feature |= worth | {"worth": worth["value"]} | curve
    for segment in found["segments"]:
        segment |= segment["gain"] | {"value": segment["value"], "gain": segment["gain"]["value"]}
    kinds: dict[str, Any] = {"arms": ArmRate, "importance": Importance, "segments": Segment}
    found |= {name: records(kind, found[name]) for name, kind in kinds.items()}
    found |= {"motion": read_motion(found["motion"]), "levels": records(Levels, found["levels"])}
    found["shared"] = records(Coefficient, owned.pop(None, ()))
    found["own"] = {arm: records(Coefficient, own) for arm, own in owned.items()}
    return build(Inspection, found)


def _curve(curve: dict[str, Any]) -> dict[str, Any]:
    points = {
        level: {arm["arm"]: build(Rate, arm["points"][at]) for arm in curve["arms"]}
        for at, level in enumerate(curve["values"])
    }
    return {"curve": points, "groups": dict(zip(curve["values"], curve["groups"], strict=True))}


def as_bandit(name: str, model: Model) -> Bandit:
    if not isinstance(model, Bandit | str | os.PathLike):
        raise wrong_type(name, "a Bandit or the path of a model file", model)
    return model if isinstance(model, Bandit) else Bandit.load(model, resume=True)
