"""Resizing, and the suppression of boxes."""

from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from ..corrections import Convert, fix, refusal
from ..nodes import added_by, cast_input, constant, has_sure_shapes
from .suiting import scales_exactly

_SIZES_OPSET = 11  # before it, Resize takes only scales


def _repeats_centred_pixels(ctx: Any, node: Any) -> bool:
    is_centred = node.get_attr_value("half_pixel_centers") and not node.get_attr_value("align_corners")
    return bool(is_centred) and scales_exactly(ctx, node)


@fix("ResizeNearestNeighbor", when=_repeats_centred_pixels)
def _without_centres(ctx: Any, node: Any, convert: Convert) -> None:
    """Half-pixel centres make no difference where pixels are repeated, and tf2onnx spells them wrongly."""
    node.set_attr("half_pixel_centers", 0)
    convert()


def _has_open_scale(ctx: Any, node: Any) -> bool:
    sides = (ctx.get_shape(node.input[0]) or [-1] * 4)[1:3]
    return not has_sure_shapes(ctx, node) or (ctx.opset < _SIZES_OPSET and (-1 in sides or not constant(node, 1)))


@fix("ResizeBilinear", when=_has_open_scale, least_opset=_SIZES_OPSET)
def _by_sizes(ctx: Any, node: Any, convert: Convert) -> None:
    """Hides the input's sizes, so that tf2onnx writes no scale. It could always, but tract then needs a fixed batch."""
    cast_input(ctx, node, TensorProto.FLOAT, [-1] * 4)
    convert()


@fix("ResizeBilinear")
def _in_floats_and_whole(ctx: Any, node: Any, convert: Convert) -> None:
    """Resizes floats, as TensorFlow does. tf2onnx rounds a scale to float32, and one rounded down loses a row."""
    shape, size = ctx.get_shape(node.input[0]) or [-1] * 4, constant(node, 1)
    if (ctx.get_dtype(node.input[0]), ctx.get_shape(node.input[0])) != (TensorProto.FLOAT, shape):
        cast_input(ctx, node, TensorProto.FLOAT, shape)
    convert()
    resize = ctx.get_node_by_output(node.output[0]).inputs[0]
    if size and (scales := resize.inputs[-1]).is_const():
        ctx.set_shape(resize.output[0], [shape[0], shape[3], *size])
        exact, rounded = np.divide([1, 1, *size], [1, 1, *shape[1:3]]), scales.get_tensor_value(as_list=False)
        scales.set_tensor_value(np.where(rounded < exact, np.nextafter(rounded, np.float32(np.inf)), rounded))


@fix("CombinedNonMaxSuppression", when=lambda ctx, node: constant(node, 5) is None or constant(node, 5) < 0)
def _with_negative_scores(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx sorts the scores among zeros for the empty places, which pushes negative ones out. They get -inf."""
    best = next(step for step in added_by(ctx, convert) if step.type == "TopK")
    best.inputs[0].inputs[0].set_attr("value", numpy_helper.from_array(np.array([-np.inf], np.float32)))
    (reader,), scores = ctx.find_output_consumers(best.output[0]), best.output[0]
    zero = ctx.make_const(f"{node.name}/no_score", np.array(0, np.float32)).output[0]
    is_empty = ctx.make_node("IsInf", [scores], {"detect_positive": 0}).output[0]
    ctx.replace_input(reader, scores, ctx.make_node("Where", [is_empty, zero, scores]).output[0])


refusal(
    "NonMaxSuppressionV5",
    when=lambda ctx, node: constant(node, 5) != 0,
    problem="ONNX has no soft suppression, and would drop the boxes that should lose score",
    cure="set soft_nms_sigma to 0, or suppress outside the model",
)
