"""The recipes of element-wise functions for which ONNX has no operator."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import clip, concat, cut, filled, narrowed, reshape, reshape_exactly, sizes, widened
from .._emit.tape import Tape
from .._emit.terms import FLOAT16, FLOAT32, FLOAT64, FLOATS, INDICES, INT32, INT64, INTEGERS, NUMBERS, DType, Term
from .division.floats import floor

_ROUND_OPSET = 11
_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_ERFC_REACH, _ERFC_DEGREE = 26.0, 24  # past that reach it is below 1e-295


def _has_no_tail(opset: int, dtype: DType, attributes: Mapping[str, Any]) -> bool:
    """Whether nothing magnifies the function's tiny results: see handlers/passes/tails.py."""
    return not attributes.get("has_tail")


@recipe("Erfc", types=FLOATS, least_opset=9, attributes=("has_tail",))
def erfc(op: Tape, context: NodeContext, x: Term) -> Term:
    """1 - erf(x). Where the tail matters, as in a float64 it does, it is fitted, and mirrored for a negative x."""
    if x.dtype != FLOAT64 and not context.attributes["has_tail"]:
        return narrowed(op, context, op("Sub", op.constant(1, FLOAT32), op("Erf", widened(op, x))), x.dtype)
    wide, one = op.cast(x, FLOAT64), op.constant(1, FLOAT64)
    tail, negative = _erfc_tail(op, op("Abs", wide)), op.cast(op("Less", wide, op.constant(0, FLOAT64)), FLOAT64)
    mirrored = op("Add", tail, op("Mul", op("Add", negative, negative), op("Sub", one, tail)))
    return narrowed(op, context, mirrored, x.dtype)


@recipe("Sigmoid", types=(FLOAT16, FLOAT32), least_opset=7, attributes=("has_tail",), stock_serves=_has_no_tail)
def sigmoid(op: Tape, context: NodeContext, x: Term) -> Term:
    """1 / (1 + exp(-x))."""
    total = op("Add", op("Exp", op("Neg", widened(op, x))), op.constant(1, FLOAT32))
    return narrowed(op, context, op("Reciprocal", total), x.dtype)


def _erfc_tail(op: Tape, z: Term) -> Term:
    """erfc(z) for z >= 0, as t * exp(p(t) - z * z), where t = 2 / (2 + z) and p is a Chebyshev fit."""

    def exponent(t: float) -> float:
        return math.log(math.erfc(2 / t - 2) / t) + (2 / t - 2) ** 2

    fit = np.polynomial.Chebyshev.interpolate(np.vectorize(exponent), _ERFC_DEGREE, [2 / (2 + _ERFC_REACH), 1])
    two, offset, scale = (op.constant(number, FLOAT64) for number in (2, *fit.mapparms()))
    t = op("Div", two, op("Add", two, z))
    total, *coefficients = (op.constant(c, FLOAT64) for c in np.polynomial.chebyshev.cheb2poly(fit.coef)[::-1])
    for coefficient in coefficients:
        total = op("Add", op("Mul", total, op("Add", op("Mul", t, scale), offset)), coefficient)
    return op("Mul", t, op("Exp", op("Sub", total, op("Mul", z, z))))


@recipe("Log1p", types=FLOATS)
def log1p(op: Tape, context: NodeContext, x: Term) -> Term:
    """log(u) - (u - 1 - x) / u, with u = 1 + x. The second term undoes the rounding of u, and is 0 far from 0."""
    wide = widened(op, x)
    one, near = op.constant(1, wide.dtype), clip(op, wide, -0.5, 1)
    u = op("Add", near, one)
    rounding = op("Div", op("Sub", op("Sub", u, one), near), u)
    return narrowed(op, context, op("Sub", op("Log", op("Add", wide, one)), rounding), x.dtype)


@recipe("Expm1", types=FLOATS)
def expm1(op: Tape, context: NodeContext, x: Term) -> Term:
    """u - 1 + u * (x - log(u)), with u = exp(x). The last term undoes the rounding of u, and is left out far from 0."""
    wide = widened(op, x)
    near = clip(op, wide, -0.5, 0.5)
    u, is_near = op("Exp", near), op.cast(op("Equal", near, wide), wide.dtype)
    rounding = op("Mul", op("Mul", u, op("Sub", near, op("Log", u))), is_near)
    plain = op("Sub", op("Exp", wide), op.constant(1, wide.dtype))
    return narrowed(op, context, op("Add", plain, rounding), x.dtype)


@recipe("Round", types=NUMBERS, least_opset=7, stock_serves=lambda opset, t, _: opset >= _ROUND_OPSET and t in FLOATS)
def rounded(op: Tape, context: NodeContext, x: Term) -> Term:
    """The nearest whole number, and of two the even one. Above an odd floor, the least bit tips a half over."""
    if x.dtype not in FLOATS:
        return x
    wide = widened(op, x)
    half, least_bit = (op.constant(number, wide.dtype) for number in (0.5, np.finfo(wide.dtype).eps))
    below = floor(op, wide)
    halved = op("Mul", below, half)
    fraction = op("Add", op("Sub", wide, below), op("Mul", op("Sub", halved, floor(op, halved)), least_bit))
    return narrowed(op, context, op("Add", below, op.cast(op("Greater", fraction, half), wide.dtype)), x.dtype)


