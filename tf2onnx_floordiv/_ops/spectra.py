"""The recipes of the parts and the magnitude of an RFFT. TensorFlow has no such ops: see handlers/idioms.py."""

import functools
import math
from typing import Any, Callable

import numpy as np

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import concat, cut, reshape, reshape_exactly, sizes
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, FLOAT64, Array, Term

_MAX_DIRECT_LENGTH = 1024  # up to here one matrix is small, and as fast as two
_MAX_FACTOR = 8192  # its float32 matrices take 270 MB
_rfft = functools.partial(recipe, types=(FLOAT32, FLOAT64), attributes=("fft_length",))


@_rfft("RfftReal")
def real(op: Tape, context: NodeContext, x: Term) -> Term:
    """The sum of x[t] * cos(2 pi t f / n), for each frequency f up to n / 2."""
    return _transformed(op, x, context.attributes["fft_length"], np.real)


@_rfft("RfftImag")
def imaginary(op: Tape, context: NodeContext, x: Term) -> Term:
    """The sum of x[t] * -sin(2 pi t f / n)."""
    return _transformed(op, x, context.attributes["fft_length"], np.imag)


@_rfft("RfftAbs")
def magnitude(op: Tape, context: NodeContext, x: Term) -> Term:
    """sqrt(real**2 + imaginary**2)."""
    return op("Sqrt", op("Add", *(op("Mul", part, part) for part in (real(op, context, x), imaginary(op, context, x)))))


def has_recipe(length: int) -> bool:
    return length > 0 and length // _columns(length) <= _MAX_FACTOR


def _columns(n: int) -> int:
    """The width of the matrix as which a frame is read, such that the constants are smallest."""
    divisors = (d for d in range(3, math.isqrt(n) + 1) if n % d == 0 and n > _MAX_DIRECT_LENGTH)
    return min(divisors, key=lambda d: (n // d) ** 2 + n * d, default=1)


def _transformed(op: Tape, x: Term, n: int, part: Callable[[Array], Array]) -> Term:
    """One MatMul, or for a long frame Cooley and Tukey's two: down its columns, and then along its rows."""
    x, columns, bins = cut(op, x, end=n, axis=-1), _columns(n), n // 2 + 1
    rows = n // columns
    frames = reshape(op, op("Transpose", reshape(op, x, [-1, n]), perm=[1, 0]), [rows, -1])
    # The constants stand on the left, where quantizing tools leave them alone.
    if columns == 1:
        spectra = op("MatMul", _waves(op, x, n, np.outer(np.arange(bins), np.arange(n)), [part], 1), frames)
    else:  # frequency k + rows * j needs only the real and the imaginary part of row k of the first result
        k, j, t = np.ogrid[:rows, : columns // 2 + 1, :columns]
        first = reshape(op, _waves(op, x, rows, np.outer(k, k), [np.real, np.imag], 1), [-1, rows])
        second = _waves(op, x, n, t * (k + rows * j), [part, lambda wave: part(1j * wave)], 2)
        down = reshape(op, op("MatMul", first, frames), [rows, 2 * columns, -1])
        spectra = cut(op, op("Flatten", op("Transpose", op("MatMul", second, down), perm=[1, 0, 2]), axis=2), end=bins)
    shape = concat(op, cut(op, op("Shape", x), end=-1), sizes(op, [bins]))
    return reshape_exactly(op, op("Transpose", spectra, perm=[1, 0]), shape)


def _waves(op: Tape, x: Term, n: int, steps: Array, parts: list[Any], axis: int) -> Term:
    """These parts of exp(-2 pi i steps / n), side by side. They are rounded, to be exactly 0 where they should be."""
    period = np.exp(-2j * np.pi * np.arange(n) / n).round(15)
    return op.constant(np.concatenate([part(period).astype(x.dtype)[steps % n] for part in parts], axis), x.dtype)
