"""Deciding for every row of a Spark frame."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Unpack

from pgts import _campaign, _native
from pgts._arguments import wrong_type
from pgts._bandit import Bandit
from pgts._batches import Arms
from pgts._campaign import CampaignOptions, Plan
from pgts._logs import Model, as_bandit
from pgts.spark._partitions import (
    Batches,
    SparkFrame,
    column,
    is_sampled,
    on_one_executor,
    pieces,
    select,
)

# The prices that meet capacities are found on about this many rows.
PRICED_ROWS = 200_000


def choose(
    frame: SparkFrame, bandit: Model, arms: Arms, id: str, **options: Unpack[CampaignOptions]
) -> SparkFrame:
    """Decide for every row, as `Bandit.choose_frame` does. The result is lazy, like any frame.

    Args:
        bandit: A `Bandit` or a model file. It decides as it is at the time of this call.
        id: A column of keys. A row's decision follows from its key and the seed alone, however the
            frame is partitioned and whichever tasks are retried.
        options: See `CampaignOptions`. A `capacity` is priced at once, on a sample.

    Returns:
        A Spark frame with the columns id, arm, propensity and model_version, and any that are kept.
    """
    import pyarrow
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    if not isinstance(id, str):
        raise wrong_type("id", "a column's name", id)
    model = as_bandit("bandit", bandit)
    # Spark gives each task one core.
    options.setdefault("threads", 1)
    plan, saved = _campaign.plan(model, arms, id, options), model.to_bytes()
    rows = select(frame, plan.options.columns(), _native.context_names(model))
    if plan.options.capacities:
        plan = _priced(rows, saved, plan, id)
    # The engine says which columns the result has, and of which types.
    empty = to_arrow_schema(rows.schema).empty_table()
    result = from_arrow_schema(pyarrow.table(_run(model, empty, plan)[0]).schema)

    def decide(batches: Batches) -> Iterator[Any]:
        copy = Bandit.from_bytes(saved, resume=True)
        for piece in pieces(batches):
            yield from pyarrow.table(_run(copy, piece, plan)[0]).to_batches()

    return rows.mapInArrow(decide, result)


def _run(bandit: Bandit, piece: Any, plan: Plan) -> tuple[Any, str]:
    """An error names its row by the key, since a place in a partition tells nothing."""
    try:
        return _campaign.run(bandit, piece, plan)
    except ValueError as error:
        if (found := re.match(r"row (\d+)(: .*)", str(error), re.S)) is None:
            raise
        key = piece[plan.options.id][int(found[1])].as_py()
        raise ValueError(f"the row whose {plan.options.id} is {key!r}{found[2]}") from None


def _priced(rows: SparkFrame, saved: bytes, plan: Plan, id: str) -> Plan:
    """The plan with prices in place of its capacities."""
    total, options = rows.count(), plan.options

    def price(sample: Any) -> bytes:
        share = sample.num_rows / total
        capacities = {arm: round(most * share) for arm, most in options.capacities.items()}
        scaled = replace(plan, options=replace(options, capacities=capacities))
        return _run(Bandit.from_bytes(saved, resume=True), sample, scaled)[1].encode()

    sample = rows.where(is_sampled([id], min(1, PRICED_ROWS / max(total, 1))))
    report = on_one_executor(sample, [column(id)], price)
    found = [] if report is None else json.loads(report)["arms"]
    prices = options.prices | {of["arm"]: of["price"] for of in found if of["price"]}
    return replace(plan, options=replace(options, capacities={}, prices=prices))
