"""The recipes of comparison and sorting, which tf2onnx does in float32."""

import functools

from .._emit import intervals
from .._emit.intervals import MAX_DIMENSION, Interval
from .._emit.registry import MIN_OPSET, NodeContext, recipe
from .._emit.shaping import in_order, narrowed, reshape, widened
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, FLOAT64, INDICES, INT64, INTEGERS, NUMBERS, UINT32, UINT64, DType, Term
from .casts import may_lose
from .combining import pairwise
from .division.correcting import INTEGER_LESS_OPSET, truncate

_WIDE = (*INDICES, UINT32, UINT64)  # a narrower integer is a float32 too
_WHOLE_FLOAT32 = Interval(-(2**24), 2**24)  # every integer in it is a float32
_FLOAT_EQUAL_OPSET, _OR_EQUAL_OPSET = 11, 12


def _has_operator(opset: int, dtype: DType, _: object) -> bool:
    """Whether stock writes LessOrEqual in a type that every runtime takes. Before opset 11 no NaN can be told."""
    return opset != _FLOAT_EQUAL_OPSET if dtype.kind == "f" else opset >= _OR_EQUAL_OPSET and dtype in INDICES


_or_equal = functools.partial(recipe, types=NUMBERS, least_opset=MIN_OPSET, stock_serves=_has_operator)
# Stock goes through float32 before opset 12, and from there on runtimes lack the narrow types.
_extreme = functools.partial(
    recipe, types=INTEGERS, least_opset=9, stock_serves=lambda opset, t, _: (opset >= _OR_EQUAL_OPSET) == (t in _WIDE)
)


@recipe("Less", types=_WIDE, least_opset=MIN_OPSET)
def less(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a < b."""
    return op("Less", *_comparable(op, a, b))


@recipe("Greater", types=_WIDE, least_opset=MIN_OPSET)
def greater(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a > b."""
    return op("Greater", *_comparable(op, a, b))


@_or_equal("LessEqual")
def less_equal(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """Not a > b. A float may be NaN, and so gets a < b or a == b."""
    if a.dtype.kind == "f":
        return op("Or", op("Less", a, b), op("Equal", a, b))
    return op("Not", greater(op, context, a, b))


@_or_equal("GreaterEqual")
def greater_equal(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """b <= a."""
    return less_equal(op, context, b, a)


def _comparable(op: Tape, a: Term, b: Term) -> tuple[Term, Term]:
    """Two values in the order of a and b, in a type that this opset compares."""
    x, y = (in_order(op, widened(op, term), term.dtype) for term in (a, b))
    if op.opset >= INTEGER_LESS_OPSET:
        return x, y
    if min(a.bounds.magnitude, b.bounds.magnitude) < _WHOLE_FLOAT32.high:  # rounding carries no number past that one
        return op.cast(a, FLOAT32), op.cast(b, FLOAT32)
    # x - y may overflow. It is twice the difference of the halves, less that of the remainders the other way.
    (half_x, odd_x), (half_y, odd_y) = (truncate(op, term, op.constant(2, x.dtype)) for term in (x, y))
    halves = op.cast(op("Sub", half_x, half_y), FLOAT32)
    return op("Add", halves, halves), op.cast(op("Sub", odd_y, odd_x), FLOAT32)


@_extreme("Maximum", bounds=(intervals.maximum,))
def maximum(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """The greater of a and b."""
    return _either(op, context, "Max", a, b)


@_extreme("Minimum", bounds=(intervals.minimum,))
def minimum(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """The lesser of a and b."""
    return _either(op, context, "Min", a, b)


@_extreme("ClipByValue")
def clipped(op: Tape, context: NodeContext, x: Term, low: Term, high: Term) -> Term:
    """max(min(x, high), low)."""
    return maximum(op, context, minimum(op, context, x, high), low)


def _either(op: Tape, context: NodeContext, op_type: str, a: Term, b: Term) -> Term:
    """By way of a float that holds both, if there is one: symbolic shape inference follows a size through no Less."""
    for dtype in (FLOAT32, FLOAT64):
        if not (may_lose(a, dtype) or may_lose(b, dtype)):
            return narrowed(op, context, op(op_type, op.cast(a, dtype), op.cast(b, dtype)), a.dtype)
    return op.cast(pairwise(op, op_type, widened(op, a), widened(op, b), a.dtype), a.dtype)


@recipe("TopKV2", types=(*_WIDE, FLOAT64), bounds=(lambda x, k: x, lambda *_: Interval(0, MAX_DIMENSION)))
def top_k(op: Tape, context: NodeContext, x: Term, k: Term) -> tuple[Term, Term]:
    """The k largest along the last axis, and their indices. Of equal values the first comes first."""
    is_small = x.dtype.kind != "f" and _WHOLE_FLOAT32.holds(*x.bounds)  # TensorRT sorts only floats
    keys = op.cast(x, FLOAT32) if is_small else in_order(op, widened(op, x), x.dtype)
    values, indices = op.outputs("TopK", (keys.dtype, INT64), keys, reshape(op, op.cast(k, INT64), [1]))
    values = values if is_small else in_order(op, values, x.dtype)
    return narrowed(op, context, values, x.dtype), op.cast(indices, context.result_types[1])
