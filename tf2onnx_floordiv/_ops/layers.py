"""The recipes of ops for which tf2onnx's formula is a different one."""

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import reduce, reshape
from .._emit.tape import Tape
from .._emit.terms import FLOAT16, FLOAT32, FLOAT64, FLOATS, INT64, Term


@recipe("SparseSoftmaxCrossEntropyWithLogits", types=FLOATS)
def sparse_cross_entropy(op: Tape, context: NodeContext, logits: Term, labels: Term) -> tuple[Term, Term]:
    """-log_softmax at each label, and its gradient. tf2onnx takes the log of a softmax, which may be 0."""
    logs, column = _log_softmax(op, logits), reshape(op, op.cast(labels, INT64), [-1, 1])
    picked = op("GatherElements", logs, column, axis=1)
    less_one = op("Sub", op("Exp", picked), op.constant(1, logits.dtype))
    return op("Neg", reshape(op, picked, [-1])), op("ScatterElements", op("Exp", logs), column, less_one, axis=1)


def _log_softmax(op: Tape, logits: Term) -> Term:
    if logits.dtype != FLOAT64:  # for which ONNX Runtime's own loses a NaN, and ends at -46
        return op.cast(op("LogSoftmax", op.cast(logits, FLOAT32), axis=1), logits.dtype)
    shifted = op("Sub", logits, reduce(op, "ReduceMax", logits, 1, keepdims=True))
    return op("Sub", shifted, op("Log", reduce(op, "ReduceSum", op("Exp", shifted), 1, keepdims=True)))


@recipe("AdjustSaturation", types=(FLOAT32,))
def adjust_saturation(op: Tape, context: NodeContext, rgb: Term, factor: Term) -> Term:
    """Each channel's distance from the brightest is scaled, until the darkest reaches 0. tf2onnx swaps channels."""
    zero = op.constant(0, rgb.dtype)
    top = reduce(op, "ReduceMax", rgb, -1, keepdims=True)
    spread = op("Sub", top, reduce(op, "ReduceMin", rgb, -1, keepdims=True))
    scaled = op("Max", op("Min", op("Mul", spread, factor), top), zero)
    divisor = op("Add", spread, op.cast(op("Equal", spread, zero), rgb.dtype))
    return op("Sub", top, op("Mul", op("Div", op("Sub", top, rgb), divisor), scaled))


@recipe("LRN", types=(FLOAT16, FLOAT32), least_opset=7, attributes=("depth_radius", "bias", "alpha", "beta"))
def local_response(op: Tape, context: NodeContext, x: Term) -> Term:
    """x * (bias + alpha * the sum of the squares nearby) ** -beta. ONNX Runtime's running sum loses small squares."""
    given, wide = context.attributes, op.cast(x, FLOAT32)
    radius = given["depth_radius"]
    window = {"kernel_shape": [1, 2 * radius + 1], "pads": [0, radius, 0, radius], "count_include_pad": 1}
    factor, bias = (op.constant(number, FLOAT32) for number in (given["alpha"] * (2 * radius + 1), given["bias"]))
    total = op("Add", op("Mul", op("AveragePool", op("Mul", wide, wide), **window), factor), bias)
    factor = op("Exp", op("Mul", op("Log", total), op.constant(-given["beta"], FLOAT32)))
    return op.cast(op("Mul", wide, factor), x.dtype)
