"""The recipes of Fourier transforms along one of the last two axes, on real and imaginary parts.

TensorFlow has no such ops: see handlers/passes/complex_ops.py. A `length` of 0 is one that is known only at run time.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import (
    concat,
    count_up_to,
    cut,
    filled,
    product,
    reshape,
    reshape_exactly,
    size_of,
    sizes,
    swapped,
)
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, FLOAT64, INT64, Array, Term
from .long_spectra import of_columns, waves

DFT_OPSET = 17
_MAX_DIRECT_LENGTH = 64  # up to here one matrix is as fast as two
_MOST_WEIGHTS = 2**21
_WEIGHTS_PER_STEP = 2**15  # a step more for each sample is worth this many weights fewer in the file
_fourier = functools.partial(recipe, types=(FLOAT32, FLOAT64), attributes=("length", "axis", "inverse"))


@_fourier("RealFourier")
def of_real(op: Tape, context: NodeContext, x: Term, lengths: Term) -> list[Term]:
    """The sum of x[t] * exp(-2 pi i t f / n), for each frequency f up to n / 2."""
    n, known = _length(op, context, lengths), context.attributes["length"]
    x = cut(op, x, end=n, axis=-1)
    if _has_matrices(known):
        return _by_matrices(op, x, known, known // 2 + 1)
    real, imaginary = _in_steps(op, [x, op("Sub", x, x)], known, known // 2 + 1) if known else _by_dft(op, [x], n, 1)
    # The sign of a 0 there would decide an angle.
    is_own = _is_own_mirror(op, size_of(op, real, -1), n)
    return [real, op("Where", is_own, op.constant(0, x.dtype), imaginary)]


@_fourier("InverseRealFourier")
def to_real(op: Tape, context: NodeContext, real: Term, imaginary: Term, lengths: Term) -> Term:
    """The real part of the transform of conj(x) / n, where each frequency counts twice unless it is its own mirror."""
    n, known = _length(op, context, lengths), context.attributes["length"]
    if _has_matrices(known):
        return _back_by_matrices(op, real, imaginary, known)
    half = sizes(op, known // 2) if known else op("Div", op("Gather", n, sizes(op, 0)), sizes(op, 2))
    bins = op("Add", half, sizes(op, 1))
    is_own = op.cast(_is_own_mirror(op, bins, n), real.dtype)
    weights = op("Div", op("Sub", op.constant(2, real.dtype), is_own), op.cast(n, real.dtype))
    a, b = (op("Mul", cut(op, x, end=reshape(op, bins, [1]), axis=-1), weights) for x in (real, imaginary))
    return (_in_steps(op, [a, op("Neg", b)], known, known) if known else _by_dft(op, [a, op("Neg", b)], n))[0]


@_fourier("Fourier")
def of_complex(op: Tape, context: NodeContext, real: Term, imaginary: Term, lengths: Term | None = None) -> list[Term]:
    """The transform of the real part, plus i times that of the other. The inverse swaps the parts, and divides by n."""
    known, order = context.attributes["length"], -1 if context.attributes["inverse"] else 1
    turned = functools.partial(swapped, op) if context.attributes["axis"] == -2 else lambda x: x
    parts = [turned(x) for x in (real, imaginary)[::order]]
    n = _length(op, context, lengths) if lengths else size_of(op, parts[0], [-1])
    parts = [cut(op, x, end=n, axis=-1) for x in parts] if lengths else parts
    if not _has_matrices(known):
        parts = _in_steps(op, parts, known, known) if known else _by_dft(op, parts, n)
    elif known > 1:
        (a, b), (c, d) = (_by_matrices(op, x, known, known) for x in parts)
        parts = [op("Sub", a, d), op("Add", b, c)]
    return [turned(op("Div", x, op.cast(n, x.dtype)) if order < 0 else x) for x in parts[::order]]


def least_opset(length: int) -> int:
    return 0 if length else DFT_OPSET


def _is_own_mirror(op: Tape, bins: Term, n: Term) -> Term:
    doubled = op("Mul", count_up_to(op, bins), sizes(op, 2))
    return op("Or", op("Equal", doubled, sizes(op, 0)), op("Equal", doubled, n))


def _length(op: Tape, context: NodeContext, lengths: Term) -> Term:
    known, axis = context.attributes["length"], context.attributes["axis"]
    return sizes(op, [known]) if known else op("Gather", op.cast(lengths, INT64), sizes(op, [axis]))


def _has_matrices(n: int) -> bool:
    """Whether one or two small matrices serve. ONNX Runtime's DFT takes four times as long or more."""
    return n > 0 and _weights(n, _rows(n)) <= _MOST_WEIGHTS


