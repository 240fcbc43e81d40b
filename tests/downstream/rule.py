"""The rule: where a tool accepts stock's export, it accepts ours and gives TensorFlow's answer."""

import numpy as np
from child import in_child
from tools import TOOLS, attempt


def same(actual, expected, tool):
    # OpenCV has no scalars, and quantized weights are rounded.
    tolerance = 0.05 if tool == "quantization" else 1e-5
    return len(actual) == len(expected) and all(
        np.squeeze(x).shape == np.squeeze(y).shape
        and np.allclose(np.squeeze(x), np.squeeze(y), 0, tolerance if y.dtype.kind == "f" else 0, equal_nan=True)
        for x, y in zip(actual, expected)
    )


def breaches(stock, ours, feeds, expected):
    """What went wrong, by tool. None if no tool accepts stock's export, so that such a case does not pass."""
    found, accepting = {}, 0
    for tool in TOOLS:
        try:
            in_child(attempt, tool, stock, feeds)
        except RuntimeError:
            continue
        accepting += 1
        try:
            actual = in_child(attempt, tool, ours, feeds)
        except RuntimeError as error:
            found[tool] = str(error)
            continue
        if not same(actual, expected, tool):
            found[tool] = f"{actual} is not {expected}"[:300]
    return found if accepting else None
