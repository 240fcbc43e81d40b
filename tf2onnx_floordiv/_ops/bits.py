"""The recipes of bitwise ops, for the opsets that lack them."""

import functools

import numpy as np

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import narrowed, widened
from .._emit.tape import Tape
from .._emit.terms import INTEGERS, UINT8, UINT64, Term

_NATIVE_OPSET = 18
_BYTES = np.arange(256)
_bitwise = functools.partial(recipe, types=INTEGERS, stock_serves=lambda opset, *_: opset >= _NATIVE_OPSET)


@_bitwise("BitwiseAnd")
def bitwise_and(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a & b, looked up for each pair of bytes."""
    return narrowed(op, context, _and(op, a, b), a.dtype)


@_bitwise("BitwiseOr")
def bitwise_or(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a + b - (a & b)."""
    return narrowed(op, context, _or(op, a, b), a.dtype)


@_bitwise("BitwiseXor")
def bitwise_xor(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """(a | b) - (a & b)."""
    return narrowed(op, context, op("Sub", _or(op, a, b), _and(op, a, b)), a.dtype)


@_bitwise("Invert")
def invert(op: Tape, context: NodeContext, x: Term) -> Term:
    """-1 - x."""
    wide = widened(op, x)
    return narrowed(op, context, op("Sub", op.constant(-1, wide.dtype), wide), x.dtype)


def _or(op: Tape, a: Term, b: Term) -> Term:
    return op("Sub", op("Add", widened(op, a), widened(op, b)), _and(op, a, b))


def _and(op: Tape, a: Term, b: Term) -> Term:
    """a & b in the widened type. Mod floors, so it gives a negative number's bytes as two's complement has them."""
    rests = [widened(op, a), widened(op, b)]
    dtype, table = rests[0].dtype, op.constant(np.ravel(_BYTES[:, None] & _BYTES), UINT8)
    base, parts = op.constant(len(_BYTES), dtype), []
    for place in range(a.dtype.itemsize):
        digits = [op("Mod", rest, base) for rest in rests]
        found = op("Gather", table, op("Add", op("Mul", digits[0], base), digits[1]))
        parts.append(op("Mul", op.cast(found, dtype), op.constant(np.array(256**place, UINT64), dtype)))
        rests = [op("Div", op("Sub", rest, digit), base) for rest, digit in zip(rests, digits)]
    return functools.reduce(functools.partial(op, "Add"), parts)