def _weights(n: int, rows: int) -> int:
    return rows * rows + 2 * n * (n // rows)


def _rows(n: int) -> int:
    """The height of the matrix as which a frame is read, such that both the work and the constants are small."""
    small = [d for d in range(2, math.isqrt(n) + 1) if n % d == 0 and n > _MAX_DIRECT_LENGTH]
    heights = [*small, *(n // d for d in small)]
    return min(heights, key=lambda rows: rows + 2 * n / rows + _weights(n, rows) / _WEIGHTS_PER_STEP, default=1)


def _by_matrices(op: Tape, x: Term, n: int, count: int) -> list[Term]:
    """Both parts of the first `count` frequencies of a real frame of n samples.

    One MatMul, or Cooley and Tukey's two: down the columns of the frame, and then along its rows. The constants stand
    on the left, where quantizing tools leave them alone.
    """
    rows, f, frames = _rows(n), np.arange(count), _as_columns(op, x, n)
    if rows == 1:
        turns = waves(n, np.outer(f, np.arange(n)))
        parts = [_times_transposed(op, part, frames) for part in (turns.real, turns.imag)]
    else:
        second, places = _along_rows(n, rows, f)
        down = _times(op, _down_columns(rows), reshape(op, frames, [rows, -1]))
        by_row = reshape(op, down, [len(second), second.shape[2], -1])
        spectra = (_times(op, part, by_row) for part in (second.real, second.imag))
        parts = [op("Gather", op("Flatten", spectrum, axis=2), sizes(op, places)) for spectrum in spectra]
    return [_from_columns(op, y, count, like=x) for y in parts]


def _back_by_matrices(op: Tape, real: Term, imaginary: Term, n: int) -> Term:
    """The steps of _by_matrices in reverse, each with its matrix transposed."""
    rows, f = _rows(n), np.arange(n // 2 + 1)
    shares = np.where(2 * f % n, 2, 1) / n
    a, b = (_as_columns(op, cut(op, x, end=len(f), axis=-1), len(f)) for x in (real, imaginary))
    if rows == 1:
        turns = waves(n, np.outer(np.arange(n), f)) * shares
        frames = op("Add", _times_transposed(op, turns.real, a), _times_transposed(op, turns.imag, b))
        return _from_columns(op, frames, n, like=real)
    second, places = _along_rows(n, rows, f)
    sources = np.zeros(second.shape[:2], np.int64)  # a place that no frequency has is weighted with 0
    sources.flat[places] = f
    second = second * shares[sources, None]
    by_row = op("Gather", concat(op, a, b), sizes(op, np.hstack([sources, sources + len(f)])))
    along = _times(op, np.hstack([second.real, second.imag]).transpose(0, 2, 1), by_row)
    frames = _times(op, _down_columns(rows).T, reshape(op, along, [2 * len(second), -1]))
    return _from_columns(op, reshape(op, frames, [n, -1]), n, like=real)


def _down_columns(rows: int) -> Array:
    """Real and imaginary rows in turn. The other half of the result would be conjugates of these."""
    turns = waves(rows, np.outer(np.arange(rows // 2 + 1), np.arange(rows)))
    return np.hstack([turns.real, turns.imag]).reshape(-1, rows)


def _along_rows(n: int, rows: int, f: Array) -> tuple[Array, Array]:
    """For each row of the first result, the weights of the frequencies that it serves, and where those land."""
    row, is_mirrored = np.minimum(f % rows, -f % rows), f % rows > rows // 2
    slot = np.empty_like(f)
    slot[np.argsort(row, kind="stable")] = np.concatenate([np.arange(total) for total in np.bincount(row)])
    turns = waves(n, np.outer(f, np.arange(n // rows)))
    weights = np.zeros((rows // 2 + 1, slot.max() + 1, 2 * (n // rows)), complex)
    weights[row, slot] = np.hstack([turns, np.where(is_mirrored, -1j, 1j)[:, None] * turns])
    return weights, row * weights.shape[1] + slot


def _times(op: Tape, weights: Array, x: Term) -> Term:
    return op("MatMul", op.constant(weights, x.dtype), x)


def _times_transposed(op: Tape, weights: Array, x: Term) -> Term:
    """x comes from a Transpose. Neg keeps older runtimes from fusing both for float64, where they lack a kernel."""
    return _times(op, -weights, op("Neg", x)) if x.dtype == FLOAT64 else _times(op, weights, x)


def _as_columns(op: Tape, x: Term, length: int) -> Term:
    return op("Transpose", reshape(op, x, [-1, length]), perm=[1, 0])


def _from_columns(op: Tape, columns: Term, length: int, like: Term) -> Term:
    shape = concat(op, cut(op, op("Shape", like), end=-1), sizes(op, [length]))
    return reshape_exactly(op, op("Transpose", columns, perm=[1, 0]), shape)


def _padded(op: Tape, x: Term, count: Term) -> Term:
    return concat(op, x, filled(op, concat(op, cut(op, op("Shape", x), end=-1), count), 0, x.dtype), axis=-1)


def _in_steps(op: Tape, parts: list[Term], n: int, count: int) -> list[Term]:
    whole = [_as_columns(op, _padded(op, x, op("Sub", sizes(op, [n]), size_of(op, x, [-1]))), n) for x in parts]
    return [_from_columns(op, cut(op, y, end=count), count, like=parts[0]) for y in of_columns(op, whole, n)]


def _by_dft(op: Tape, parts: list[Term], n: Term, onesided: int = 0) -> list[Term]:
    """In float64: in float32, ONNX Runtime's is off by percents at long lengths that are no power of two."""
    batch = cut(op, op("Shape", parts[0]), end=-1)
    whole = (_padded(op, x, op("Sub", n, size_of(op, x, [-1]))) for x in parts)
    frames = concat(op, *(op("Reshape", x, concat(op, product(op, batch), n, sizes(op, [1]))) for x in whole), axis=2)
    spectra = op.cast(op("DFT", op.cast(frames, FLOAT64), onesided=onesided), frames.dtype)
    shape = concat(op, batch, size_of(op, spectra, [1]))
    return [reshape_exactly(op, op("Gather", spectra, sizes(op, part), axis=2), shape) for part in (0, 1)]
