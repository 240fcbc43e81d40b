"""The recipes of the real part, the imaginary part and the magnitude of an RFFT along the last axis."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..shaping import sizes
from ..tape import NodeContext, Tape, Term

MAX_FFT_LENGTH = 8192  # its two float32 matrices take 270 MB


def real(op: Tape, context: NodeContext, x: Term) -> Term:
    """The sum of x[t] * cos(2 pi t f / n), for each frequency f up to n / 2."""
    return _projected(op, context, x, np.cos)


def imaginary(op: Tape, context: NodeContext, x: Term) -> Term:
    """The sum of x[t] * -sin(2 pi t f / n)."""
    return _projected(op, context, x, lambda angles: -np.sin(angles))


def magnitude(op: Tape, context: NodeContext, x: Term) -> Term:
    """sqrt(real**2 + imaginary**2)."""
    return op("Sqrt", op("Add", *(op("Mul", part, part) for part in (real(op, context, x), imaginary(op, context, x)))))


def _projected(op: Tape, context: NodeContext, x: Term, wave: Callable[[Any], Any]) -> Term:
    n = context.attributes["fft_length"]
    if not context.shape or context.shape[-1] != n:  # the op reads only the first n
        x = op("Slice", x, sizes(op, [0]), sizes(op, [n]), sizes(op, [-1]))
    # Rounded, so that the wave is exactly 0 where it should be.
    period = wave(2 * np.pi * np.arange(n) / n).round(15).astype(x.dtype)
    return op("MatMul", x, op.constant(period[np.outer(np.arange(n), np.arange(n // 2 + 1)) % n], x.dtype))
