"""The recipes that take TensorFlow's own steps in a Loop, since any other order could give another answer."""

import functools

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import (
    concat,
    count_up_to,
    cut,
    filled,
    in_order,
    narrowed,
    product,
    reshape,
    reshape_exactly,
    size_of,
    sizes,
    widened,
)
from .._emit.tape import Tape
from .._emit.terms import INT32, INT64, NUMBERS, Term


@recipe("Cumprod", types=NUMBERS, attributes=("exclusive", "reverse"))
def running_product(op: Tape, context: NodeContext, x: Term, axis: Term) -> Term:
    """Multiplies row by row, from a row of ones. Products of blocks could overflow where these do not."""
    wide, shape, axis, one = widened(op, x), op("Shape", x), reshape(op, op.cast(axis, INT64), [1]), sizes(op, 1)
    before, count = product(op, cut(op, shape, end=axis)), op("Gather", shape, axis)
    after = product(op, cut(op, cut(op, shape, axis), 1))
    ones = filled(op, concat(op, before, sizes(op, [1]), after), 1, wide.dtype)
    rows = concat(op, reshape_exactly(op, wide, concat(op, before, count, after)), ones, axis=1)
    length = op("Gather", count, sizes(op, 0))

    def in_turn(i: Term) -> Term:
        return op("Sub", op("Sub", length, one), i) if context.attributes["reverse"] else i

    def step(i: Term, total: Term) -> tuple[Term, ...]:
        following = op("Mul", total, op("Gather", rows, in_turn(i), axis=1))
        return op("Less", i, length), op("Add", i, one), following, op("Identity", total)

    *_, totals = op.repeat(step, sizes(op, 0), op("Gather", ones, sizes(op, 0), axis=1))
    rounds = op("Add", in_turn(count_up_to(op, length)), sizes(op, int(not context.attributes["exclusive"])))
    result = op("Transpose", op("Gather", totals, rounds), perm=[1, 0, 2])
    return narrowed(op, context, reshape_exactly(op, result, shape), x.dtype)


def _search(op: Tape, context: NodeContext, rows: Term, values: Term, is_upper: bool) -> Term:
    """Where each value belongs in its row, by C++'s binary search: before its equals, or after them."""
    rows, values = (in_order(op, widened(op, x), x.dtype) for x in (rows, values))
    zero, one, two = (op.constant(number, INT32) for number in range(3))
    length = op.cast(size_of(op, rows, 1), INT32)
    # A search that has ended may look one past the end.
    rows = concat(op, rows, filled(op, concat(op, size_of(op, rows, [0]), sizes(op, [1])), 0, rows.dtype), axis=1)

    def step(longest: Term, first: Term, count: Term) -> tuple[Term, ...]:
        half = op("Div", count, two)
        middle = op("GatherElements", rows, op("Add", first, half), axis=1)
        is_after = op("Not", op("Less", values, middle)) if is_upper else op("Less", middle, values)
        moves = op.cast(op("And", is_after, op("Greater", count, zero)), INT32)
        rest = op("Add", half, op("Mul", moves, op("Sub", op("Sub", count, one), op("Add", half, half))))
        first = op("Add", first, op("Mul", moves, op("Add", half, one)))
        return op("Greater", longest, one), op("Div", longest, two), first, rest

    starts = filled(op, op("Shape", values), 0, INT32)
    return op.cast(op.repeat(step, length, starts, op("Add", starts, length))[1], context.result_types[0])


recipe("LowerBound", types=NUMBERS)(functools.partial(_search, is_upper=False))
recipe("UpperBound", types=NUMBERS)(functools.partial(_search, is_upper=True))
