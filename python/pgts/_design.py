"""From a matrix or a frame to a regression's columns, as `pgts fit` makes them from a file."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pgts import _native
from pgts._arguments import Floats, floats
from pgts._frames import Column, Frame, Table, has_names, listed
from pgts._native import MAX_COLUMNS, MAX_MAGNITUDE, ArrowColumn
from pgts._plain import is_sparse

Indices: TypeAlias = NDArray[np.uintp]
# Where each row starts, and then the column and the value of each entry.
Compressed: TypeAlias = tuple[Indices, Indices, Floats]

_ANSWERS = {"yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}


@dataclass(frozen=True)
class Design:
    """The model's rows. With `adds_constant`, column 0 is a constant that the matrix lacks."""

    matrix: Floats | Compressed
    rows: int
    columns: int
    adds_constant: bool

    def blocks(self, size: int) -> Iterator[Floats]:
        """The rows in full, `size` at a time."""
        first = int(self.adds_constant)
        for start in range(0, self.rows, size):
            block = np.zeros((min(size, self.rows - start), self.columns))
            block[:, :first] = 1
            if isinstance(self.matrix, tuple):
                starts, columns, values = self.matrix
                bounds = starts[start : start + size + 1].astype(np.intp)
                rows = np.repeat(np.arange(len(block)), np.diff(bounds))
                entries = slice(bounds[0], bounds[-1])
                np.add.at(block[:, first:], (rows, columns[entries]), values[entries])
            else:
                block[:, first:] = self.matrix[start : start + size]
            yield block


@dataclass(frozen=True)
class Term:
    """A number or, with `levels`, a category."""

    name: str
    levels: list[str] | None = None


@dataclass(frozen=True)
class Encoding:
    """What the native module needs to code features as columns."""

    terms: list[Term]
    has_constant: bool
    intercept: bool
    is_named: bool

    def names(self) -> list[str]:
        return _native.column_names(self)

    def read(self, table: Table) -> Design:
        """New rows. A frame's columns are found by name, and a matrix's by position."""
        if has_names(table) and self.is_named:
            frame = Frame(table, "X")
            coded = [term.name for term in self.terms if term.levels is not None]
            columns = frame.columns([term.name for term in self.terms], coded)
            return self.from_columns(columns, frame.rows)
        if has_names(table):
            frame = Frame(table, "X")
            table = np.column_stack([_numbers(column) for column in frame.columns(frame.names)])
        if any(term.levels is not None for term in self.terms):
            raise TypeError("the fit has categories, so X must be a frame")
        return self.from_matrix(_matrix(table))

    def from_matrix(self, matrix: Any) -> Design:
        rows, width = matrix.shape
        if width != len(self.terms):
            raise ValueError(f"X has {width} columns, but the fit had {len(self.terms)}")
        if is_sparse(matrix):
            values = np.ascontiguousarray(floats("X", matrix.data))
            for at in np.flatnonzero(~(np.abs(values) <= MAX_MAGNITUDE))[:1]:
                row = np.searchsorted(matrix.indptr, at, side="right") - 1
                raise _bad_cell(int(row), self.terms[matrix.indices[at]].name, values[at])
            matrix = matrix.indptr.astype(np.uintp), matrix.indices.astype(np.uintp), values
        else:
            for row, column in np.argwhere(~(np.abs(matrix) <= MAX_MAGNITUDE))[:1]:
                raise _bad_cell(row, self.terms[column].name, matrix[row, column])
        columns = len(self.names())
        return Design(matrix, rows, columns, adds_constant=columns > width)

    def from_columns(self, columns: list[Column], rows: int) -> Design:
        cells = np.empty((rows, len(columns)))
        for at, (term, column) in enumerate(zip(self.terms, columns, strict=True)):
            for row in np.flatnonzero(~(np.abs(column.values) <= MAX_MAGNITUDE))[:1]:
                raise _bad_cell(int(row), term.name, column.values[row])
            cells[:, at] = _numbers(column) if term.levels is None else _ranks(column, term.levels)
        return Design(_native.encode(self, cells), rows, len(self.names()), adds_constant=False)


def encode_matrix(table: Table, intercept: bool) -> tuple[Encoding, Design]:
    matrix = _matrix(table)
    if (width := matrix.shape[1]) > MAX_COLUMNS:
        raise ValueError(f"X has {width} columns, but a fit takes at most {MAX_COLUMNS}")
    ends: Any = (matrix.min(axis=0), matrix.max(axis=0)) if min(matrix.shape) else ([], [])
    low, high = (np.ravel(end.toarray() if is_sparse(end) else end) for end in ends)
    has_constant = bool(np.any((low == high) & (low != 0)))
    terms = [Term(f"x{at}") for at in range(width)]
    encoding = Encoding(terms, has_constant, intercept, is_named=False)
    return encoding, encoding.from_matrix(matrix)


