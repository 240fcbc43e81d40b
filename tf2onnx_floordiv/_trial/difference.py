"""Compares one output of the two runtimes, and says briefly how they differ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .signature import Array, Inputs, show_shape

Tolerance = tuple[float, float]  # rtol and atol
RTOL, _RTOLS = 1e-3, {"float16": 1e-2, "float64": 1e-10, "complex128": 1e-10}
NOISE = 2.0**-17  # 64 roundings of a float32
_MAX_VALUES_SHOWN = 16


class Description(str):
    """Our own words for a tensor, such as its shape. Any other string is a value, and is shown in quotes."""


def _shown(value: Any) -> str:
    return value if isinstance(value, Description) else repr(value)


@dataclass(frozen=True)
class Origin:
    """The first TensorFlow operation whose inputs agree and whose result does not."""

    op: str
    node: str
    inputs: tuple[Any, ...]  # the elements that give the differing one; else each operand, or its shape as text
    tensorflow: Any  # the first differing element, or the shape
    onnx: Any  # None where ONNX Runtime fails there
    exact: bool = True  # if not, the fault lies at or before this operation
    cure: str | None = None

    def __str__(self) -> str:
        given = f"for the operands ({', '.join(map(_shown, self.inputs))}), " * bool(self.inputs)
        in_onnx = "fails" if self.onnx is None else f"gives {_shown(self.onnx)}"
        where = "" if self.exact else "at or before "
        answers = f"TensorFlow gives {_shown(self.tensorflow)} and ONNX Runtime {in_onnx}"
        text = f"origin: {where}{self.op} {self.node!r}: {given}{answers}"
        return f"{text}\ncure: {self.cure}" if self.cure else text


@dataclass(frozen=True)
class Difference:
    """An input on which the two models disagree, and how."""

    inputs: Inputs = field(compare=False, repr=False)
    problem: str
    output: str | None = None  # None where ONNX Runtime gave no outputs
    index: tuple[int, ...] | None = None  # of the first differing element
    tensorflow: Any = None  # the value there, or the shape or type
    onnx: Any = None
    origin: Origin | None = None
    origin_reason: str | None = None  # why there is no origin
    source: str | None = None  # of a real input, whose values are not shown

    def headline(self) -> str:
        if self.output is None:
            return self.problem
        where = f"at {list(self.index)}: " if self.index else ""
        answers = f"TensorFlow gives {self.tensorflow!r}, ONNX Runtime gives {self.onnx!r}"
        return f"output {self.output!r}: {self.problem}\n  {where}{answers}"

    def __str__(self) -> str:
        heading = f"failing input, from {self.source!r}:" if self.source else "smallest failing input found:"
        lines = [self.headline(), heading, *show_inputs(self.inputs, bool(self.source))]
        if self.origin or self.origin_reason:
            lines.append(str(self.origin or f"origin: not named, since {self.origin_reason}"))
        return "\n".join(lines)


def show_inputs(inputs: Inputs, hides_values: bool) -> list[str]:
    lines = []
    for name, array in inputs.items():
        values = np.array2string(array.ravel(), 10**6, 4, separator=", ", threshold=_MAX_VALUES_SHOWN)
        shown = "" if hides_values else f" = {values if array.ndim else values[1:-1]}"
        lines.append(f"  {name!r} {briefly(array, True)}{shown}")
    return lines


def briefly(array: Array, is_private: bool) -> Any:
    is_shown = array.size <= _MAX_VALUES_SHOWN and not is_private
    return (
        array.tolist()
        if is_shown
        else Description(f"{'string' if array.dtype.kind == 'U' else array.dtype}{show_shape(array.shape)}")
    )


def magnitude(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)]).max(initial=0))


def default_tolerance(dtype: np.dtype[Any], scale: float) -> Tolerance:
    """That of floats of this precision, in a tensor of this scale. TensorFlow flushes the very least to 0."""
    rtol = _RTOLS.get(dtype.name, RTOL)
    return rtol, max(rtol * min(scale, 1), float(np.finfo(np.result_type(dtype, np.float32)).tiny))


def mismatches(expected: Array, actual: Array, tolerance: Tolerance) -> Array:
    if expected.dtype.kind not in "fc":
        return np.asarray(actual != expected)
    with np.errstate(all="ignore"):
        return np.asarray(~np.isclose(actual, expected, *tolerance, equal_nan=True))


def finite_on_one_side(expected: Array, actual: Array) -> Array:
    if expected.shape != actual.shape or not {expected.dtype.kind, actual.dtype.kind} <= {"f", "c"}:
        return np.array(False)
    return np.asarray(np.isfinite(expected) != np.isfinite(actual))


def first_index(wrong: Array) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(np.argmax(wrong), wrong.shape)))


@dataclass(eq=False)
class Mismatch:
    """One output on which the two sides disagree. `wrong` marks the elements that do, until one is excused."""

    inputs: Inputs
    output: str
    expected: Array
    actual: Array
    wrong: Array  # of a single element, where the types or the shapes differ
    tolerance: Tolerance
    cause: str = ""  # where that is known to be more than rounding, and so has no excuse
    suspects: Sequence[str] = ()  # the inner tensors of TensorFlow's that show it
    explained: Array | None = None  # the elements that follow from a step which rounding noise has tipped

    @property
    def is_in_values(self) -> bool:
        return _have_one_type(self.expected, self.actual) and self.expected.shape == self.actual.shape

    def difference(self) -> Difference:
        inputs, output, expected, actual = self.inputs, self.output, self.expected, self.actual
        if not _have_one_type(expected, actual):
            return Difference(inputs, "the types differ", output, None, str(expected.dtype), str(actual.dtype))
        if expected.shape != actual.shape:
            return Difference(inputs, "the shapes differ", output, None, list(expected.shape), list(actual.shape))
        problem = f"{np.count_nonzero(self.wrong)} of {expected.size} values differ"
        if expected.dtype.kind in "fc":
            problem += self.cause or " beyond rtol {:g} and atol {:.2g}".format(*self.tolerance)
        index = first_index(self.wrong)
        return Difference(inputs, problem, output, index, expected[index].item(), actual[index].item())


def compare(inputs: Inputs, output: str, expected: Array, actual: Array, tolerance: Tolerance) -> Mismatch | None:
    mismatch = Mismatch(inputs, output, expected, actual, np.array(True), tolerance)
    if mismatch.is_in_values:
        mismatch.wrong = mismatches(expected, actual, tolerance)
    return mismatch if mismatch.wrong.any() else None


def _have_one_type(expected: Array, actual: Array) -> bool:
    return bool(expected.dtype == actual.dtype or expected.dtype.kind == actual.dtype.kind == "U")
