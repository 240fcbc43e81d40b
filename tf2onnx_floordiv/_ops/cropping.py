"""The recipe of CropAndResize. tf2onnx's gives the whole image for a crop of the image's size."""

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import concat, count_up_to, filled, reshape, reshape_exactly, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, INT32, INT64, NUMBERS, Term
from .resizing import held

_MANY_CHANNELS = 64  # from here on, a MatMul for each pixel pays


@recipe("CropAndResize", types=NUMBERS, attributes=("method", "extrapolation_value"))
def crop_and_resize(op: Tape, context: NodeContext, image: Term, boxes: Term, box_index: Term, size: Term) -> Term:
    """Samples each box on a grid that includes its corners. A sample outside the image is the extrapolation value."""
    channels, outside = size_of(op, image, [3]), context.attributes["extrapolation_value"] or 0
    spare = filled(op, concat(op, sizes(op, [1]), channels), outside, FLOAT32)
    pixels = concat(op, spare, op("Flatten", op.cast(image, FLOAT32), axis=3))
    height, width = (op.cast(size_of(op, image, axis), INT32) for axis in (1, 2))
    (rows, y_inside), (columns, x_inside) = (_grid(op, image, boxes, size, axis) for axis in (1, 2))
    first_row = op("Mul", reshape(op, box_index, [-1, 1, 1]), height)
    is_inside = op("Mul", op.cast(y_inside, INT32), op.cast(x_inside, INT32))

    def cell(y: Term, x: Term) -> Term:
        """The number of the pixel at the floor of a position. Pixel 0 stands for all that lie outside."""
        row = op("Add", op("Mul", op("Add", first_row, op.cast(y, INT32)), width), op.constant(1, INT32))
        return op("Mul", op("Add", row, op.cast(x, INT32)), is_inside)

    if context.attributes["method"] == b"nearest":
        return op("Gather", pixels, cell(*(op("Add", x, op.constant(0.5, FLOAT32)) for x in (rows, columns))))
    corners = [(cell(y, x), op("Mul", dy, dx)) for y, dy in _ends(op, rows) for x, dx in _ends(op, columns)]
    if context.hints.size(3) >= _MANY_CHANNELS:
        cells, shares = (concat(op, *(op.along("Unsqueeze", x, 3) for x in part), axis=3) for part in zip(*corners))
        return op.along("Squeeze", op("MatMul", op.along("Unsqueeze", shares, 3), op("Gather", pixels, cells)), 3)
    # One row of values for each channel, so that the weights broadcast along the long axis.
    depth, parts = op.cast(size_of(op, image, 3), INT32), []
    for cells, shares in corners:
        places = op("Add", op("Mul", op("Flatten", cells, axis=0), depth), reshape(op, count_up_to(op, depth), [-1, 1]))
        values = op("GatherElements", op("Flatten", pixels, axis=0), op("Flatten", places, axis=0), axis=1)
        parts.append(op("Mul", reshape_exactly(op, values, op("Shape", places)), op("Flatten", shares, axis=0)))
    samples = op("Transpose", op("Sum", *parts), perm=[1, 0])
    return reshape_exactly(op, samples, concat(op, size_of(op, boxes, [0]), op.cast(size, INT64), channels))


def _ends(op: Tape, positions: Term) -> list[tuple[Term, Term]]:
    """The pixels before and after each position, with their weights."""
    share = op("Sub", positions, op("Floor", positions))
    return [(positions, op("Sub", op.constant(1, FLOAT32), share)), (op("Ceil", positions), share)]


def _grid(op: Tape, image: Term, boxes: Term, size: Term, axis: int) -> tuple[Term, Term]:
    """Each box's positions along one axis, held within the image, and whether they were within it."""
    one, count = op.constant(1, FLOAT32), op("Gather", size, sizes(op, axis - 1))
    last, gaps = (op("Sub", op.cast(x, FLOAT32), one) for x in (size_of(op, image, axis), count))
    start, end = (reshape(op, op("Gather", boxes, sizes(op, i), axis=1), [-1, 1, 1]) for i in (axis - 1, axis + 1))
    steps = reshape(op, op.cast(count_up_to(op, count), FLOAT32), [-1, 1] if axis == 1 else [-1])
    scale = op("Div", op("Mul", op("Sub", end, start), last), op("Max", gaps, one))
    middle = op("Mul", op("Mul", op("Add", start, end), op.constant(0.5, FLOAT32)), last)
    first = op("Where", op("Less", gaps, one), middle, op("Mul", start, last))
    positions = op("Add", first, op("Mul", steps, scale))
    inside = held(op, positions, last)
    return inside, op("Equal", inside, positions)
