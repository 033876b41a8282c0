"""Off-policy evaluation as a sum over partitions."""

from dataclasses import replace
from typing import Any, Unpack

from pgts import _native
from pgts._arguments import Seed
from pgts._evaluation import Evaluation, Target, question, read_evaluation
from pgts._frames import Frame
from pgts._log_reading import LogOptions, reading
from pgts.spark._logs import MAX_ARMS, add_up_log, portable, used_columns
from pgts.spark._partitions import SparkFrame, column


def evaluate(
    frame: SparkFrame,
    policy: Target,
    *,
    against: Target = "logged",
    direct: bool = False,
    seed: Seed = 1,
    **options: Unpack[LogOptions],
) -> Evaluation:
    """Estimate what a fixed policy would have earned on a log, as `pgts.evaluate` does.

    It reads the frame once if `arms` or `candidates` says which arms were on offer, and else twice.
    """
    asked = question(policy, against, direct, seed)
    known, needed = asked.known(), asked.needed()
    options = asked.options(options)
    rows, how = used_columns(frame, options, known, needed), portable(options)
    if not how.get("arms") and not how.get("candidates"):
        how["arms"] = _arms(rows, how.get("arm") or "arm")

    def sums(piece: Any) -> tuple[bytes | None, int]:
        return _native.evaluation_sums(reading(piece, how, known, needed), asked)

    total, skipped = add_up_log(rows, sums, _native.merge_sums)
    return replace(read_evaluation(_native.finish_evaluation(total, asked)), skipped=skipped)


def _arms(rows: SparkFrame, name: str) -> list[str]:
    """Every arm in the log, since one partition may lack some."""
    found = rows.select(column(name).alias("arm")).dropna().distinct().limit(MAX_ARMS + 1).toArrow()
    if len(found) > MAX_ARMS:
        raise ValueError(f"the log has over {MAX_ARMS:,} arms; name a column of candidates")
    return sorted({*_native.read_ids(Frame(found).select(["arm"]))})
