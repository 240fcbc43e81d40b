"""The recipes of element-wise functions for which ONNX has no operator."""

from __future__ import annotations

import numpy as np

from ..shaping import clip, concat, filled, narrowed, reduce, rows_from, sizes
from ..tape import FLOAT16, FLOAT32, FLOAT64, INT32, INT64, NodeContext, Tape, Term


def erfc(op: Tape, context: NodeContext, x: Term) -> Term:
    """1 - erf(x)."""
    wide = _at_least_float32(op, x)
    return narrowed(op, context, op("Sub", op.constant(1, wide.dtype), op("Erf", wide)), x.dtype)


def log1p(op: Tape, context: NodeContext, x: Term) -> Term:
    """log(u) - (u - 1 - x) / u, with u = 1 + x. The second term undoes the rounding of u, and is 0 far from 0."""
    wide = _at_least_float32(op, x)
    one, near = op.constant(1, wide.dtype), clip(op, wide, -0.5, 1)
    u = op("Add", near, one)
    rounding = op("Div", op("Sub", op("Sub", u, one), near), u)
    return narrowed(op, context, op("Sub", op("Log", op("Add", wide, one)), rounding), x.dtype)


def expm1(op: Tape, context: NodeContext, x: Term) -> Term:
    """u - 1 + u * (x - log(u)), with u = exp(x). The last term undoes the rounding of u, and is left out far from 0."""
    wide = _at_least_float32(op, x)
    near = clip(op, wide, -0.5, 0.5)
    u, is_near = op("Exp", near), op.cast(op("Equal", near, wide), wide.dtype)
    rounding = op("Mul", op("Mul", u, op("Sub", near, op("Log", u))), is_near)
    plain = op("Sub", op("Exp", wide), op.constant(1, wide.dtype))
    return narrowed(op, context, op("Add", plain, rounding), x.dtype)


def sign_bit(op: Tape, context: NodeContext, x: Term) -> Term:
    """x + 1 / x < 0, which holds for -0 too."""
    return op("Less", op("Add", x, op("Div", op.constant(1, x.dtype), x)), op.constant(0, x.dtype))


def bucketize(op: Tape, context: NodeContext, x: Term) -> Term:
    """The number of boundaries, less those above x. As in TensorFlow, an integer is compared as a float32."""
    boundaries, compared = context.attributes["boundaries"] or [], FLOAT64 if x.dtype == FLOAT64 else FLOAT32
    # The first is above nothing, and keeps the list from being empty.
    above = op("Less", op.along("Unsqueeze", op.cast(x, compared), -1), op.constant([-np.inf, *boundaries], compared))
    return op("Sub", op.constant(len(boundaries), INT32), reduce(op, "ReduceSum", op.cast(above, INT32), -1))


def broadcast_args(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """The shape that two shapes broadcast to. Each gets as many leading ones as the other is long."""
    lengths = op("Shape", a), op("Shape", b)
    left, right = (concat(op, filled(op, n, 1, INT64), op.cast(x, INT64)) for x, n in zip((a, b), lengths[::-1]))
    merged = op("Where", op("Equal", left, sizes(op, 1)), right, left)
    return op.cast(rows_from(op, merged, op("Min", *lengths)), a.dtype)


def _at_least_float32(op: Tape, x: Term) -> Term:
    return op.cast(x, FLOAT32) if x.dtype == FLOAT16 else x
