"""Gives the ops that imitate quantization TensorFlow's ends. They stay a QuantizeLinear, which runtimes look for."""

from typing import Any, Callable

import numpy as np

from .nodes import constant, source


def fake_quant(ctx: Any, node: Any, convert: Callable[[], None]) -> None:
    """Moves the ends as TensorFlow does, so that 0 is a step. tf2onnx rounds that zero point otherwise."""
    has_operands = len(node.input) > 1
    ends = [constant(node, i) for i in (1, 2)] if has_operands else [node.get_attr_value(x) for x in ("min", "max")]
    if all(isinstance(end, float) for end in ends):
        (low, high), least = np.array(ends, np.float32), node.get_attr_value("narrow_range")
        most = 2 ** node.get_attr_value("num_bits") - 1
        scale = (high - low) / np.float32(most - least)
        zero_point = int(np.clip(np.floor(np.float32(least) - low / scale + np.float64(0.5)), least, most))
        node.type = "FakeQuantWithMinMaxArgs"
        ctx.replace_inputs(node, node.input[:1])
        node.set_attr("min", float(scale) * (least - zero_point))
        node.set_attr("max", float(scale) * (most - zero_point))
    convert()


def hold_narrow_ranges(ctx: Any) -> None:
    """Raises what lies below a narrow range to its end. QuantizeLinear reaches one step further down."""
    for node in [node for node in ctx.get_nodes() if node.type.startswith("QuantizeAndDequantizeV")]:
        is_narrow = all(map(node.get_attr_value, ("narrow_range", "signed_input", "range_given")))
        low, high, axis = constant(node, 1), constant(node, 2), node.get_attr_value("axis", -1)
        if not is_narrow or low is None or high is None:
            continue
        end = -np.maximum(np.negative(low), high).astype(np.float32)
        if axis >= 0:
            end = end.reshape([-1] + [1] * ((ctx.get_rank(node.input[0]) or 0) - axis - 1))
        # Weights within their range stay constants.
        if not source(node, 0).is_const() or (source(node, 0).get_tensor_value(as_list=False) < end).any():
            least = ctx.make_const(f"{node.name}/least", np.asarray(end)).output[0]
            ctx.replace_input(node, node.input[0], ctx.make_node("Max", [node.input[0], least]).output[0], 0)
