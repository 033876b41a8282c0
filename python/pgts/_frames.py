"""One view of pandas, Polars and Arrow tables, matrices, and columns or rows in plain Python.

None of those libraries is imported: a table is known by what it can do.
"""

import csv
import math
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgts._arguments import Floats, as_value, floats, seconds, since_epoch, wrong_type
from pgts._plain import as_dict

# A type for these would need their libraries.
Table: TypeAlias = Any


@dataclass(frozen=True)
class Column:
    """Numbers or, with `levels`, indices into the levels. Either way NaN is an absent value."""

    name: str
    values: Floats
    levels: list[str | bool] | None = None

    def cells(self) -> list[Any]:
        """Each row's number, string or boolean, or None."""
        levels = self.levels
        return [
            None if math.isnan(value) else value if levels is None else levels[int(value)]
            for value in self.values.tolist()
        ]


class Frame:
    """Named columns of one length. Those of a matrix are x0, x1 and so on."""

    def __init__(self, table: Table, name: str = "the table") -> None:
        self.name = name
        pairs, rows = _split(table, name)
        self._series = {str(label): series for label, series in pairs}
        if len(self._series) < len(pairs):
            label = Counter(str(label) for label, _ in pairs).most_common(1)[0][0]
            raise ValueError(f"column {label!r} comes twice in {name}")
        self.rows = rows

    @property
    def names(self) -> list[str]:
        return list(self._series)

    def series(self, name: str) -> Any:
        if not isinstance(name, str):
            raise wrong_type("a column's name", "a string", name)
        if name not in self._series:
            raise ValueError(f"{self.name} has no column {name!r}; it has {listed(self.names)}")
        return self._series[name]

    def numbers(self, name: str) -> Floats:
        return floats(f"column {name!r}", _vector(name, self.series(name)))

    def times(self, name: str) -> Floats:
        """Seconds since 1970."""
        series = self.series(name)
        # NumPy would get pandas's times with a zone as objects, one by one.
        is_zoned = hasattr(series, "iloc") and getattr(series.dtype, "tz", None) is not None
        array = _vector(name, series.dt.tz_convert(None) if is_zoned else series)
        if array.dtype.kind == "M":
            return since_epoch(array)
        if array.dtype != object:
            return self.numbers(name)
        cells = map(as_value, array)
        return np.array([math.nan if cell is None else seconds(cell) for cell in cells])

    def column(self, name: str, categorical: bool = False) -> Column:
        """Text and booleans are categories. So are numbers, if the caller or the type says so."""
        series = self.series(name)
        if hasattr(series, "iloc") and series.dtype.name == "category":
            return _coded(name, np.asarray(series.cat.codes), list(series.cat.categories), True)
        array = _vector(name, series)
        if array.dtype.kind in "iuf" and not categorical:
            return Column(name, floats(name, array))
        if array.dtype.kind in "mM":
            raise TypeError(f"column {name!r} holds times, which are not features")
        seen: dict[Any, int] = {}
        try:
            codes = [seen.setdefault(cell, len(seen)) for cell in array.tolist()]
        except TypeError:
            raise TypeError(f"column {name!r} holds lists or other collections") from None
        return _coded(name, np.array(codes, dtype=np.intp), list(seen), categorical)

    def columns(self, names: Iterable[str], categorical: Iterable[str] = ()) -> list[Column]:
        declared = {name for name in categorical if self.series(name) is not None}
        return [self.column(name, name in declared) for name in names]


def is_sparse(table: Table) -> bool:
    return hasattr(table, "tocsr")


def has_names(table: Table) -> bool:
    """Whether this is a table of named columns, and not a matrix."""
    if isinstance(table, list | tuple):
        return len(table) > 0 and isinstance(table[0], Mapping)
    if isinstance(table, np.ndarray):
        return table.dtype.names is not None
    return isinstance(table, Mapping) or hasattr(table, "columns")


def listed(names: list[str]) -> str:
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return ", ".join(map(repr, names[:12])) + more if names else "none"


