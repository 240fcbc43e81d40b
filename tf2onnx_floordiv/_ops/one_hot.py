"""The recipe of OneHot. ONNX's own wraps a negative index, and tf2onnx's table is wrong where `on` is 0."""

from .._emit.intervals import Interval, hull
from .._emit.registry import NodeContext, recipe
from .._emit.shaping import along_axis, concat, count_up_to, reshape, sizes, widened
from .._emit.tape import Tape
from .._emit.terms import ANY_TYPE, FLOAT32, INT32, STRING, Term

_SCATTER_OPSET = _NEGATIVE_AXES_OPSET = 11
_MAX_TABLE_DEPTH = 2048


@recipe("OneHot", types=ANY_TYPE, typed_by=2, least_opset=9, attributes=("axis",), bounds=(lambda *x: hull(*x[2:]),))
def one_hot(op: Tape, context: NodeContext, indices: Term, depth: Term, on: Term, off: Term) -> Term:
    """`on` where an index equals the position along the new axis, and `off` elsewhere. The forms differ in speed."""
    indices, axis, rank = widened(op, indices), context.attributes["axis"], context.ranks[0]
    depth, axis = op.cast(depth, indices.dtype), -1 if axis in (None, rank) else axis
    column, classes = _with_axis(op, indices, axis), count_up_to(op, depth)
    classes = classes if axis == -1 else along_axis(op, classes, axis, column, rank and rank + 1)
    # Of a row of strings, ONNX Runtime gathers only the first.
    is_fixed = depth.array is not None and depth.bounds.low > 0 and on.dtype != STRING
    if is_fixed and axis == -1 and depth.bounds.low <= _MAX_TABLE_DEPTH and on.dtype != FLOAT32:
        # The runtime builds the table, whose last row is for an index outside. Quantizing would round a float32 one.
        rows = _with_axis(op, count_up_to(op, op("Add", depth, op.constant(1, depth.dtype))), -1)
        return op("Gather", _on_or_off(op, op("Equal", rows, classes), on, off), _held(op, indices, depth, depth))
    if is_fixed and op.opset >= _SCATTER_OPSET and not _are_one_and_zero(op, on, off):
        blank = op("Expand", op("Expand", reshape(op, off, [1]), op("Shape", classes)), op("Shape", column))
        places = _held(op, column, depth, op.constant(0, depth.dtype))
        values = _on_or_off(op, op("Equal", places, column), on, off)
        return op("ScatterElements", blank, places, values, axis=axis if rank is None else axis % (rank + 1))
    return _on_or_off(op, op("Equal", column, classes), on, off)


def _with_axis(op: Tape, x: Term, axis: int) -> Term:
    if axis >= 0 or op.opset >= _NEGATIVE_AXES_OPSET:
        return op.along("Unsqueeze", x, axis)
    return op("Reshape", x, concat(op, op("Shape", x), sizes(op, [1])))


def _held(op: Tape, indices: Term, depth: Term, stand_in: Term) -> Term:
    """The indices, with the stand-in for each that lies outside."""
    if Interval(0, depth.bounds.low - 1).holds(*indices.bounds):
        return indices
    is_inside = op("And", op("Greater", indices, op.constant(-1, depth.dtype)), op("Less", indices, depth))
    return op("Where", is_inside, indices, stand_in)


def _are_one_and_zero(op: Tape, on: Term, off: Term) -> bool:
    return on.dtype != STRING and (on, off) == (op.constant(1, on.dtype), op.constant(0, on.dtype))


def _on_or_off(op: Tape, flags: Term, on: Term, off: Term) -> Term:
    if _are_one_and_zero(op, on, off):
        return op.cast(flags, on.dtype)
    return op("Gather", concat(op, reshape(op, off, [1]), reshape(op, on, [1])), op.cast(flags, INT32))