def encode_frame(
    frame: Frame, names: list[str], categorical: list[str], intercept: bool
) -> tuple[Encoding, Design]:
    columns = frame.columns(names, categorical)
    numeric = [column for column in columns if _is_numeric(column, categorical)]
    has_constant = any(_is_constant(column) for column in numeric)
    terms = []
    for column in columns:
        if _is_numeric(column, categorical):
            terms.append(Term(column.name))
            continue
        levels = _levels(frame, column)
        if column.name not in categorical and _native.is_like_an_id(len(levels), frame.rows):
            raise ValueError(
                f"column {column.name!r} has {len(levels)} different texts in {frame.rows} rows, "
                "like an id or a time; drop it, or name it in categorical to keep it"
            )
        terms.append(Term(column.name, levels))
    encoding = Encoding(terms, has_constant, intercept, is_named=True)
    return encoding, encoding.from_columns(columns, frame.rows)


def _matrix(table: Table) -> Any:
    matrix: Any = table if is_sparse(table) else floats("X", table)
    if matrix.ndim != 2:
        raise ValueError(f"X has the shape {matrix.shape}, but needs rows and columns")
    if is_sparse(matrix):
        matrix = matrix.tocsr(copy=True)
        matrix.check_format()
        matrix.sum_duplicates()
    return matrix


def _bad_cell(row: int, name: str, value: float) -> ValueError:
    cause = "is missing or NaN" if np.isnan(value) else f"is {value}, past ±{MAX_MAGNITUDE}"
    return ValueError(f"row {row}: column {name!r} {cause}")


def _is_numeric(column: Column, categorical: list[str]) -> bool:
    """Booleans count as 0 and 1, so that dummies made beforehand keep their columns."""
    is_boolean = all(isinstance(level, bool) for level in column.levels or ())
    return is_boolean and column.name not in categorical


def _numbers(column: Column) -> Floats:
    if column.levels is None:
        return column.values
    numbers = floats(f"column {column.name!r}", [*column.levels, None])
    return numbers[np.nan_to_num(column.values, nan=-1).astype(np.intp)]


def response(name: str, given: Any) -> Floats:
    """Numbers, from numbers, booleans, or the words yes, no, true and false in any case."""
    if has_names(given):
        frame = Frame(given, name)
    elif isinstance(given, ArrowColumn) or np.ndim(given) == 1:
        frame = Frame({name: given}, name)
    else:
        return floats(name, given)
    columns = frame.columns(frame.names)
    if len(columns) != 1:
        raise ValueError(f"{name} must be one column, not {len(columns)}")
    words = [str(level).strip().lower() for level in columns[0].levels or ()]
    for level, word in zip(columns[0].levels or (), words, strict=True):
        if word not in _ANSWERS:
            raise ValueError(
                f"{name} holds {level!r}, but must be numbers, booleans, or yes and no"
            )
    return _numbers(Column(name, columns[0].values, [_ANSWERS[word] for word in words] or None))


def _is_constant(column: Column) -> bool:
    values = column.values
    return len(values) > 0 and values.min() == values.max() and _numbers(column)[0] != 0


def _levels(frame: Frame, column: Column) -> list[str]:
    """Those in use: in the order of a pandas or Polars type that has one, or else sorted."""
    codes = np.unique(column.values[~np.isnan(column.values)]).astype(np.intp)
    levels = [str((column.levels or [])[code]) for code in codes]
    series = frame.series(column.name)
    order = getattr(getattr(series, "dtype", None), "categories", None)
    if order is not None and (hasattr(series, "iloc") or type(series.dtype).__name__ == "Enum"):
        [ordered] = Frame({"levels": order.to_list()}).columns(["levels"], ["levels"])
        used = set(levels)
        return [str(level) for level in ordered.levels or () if str(level) in used]
    return _native.sorted_levels(levels)


def _ranks(column: Column, known: list[str]) -> NDArray[np.intp]:
    """Each row's place among the known levels."""
    places = {level: at for at, level in enumerate(known)}
    levels, codes = column.levels or [], column.values.astype(np.intp)
    ranks = np.array([places.get(str(level), -1) for level in levels], np.intp)[codes]
    for row in np.flatnonzero(ranks < 0)[:1]:
        raise ValueError(
            f"row {row}: column {column.name!r} holds {levels[codes[row]]!r}, "
            f"but the fit knows only {listed(known)}"
        )
    return ranks
