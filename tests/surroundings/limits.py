"""The limits that the docs state. They excuse a difference from TensorFlow, and never being worse than stock."""

import re

from helpers import ORT_VERSION


def is_stated_limit(setting, outcome):
    op, dtype = setting.call.op, setting.dtype
    if (
        ORT_VERSION < (1, 21)
        and dtype.name in ("uint32", "uint64")
        and re.search("implementation for (Div|Sub|Add|Mul)", outcome)
    ):
        return True
    if ORT_VERSION <= (1, 18) and dtype.name == "float64" and "implementation for ReduceProd" in outcome:
        return True
    if op == "Select" and "exact_" not in outcome and re.search("NOT_IMPLEMENTED|Type Error", outcome):
        return True  # stock's nodes stay where they are right, though some integer types have no kernel for them
    if ORT_VERSION <= (1, 18) and setting.extent == "empty" and op in ("TopKV2", "OneHot"):
        return "terminated abruptly" in outcome
    is_long_sum = setting.extent == "large" and ("Segment" in op or "Scatter" in op)
    return is_long_sum and dtype.name == "float16" and outcome.startswith("gives")
