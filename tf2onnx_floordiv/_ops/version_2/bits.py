"""The recipes of bitwise ops, for opsets that have only BitShift."""

from __future__ import annotations

import numpy as np

from ..shaping import narrowed, widened
from ..tape import INT64, UINT32, UINT64, NodeContext, Tape, Term

_NATIVE_OPSET = 18


def bitwise_and(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """The products of the bits, each times its weight."""
    return narrowed(op, context, _and(op, a, b), a.dtype)


def bitwise_or(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a + b - (a & b)."""
    return narrowed(op, context, _or(op, a, b), a.dtype)


def bitwise_xor(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """(a | b) - (a & b)."""
    return narrowed(op, context, op("Sub", _or(op, a, b), _and(op, a, b)), a.dtype)


def invert(op: Tape, context: NodeContext, x: Term) -> Term:
    """-1 - x."""
    wide = widened(op, x)
    return narrowed(op, context, op("Sub", op.constant(-1, wide.dtype), wide), x.dtype)


def is_native(op: Tape, context: NodeContext, *_: Term) -> bool:
    return op.opset >= _NATIVE_OPSET


def _or(op: Tape, a: Term, b: Term) -> Term:
    return op("Sub", op("Add", widened(op, a), widened(op, b)), _and(op, a, b))


def _and(op: Tape, a: Term, b: Term) -> Term:
    """a & b in the widened type. MatMul sums the bits, since ReduceSum is inexact past 2**53."""
    wide, places = widened(op, a).dtype, np.arange(8 * a.dtype.itemsize, dtype=UINT64)
    unsigned = UINT64 if wide == INT64 else UINT32
    top = 8 * unsigned.itemsize - 1

    def bits(x: Term) -> Term:
        column = op.along("Unsqueeze", op.cast(x, unsigned), -1)
        raised = op("BitShift", column, op.constant(top - places, unsigned), direction="LEFT")
        return op.cast(op("BitShift", raised, op.constant(top, unsigned), direction="RIGHT"), wide)

    weights = op.constant((np.uint64(1) << places)[:, None], wide)
    return op.along("Squeeze", op("MatMul", op("Mul", bits(a), bits(b)), weights), -1)
