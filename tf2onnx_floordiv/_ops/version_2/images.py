"""The recipes of resizing and cropping. They find each source pixel in float32, in TensorFlow's order of steps."""

from __future__ import annotations

import numpy as np

from ..shaping import count_up_to, reduce, reshape, sizes
from ..tape import FLOAT32, INT32, INT64, NodeContext, Tape, Term

_CUBIC_STEPS = 1024  # TensorFlow looks its weights up in a table of this many steps between two pixels
_AROUND = [[-1], [0], [1], [2]]
_SPATIAL = (1, 2)


def nearest(op: Tape, context: NodeContext, image: Term, size: Term) -> Term:
    """The pixel at floor(position), or with align_corners at the nearest position."""
    result, half = image, op.constant(0.5, FLOAT32)
    for axis in _SPATIAL:
        positions, last = _positions(op, context, image, size, axis)
        rounded = op("Add", positions, half) if context.attributes["align_corners"] else positions
        result = op("Gather", result, op.cast(op("Min", rounded, last), INT32), axis=axis)
    return result


def scale_is_exact(op: Tape, context: NodeContext, image: Term, size: Term) -> bool:
    """Whether the scale is a power of two, for which ONNX Runtime's division by its inverse is exact."""
    if size.array is None or context.attributes["align_corners"] or min(context.shape[1:3], default=-1) <= 0:
        return False
    return all(np.log2(new / old).is_integer() for old, new in zip(context.shape[1:3], size.array.tolist()))


def bicubic(op: Tape, context: NodeContext, image: Term, size: Term) -> Term:
    """Four pixels along each axis in turn. With half-pixel centres, those outside the image get no weight."""
    result, is_centred = op.cast(image, FLOAT32), context.attributes["half_pixel_centers"]
    for axis in _SPATIAL:
        positions, last = _positions(op, context, image, size, axis)
        positions = op("Sub", positions, op.constant(0.5, FLOAT32)) if is_centred else positions
        before = op("Floor", positions)
        weights = _cubic_weights(op, op("Sub", positions, before), -0.5 if is_centred else -0.75)
        wanted = op("Add", op.constant(_AROUND, FLOAT32), before)
        inside = _held(op, wanted, last)
        if is_centred:
            weights = op("Mul", weights, op.cast(op("Equal", wanted, inside), FLOAT32))
            weights = op("Div", weights, reduce(op, "ReduceSum", weights, 0, keepdims=True))
        taps = op("Gather", result, op.cast(inside, INT32), axis=axis)
        result = reduce(op, "ReduceSum", op("Mul", taps, reshape(op, weights, [4, -1] + [1] * (3 - axis))), axis)
    return result


def crop_and_resize(op: Tape, context: NodeContext, image: Term, boxes: Term, box_index: Term, size: Term) -> Term:
    """Samples each box on a grid that includes its corners. A sample outside the image is the extrapolation value."""
    pixels, half = op("Flatten", op.cast(image, FLOAT32), axis=3), op.constant(0.5, FLOAT32)
    height, width = (op.cast(_size_of(op, context, image, axis), INT64) for axis in _SPATIAL)
    (rows, y_inside), (columns, x_inside) = (_grid(op, context, image, boxes, size, axis) for axis in _SPATIAL)
    first_row = op("Mul", reshape(op, op.cast(box_index, INT64), [-1, 1, 1]), height)

    def at(y: Term, x: Term) -> Term:
        row = op("Mul", op("Add", first_row, op.cast(y, INT64)), width)
        return op("Gather", pixels, op("Add", row, op.cast(x, INT64)))

    def between(low: Term, high: Term, position: Term) -> Term:
        share = op.along("Unsqueeze", op("Sub", position, op("Floor", position)), 3)
        return op("Add", low, op("Mul", op("Sub", high, low), share))

    if context.attributes["method"] == b"nearest":
        samples = at(op("Add", rows, half), op("Add", columns, half))
    else:
        left, right = columns, op("Ceil", columns)  # the cast to an index floors
        top, bottom = (between(at(y, left), at(y, right), columns) for y in (rows, op("Ceil", rows)))
        samples = between(top, bottom, rows)
    is_inside = op.along("Unsqueeze", op("And", y_inside, x_inside), 3)
    return op("Where", is_inside, samples, op.constant(context.attributes["extrapolation_value"] or 0, FLOAT32))


def _grid(op: Tape, context: NodeContext, image: Term, boxes: Term, size: Term, axis: int) -> tuple[Term, Term]:
    """Each box's positions along one axis, held within the image, and whether they were within it."""
    one, count = op.constant(1, FLOAT32), op("Gather", size, sizes(op, axis - 1))
    last, gaps = op("Sub", _size_of(op, context, image, axis), one), op("Sub", op.cast(count, FLOAT32), one)
    start, end = (reshape(op, op("Gather", boxes, sizes(op, i), axis=1), [-1, 1, 1]) for i in (axis - 1, axis + 1))
    steps = reshape(op, op.cast(count_up_to(op, count), FLOAT32), [-1, 1] if axis == 1 else [-1])
    scale = op("Div", op("Mul", op("Sub", end, start), last), op("Max", gaps, one))
    middle = op("Mul", op("Mul", op("Add", start, end), op.constant(0.5, FLOAT32)), last)
    first = op("Where", op("Less", gaps, one), middle, op("Mul", start, last))
    positions = op("Add", first, op("Mul", steps, scale))
    held = _held(op, positions, last)
    return held, op("Equal", held, positions)


def _positions(op: Tape, context: NodeContext, image: Term, size: Term, axis: int) -> tuple[Term, Term]:
    """Where each new pixel lies among the old ones, and the last of those."""
    one, count = op.constant(1, FLOAT32), op("Gather", size, sizes(op, axis - 1))
    old, new, steps = (
        _size_of(op, context, image, axis),
        op.cast(count, FLOAT32),
        op.cast(count_up_to(op, count), FLOAT32),
    )
    last = op("Sub", old, one)
    if context.attributes["align_corners"]:
        old, new = last, op("Max", op("Sub", new, one), one)
    if context.attributes["half_pixel_centers"]:
        steps = op("Add", steps, op.constant(0.5, FLOAT32))
    # Abs keeps ONNX Runtime from turning steps * (1 / new) into steps / new.
    scale = op("Abs", op("Div", old, new))
    return op("Mul", steps, scale), last


def _size_of(op: Tape, context: NodeContext, image: Term, axis: int) -> Term:
    if context.shape and context.shape[axis] >= 0:
        return op.constant(context.shape[axis], FLOAT32)
    return op.cast(op("Gather", op("Shape", image), sizes(op, axis)), FLOAT32)


def _held(op: Tape, positions: Term, last: Term) -> Term:
    return op("Min", op("Max", positions, op.constant(0, FLOAT32)), last)


def _cubic_weights(op: Tape, fraction: Term, a: float) -> Term:
    """Keys' kernel at the four pixels around a position. It is computed, since quantizing tools would round a table."""
    steps = op.constant(_CUBIC_STEPS, FLOAT32)
    t = op("Abs", op("Sub", op("Div", op("Round", op("Mul", fraction, steps)), steps), op.constant(_AROUND, FLOAT32)))
    near, far = [a + 2, -a - 3, 0, 1], [a, -5 * a, 8 * a, -4 * a]
    weights, *coefficients = (op.constant([[y], [x], [x], [y]], FLOAT32) for x, y in zip(near, far))
    for coefficient in coefficients:
        weights = op("Add", op("Mul", weights, t), coefficient)
    return weights
