"""The options and operands of TFLite's operators that tf2onnx ignores. `convert` makes a node TensorFlow's op."""

from typing import Any

import numpy as np
from onnx import TensorProto

from ..._emit.registry import USUAL_LEAST_OPSET
from ..corrections import Convert, admits, fix
from ..flow.bodies import add_constant, add_like
from ..nodes import add_mark

_ACTIVATION = "fused_activation_function"
_ACTIVATED = (
    "ADD SUB MUL DIV FULLY_CONNECTED CONV_2D CONV_3D DEPTHWISE_CONV_2D AVERAGE_POOL_2D MAX_POOL_2D TRANSPOSE_CONV"
)
_WEIGHTED = ("Conv2D", "DepthwiseConv2dNative", "MatMul", "BatchMatMul")


def _after(ctx: Any, node: Any, op_type: str, *operands: str) -> None:
    """Passes the node's result through one more op, which then meets its own handler."""
    (name,) = node.output
    alike = {"shapes": node.output_shapes, "dtypes": node.output_dtypes}
    (result,) = ctx.make_node(op_type, [name, *operands], skip_conversion=False, **alike).output
    ctx.insert_node_on_output(ctx.get_node_by_output(result), name)


@fix(*(f"TFL_{op}" for op in _ACTIVATED.split()), when=lambda _, x: x.get_attr_value(_ACTIVATION) == b"RELU_N1_TO_1")
def _with_clip(ctx: Any, node: Any, convert: Convert) -> None:
    node.set_attr(_ACTIVATION, "NONE")
    _after(ctx, node, "TFL_RELU_N1_TO_1")
    convert()


def _is_hybrid(ctx: Any, node: Any) -> bool:
    """Whether only the weights are quantized."""
    is_quantized = [x.type == "TFL_DEQUANTIZE" and "scale" in x.attr for x in node.inputs[:2]]
    return is_quantized == [False, True]


@fix("TFL_FULLY_CONNECTED", when=lambda ctx, node: node.get_attr_value("asymmetric_quantize_inputs"))
def _quantized_by_row(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx quantizes all rows as one, the bias too, and even beside weights that are floats."""
    node.set_attr("asymmetric_quantize_inputs", 0)
    is_rounded = _is_hybrid(ctx, node) and admits(node.type, ctx, node, USUAL_LEAST_OPSET)
    convert()
    if is_rounded:
        rounded = add_mark(ctx, "ExactQuantizedRows", node, node.input[:1], ctx.get_shape(node.input[0]))
        ctx.replace_input(node, node.input[0], rounded.output[0], 0)


def _loses_its_bias(ctx: Any, node: Any) -> bool:
    if node.type == "TFL_FULLY_CONNECTED":
        return len(node.input) > 2 and not node.get_attr_value("keep_num_dims") and ctx.get_rank(node.input[0]) != 2
    return len(node.input) > 3


@fix("TFL_FULLY_CONNECTED", "TFL_TRANSPOSE_CONV", "TFL_CONV_3D_TRANSPOSE", when=_loses_its_bias)
def _with_bias(ctx: Any, node: Any, convert: Convert) -> None:
    *operands, bias = node.input
    ctx.replace_inputs(node, operands)
    convert()
    _after(ctx, node, "Add", bias)


@fix("TFL_SOFTMAX", when=lambda ctx, node: node.get_attr_value("beta") != 1)
def _scaled_first(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx multiplies the result by beta."""
    beta = add_constant(ctx, node.get_attr_value("beta"), np.float32)
    ctx.replace_inputs(node, [add_like(ctx, "Mul", [node.input[0], beta], node.input[0])])
    node.set_attr("beta", 1.0)
    convert()


@fix("TFL_STRIDED_SLICE", when=lambda ctx, node: node.get_attr_value("offset"), least_opset=USUAL_LEAST_OPSET)
def _with_absolute_end(ctx: Any, node: Any, convert: Convert) -> None:
    end = add_mark(ctx, "ExactOffsetEnd", node, node.input[1:3], ctx.get_shape(node.input[1]))
    ctx.replace_input(node, node.input[2], end.output[0], 2)
    convert()


@fix("TFL_NON_MAX_SUPPRESSION_V5")
def _padded(ctx: Any, node: Any, convert: Convert) -> None:
    node.set_attr("pad_to_max_output_size", 1)
    convert()


@fix("TFL_RANDOM_STANDARD_NORMAL", "TFL_RANDOM_UNIFORM", "TFL_MULTINOMIAL")
def _as_tensorflows_draw(ctx: Any, node: Any, convert: Convert) -> None:
    convert()
    node.type = node.type.replace("RandomNormal", "RandomStandardNormal")
    node.set_attr("output_dtype" if node.type == "Multinomial" else "dtype", node.output_dtypes[0])


@fix("TFL_TFLite_Detection_PostProcess")
def _with_scores_at_the_threshold(ctx: Any, node: Any, convert: Convert) -> None:
    """TFLite keeps those, and ONNX does not. This is its regular mode: the fast one has a recipe."""
    below = np.nextafter(np.float32(node.get_attr_value("nms_score_threshold")), -np.inf, dtype=np.float32)
    node.set_attr("nms_score_threshold", float(below))
    convert()


def _saturates(ctx: Any, dequantize: Any) -> bool:
    """Whether these are the int8 weights of a product whose other operand is quantized too."""
    if not (dequantize.inputs[0].is_const() and ctx.get_dtype(dequantize.input[0]) == TensorProto.INT8):
        return False
    readers = ctx.find_output_consumers(dequantize.output[0])
    readers += [y for x in readers if x.type == "Transpose" for y in ctx.find_output_consumers(x.output[0])]
    is_product = any(x.type in _WEIGHTED for x in readers)
    return is_product and any(x.type in ("TFL_QUANTIZE", "QuantizeLinear") for x in ctx.get_nodes())


@fix("TFL_DEQUANTIZE", when=_saturates)
def _in_uint8(ctx: Any, node: Any, convert: Convert) -> None:
    """On x86 without VNNI, ONNX Runtime's kernel for int8 weights saturates, and that for uint8 does not."""
    weights = node.inputs[0].get_tensor_value(as_list=False)
    ctx.replace_inputs(node, [add_constant(ctx, weights.view(np.uint8) ^ np.uint8(128))])
    node.set_attr("zero_point", [zero + 128 for zero in node.get_attr_value("zero_point")])
    convert()
