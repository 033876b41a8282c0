"""Holds the package's names and signatures against api/python.txt."""

import dataclasses
import inspect
import os
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pgts

PROTOCOLS = ("__contains__", "__getitem__", "__iter__", "__len__")
CONSTRUCTED = (
    pgts.Always,
    pgts.Bandit,
    pgts.Catalog,
    pgts.Client,
    pgts.Column,
    pgts.PriorScales,
    pgts.Span,
)


def signature(function: Any) -> str:
    """Without annotations, whose spelling changes with the versions of Python and NumPy."""
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    text = str(found.replace(parameters=bare, return_annotation=found.empty))
    # A native method's self is positional only, which no caller can tell.
    return text.replace("(self, /, ", "(self, ")


def members(kind: type) -> Iterator[str]:
    if typing.is_typeddict(kind):
        yield from (f"[{key!r}]" for key in sorted(kind.__annotations__))
        return
    if kind in CONSTRUCTED:
        yield signature(kind)
    names = (
        {field.name for field in dataclasses.fields(kind)}
        if dataclasses.is_dataclass(kind)
        else set()
    )
    for base in kind.__mro__:
        names.update(vars(base) if base.__module__.startswith("pgts") else ())
    for name in sorted(names):
        if not name.startswith("_") or name in PROTOCOLS:
            value = getattr(kind, name, None)
            yield f".{name}{signature(value) if inspect.isroutine(value) else ''}"


def interface() -> Iterator[str]:
    for name in sorted(pgts.__all__):
        public = getattr(pgts, name)
        if inspect.isclass(public):
            yield f"class {name}\n"
            yield from (f"    {name}{member}\n" for member in members(public))
        else:
            yield f"def {name}{signature(public)}\n"
    for name in pgts.spark.__all__:
        yield f"def spark.{name}{signature(getattr(pgts.spark, name))}\n"


def test_the_package_matches_its_snapshot(root: Path) -> None:
    snapshot, found = root / "api" / "python.txt", "".join(interface())
    if os.environ.get("UPDATE_EXPECT"):
        snapshot.write_text(found, encoding="utf-8")
    assert found == snapshot.read_text(encoding="utf-8"), "if this is meant, run scripts/snapshots"
