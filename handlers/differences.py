"""The ops that have no recipe, and are known to differ from TensorFlow on ordinary values."""

from collections.abc import Iterator
from typing import Any

from .faults import Fault
from .nodes import constant
from .windows import has_two_answers, short_windows


def known_differences(ctx: Any, node: Any) -> Iterator[Fault]:
    if node.type == "NonMaxSuppressionV5" and constant(node, 5) != 0:
        problem = "ONNX has no soft suppression, and would drop the boxes that should lose score"
        yield Fault(node.type, node.name, problem, "set soft_nms_sigma to 0, or suppress outside the model")
    elif node.type == "MaxPoolWithArgmax" and short_windows(ctx, node):
        problem = "with a stride above the window and an open size, ONNX Runtime shifts the windows"
        yield Fault(node.type, node.name, problem, "fix the height and the width, or use VALID padding")
    elif node.type in ("MaxPool3D", "AvgPool3D") and has_two_answers(ctx, node):
        problem = "with a stride well above the window, TensorFlow's own kernels disagree on where the windows lie"
        yield Fault(node.type, node.name, problem, "use VALID padding")
    elif node.type == "ReverseSequence" and {node.get_attr_value(x, 0) for x in ("batch_dim", "seq_dim")} != {0, 1}:
        problem = "ONNX reverses sequences only along the first two axes"
        yield Fault(node.type, node.name, problem, "transpose the batch and the time to the front")
