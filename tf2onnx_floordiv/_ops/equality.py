"""The recipes of equality, where tf2onnx first casts both sides to int32."""

import functools

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import concat, cut, reshape, reshape_exactly, sizes, widened
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, INDICES, INT32, INT64, NUMBERS, STRING, DType, Term

_ANY_NUMBER_OPSET = 11


def _suits_stock(opset: int, dtype: DType, _: object) -> bool:
    """Its cast loses nothing of a narrow integer. Once it no longer casts, runtimes may lack the type."""
    if dtype.kind == "f":
        return opset >= _ANY_NUMBER_OPSET
    return dtype in INDICES or (dtype.itemsize < INT32.itemsize and opset < _ANY_NUMBER_OPSET)


_of_numbers = functools.partial(recipe, types=NUMBERS, least_opset=9, stock_serves=_suits_stock)


@_of_numbers("Equal")
def equal(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """Neither is less or greater than the other, and neither is NaN."""
    a, b = widened(op, a), widened(op, b)
    if a.dtype.kind != "f":
        return op("Equal", a, b)
    differs = op("Or", op("Less", a, b), op("Greater", a, b))
    return op("Not", op("Or", differs, op("Or", *(op("IsNaN", op.cast(x, FLOAT32)) for x in (a, b)))))


@_of_numbers("NotEqual")
def not_equal(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """Not a == b."""
    return op("Not", equal(op, context, a, b))


@recipe("Equal", name="StringEqual", types=(STRING,))
def equal_strings(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """Numbers the distinct strings of both, and compares the numbers."""
    listed = concat(op, reshape(op, a, [-1]), reshape(op, b, [-1]), op.constant([b""], STRING))  # so never empty
    numbers = op.outputs("Unique", (STRING, INT64, INT64), listed)[2]
    middle = op("Add", op("Size", a), sizes(op, [0]))
    parts = cut(op, numbers, end=middle), cut(op, numbers, middle, -1)
    return op("Equal", *(reshape_exactly(op, part, op("Shape", x)) for part, x in zip(parts, (a, b))))


@recipe("NotEqual", name="StringNotEqual", types=(STRING,))
def unequal_strings(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """Not a == b."""
    return op("Not", equal_strings(op, context, a, b))
