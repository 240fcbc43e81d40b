"""Where a small change before or after it makes tf2onnx's own handler right. Each is given that handler to call."""

import string
import sys
from typing import Any, Callable

import numpy as np
from onnx import TensorProto, numpy_helper

from . import arrays, draws, quantizing, strings, windows
from .nodes import LOOPS, cast_input, constant
from .optimizers import flag_if_lossy
from .ranks import has_sure_shapes
from .suiting import scales_exactly

Convert = Callable[[], None]
_SIZES_OPSET = _PAD_INPUTS_OPSET = 11
_WIDE_UNSIGNED = (TensorProto.UINT32, TensorProto.UINT64)
_NARROW = tuple(map(TensorProto.DataType.Value, ("BOOL", "INT8", "UINT8", "INT16", "UINT16", "FLOAT16")))


def _cast(ctx: Any, node: Any, convert: Convert) -> None:
    """It stays a Cast, so that tf2onnx can fold it. _lower/export.py gives it its recipe where that is needed."""
    flag_if_lossy(ctx, node)
    convert()


def _nearest(ctx: Any, node: Any, convert: Convert) -> None:
    """Half-pixel centres make no difference where pixels are repeated, and tf2onnx spells them wrongly."""
    if not node.get_attr_value("align_corners") and scales_exactly(ctx, node):
        node.set_attr("half_pixel_centers", 0)
    convert()


def _bilinear(ctx: Any, node: Any, convert: Convert) -> None:
    """Resizes floats, as TensorFlow does. tf2onnx rounds a scale to float32, and one rounded down loses a row."""
    shape, size = ctx.get_shape(node.input[0]), constant(node, 1)
    if ctx.opset >= _SIZES_OPSET and not has_sure_shapes(ctx, node):
        shape = [-1] * 4  # so that it writes sizes. It could always, but tract then needs a fixed batch
    if (ctx.get_dtype(node.input[0]), ctx.get_shape(node.input[0])) != (TensorProto.FLOAT, shape):
        cast_input(ctx, node, TensorProto.FLOAT, shape)
    convert()
    resize = ctx.get_node_by_output(node.output[0]).inputs[0]
    if shape and size and (scales := resize.inputs[-1]).is_const():
        ctx.set_shape(resize.output[0], [shape[0], shape[3], *size])
        exact, rounded = np.divide([1, 1, *size], [1, 1, *shape[1:3]]), scales.get_tensor_value(as_list=False)
        scales.set_tensor_value(np.where(rounded < exact, np.nextafter(rounded, np.float32(np.inf)), rounded))


def _einsum(ctx: Any, node: Any, convert: Convert) -> None:
    """Gives each capital an unused small letter, since tf2onnx would make T and t one axis."""
    equation = node.get_attr_str("equation")
    capitals = dict.fromkeys(filter(str.isupper, equation))
    unused = (letter for letter in string.ascii_lowercase if letter not in equation)
    node.set_attr("equation", equation.translate(str.maketrans(dict(zip(capitals, unused)))))
    convert()


def _diagonal(ctx: Any, node: Any, convert: Convert) -> None:
    """Gives a single diagonal the axis that lists several, since tf2onnx takes any axis of size 1 for that."""
    offsets, shape = constant(node, 1) if len(node.input) > 1 else 0, ctx.get_shape(node.input[0])
    if shape and len(shape) > 1 and offsets is not None and (isinstance(offsets, int) or len(set(offsets)) == 1):
        listed = _builder(ctx).make_unsqueeze({"data": node.input[0], "axes": [len(shape) - 1]})
        ctx.set_shape(listed, [*shape[:-1], 1, shape[-1]])
        ctx.replace_input(node, node.input[0], listed, 0)
    convert()


def _gather(ctx: Any, node: Any, convert: Convert) -> None:
    """Counts the axis from the front, as tf2onnx assumes where there is a batch."""
    axis, rank = constant(node, 2), ctx.get_rank(node.input[0])
    if node.get_attr_value("batch_dims") and axis is not None and axis < 0 and rank:
        counted = ctx.make_const(f"{node.name}/from_the_front", np.array(axis + rank, np.int64))
        ctx.replace_input(node, node.input[2], counted.output[0], 2)
    convert()


