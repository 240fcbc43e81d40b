"""The recipes of ops that cut a tensor."""

import functools

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import count_up_to, cut, reshape, reshape_exactly, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import ANY_TYPE, BOOL, INT64, NUMBERS, Term
from .strings import gather

_COUNTED_SPLIT_OPSET = 18
_PAST_ANY_END = 2**31 - 2  # runtimes give the largest integers meanings of their own
_MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@recipe("Slice", types=ANY_TYPE, least_opset=10, bounds=(lambda x, *_: x,))
def sliced(op: Tape, context: NodeContext, x: Term, begin: Term, size: Term) -> Term:
    """x[begin : begin + size] along each axis, where a size of -1 reaches to the end."""
    begin, size = op.cast(begin, INT64), op.cast(size, INT64)
    return op("Slice", x, begin, op("Where", op("Equal", size, sizes(op, -1)), op("Shape", x), op("Add", begin, size)))


@recipe("Split", types=ANY_TYPE, typed_by=1, stock_serves=lambda opset, *_: opset >= _COUNTED_SPLIT_OPSET)
def split(op: Tape, context: NodeContext, axis: Term, x: Term) -> list[Term]:
    """Equal parts, each cut out by itself."""
    along, count = axis.bounds.low, len(context.result_types)
    length = op("Div", size_of(op, x, [along]), sizes(op, count))
    ends = [op("Mul", length, sizes(op, part)) for part in range(count + 1)]
    return [cut(op, x, start, end, along) for start, end in zip(ends, ends[1:])]


@recipe("SplitV", types=ANY_TYPE)
def split_unequally(op: Tape, context: NodeContext, x: Term, lengths: Term, axis: Term) -> list[Term]:
    """Parts of these lengths, of which one may be -1 for what the others leave."""
    along, ends = axis.bounds.low, [sizes(op, [0])]
    given = [op("Gather", op.cast(lengths, INT64), sizes(op, [part])) for part in range(len(context.result_types))]
    lacking = op("Sub", size_of(op, x, [along]), functools.reduce(functools.partial(op, "Add"), given))
    for length in given:
        rest = op("Mul", _is_negative(op, length), lacking)
        ends.append(op("Add", ends[-1], length if length.bounds.low >= 0 else op("Add", length, rest)))
    return [cut(op, x, start, end, along) for start, end in zip(ends, ends[1:])]


def _is_negative(op: Tape, x: Term) -> Term:
    return op.cast(op("Less", x, sizes(op, 0)), INT64)


@recipe("StridedSlice", types=ANY_TYPE, attributes=_MASKS, bounds=(lambda x, *_: x,))
def strided(op: Tape, context: NodeContext, x: Term, begin: Term, end: Term, strides: Term) -> Term:
    """x[...]. The axes after an ellipsis are counted from the end, so that no rank is needed."""
    count = max(shape[0] for shape in context.hints.shapes[1:] if shape)  # of the entries, which is never stale
    no_begin, no_end, ellipses, new, dropped = (
        {i for i in range(count) if (context.attributes[mask] or 0) >> i & 1} for mask in _MASKS
    )
    dots = min(ellipses, default=count)

    def axis_of(entry: int, absent: set[int]) -> int:
        return len(set(range(entry)) - absent) if entry < dots else -len(set(range(entry, count)) - absent)

    for i in sorted(set(range(count)) - ellipses - new):
        first, last, step = (op("Gather", op.cast(y, INT64), sizes(op, [i])) for y in (begin, end, strides))
        axis, is_back = axis_of(i, new), _is_negative(op, step)
        if i in dropped:
            x = gather(op, x, first, axis)
            continue
        if i in no_end:
            last = op("Mul", op("Sub", sizes(op, 1), op("Add", is_back, is_back)), sizes(op, _PAST_ANY_END))
        if i in no_begin:
            first = op("Sub", sizes(op, 0), is_back)
        elif step.bounds.low < 0:  # going back from before the first element gives nothing, and in ONNX that element
            is_before = op("Mul", is_back, _is_negative(op, op("Add", first, size_of(op, x, [axis]))))
            last = op("Mul", last, op("Sub", sizes(op, 1), is_before))
        x = op("Slice", x, first, last, sizes(op, [axis]), step)
    for i in sorted(dropped - new, key=lambda i: -abs(axis_of(i, new))):
        x = op.along("Squeeze", x, axis_of(i, new))
    for i in sorted(new, key=lambda i: abs(axis_of(i, dropped - new))):
        x = op.along("Unsqueeze", x, axis_of(i, dropped - new))
    return x


@recipe("XlaDynamicSlice", types=(*NUMBERS, BOOL))
def block(op: Tape, context: NodeContext, x: Term, start: Term, size: Term) -> Term:
    """x[start : start + size], where the start is moved so that the block lies within x."""
    first = _fitted(op, x, start, op.cast(size, INT64))
    return x if context.ranks[0] == 0 else op("Slice", x, first, op("Add", first, op.cast(size, INT64)))


@recipe("XlaDynamicUpdateSlice", types=(*NUMBERS, BOOL))
def with_block(op: Tape, context: NodeContext, x: Term, update: Term, start: Term) -> Term:
    """x with that block replaced, cell by cell. So a step of a key-value cache copies the cache only once."""
    first, rank = _fitted(op, x, start, op("Shape", update)), (context.hints.shapes[2] or [-1])[0]
    if rank < 0:
        numbered = reshape_exactly(op, count_up_to(op, op("Size", x)), op("Shape", x))
        cells = op("Slice", numbered, first, op("Add", first, op("Shape", update)))
    else:
        cells = sizes(op, [0])
    for axis in range(rank):
        along = op("Add", count_up_to(op, size_of(op, update, axis)), op("Gather", first, sizes(op, axis)))
        cells = op("Add", op.along("Unsqueeze", op("Mul", cells, size_of(op, x, axis)), -1), along)
    written = op("ScatterElements", *(reshape(op, y, [-1]) for y in (x, cells, update)))
    return reshape_exactly(op, written, op("Shape", x))


def _fitted(op: Tape, x: Term, start: Term, size: Term) -> Term:
    start, last, zero = op.cast(start, INT64), op("Sub", op("Shape", x), size), sizes(op, 0)
    return op("Where", op("Less", start, zero), zero, op("Where", op("Less", start, last), start, last))


# No op of TensorFlow's: see handlers/ops/windows.py.
@recipe("UnderWindows", types=NUMBERS, least_opset=10, attributes=("axis", "window", "stride"))
def under_windows(op: Tape, context: NodeContext, x: Term) -> Term:
    """x up to the end of its last window, which begins at the last multiple of the stride."""
    axis, window, stride = (context.attributes[name] for name in ("axis", "window", "stride"))
    steps = op("Div", op("Sub", size_of(op, x, [axis]), sizes(op, 1)), sizes(op, stride))
    return cut(op, x, end=op("Add", op("Mul", steps, sizes(op, stride)), sizes(op, window)), axis=axis)
