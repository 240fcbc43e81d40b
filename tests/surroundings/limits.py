"""The limits that the docs state. They excuse a difference from TensorFlow, and never being worse than stock."""

import re

from helpers import ORT_VERSION


def lacks_a_kernel(op, dtype):
    """Whether ONNX Runtime cannot run this at all, in stock's export either."""
    if "Backprop" in op:
        return dtype.name not in ("float16", "float32")
    if ("MatMul" in op and dtype.name == "float64") or (re.search("WrittenRows|List", op) and dtype.kind == "O"):
        return ORT_VERSION <= (1, 18)
    return ORT_VERSION <= (1, 14) and (op, dtype.name) == ("Selu", "float16")


def is_stated_limit(setting, outcome):
    op, dtype = setting.call.op, setting.dtype
    if (
        ORT_VERSION < (1, 21)
        and dtype.name in ("uint32", "uint64")
        and re.search("implementation for (Div|Sub|Add|Mul)", outcome)
    ):
        return True
    if ORT_VERSION <= (1, 18) and setting.extent == "empty" and op == "TopKV2":
        return "terminated abruptly" in outcome
    if ORT_VERSION <= (1, 14) and dtype.kind == "O" and "optimizer_execution_frame" in outcome:  # it folds constants
        return True
    is_shapeless_in_a_loop = setting.place == "while" and "none" in setting.shapes
    if lacks_a_kernel(op, dtype) or (is_shapeless_in_a_loop and ORT_VERSION <= (1, 14)):
        return outcome.startswith("fails")
    is_long_sum = setting.extent == "large" and ("Segment" in op or "Scatter" in op)
    return is_long_sum and dtype.name == "float16" and outcome.startswith("gives")
