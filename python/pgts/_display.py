"""Results as tables: for a terminal, for a notebook and as a frame."""

import html
import importlib
import math
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, overload

from pgts._native import printable

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Library: TypeAlias = Literal["pandas"] | Literal["polars"]
Record = TypeVar("Record", bound="DataclassInstance")

MAX_SHOWN_ROWS = 60


@dataclass(frozen=True)
class Page:
    """A sentence, a table whose first row is its header, and warnings."""

    title: str
    cells: Sequence[Sequence[str]]
    warnings: Sequence[str] = ()

    def _rows(self) -> list[list[str]]:
        rows = [[printable(cell) for cell in row] for row in self.cells[: MAX_SHOWN_ROWS + 1]]
        if (more := len(self.cells) - len(rows)) > 0:
            rows.append([f"and {more:,} more", *[""] * (len(rows[0]) - 1)])
        return rows

    def text(self) -> str:
        rows = self._rows()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "   ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in rows
        ]
        notes = [f"warning: {printable(warning)}" for warning in self.warnings]
        parts = [textwrap.fill(printable(self.title), 100), "\n".join(lines), "\n".join(notes)]
        return "\n\n".join(filter(None, parts))

    def html(self) -> str:
        def row(tag: str, cells: list[str]) -> str:
            sides = ["left", *["right"] * (len(cells) - 1)]
            pairs = zip(sides, map(html.escape, cells), strict=True)
            inside = (f'<{tag} style="text-align:{side}">{text}</{tag}>' for side, text in pairs)
            return f"<tr>{''.join(inside)}</tr>"

        header, *body = self._rows()
        title = f"<p>{html.escape(self.title)}</p>" if self.title else ""
        rows = "".join(row("td", cells) for cells in body)
        notes = "".join(f"<p><b>Warning:</b> {html.escape(note)}</p>" for note in self.warnings)
        table = f"<table><thead>{row('th', header)}</thead><tbody>{rows}</tbody></table>"
        # The classes keep Jupyter from reading users' dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{title}{table}{notes}</div>'


class Shown:
    """A result that prints as a `Page`."""

    def _page(self) -> Page:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()


class Records(Shown, Sequence[Record]):
    """Results of one kind, by position or by name: `estimates[0]` or `estimates["a"]`."""

    def __init__(self, kind: type[Record], records: Iterable[Record]) -> None:
        self._fields = [field.name for field in fields(kind) if field.repr]
        self._records = tuple(records)
        self._named = {getattr(record, self._fields[0]): record for record in self._records}

    @overload
    def __getitem__(self, key: int | str) -> Record: ...
    @overload
    def __getitem__(self, key: slice) -> Sequence[Record]: ...
    def __getitem__(self, key: int | str | slice) -> Record | Sequence[Record]:
        return self._named[key] if isinstance(key, str) else self._records[key]

    def __contains__(self, item: object) -> bool:
        return item in self._named if isinstance(item, str) else item in self._records

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Records) and self._records == other._records

    def to_frame(self, library: Library = "pandas") -> Any:
        """A pandas or Polars frame with one row for each record."""
        return make_frame({f: [getattr(r, f) for r in self] for f in self._fields}, library)

    def _page(self) -> Page:
        rows = ([figure(getattr(record, name)) for name in self._fields] for record in self)
        return Page("", [self._fields, *rows])


def build(kind: type[Record], found: Mapping[str, Any]) -> Record:
    """A record from the engine's JSON, which has null for a number that is NaN."""
    given = [field for field in fields(kind) if field.name in found]
    nans = {f.name: math.nan for f in given if f.type is float and found[f.name] is None}
    return kind(**{field.name: found[field.name] for field in given} | nans)


def records(kind: type[Record], rows: Iterable[Mapping[str, Any]]) -> Records[Record]:
    return Records(kind, (build(kind, row) for row in rows))


def figure(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def make_frame(columns: Mapping[str, Any], library: Library) -> Any:
    if library not in ("pandas", "polars"):
        raise ValueError(f"the library must be 'pandas' or 'polars', not {library!r}")
    return importlib.import_module(library).DataFrame(columns)
