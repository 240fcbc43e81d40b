"""The recipes of resizing. They find each source pixel in float32, in TensorFlow's order of steps."""

import functools
from typing import Callable

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import concat, count_up_to, reduce, reshape, runs_of, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, INT32, INT64, NUMBERS, Term

_MANY_CHANNELS = 12  # from here on, moving whole pixels is faster than moving single values
_CUBIC_STEPS = 1024  # TensorFlow looks its weights up in a table of this many steps between two pixels
_AROUND = [-1, 0, 1, 2]
_PLAIN = NodeContext({"align_corners": False, "half_pixel_centers": False})
_resize = functools.partial(recipe, types=NUMBERS, attributes=("align_corners", "half_pixel_centers"))


@_resize("ResizeNearestNeighbor", bounds=(lambda image, size: image,))
def nearest(op: Tape, context: NodeContext, image: Term, size: Term) -> Term:
    """The pixel at floor(position), or with align_corners at the nearest position."""

    def sources(axis: int) -> Term:
        count = op("Gather", size, sizes(op, axis - 1))
        positions, last = _positions(op, context, size_of(op, image, axis), count, count_up_to(op, count))
        rounded = op("Add", positions, op.constant(0.5, FLOAT32)) if context.attributes["align_corners"] else positions
        return op.cast(op("Min", rounded, last), INT32)

    batch, height, width, channels = (size_of(op, image, [axis]) for axis in range(4))
    rows = op("Mul", reshape(op, sources(1), [-1, 1]), op.cast(width, INT32))
    if context.hints.size(3) >= _MANY_CHANNELS:
        pixels = op("Reshape", image, concat(op, batch, op("Mul", height, width), channels))
        return op("Gather", pixels, op("Add", rows, sources(2)), axis=1)
    depth = op.cast(size_of(op, image, 3), INT32)
    in_row = op("Add", op("Mul", reshape(op, sources(2), [-1, 1]), depth), count_up_to(op, depth))
    rows = op("Expand", op("Mul", rows, depth), concat(op, batch, sizes(op, [1, 1])))
    cells = op("Add", rows, reshape(op, in_row, [-1]))
    values = op("GatherElements", op("Flatten", image, axis=1), op("Flatten", cells, axis=1), axis=1)
    return op("Reshape", values, concat(op, batch, op.cast(size, INT64), channels))


@_resize("ResizeBicubic")
def bicubic(op: Tape, context: NodeContext, image: Term, size: Term) -> Term:
    """Four pixels along each axis in turn. With half-pixel centres, those outside the image get no weight."""
    return by_axes(op, context, _cubic_rows, image, size)


@_resize("ResizeArea")
def area(op: Tape, context: NodeContext, image: Term, size: Term) -> Term:
    """The mean of the old pixels under each new one, each weighted by how much of it is covered."""
    return by_axes(op, context, _mean_rows, image, size)


def by_axes(op: Tape, context: NodeContext, resize_rows: Callable[..., Term], image: Term, *pairs: Term) -> Term:
    """Each axis comes to the front in turn, with its half of each pair. Only large pixels are fast to move whole."""
    turns = [[0, 2, 1, 3]] * 2 if context.hints.size(3) >= _MANY_CHANNELS else [[0, 2, 3, 1], [0, 3, 1, 2]]
    result = op.cast(image, FLOAT32)
    for axis, turn in zip((1, 0), turns):
        halves = (op("Gather", pair, sizes(op, axis)) for pair in pairs)
        result = resize_rows(op, context, op("Transpose", result, perm=turn), *halves)
    return result


def mix_rows(op: Tape, image: Term, sources: Term, weights: Term, count: Term) -> Term:
    """For each list of old rows, its matrix of weights times those rows: `count` new rows in all."""
    batch, height, width, channels = (size_of(op, image, [axis]) for axis in range(4))
    rows = op("Reshape", image, concat(op, batch, height, op("Mul", width, channels)))
    # Older runtimes broadcast no MatMul to an empty batch.
    weights = op("Tile", op.along("Unsqueeze", weights, 0), concat(op, batch, sizes(op, [1, 1, 1])))
    mixed = op("MatMul", weights, op("Gather", rows, op.cast(sources, INT32), axis=1))
    return op("Reshape", mixed, concat(op, batch, reshape(op, op.cast(count, INT64), [1]), width, channels))


