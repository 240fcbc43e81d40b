"""The recipes of ops for which tf2onnx's formula is a different one."""

from __future__ import annotations

from ..shaping import reduce, reshape
from ..tape import INT64, NodeContext, Tape, Term


def sparse_cross_entropy(op: Tape, context: NodeContext, logits: Term, labels: Term) -> tuple[Term, Term]:
    """-log_softmax at each label, and its gradient. tf2onnx takes the log of a softmax, which may be 0."""
    logs, column = op("LogSoftmax", logits, axis=1), reshape(op, op.cast(labels, INT64), [-1, 1])
    picked = op("GatherElements", logs, column, axis=1)
    less_one = op("Sub", op("Exp", picked), op.constant(1, logits.dtype))
    return op("Neg", reshape(op, picked, [-1])), op("ScatterElements", op("Exp", logs), column, less_one, axis=1)


def adjust_saturation(op: Tape, context: NodeContext, rgb: Term, factor: Term) -> Term:
    """Each channel's distance from the brightest is scaled, until the darkest reaches 0. tf2onnx swaps channels."""
    zero = op.constant(0, rgb.dtype)
    top = reduce(op, "ReduceMax", rgb, -1, keepdims=True)
    spread = op("Sub", top, reduce(op, "ReduceMin", rgb, -1, keepdims=True))
    scaled = op("Max", op("Min", op("Mul", spread, factor), top), zero)
    divisor = op("Add", spread, op.cast(op("Equal", spread, zero), rgb.dtype))
    return op("Sub", top, op("Mul", op("Div", op("Sub", top, rgb), divisor), scaled))