def _pad(ctx: Any, node: Any, convert: Convert) -> None:
    """Pads in a type that holds every value. tf2onnx casts to float32, and leaves the fill in its own type."""
    code, has_fill = ctx.get_dtype(node.input[0]), node.type == "PadV2"
    if ctx.opset >= _PAD_INPUTS_OPSET and (code in _WIDE_UNSIGNED or (has_fill and code in _NARROW)):
        wide = TensorProto.INT64 if code in _WIDE_UNSIGNED else TensorProto.FLOAT
        for position in (0, 2) if has_fill else (0,):
            cast_input(ctx, node, wide, ctx.get_shape(node.input[position]), position)
        back = ctx.insert_new_node_on_output("Cast", node.output[0], to=code).output[0]
        ctx.copy_shape(node.output[0], back)
        ctx.set_dtype(back, code)
        ctx.set_dtype(node.output[0], wide)
    convert()


def _ragged(ctx: Any, node: Any, convert: Convert) -> None:
    """Lets all rows be empty. tf2onnx divides by the longest length, or takes the largest of no lengths."""
    before = {other.name for other in ctx.get_nodes()}
    convert()
    for step in [x for x in ctx.get_nodes() if x.name not in before]:
        for position, name in enumerate(step.input):
            if (producer := step.inputs[position]).type == "ReduceMax" and producer.name not in before:
                least = np.array(step.type in ("Div", "Mod"), np.int64)
                limit = ctx.make_const(f"{step.name}/least_{position}", least).output[0]
                is_below = ctx.make_node("Less", [name, limit]).output[0]
                ctx.replace_input(step, name, ctx.make_node("Where", [is_below, limit, name]).output[0], position)


def _roll(ctx: Any, node: Any, convert: Convert) -> None:
    """Makes a list of one shift a scalar, which tf2onnx takes it for."""
    axes = constant(node, 2)
    if axes is not None and np.size(axes) == 1 and ctx.get_rank(node.input[1]) == 1:
        ctx.replace_input(node, node.input[1], _builder(ctx).make_squeeze({"data": node.input[1], "axes": [0]}), 1)
    convert()


def _builder(ctx: Any) -> Any:
    return sys.modules["tf2onnx.graph_builder"].GraphBuilder(ctx)


def _combined_suppression(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx sorts the scores among zeros for the empty places, which pushes negative ones out. They get -inf."""
    threshold, before = constant(node, 5), {other.name for other in ctx.get_nodes()}
    convert()
    if threshold is None or threshold < 0:
        best = next(x for x in ctx.get_nodes() if x.type == "TopK" and x.name not in before)
        best.inputs[0].inputs[0].set_attr("value", numpy_helper.from_array(np.array([-np.inf], np.float32)))
        (reader,), scores = ctx.find_output_consumers(best.output[0]), best.output[0]
        zero = ctx.make_const(f"{node.name}/no_score", np.array(0, np.float32)).output[0]
        is_empty = ctx.make_node("IsInf", [scores], {"detect_positive": 0}).output[0]
        ctx.replace_input(reader, scores, ctx.make_node("Where", [is_empty, zero, scores]).output[0])


TOUCH_UPS: dict[str, Callable[[Any, Any, Convert], None]] = {
    "Cast": _cast,
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2"), windows.transposed_convolution),
    **dict.fromkeys(("Conv2D", "Conv3D", "DepthwiseConv2dNative", "AvgPool", "AvgPool3D"), windows.windowed),
    **dict.fromkeys(("MaxPool", "MaxPoolV2", "MaxPool3D"), windows.windowed),
    **dict.fromkeys(LOOPS, arrays.loop),
    "TensorListStack": arrays.stack,
    **dict.fromkeys(("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars"), quantizing.fake_quant),
    "CombinedNonMaxSuppression": _combined_suppression,
    "ResizeNearestNeighbor": _nearest,
    "ResizeBilinear": _bilinear,
    "Einsum": _einsum,
    "GatherV2": _gather,
    "Roll": _roll,
    **dict.fromkeys(("RaggedTensorToTensor", "RaggedTensorToSparse"), _ragged),
    **dict.fromkeys(("Pad", "PadV2", "MirrorPad"), _pad),
    **dict.fromkeys(strings.CASE_OPS, strings.change_case),
    **dict.fromkeys(("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3"), _diagonal),
    **dict.fromkeys(draws.TF_OPS, draws.draw),
}
