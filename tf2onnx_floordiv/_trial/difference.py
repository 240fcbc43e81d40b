"""Compares one output of the two runtimes, and says briefly how they differ."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .signature import Array, Inputs, show_shape


@dataclass(frozen=True)
class Difference:
    """An input on which the two models disagree, and how."""

    inputs: Inputs = field(compare=False)
    problem: str
    output: str | None = None  # None where ONNX Runtime gave no outputs
    index: tuple[int, ...] | None = None  # of the first differing element
    tensorflow: Any = None  # the value there, or the shape or type
    onnx: Any = None

    def __str__(self) -> str:
        lines = [self.problem if self.output is None else f"output {self.output!r}: {self.problem}"]
        if self.output is not None:
            where = f"at {list(self.index)}: " if self.index else ""
            lines.append(f"  {where}TensorFlow gives {self.tensorflow!r}, ONNX Runtime gives {self.onnx!r}")
        lines.append("smallest failing input found:")
        for name, array in self.inputs.items():
            values = np.array2string(array.ravel(), 10**6, 4, separator=", ", threshold=16)
            lines.append(f"  {name!r} {array.dtype}{show_shape(array.shape)} = {values if array.ndim else array}")
        return "\n".join(lines)


def compare(
    inputs: Inputs, output: str, expected: Array, actual: Array, rtol: float | None, atol: float | None
) -> Difference | None:
    if expected.dtype != actual.dtype and not expected.dtype.kind == actual.dtype.kind == "U":
        return Difference(inputs, "the types differ", output, None, str(expected.dtype), str(actual.dtype))
    if expected.shape != actual.shape:
        return Difference(inputs, "the shapes differ", output, None, list(expected.shape), list(actual.shape))
    if expected.dtype.kind in "fc":
        default = 1e-2 if expected.dtype == np.float16 else 1e-3
        # A fixed atol would pass anything where all values are small, as class probabilities are.
        scale = float(np.clip(np.abs(expected[np.isfinite(expected)]).max(initial=0), 0.01, 1))
        rtol, atol = default if rtol is None else rtol, default * scale if atol is None else atol
        with np.errstate(all="ignore"):
            wrong = ~np.isclose(actual, expected, rtol, atol, equal_nan=True)
        tolerance = f" beyond rtol {rtol:g} and atol {atol:.2g}"
    else:
        wrong, tolerance = np.asarray(actual != expected), ""
    if not wrong.any():
        return None
    index = tuple(map(int, np.unravel_index(np.argmax(wrong), expected.shape)))
    problem = f"{np.count_nonzero(wrong)} of {math.prod(expected.shape)} values differ{tolerance}"
    return Difference(inputs, problem, output, index, expected[index].item(), actual[index].item())
