"""Training in passes: each partition summarises its rows under the present model."""

import json
import warnings
from typing import Any, Unpack

from pgts import _native
from pgts._arguments import Seed, as_seed, count
from pgts._bandit import Bandit
from pgts._frames import Piece
from pgts._log_reading import LogOptions, reading
from pgts._logs import TrainOptions, starting
from pgts.spark._logs import add_up_log, count_by_arm, portable, used_columns
from pgts.spark._partitions import SparkFrame, column, on_one_executor

# The first model is trained on about this many rows, in one executor.
SAMPLE_ROWS = 200_000
# A rare arm gets up to this many more, so that the first model knows every arm.
ROWS_OF_AN_ARM = 50
# Passes end when one lowers the log loss by less than this share.
TOLERANCE = 5e-4
# An arm or a value that the sample lacks is learnt in the second pass, and judged in the third.
MIN_PASSES = 3


def train(
    frame: SparkFrame, *, seed: Seed = 1, max_passes: int = 20, **options: Unpack[TrainOptions]
) -> Bandit:
    """A new bandit that has learnt a log, as from `pgts.train`. It can go on learning anywhere.

    A log of up to 200,000 rows is learnt in one executor, as on one machine. For a longer
    one a sample is, and then all rows are summarised in passes, until the model has settled.

    Args:
        seed: An integer or a NumPy generator.
        max_passes: The most passes to make. It warns if the model has not settled by then.
        options: How to read the log (see `LogOptions`), and any settings of the new bandit.
    """
    number, max_passes = as_seed(seed), count("max_passes", max_passes, 1)
    start, given = starting(None, number, options)
    rows, how = used_columns(frame, given, ()), portable(given)
    for span in (start.settings.half_life, start.settings.retire_after):
        if span is not None and span.unit == "events":
            raise ValueError("a Spark frame has no order, so a span must be a time, not events")
    if not (counts := count_by_arm(rows, how)):
        raise ValueError("the log has no events")
    if (total := sum(counts.values())) <= SAMPLE_ROWS:
        bandit, notes, _ = _train_whole(rows, how, start, number)
    else:
        rare = min(ROWS_OF_AN_ARM, SAMPLE_ROWS / len(counts))
        counts.pop(None, None)
        shares = {arm: min(1.0, SAMPLE_ROWS / total + rare / n) for arm, n in counts.items()}
        sample = _sampled(rows, how, shares, number)
        first, early, weights = _train_whole(sample, how, start, number)
        bandit, notes = _refined(first, rows, how, max_passes, (weights, SAMPLE_ROWS / total))
        # The passes count the bad rows of the whole log.
        notes += [f"in a sample of the log: {n}" for n in early if not n.startswith("skipped ")]
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return bandit


def _sampled(rows: SparkFrame, how: LogOptions, shares: dict[Any, float], seed: int) -> SparkFrame:
    """A row's chance depends only on its arm, which leaves every rate as it is."""
    arm = column(how.get("arm") or "arm").cast("string")
    # A task that is retried after a shuffle meets its rows in another order.
    return rows.sortWithinPartitions(_fingerprint(rows)).sampleBy(arm, shares, seed % 2**31)


def _fingerprint(rows: SparkFrame) -> Any:
    from pyspark.sql import functions

    # Spark hashes no map, and a hash passes over a null, so nulls in two columns would look alike.
    cells = (functions.to_json(column(n)) if "map<" in t else column(n) for n, t in rows.dtypes)
    return functions.xxhash64(*(part for cell in cells for part in (cell.isNull(), cell)))


def _train_whole(
    rows: SparkFrame, how: LogOptions, start: Bandit, seed: int
) -> tuple[Bandit, list[str], str]:
    """The bandit, its warnings, and the weights that the rows needed."""
    saved = start.to_bytes()

    def work(table: Any) -> bytes:
        trained, *found = _native.train(reading(Piece(table), how), saved, seed)
        return json.dumps(found).encode() + b"\n" + trained

    # An order that follows from the rows alone gives one model, however they were partitioned.
    if (result := on_one_executor(rows, [_fingerprint(rows)], work)) is None:
        raise ValueError("the log has no events")
    found, _, trained = result.partition(b"\n")
    notes, weights = json.loads(found)
    return Bandit.from_bytes(trained, resume=True), notes, weights


def _refined(
    first: Bandit, rows: SparkFrame, how: LogOptions, max_passes: int, weights: tuple[str, float]
) -> tuple[Bandit, list[str]]:
    model, losses = first.to_bytes(), [float("inf")]

    def summarise(piece: Any) -> tuple[bytes | None, int]:
        return _native.summarise(reading(piece, how), model, *weights)

    notes = [f"the model had not settled after {max_passes} passes; raise max_passes"]
    for passes in range(1, max_passes + 1):
        summary, skipped = add_up_log(rows, summarise, _native.merge_summaries)
        model, loss = _native.with_summary(model, summary)
        if passes >= MIN_PASSES and abs(losses[-1] - loss) <= TOLERANCE * loss:
            notes = []
            break
        losses.append(loss)
    notes += [f"skipped {skipped:,} bad rows"] if skipped else []
    return Bandit.from_bytes(model, resume=True), notes
