"""The recipe that cuts an image into patches."""

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import concat, count_up_to, filled, reshape, reshape_exactly, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import BOOL, INT32, NUMBERS, Term


@recipe("ExtractImagePatches", types=(*NUMBERS, BOOL), attributes=("ksizes", "strides", "rates", "padding"))
def patches(op: Tape, context: NodeContext, image: Term) -> Term:
    """Gathers the pixels of each patch. Those outside the image come from one added row and column of zeros."""
    rows, columns = (_sources(op, context, size_of(op, image, axis), axis) for axis in (1, 2))
    for axis in (1, 2) if context.attributes["padding"] == b"SAME" else ():
        shape = concat(op, *(sizes(op, [1]) if i == axis else size_of(op, image, [i]) for i in range(4)))
        image = concat(op, image, filled(op, shape, 0, image.dtype), axis=axis)
    batch, height, width, channels = (size_of(op, image, [axis]) for axis in range(4))
    pixels = reshape_exactly(op, image, concat(op, batch, op("Mul", height, width), channels))
    _, tall, wide, _ = context.attributes["ksizes"]
    starts = op("Mul", reshape(op, rows, [-1, 1, tall, 1]), op.cast(width, INT32))
    cells = op("Add", starts, reshape(op, columns, [-1, 1, wide]))
    depth = op("Mul", channels, sizes(op, tall * wide))
    return reshape_exactly(
        op, op("Gather", pixels, cells, axis=1), concat(op, batch, size_of(op, cells, [0, 1]), depth)
    )


def _sources(op: Tape, context: NodeContext, size: Term, axis: int) -> Term:
    """For each patch along this axis, the place of each of its pixels, or `size` for one that lies outside."""
    window, stride, rate = (context.attributes[name][axis] for name in ("ksizes", "strides", "rates"))
    reach, is_padded = (window - 1) * rate + 1, context.attributes["padding"] == b"SAME"
    count = op("Div", op("Add", size, sizes(op, stride - (1 if is_padded else reach))), sizes(op, stride))
    starts = op("Mul", reshape(op, count_up_to(op, count), [-1, 1]), sizes(op, stride))
    places = op("Add", starts, sizes(op, range(0, reach, rate)))
    if is_padded:
        padding = op("Sub", op("Add", op("Mul", count, sizes(op, stride)), sizes(op, reach - stride)), size)
        zero = sizes(op, 0)
        places = op("Sub", places, op("Where", op("Less", padding, zero), zero, op("Div", padding, sizes(op, 2))))
        places = op("Where", op("Or", op("Less", places, zero), op("Greater", places, size)), size, places)
    return op.cast(places, INT32)