def _mean_rows(op: Tape, context: NodeContext, image: Term, count: Term) -> Term:
    one, old, steps = op.constant(1, INT32), size_of(op, image, 1), op.along("Unsqueeze", count_up_to(op, count), 1)
    # With align_corners, one new row covers all the old ones, and one old row is under all the new ones.
    has_corners = op("And", op("Greater", count, one), op("Greater", op.cast(old, INT32), one))
    corners = op.cast(has_corners, INT32) if context.attributes["align_corners"] else op.constant(0, INT32)
    old, new = op("Sub", op.cast(old, INT32), corners), op("Sub", count, corners)
    (start, _), (end, _), (scale, _) = (
        _positions(op, _PLAIN, old, new, x) for x in (steps, op("Add", steps, one), one)
    )
    reach = count_up_to(op, op.cast(op("Add", op("Ceil", scale), op.constant(1, FLOAT32)), INT32))
    sources = op("Add", op("Floor", start), op.cast(reach, FLOAT32))
    covered = op("Sub", op("Min", op("Add", sources, op.constant(1, FLOAT32)), end), op("Max", sources, start))
    weights = op("Div", op("Max", covered, op.constant(0, FLOAT32)), scale)
    # A row without weight is the last that has some, so that no NaN spreads.
    last = op("Sub", op("Min", op("Ceil", end), op.cast(size_of(op, image, 1), FLOAT32)), op.constant(1, FLOAT32))
    return mix_rows(op, image, op("Min", sources, last), op.along("Unsqueeze", weights, 1), count)


def _cubic_rows(op: Tape, context: NodeContext, image: Term, count: Term) -> Term:
    """Resizes axis 1. The new rows that lie between the same old ones come from one small MatMul of those four."""
    is_centred, old = context.attributes["half_pixel_centers"], size_of(op, image, 1)

    def located(steps: Term) -> tuple[Term, Term]:
        positions, last = _positions(op, context, old, count, steps)
        return op("Sub", positions, op.constant(0.5, FLOAT32)) if is_centred else positions, last

    runs = runs_of(op, op.cast(op("Floor", located(count_up_to(op, count))[0]), INT32))
    longest, firsts = reduce(op, "ReduceMax", op("Sub", runs.ends, runs.starts), 0), reshape(op, runs.starts, [-1, 1])
    members = op("Add", firsts, count_up_to(op, longest))  # a short run gets rows that nothing will read
    positions, last = located(op.along("Unsqueeze", members, 2))
    weights = _cubic_weights(op, op("Sub", positions, op("Floor", positions)), -0.5 if is_centred else -0.75)
    wanted = op("Add", op("Floor", located(firsts)[0]), op.constant(_AROUND, FLOAT32))
    inside = held(op, wanted, last)
    if is_centred:
        weights = op("Mul", weights, op.along("Unsqueeze", op.cast(op("Equal", wanted, inside), FLOAT32), 1))
        weights = op("Div", weights, reduce(op, "ReduceSum", weights, 2, keepdims=True))
    mixed = mix_rows(op, image, inside, weights, op("Size", members))
    return op("Gather", mixed, op("Add", op("Mul", runs.numbers, longest), runs.offsets), axis=1)


def _positions(op: Tape, context: NodeContext, old: Term, new: Term, steps: Term) -> tuple[Term, Term]:
    """Where these new pixels lie among the old ones, and the last of those."""
    old, new, steps = (op.cast(x, FLOAT32) for x in (old, new, steps))
    one = op.constant(1, FLOAT32)
    last = op("Sub", old, one)
    if context.attributes["align_corners"]:
        old, new = last, op("Max", op("Sub", new, one), one)
    if context.attributes["half_pixel_centers"]:
        steps = op("Add", steps, op.constant(0.5, FLOAT32))
    # Abs keeps ONNX Runtime from turning steps * (1 / new) into steps / new.
    return op("Mul", steps, op("Abs", op("Div", old, new))), last


def held(op: Tape, positions: Term, last: Term) -> Term:
    return op("Min", op("Max", positions, op.constant(0, FLOAT32)), last)


def _cubic_weights(op: Tape, fraction: Term, a: float) -> Term:
    """Keys' kernel at the four pixels around a position. It is computed, since quantizing tools would round a table."""
    steps = op.constant(_CUBIC_STEPS, FLOAT32)
    t = op("Abs", op("Sub", op("Div", op("Round", op("Mul", fraction, steps)), steps), op.constant(_AROUND, FLOAT32)))
    near, far = [a + 2, -a - 3, 0, 1], [a, -5 * a, 8 * a, -4 * a]
    weights, *coefficients = (op.constant([y, x, x, y], FLOAT32) for x, y in zip(near, far))
    for coefficient in coefficients:
        weights = op("Add", op("Mul", weights, t), coefficient)
    return weights
