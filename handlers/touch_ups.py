"""Where a small change makes the nodes of tf2onnx's own handler right."""

import math
from typing import Any

from onnx import TensorProto

from .nodes import constant
from .ranks import has_sure_shapes

TRANSPOSED_CONVOLUTIONS = ("Conv2DBackpropInput", "Conv3DBackpropInputV2")


def mend_pads(node: Any) -> None:
    """Turns the negative pads that tf2onnx writes for a long output of a ConvTranspose into output padding."""
    pads = list(node.get_attr_value("pads") or ()) if node.type == "ConvTranspose" else []
    if min(pads, default=0) < 0:
        rank = len(pads) // 2
        lacking = [max(-(before + after), 0) for before, after in zip(pads[:rank], pads[rank:])]
        node.set_attr("pads", [0 if lacks else pad for pad, lacks in zip(pads, lacking * 2)])
        node.set_attr("output_padding", lacking)


def suits_stocks_resize(ctx: Any, node: Any) -> bool:
    """Whether this is a nearest resize that repeats each pixel a fixed power of two times, as in a U-Net.

    ONNX's Resize is exact there, and runtimes fuse it with convolutions. Half-pixel centres make no difference, and
    are switched off: tf2onnx spells them wrongly for TensorRT, and in a way that ONNX has dropped for the others.
    """
    if node.type != "ResizeNearestNeighbor" or node.get_attr_value("align_corners"):
        return False
    shape, size = ctx.get_shape(node.input[0]), node.inputs[1].is_const() and constant(node, 1)
    if not shape or not size or ctx.get_dtype(node.input[0]) not in (TensorProto.FLOAT, TensorProto.FLOAT16):
        return False
    repeats = all(0 < old <= new and math.log2(new / old).is_integer() for old, new in zip(shape[1:3], size))
    if suits := repeats and has_sure_shapes(ctx, node):
        node.set_attr("half_pixel_centers", 0)
    return suits
