"""Deciding for every row of a table."""

from __future__ import annotations

import importlib
import importlib.util
import json
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict

from pgts import _native
from pgts._arguments import Seed, as_seed, count, flag, strings, thread_count, wrong_type
from pgts._batches import Arms, ByArm, Names
from pgts._frames import Frame, Table, as_path
from pgts._metrics import Limits
from pgts._plain import by_arm
from pgts._settings import finite, limits_of

if TYPE_CHECKING:
    from pgts._bandit import Bandit


class CampaignOptions(TypedDict, total=False):
    """How `Bandit.choose_frame` and `pgts.spark.choose` decide, as the flags of `pgts choose` do.

    The context is the columns that the bandit has learnt from.

    Attributes:
        k: How many arms each row gets. The result then has a row for each slot, with the columns
            slot, from 0, and conditional, which is the propensity given the slots above.
        distinct: A feature of the arms that no two of a row's slots may share.
        eligible: A column of lists of the arms that each row may get. Or, for some of the arms,
            a column of booleans that says whether a row may get that arm.
        values: What a success is worth for each arm: a number, or a column's name.
        capacity: The most rows that some of the arms may get. Each is met by a price that is
            taken off the arm's expected reward, so that the rows which gain most get it.
        prices: Such prices, given and not searched for.
        limits: Bounds on what some of the bandit's metrics are expected to come to over these
            rows, in place of its own limits: a mean for each row, or a `Limit` with no period.
        draws: The size of a fresh pool for this table, whose probabilities are then finer.
        seed: With the row's id and the model, it fixes the row's decision. By default it is 0 if
            there is an id column, and otherwise comes from the bandit's random stream.
        keep: Columns to copy into the result.
        keep_context: Whether to copy the context's columns too.
        skip_bad_lines: Whether to leave out and count bad rows, in place of raising `ValueError`.
        threads: By default, every core.
    """

    k: int
    distinct: str
    eligible: str | Mapping[Any, str]
    values: Mapping[Any, float | str]
    capacity: Mapping[Any, int]
    prices: ByArm
    limits: Limits
    draws: int
    seed: Seed
    keep: Names
    keep_context: bool
    skip_bad_lines: bool
    threads: int


@dataclass(frozen=True)
class Options:
    """`pgts_data::choose::Options`."""

    id: str | None
    seed: int
    k: int | None
    distinct: str | None
    eligible: str | None
    eligible_if: dict[str, str]
    values: dict[str, str]
    capacities: dict[str, int]
    prices: dict[str, float]
    limits: dict[str, Any]
    draws: int | None
    keep: list[str]
    keep_context: bool
    skip_bad_lines: bool

    def columns(self) -> list[str]:
        roles = [name for name in (self.id, self.eligible) if name is not None]
        return [*roles, *self.eligible_if.values(), *self.values.values(), *self.keep]


@dataclass(frozen=True)
class Plan:
    arms: _native.Catalog
    options: Options
    threads: int


def plan(bandit: Bandit, arms: Arms, id: str | None, options: CampaignOptions) -> Plan:
    if unknown := sorted(options.keys() - CampaignOptions.__annotations__.keys()):
        raise TypeError(f"unexpected keyword argument {unknown[0]!r}")
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}

    def each(name: str, read: Callable[[str, Any], Any]) -> dict[str, Any]:
        return {arm: read(name, of) for arm, of in by_arm(name, given.get(name, {})).items()}

    values, has_lists = each("values", lambda _, of: of), isinstance(given.get("eligible"), str)
    fixed = {arm: 1.0 if isinstance(value, str) else value for arm, value in values.items()}
    catalog = _native.Catalog(arms, values=fixed or None)
    # Without keys every table has the same row numbers, so each needs a seed of its own.
    seed = given["seed"] if "seed" in given else _native.next_seed(bandit) if id is None else 0
    native = Options(
        id=None if id is None else _column("id", id),
        seed=as_seed(seed),
        k=count("k", given["k"], 1) if "k" in given else None,
        distinct=_column("distinct", given["distinct"]) if "distinct" in given else None,
        eligible=given["eligible"] if has_lists else None,
        eligible_if={} if has_lists else each("eligible", _column),
        values={arm: of for arm, of in values.items() if isinstance(of, str) and arm in catalog},
        capacities=each("capacity", count),
        prices=each("prices", finite),
        limits=limits_of("limits", given.get("limits", {})),
        draws=count("draws", given["draws"]) if "draws" in given else None,
        keep=strings("keep", given.get("keep", ())),
        keep_context=flag("keep_context", given.get("keep_context", False)),
        skip_bad_lines=flag("skip_bad_lines", given.get("skip_bad_lines", False)),
    )
    return Plan(catalog, native, thread_count(given.get("threads")))


def _column(name: str, given: Any) -> str:
    if not isinstance(given, str):
        raise wrong_type(name, "a column's name", given)
    return given


def run(bandit: Bandit, table: Table, how: Plan) -> tuple[_native.ArrowTable, str]:
    """The decisions, and a report of them as JSON."""
    options, known = how.options, _native.context_names(bandit)
    ids = [options.id, options.eligible]
    source = as_path(table) or Frame(table, "the frame").select(options.columns(), (), ids, known)
    given = json.dumps({name: of for name, of in vars(options).items() if of is not None})
    return _native.choose_frame(bandit, how.arms, source, given, how.threads)


def choose_frame(bandit: Bandit, table: Table, how: Plan) -> Any:
    decisions, summary = run(bandit, table, how)
    for note in json.loads(summary)["warnings"]:
        warnings.warn(note, stacklevel=3)
    if importlib.util.find_spec("pyarrow") is None:
        return decisions
    return importlib.import_module("pyarrow").table(decisions)
