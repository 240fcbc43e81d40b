"""Integer sums, means, products and powers, which ONNX Runtime computes in floats, and the float mean of nothing.

TensorFlow's ops stay ONNX's own until _lower/overflow.py finds that they need these.
"""

import functools

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import END, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, FLOATS, INDICES, INT64, Term

_MOST_UNROLLED_BITS = 6  # of an exponent
_reduction = functools.partial(recipe, types=INDICES, attributes=("axes", "keepdims", "rank", "count"))


@_reduction("WrappingSum")
def total(op: Tape, context: NodeContext, x: Term) -> Term:
    """The last of the running sums, along each axis in turn."""
    for axis in context.attributes["axes"]:
        whole = x if context.attributes["count"] > 0 else _with_one_more(op, context, x, axis, 0)
        x = _last(op, context, op("CumSum", whole, sizes(op, axis)), axis)
    return x


@_reduction("WrappingMean")
def mean(op: Tape, context: NodeContext, x: Term) -> Term:
    """The sum in int64 over the count, rounded toward zero. The mean of nothing is 0."""
    count = functools.reduce(functools.partial(op, "Mul"), (size_of(op, x, i) for i in context.attributes["axes"]))
    divisor = op("Add", count, op.cast(op("Equal", count, sizes(op, 0)), INT64))
    return op.cast(op("Div", total(op, context, op.cast(x, INT64)), divisor), x.dtype)


@_reduction("WrappingProduct")
def product(op: Tape, context: NodeContext, x: Term) -> Term:
    """Neighbours are multiplied until one is left, along each axis in turn."""
    count = context.attributes["count"]
    for axis in context.attributes["axes"]:

        def halve(x: Term, axis: int = axis) -> tuple[Term, Term]:
            x = _with_one_more(op, context, x, axis, 1)
            even, odd = (op("Slice", x, *(sizes(op, [n]) for n in (*ends, axis, 2))) for ends in ((0, -1), (1, END)))
            return op("Greater", size_of(op, even, axis), sizes(op, 1)), op("Mul", even, odd)

        if count <= 0:
            (x,) = op.repeat(halve, _with_one_more(op, context, x, axis, 1))
        for _ in range(max(count - 1, 0).bit_length()):
            x = halve(x)[1]
        x = _last(op, context, x, axis)
    return x


@recipe("WrappingPower", types=INDICES)
def power(op: Tape, context: NodeContext, base: Term, exponent: Term) -> Term:
    """By squaring, with a round for each bit of the exponent."""
    one, two = (op.constant(number, base.dtype) for number in (1, 2))
    if exponent.array is not None and exponent.array.ndim == 0 and exponent.array > 0:
        result = base
        for bit in f"{exponent.array:b}"[1:]:
            result = op("Mul", op("Mul", result, result), base) if bit == "1" else op("Mul", result, result)
        return result

    def square(result: Term, base: Term, rest: Term) -> tuple[Term, ...]:
        half = op("Div", rest, two)
        factor = op("Add", op("Mul", op("Sub", rest, op("Mul", half, two)), op("Sub", base, one)), one)
        goes_on = op("Greater", op("Size", op("NonZero", half)), sizes(op, 0))
        return goes_on, op("Mul", result, factor), op("Mul", base, base), half

    state, bits = (one, base, exponent), max(exponent.bounds.high, 1).bit_length()
    if bits > _MOST_UNROLLED_BITS:
        return op.repeat(square, *square(*state)[1:])[0]  # after the first round, each keeps its shape
    for _ in range(bits):
        state = square(*state)[1:]  # type: ignore[assignment]
    return state[0]


@recipe("NanIfEmpty", types=FLOATS, least_opset=7)
def nan_if_empty(op: Tape, context: NodeContext, mean: Term, x: Term) -> Term:
    """The mean over 1, or over 0 if x is empty. ONNX Runtime's mean of nothing is 0."""
    is_filled = op.cast(op("Greater", op.cast(op("Size", x), FLOAT32), op.constant(0, FLOAT32)), mean.dtype)
    return op("Div", mean, is_filled)


def _with_one_more(op: Tape, context: NodeContext, x: Term, axis: int, value: int) -> Term:
    given = context.attributes
    rank = given["rank"] - (0 if given["keepdims"] else given["axes"].index(axis))  # the later axes are gone
    return op("Pad", x, sizes(op, [int(i == rank + axis) for i in range(2 * rank)]), op.constant(value, x.dtype))


def _last(op: Tape, context: NodeContext, x: Term, axis: int) -> Term:
    return op("Gather", x, op.constant([-1] if context.attributes["keepdims"] else -1, INT64), axis=axis)
