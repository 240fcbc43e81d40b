"""Fourier transforms of any known length, with constants that grow only as fast as that length.

A signal is a pair of real and imaginary matrices, with a column for each frame.
"""

from __future__ import annotations

import math

import numpy as np

from .._emit.shaping import cut, reshape, sizes
from .._emit.tape import Tape
from .._emit.terms import Array, Term

_MOST_DIRECT = 256
Pair = list[Term]


def waves(n: int, steps: Array) -> Array:
    """exp(-2 pi i steps / n). It is rounded, to be exactly 0 where it should be."""
    return np.asarray(np.exp(-2j * np.pi * np.arange(n) / n).round(15)[steps % n])


def of_columns(op: Tape, x: Pair, n: int) -> Pair:
    """By Cooley and Tukey: short transforms, a turn of each result, and the transforms of what remains."""
    if n <= _MOST_DIRECT:
        return _times(op, "MatMul", waves(n, np.outer(np.arange(n), np.arange(n))), x)
    divisors = [d for d in range(2, _MOST_DIRECT + 1) if n % d == 0]
    if not divisors:
        return _by_chirps(op, x, n)
    first = min(divisors, key=lambda d: abs(math.log(d * d / n)))
    rest = n // first
    x = [reshape(op, y, [first, rest, -1]) for y in of_columns(op, [reshape(op, y, [first, -1]) for y in x], first)]
    x = _times(op, "Mul", waves(n, np.outer(np.arange(first), np.arange(rest)))[..., None], x)
    x = of_columns(op, [reshape(op, op("Transpose", y, perm=[1, 0, 2]), [rest, -1]) for y in x], rest)
    return [reshape(op, y, [n, -1]) for y in x]


def _by_chirps(op: Tape, x: Pair, n: int) -> Pair:
    """By Bluestein: a convolution with exp(pi i t t / n), which two transforms of a power of two compute."""
    length, chirp = 2 ** (2 * n - 2).bit_length(), waves(2 * n, np.arange(n) ** 2)[:, None]
    kernel = np.zeros((length, 1), complex)
    kernel[:n], kernel[:-n:-1] = chirp.conj(), chirp[1:].conj()
    x = [op("Pad", y, sizes(op, [0, 0, length - n, 0])) for y in _times(op, "Mul", chirp, x)]
    x = _times(op, "Mul", np.fft.fft(kernel, axis=0) / length, of_columns(op, x, length))
    return _times(op, "Mul", chirp, [cut(op, y, end=n) for y in of_columns(op, x[::-1], length)[::-1]])


def _times(op: Tape, op_type: str, weights: Array, x: Pair) -> Pair:
    a, b = (op.constant(part, x[0].dtype) for part in (weights.real, weights.imag))
    return [
        op("Sub", op(op_type, a, x[0]), op(op_type, b, x[1])),
        op("Add", op(op_type, a, x[1]), op(op_type, b, x[0])),
    ]
