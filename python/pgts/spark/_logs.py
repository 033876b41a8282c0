"""Reading a Spark frame as a log."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pgts._frames import Piece, as_path
from pgts._log_reading import LogOptions, checked, columns, visitor_columns
from pgts.spark._partitions import SparkFrame, add_up, collect, column, select

# The engine's own limit on the arms of one request.
MAX_ARMS = 100_000


def used_columns(
    frame: SparkFrame, options: LogOptions, known: Iterable[str], needed: Iterable[str] = ()
) -> SparkFrame:
    required, optional = columns(checked(options), known, needed)
    return select(frame, required, [*optional, *visitor_columns(frame.columns)])


def portable(options: LogOptions) -> LogOptions:
    """The options as an executor takes them, for a piece of the log in no order."""
    if options.get("reward_time") is not None:
        raise ValueError(
            "reward_time needs the whole log in one place; on Spark, leave out the decisions whose "
            "window is still open"
        )
    settings, how = checked(options), options.copy()
    how["context"], how["categorical"] = settings["context"], settings["categorical"]
    how["words"], how["arms"], how["any_order"] = settings["words"], settings["arms"], True
    arms = options.get("arm_features")
    if hasattr(type(arms), "mapInArrow"):
        how["arm_features"] = options["arm_features"].toArrow()
    elif as_path(arms) is not None:
        raise ValueError("executors may not see that file, so arm_features must be a frame")
    return how


def count_by_arm(rows: SparkFrame, how: LogOptions) -> dict[Any, int]:
    """Each arm's number of rows, by its id as Spark spells it. Rows with no arm are under None."""
    arm = column(how.get("arm") or "arm").cast("string")
    found = collect(rows.groupBy(arm).count().limit(MAX_ARMS + 1))
    if len(found) > MAX_ARMS:
        raise ValueError(f"the log has over {MAX_ARMS:,} arms")
    return {row[0]: row[1] for row in found}


def add_up_log(
    rows: SparkFrame,
    read: Callable[[Any], tuple[bytes | None, int]],
    merge: Callable[[bytes, bytes], bytes],
) -> tuple[bytes, int]:
    """The total of what `read` gives for each piece: a sum, if it has events, and its bad rows."""

    def packed(total: bytes | None, skipped: int) -> bytes:
        return skipped.to_bytes(8) + (total or b"")

    def work(pieces: Iterator[Any]) -> Iterator[bytes]:
        return (packed(*read(Piece(piece))) for piece in pieces)

    def add(first: bytes, second: bytes) -> bytes:
        a, b = first[8:], second[8:]
        skipped = int.from_bytes(first[:8]) + int.from_bytes(second[:8])
        return packed(merge(a, b) if a and b else a or b, skipped)

    result = add_up(rows, work, add)
    if result is None or len(result) == 8:
        raise ValueError("the log has no events that can be used")
    return result[8:], int.from_bytes(result[:8])
