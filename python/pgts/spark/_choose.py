"""Deciding for every row of a Spark frame."""

import json
import warnings
from collections.abc import Iterator
from typing import Any, Unpack

from pgts import _campaign, _native
from pgts._arguments import wrong_type
from pgts._bandit import Bandit
from pgts._batches import Arms
from pgts._campaign import CampaignOptions, Plan, run
from pgts._frames import Piece
from pgts._logs import Model, as_bandit
from pgts.spark._partitions import Batches, SparkFrame, add_up, pieces, select
from pgts.spark._pricing import priced

# So many rows show whether the frame is like what the model has learnt from.
CHECKED_ROWS = 1000


def choose(
    frame: SparkFrame, bandit: Model, arms: Arms, id: str, **options: Unpack[CampaignOptions]
) -> SparkFrame:
    """Decide for every row, as `Bandit.choose_frame` does. The result is lazy, like any frame.

    Args:
        bandit: A `Bandit` or a model file. It decides as it is at the time of this call.
        id: A column of keys. A row's decision follows from its key and the seed alone, however the
            frame is partitioned and whichever tasks are retried.
        options: See `CampaignOptions`. A `capacity` is priced at once, and bad rows that are to be
            skipped are counted at once. Both take further passes over the frame.

    Returns:
        A Spark frame with the columns id, arm, propensity and model_version, and any that are kept.
    """
    import pyarrow
    from pyspark.sql.pandas.types import from_arrow_schema

    if not isinstance(id, str):
        raise wrong_type("id", "a column's name", id)
    model = as_bandit("bandit", bandit)
    # Spark gives each task one core.
    options.setdefault("threads", 1)
    plan, saved = _campaign.plan(model, arms, id, options), model.to_bytes()
    if plan.options.limits:
        raise ValueError("on Spark the model's own limits hold; give it others with configure")
    rows = select(frame, plan.options.columns(), _native.context_names(model))
    if id not in rows.columns:
        raise ValueError(f"the id {id!r} is a field of a struct; select it as a column first")
    if plan.options.capacities:
        plan = priced(rows, saved, plan, id)
    for note in _warnings(rows, saved, plan):
        warnings.warn(note, stacklevel=2)
    # The engine says which columns the result has, and of which types.
    empty = pyarrow.table(run(model, rows.limit(0).toArrow(), plan)[0])
    result = from_arrow_schema(empty.schema, prefer_timestamp_ntz=True)

    def decide(batches: Batches) -> Iterator[Any]:
        copy = Bandit.from_bytes(saved, resume=True)
        for piece in pieces(batches):
            yield from pyarrow.table(run(copy, Piece(piece), plan)[0]).to_batches()

    return rows.mapInArrow(decide, result)


def _warnings(rows: SparkFrame, saved: bytes, plan: Plan) -> list[str]:
    """What one machine would warn of. Rows that are skipped are counted over the whole frame."""

    def work(tables: Iterator[Any]) -> Iterator[bytes]:
        bandit = Bandit.from_bytes(saved, resume=True)
        for piece in tables:
            report = json.loads(run(bandit, Piece(piece), plan)[1])
            bad, notes = report["first_bad_row"], report["warnings"]
            # The last of them counts the bad rows of this piece alone.
            yield json.dumps([report["skipped"], bad, notes[:-1] if bad else notes]).encode()

    def add(first: bytes, second: bytes) -> bytes:
        a, b = json.loads(first), json.loads(second)
        return json.dumps([a[0] + b[0], a[1] or b[1], a[2] or b[2]]).encode()

    checked = rows if plan.options.skip_bad_lines else rows.limit(CHECKED_ROWS)
    skipped, bad, notes = json.loads(add_up(checked, work, add) or "[0, null, []]")
    return [*notes, *([f"skipped {skipped:,} bad rows; one was in {bad}"] if bad else [])]
