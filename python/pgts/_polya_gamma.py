"""The Pólya-Gamma distribution PG(b, c), with NumPy's broadcasting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike

from pgts import _native
from pgts._arguments import Floats, floats


def laid_out(
    b: ArrayLike, c: ArrayLike, size: SupportsIndex | Sequence[SupportsIndex] | None
) -> tuple[Floats, Floats, Floats, Floats]:
    """For the native `polya_gamma`: b, c and the result as flat arrays, and the result in shape."""
    shapes, tilts = floats("b", b), floats("c", c)
    out = np.empty(np.broadcast(shapes, tilts).shape if size is None else size)
    return _flat("b", shapes, out), _flat("c", tilts, out), out.reshape(-1), out


def polya_gamma_pdf(x: ArrayLike, b: ArrayLike, c: ArrayLike) -> Any:
    """The density of PG(b, c) at x: an array, or a float if all three are scalars."""
    return _evaluate("pdf", x, b, c)


def polya_gamma_ln_pdf(x: ArrayLike, b: ArrayLike, c: ArrayLike) -> Any:
    """The logarithm of the density, which stays finite far past where the density underflows."""
    return _evaluate("ln_pdf", x, b, c)


def polya_gamma_cdf(x: ArrayLike, b: ArrayLike, c: ArrayLike) -> Any:
    """The probability that a draw from PG(b, c) is at or below x."""
    return _evaluate("cdf", x, b, c)


def _evaluate(function: str, x: ArrayLike, b: ArrayLike, c: ArrayLike) -> float | Floats:
    points, shapes, tilts = floats("x", x), floats("b", b), floats("c", c)
    out = np.empty(np.broadcast(points, shapes, tilts).shape)
    arguments = _flat("x", points, out), _flat("b", shapes, out), _flat("c", tilts, out)
    _native.evaluate_polya_gamma(function, *arguments, out.reshape(-1))
    return out.item() if out.ndim == 0 else out


def _flat(name: str, array: Floats, out: Floats) -> Floats:
    """One value for each of `out`, or one for all. Contiguous arrays are not copied."""
    if array.ndim == 0 or array.shape == out.shape:
        return array.ravel()
    try:
        return np.broadcast_to(array, out.shape).ravel()
    except ValueError:
        raise ValueError(
            f"{name} has the shape {array.shape}, which does not broadcast to {out.shape}"
        ) from None