@recipe("Bfloat16", types=(FLOAT32,), least_opset=7)  # no op of TensorFlow's: see handlers/passes/bfloat16.py
def nearest_bfloat16(op: Tape, context: NodeContext, x: Term) -> Term:
    """x rounded to 8 bits. Next to a power of two the exponent may be off by one, and either gives that power."""
    exponent = op("Floor", clip(op, op("Div", op("Log", op("Abs", x)), op.constant(math.log(2), FLOAT32)), -119, 127))
    step = op("Pow", op.constant(2, FLOAT32), op("Sub", exponent, op.constant(7, FLOAT32)))
    steps = op("Div", x, step)
    return op("Mul", op("Round", steps) if op.opset >= _ROUND_OPSET else rounded(op, context, steps), step)


@recipe("SignBit", types=(FLOAT32,), least_opset=7)  # no op of TensorFlow's: see handlers/passes/sign_bits.py
def sign_bit(op: Tape, context: NodeContext, x: Term) -> Term:
    """x + 1 / x < 0, which holds for -0 too."""
    return op("Less", op("Add", x, op("Div", op.constant(1, x.dtype), x)), op.constant(0, x.dtype))


@recipe("Bucketize", types=(FLOAT32, FLOAT64, *INDICES), attributes=("boundaries",))
def bucketize(op: Tape, context: NodeContext, x: Term) -> Term:
    """The number of boundaries, less those above x. A binary search finds one bit of that count in each step.

    As in TensorFlow, an integer is compared as a float32.
    """
    boundaries, x = context.attributes["boundaries"] or [], op.cast(x, FLOAT64 if x.dtype == FLOAT64 else FLOAT32)
    bits = max(len(boundaries), 1).bit_length()
    descending = [*boundaries[::-1], *[-np.inf] * (2**bits - 1 - len(boundaries))]
    values = reshape(op, x, [-1])
    above = filled(op, op("Shape", values), 0, INT32)
    for bit in reversed(range(bits)):
        middles = op.constant(descending[2**bit - 1 :: 2 ** (bit + 1)], x.dtype)
        is_above = op("Less", values, op("GatherElements", middles, above))  # quantizing would round a Gather's table
        above = op("Add", op("Add", above, above), op.cast(is_above, INT32))
    return reshape_exactly(op, op("Sub", op.constant(len(boundaries), INT32), above), op("Shape", x))


@recipe("BroadcastArgs", types=INDICES)
def broadcast_args(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """The shape that two shapes broadcast to. Each gets as many leading ones as the other is long."""
    lengths = op("Shape", a), op("Shape", b)
    left, right = (concat(op, filled(op, n, 1, INT64), op.cast(x, INT64)) for x, n in zip((a, b), lengths[::-1]))
    merged = op("Where", op("Equal", left, sizes(op, 1)), right, left)
    return op.cast(cut(op, merged, op("Where", op("Less", *lengths), *lengths)), a.dtype)


@recipe("Log", types=(FLOAT16, FLOAT64), least_opset=7)
def log(op: Tape, context: NodeContext, x: Term) -> Term:
    """In its own type. tf2onnx knows only float32's."""
    return op("Log", x)


@recipe(
    "Softplus",
    types=FLOATS,
    attributes=("has_tail",),
    stock_serves=lambda *given: given[1] == FLOAT32 and _has_no_tail(*given),
)
def softplus(op: Tape, context: NodeContext, x: Term) -> Term:
    """max(x, 0) + log1p(exp(-|x|)). ONNX Runtime's own overflows, except in float32."""
    wide = widened(op, x)
    tail = log1p(op, context, op("Exp", op("Neg", op("Abs", wide))))
    return narrowed(op, context, op("Add", op("Max", wide, op.constant(0, wide.dtype)), tail), x.dtype)


@recipe("Elu", types=(FLOAT64,))
def elu(op: Tape, context: NodeContext, x: Term) -> Term:
    """max(x, 0) + expm1(min(x, 0)). ONNX Runtime has no kernel for float64."""
    zero = op.constant(0, FLOAT64)
    return op("Add", op("Max", x, zero), expm1(op, context, op("Min", x, zero)))


@recipe("Selu", types=(FLOAT64,))
def selu(op: Tape, context: NodeContext, x: Term) -> Term:
    """scale * (max(x, 0) + alpha * expm1(min(x, 0))). ONNX's own has its two constants in float32."""
    zero, scale, alpha = (op.constant(number, FLOAT64) for number in (0, _SELU_SCALE, _SELU_ALPHA))
    return op("Mul", scale, op("Add", op("Max", x, zero), op("Mul", alpha, expm1(op, context, op("Min", x, zero)))))


@recipe("AddN", types=INTEGERS, least_opset=7)
def add_all(op: Tape, context: NodeContext, *operands: Term) -> Term:
    """Their sum. ONNX's Sum takes no integers."""
    total = functools.reduce(functools.partial(op, "Add"), (widened(op, x) for x in operands))
    return narrowed(op, context, total, operands[0].dtype)
