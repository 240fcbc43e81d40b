"""Gives the ops that imitate quantization TensorFlow's ends. They stay a QuantizeLinear, which runtimes look for."""

from typing import Any

import numpy as np

from ..corrections import Convert, fix
from ..nodes import constant


@fix("FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxVars")
def _with_nudged_ends(ctx: Any, node: Any, convert: Convert) -> None:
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
