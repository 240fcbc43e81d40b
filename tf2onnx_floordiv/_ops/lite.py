"""The recipes of TFLite's own operators."""

import math

import numpy as np

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import clip, concat, cut, reduce, reshape, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, INDICES, INT64, Term

_STEPS = 255  # of an int8
_DETECTION = (
    *("num_classes", "max_detections", "max_classes_per_detection", "nms_score_threshold", "nms_iou_threshold"),
    *("y_scale", "x_scale", "h_scale", "w_scale", "use_regular_nms"),
)


@recipe("L2Normalization", types=(FLOAT32,))
def l2_normalize(op: Tape, context: NodeContext, x: Term) -> Term:
    """x over its length along the last axis, which is at least 1e-6."""
    length = op("Sqrt", reduce(op, "ReduceSum", op("Mul", x, x), -1, keepdims=True))
    return op("Div", x, op("Max", length, op.constant(1e-6, FLOAT32)))


@recipe("TFL_RELU_N1_TO_1", types=(FLOAT32,), least_opset=7)
def within_one(op: Tape, context: NodeContext, x: Term) -> Term:
    """x, clipped to -1 and 1."""
    return clip(op, x, -1, 1)


@recipe("TFL_RELU_0_TO_1", types=(FLOAT32,), least_opset=7)
def from_zero_to_one(op: Tape, context: NodeContext, x: Term) -> Term:
    """x, clipped to 0 and 1."""
    return clip(op, x, 0, 1)


@recipe("TFL_GELU", types=(FLOAT32,), least_opset=9, attributes=("approximate",))
def gelu(op: Tape, context: NodeContext, x: Term) -> Term:
    """x * (1 + erf(x / sqrt(2))) / 2, or with tanh(sqrt(2 / pi) * (x + 0.044715 * x**3)) for the erf."""
    one, half, root, slope, cubic = (op.constant(n, FLOAT32) for n in (1, 0.5, 2**0.5, (2 / math.pi) ** 0.5, 0.044715))
    if context.attributes["approximate"]:
        step = op("Tanh", op("Mul", op("Add", x, op("Mul", op("Mul", op("Mul", x, x), x), cubic)), slope))
    else:
        step = op("Erf", op("Div", x, root))
    return op("Mul", op("Mul", x, op("Add", step, one)), half)


@recipe("QuantizedRows", types=(FLOAT32,))  # no operator of TFLite's: see handlers/tflite/operators.py
def quantized_rows(op: Tape, context: NodeContext, x: Term) -> Term:
    """Each row, rounded to 256 values that cover it and 0."""
    zero, steps = op.constant(0, FLOAT32), op.constant(_STEPS, FLOAT32)
    low, high = (op(end, reduce(op, f"Reduce{end}", x, -1, keepdims=True), zero) for end in ("Min", "Max"))
    step = op("Max", op("Div", op("Sub", high, low), steps), op.constant(np.finfo(FLOAT32).tiny, FLOAT32))
    last = op("Add", op("Round", op("Div", low, step)), steps)
    return op("Mul", op("Min", op("Round", op("Div", x, step)), last), step)


@recipe("OffsetEnd", types=INDICES)  # nor is this
def offset_end(op: Tape, context: NodeContext, begin: Term, length: Term) -> Term:
    """begin + length. A slice that begins at a negative place does not wrap around to the front."""
    end, zero = op("Add", begin, length), op.constant(0, begin.dtype)
    wraps = op("And", op("Less", begin, zero), op("Not", op("Less", end, zero)))
    return op("Where", wraps, op.constant(2**31 - 2, begin.dtype), end)


@recipe(
    "TFL_TFLite_Detection_PostProcess",
    types=(FLOAT32,),
    attributes=_DETECTION,
    stock_serves=lambda opset, dtype, attributes: bool(attributes.get("use_regular_nms")),
)
def detections(op: Tape, context: NodeContext, encoded: Term, scores: Term, anchors: Term) -> list[Term]:
    """The boxes, classes, scores and count of the fast mode, in which each box competes once, with its best score."""
    given, scores = context.attributes, op("Gather", scores, sizes(op, 0))
    most, classes_each = given["max_detections"], given["max_classes_per_detection"] or 1
    boxes = _decoded(op, op("Gather", encoded, sizes(op, 0)), anchors, [given[f"{side}_scale"] for side in "yxhw"])
    ranked = min(classes_each, given["num_classes"])
    of_classes = cut(op, scores, -given["num_classes"], axis=1)
    best, classes = op.outputs("TopK", [FLOAT32, INT64], of_classes, sizes(op, [ranked]))
    least = np.nextafter(np.float32(given["nms_score_threshold"]), np.float32(-np.inf))  # TFLite keeps an equal score
    limits = sizes(op, [most]), op.constant([given["nms_iou_threshold"]], FLOAT32), op.constant([least], FLOAT32)
    contest = reshape(op, boxes, [1, -1, 4]), reshape(op, cut(op, best, end=1, axis=1), [1, 1, -1])
    chosen = op("Gather", op.outputs("NonMaxSuppression", [INT64], *contest, *limits)[0], sizes(op, 2), axis=1)
    count = size_of(op, chosen, [0])

    def listed(rows: Term, *row: int) -> Term:
        """[count, ranked, *row], as `most * classes_each` rows."""
        lacking = concat(op, op("Sub", sizes(op, [most]), count), sizes(op, [classes_each - ranked, *[0] * len(row)]))
        return reshape(op, op("Pad", rows, concat(op, sizes(op, [0] * (2 + len(row))), lacking)), [1, -1, *row])

    repeated = concat(op, *[op.along("Unsqueeze", op("Gather", boxes, chosen), 1)] * ranked, axis=1)
    found = (listed(op("Gather", x, chosen)) for x in (op.cast(classes, FLOAT32), best))
    return [listed(repeated, 4), *found, op.cast(count, FLOAT32)]


def _decoded(op: Tape, encoded: Term, anchors: Term, scales: list[float]) -> Term:
    """The corners of boxes whose centres and logarithmic sides are given in units of their anchors' sides."""
    scaled = op("Div", cut(op, encoded, end=4, axis=1), op.constant(scales, FLOAT32))
    anchor_sides = cut(op, anchors, 2, axis=1)
    centres = op("Add", op("Mul", cut(op, scaled, end=2, axis=1), anchor_sides), cut(op, anchors, end=2, axis=1))
    halves = op("Mul", op("Mul", op("Exp", cut(op, scaled, 2, axis=1)), anchor_sides), op.constant(0.5, FLOAT32))
    return concat(op, op("Sub", centres, halves), op("Add", centres, halves), axis=1)