@contextmanager
def as_file(table: Table) -> Iterator[tuple[Path, list[str]]]:
    """A file for the engine's table reader, and the columns that are known to be categories."""
    if isinstance(table, str | os.PathLike):
        # So that a missing file raises Python's usual error.
        Path(table).stat()
        yield Path(table), []
        return
    frame = Frame(table)
    columns = frame.columns(frame.names)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frame")
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(frame.names)
            writer.writerows(zip(*(map(_text, column.cells()) for column in columns), strict=True))
        texts = {c.name: [v for v in c.levels or () if isinstance(v, str)] for c in columns}
        try:
            yield path, [name for name in texts if texts[name]]
        except ValueError as error:
            if (place := re.match(rf"{re.escape(str(path))}(?:, line (\d+))?", str(error))) is None:
                raise
            # Row 0 is on line 2, unless some text takes several lines.
            row = int(place[1] or 0) - 2
            is_known = row >= 0 and not any("\n" in t for n in texts for t in [n, *texts[n]])
            where = f"the frame, row {row}" if is_known else "the frame"
            raise ValueError(where + str(error)[place.end() :]) from None


def _split(table: Table, name: str) -> tuple[list[tuple[Any, Any]], int]:
    """Each column with its label, and the number of rows."""
    if hasattr(table, "collect_schema") and not hasattr(table, "get_columns"):
        raise TypeError(f"{name} is a lazy frame; call its collect() first")
    if hasattr(table, "column_names"):
        return list(zip(table.column_names, table.columns, strict=True)), len(table)
    if hasattr(table, "get_columns"):
        return [(series.name, series) for series in table.get_columns()], len(table)
    if hasattr(table, "columns"):
        return list(table.items()), len(table)
    if is_sparse(table):
        table = table.toarray()
    if isinstance(table, np.ndarray) and table.dtype.names:
        return [(label, table[label]) for label in table.dtype.names], len(table)
    if isinstance(table, np.ndarray) and table.ndim == 2:
        matrix = np.asarray(table) if isinstance(table, np.matrix) else table
        return [(f"x{at}", series) for at, series in enumerate(matrix.T)], len(table)
    if isinstance(table, list | tuple):
        rows = [{} if row is None else as_dict(row) for row in table]
        labels = dict.fromkeys(label for row in rows for label in row)
        return [(label, [row.get(label) for row in rows]) for label in labels], len(rows)
    if not isinstance(table, Mapping):
        raise wrong_type(name, "a frame, a matrix, a mapping of columns or a list of rows", table)
    pairs = [(label, _vector(label, series)) for label, series in table.items()]
    lengths = sorted({len(series) for _, series in pairs}) or [0]
    if len(lengths) > 1:
        raise ValueError(f"the columns of {name} have from {lengths[0]} to {lengths[-1]} values")
    return list(table.items()), lengths[0]


def _vector(name: str, series: Any) -> NDArray[Any]:
    if isinstance(series, list | tuple):
        # NumPy would turn the numbers of a mixed list into text.
        return np.fromiter(series, dtype=object, count=len(series))
    array = np.array(series.tolist(), object) if np.ma.is_masked(series) else np.asarray(series)
    if array.ndim != 1:
        raise ValueError(f"column {name!r} must have one value in each row")
    return array


def _coded(name: str, codes: NDArray[np.intp], cells: list[Any], categorical: bool) -> Column:
    """The column in which row i holds `cells[codes[i]]`, or nothing if the code is -1."""
    values = [None if isinstance(v, float) and math.isnan(v) else v for v in map(as_value, cells)]
    present = [value for value in values if value is not None]
    for value in present:
        if not isinstance(value, str | int | float) and not categorical:
            raise wrong_type(f"column {name!r}", "numbers, strings or booleans", value)
    numbers = [value for value in present if not isinstance(value, str | bool)]
    if not categorical and len(numbers) == len(present):
        return Column(name, floats(f"column {name!r}", [*values, None])[codes])
    if not categorical and numbers:
        raise ValueError(f"column {name!r} mixes numbers, such as {numbers[0]}, with categories")
    levels: dict[str | bool, int] = {}
    indices = [
        math.nan if value is None else levels.setdefault(_text(value), len(levels))
        for value in [*values, None]
    ]
    return Column(name, np.array(indices, dtype=np.float64)[codes], list(levels))


def _text(value: Any) -> str | bool:
    """A category's name. A frame with gaps holds the code 7 as 7.0, and that is still "7"."""
    if isinstance(value, str | bool):
        return value
    is_whole = isinstance(value, float) and value.is_integer()
    return "" if value is None else str(int(value) if is_whole else value)
