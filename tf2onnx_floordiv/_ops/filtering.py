"""The recipe of antialiased and Lanczos resizing, in which each new pixel is a weighted mean of those around it."""

import functools
import math
from typing import Callable

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import count_up_to, cut, reduce, reshape, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, INT32, INT64, NUMBERS, Term
from .resizing import by_axes, held, mix_rows

_BLOCK = 16
_LEAST_TOTAL = 1000 * 2.0**-126  # TensorFlow drops weights that sum to less
_LANCZOS_CENTRE = 1e-3  # and takes Lanczos' kernel for 1 up to here


@recipe("ScaleAndTranslate", types=NUMBERS, attributes=("kernel_type", "antialias"))
def scale_and_translate(op: Tape, context: NodeContext, image: Term, size: Term, scale: Term, shift: Term) -> Term:
    """Along each axis in turn. Where the image shrinks, antialiasing widens the kernel by as much."""
    return by_axes(op, context, _filtered_rows, image, size, scale, shift)


def _filtered_rows(op: Tape, context: NodeContext, image: Term, count: Term, scale: Term, shift: Term) -> Term:
    radius, kernel = _KERNELS[context.attributes["kernel_type"].lower()]
    zero, half, one = (_number(op, x) for x in (0, 0.5, 1))
    # Abs keeps ONNX Runtime from turning x * (1 / y) into x / y.
    step, old = op("Abs", op("Div", one, scale)), op.cast(size_of(op, image, 1), FLOAT32)
    width, last = op("Max", step, one) if context.attributes["antialias"] else one, op("Sub", old, one)
    # New rows go in blocks that share their old rows, or each would need its own copies of those.
    block, wanted = sizes(op, _BLOCK), op.cast(count, INT64)
    padded = op("Mul", op("Div", op("Add", wanted, sizes(op, _BLOCK - 1)), block), block)
    rows = reshape(op, op.cast(count_up_to(op, padded), FLOAT32), [-1, _BLOCK, 1])
    centres = op("Sub", op("Mul", op("Add", rows, half), step), op("Mul", step, shift))
    reach = op("Mul", width, _number(op, radius))
    first = held(op, op("Ceil", op("Sub", op("Sub", centres, reach), half)), last)
    final = held(op, op("Floor", op("Sub", op("Add", centres, reach), half)), last)
    span = op("Add", op("Mul", op("Ceil", reach), _number(op, 2)), op("Ceil", op("Mul", step, _number(op, _BLOCK))))
    span = op("Min", op("Add", span, one), old)
    sources = op("Add", cut(op, first, end=1, axis=1), op.cast(count_up_to(op, op.cast(span, INT32)), FLOAT32))
    distances = op("Abs", op("Mul", op("Sub", op("Add", sources, half), centres), op("Abs", op("Div", one, width))))
    is_unread = op("Or", op("Less", sources, first), op("Greater", sources, final))
    is_outside = op("Or", is_unread, op("Or", op("Less", centres, zero), op("Greater", centres, old)))
    weights = op("Where", is_outside, zero, kernel(op, distances))
    total = reduce(op, "ReduceSum", weights, 2, keepdims=True)
    weights = op("Where", op("Less", op("Abs", total), _number(op, _LEAST_TOTAL)), zero, op("Div", weights, total))
    mixed = mix_rows(op, image, op.along("Squeeze", op("Min", sources, last), 1), weights, padded)
    return cut(op, mixed, end=reshape(op, wanted, [1]), axis=1)


def _number(op: Tape, number: float) -> Term:
    return op.constant(number, FLOAT32)


def _below(op: Tape, x: Term, limit: float, value: Term, otherwise: Term) -> Term:
    return op("Where", op("Less", x, _number(op, limit)), value, otherwise)


def _lanczos(op: Tape, x: Term, radius: int) -> Term:
    """sinc(x) * sinc(x / radius)."""
    angles = (op("Mul", x, _number(op, math.pi / n)) for n in (1, radius))
    product = op("Mul", *(op("Div", op("Sin", angle), angle) for angle in angles))
    return _below(op, x, _LANCZOS_CENTRE, _number(op, 1), _below(op, x, radius, product, _number(op, 0)))


def _gaussian(op: Tape, x: Term) -> Term:
    return _below(op, x, 1.5, op("Exp", op("Mul", op("Mul", x, x), _number(op, -2))), _number(op, 0))


def _box(op: Tape, x: Term) -> Term:
    """1, and a half on its edge."""
    return op("Mul", op("Add", op("Sign", op("Sub", _number(op, 0.5), x)), _number(op, 1)), _number(op, 0.5))


def _polynomials(op: Tape, x: Term, pieces: list[list[float]]) -> Term:
    """One from 0 to 1, the next from 1 to 2, and then 0. The highest power comes first."""
    result = _number(op, 0)
    for start, coefficients in reversed(list(enumerate(pieces))):
        value = _number(op, coefficients[0])
        for coefficient in coefficients[1:]:
            value = op("Add", op("Mul", value, x), _number(op, coefficient))
        result = _below(op, x, start + 1, value, result)
    return result


# By name: its radius, and its value at a distance.
_KERNELS: dict[bytes, tuple[float, Callable[[Tape, Term], Term]]] = {
    **{b"lanczos%d" % radius: (radius, functools.partial(_lanczos, radius=radius)) for radius in (1, 3, 5)},
    b"gaussian": (1.5, _gaussian),
    b"box": (1, _box),
    b"triangle": (1, functools.partial(_polynomials, pieces=[[-1, 1]])),
    b"keyscubic": (2, functools.partial(_polynomials, pieces=[[1.5, -2.5, 0, 1], [-0.5, 2.5, -4, 2]])),
    b"mitchellcubic": (
        2,
        functools.partial(_polynomials, pieces=[[7 / 6, -2, 0, 8 / 9], [-7 / 18, 2, -10 / 3, 16 / 9]]),
    ),
}
