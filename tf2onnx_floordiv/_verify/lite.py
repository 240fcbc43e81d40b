"""A TFLite model, run by TFLite's own interpreter."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

import numpy as np

from .._about import Error
from .._trial.difference import Mismatch, magnitude
from .._trial.runtime import Runtime
from .._trial.search import Rejected
from .._trial.signature import Array, Spec
from .reference import TENSORFLOW, LacksAnOp, NoOrigin, Reference, failure_as_rejection
from .stability import distance

_PLAIN_KERNELS, _DEFAULT_KERNELS = "BUILTIN_WITHOUT_DEFAULT_DELEGATES", "AUTO"  # the second has XNNPACK
_LACKS_AN_OP = ("Select TensorFlow op", "unresolved custom op")
_DRAWS = 32
_NUDGED_SHARE = 1 / 8  # of an input's elements: enough to make the roundings inside fall anew
_FLOAT_NUDGE = 1 / 32  # of an input's largest value, where only the weights are quantized
_STEP_WITH_ROUNDING = 1.001
_LEVELS = 127  # on each side of zero, where a tensor is quantized by its own range


class Lite(Reference):
    """A .tflite file."""

    def __init__(self, runtime: Runtime, path: str, outputs: Sequence[str] | None = None) -> None:
        """`outputs` names those that were exported, if not all."""
        self._path, self._child = os.path.abspath(path), runtime.child("TensorFlow", TENSORFLOW)
        self._inputs, self._outputs, tensors = self._child.load("describe", self._path, _PLAIN_KERNELS)
        names = [details["name"] for details in self._outputs]
        if lacking := set(outputs or ()).difference(names):
            raise Error(f"TFLite does not give its inner tensor {min(lacking)!r}")
        self._positions = list(range(len(names)) if outputs in (None, names) else map(names.index, outputs or ()))
        self._outputs = [self._outputs[i] for i in self._positions]
        self._quantized = [t for t in tensors if t["quantization_parameters"]["scales"].size]
        self.is_quantized = any(np.dtype(tensor["dtype"]).kind in "iu" for tensor in self._quantized)
        self.inputs = [_spec(details) for details in self._inputs]
        limits = {
            x["name"]: np.iinfo(x["dtype"])
            for x in self._inputs
            if x["quantization"][0] and np.dtype(x["dtype"]).kind in "iu"
        }
        self.ranges = {name: (ends.min, ends.max) for name, ends in limits.items()}
        self.input_spellings = [[spec.name for spec in self.inputs]]
        self.output_spellings = [[details["name"] for details in self._outputs]]

    def run(self, arrays: Sequence[Array], seconds: float | None, kernels: str = _PLAIN_KERNELS) -> list[Array]:
        try:
            with failure_as_rejection():
                results = self._child.ask("interpret", self._path, list(arrays), kernels, seconds=seconds or math.inf)
        except Rejected as reason:
            if any(words in str(reason) for words in _LACKS_AN_OP):
                raise LacksAnOp(f"TFLite's interpreter lacks an operator of this model: {reason}") from None
            raise
        return [results[i] for i in self._positions]

    def frozen(self) -> NoReturn:
        raise NoOrigin("a TFLite model has no TensorFlow graph to match against")

    def within_own_spread(self, arrays: Sequence[Array], position: int, mismatch: Mismatch, is_decided: bool) -> Array:
        """Marks those within the range of TFLite's own answers, widened each way by that range and by one step.

        One step may tip any decision, such as an argmax. So an output that `is_decided` counts as a whole: it may lie
        twice as far off as one of those answers.
        """
        within = np.zeros_like(mismatch.wrong)
        if mismatch.expected.dtype.kind not in "biuf":
            return within
        float_step = magnitude(mismatch.expected) / _LEVELS if mismatch.expected.dtype.kind == "f" else 0
        step = self._step(self._outputs[position]) or float_step
        low = high = mismatch.expected.astype(float)
        for answer in (x for x in self._own_answers(arrays, position) if x.shape == low.shape):
            low, high = np.minimum(low, answer), np.maximum(high, answer)
            # An element may carry a rounding that no nudge moves, so it gets at least the output's usual range.
            margin = np.maximum(high - low, np.median(high - low)) + step * _STEP_WITH_ROUNDING
            within = np.asarray((low - margin <= mismatch.actual) & (mismatch.actual <= high + margin))
            exported, own = (distance(mismatch.expected, x).sum() for x in (mismatch.actual, answer))
            if is_decided and exported <= 2 * own:
                return np.ones_like(within)
            if within[mismatch.wrong].all():
                break
        return within

    def _own_answers(self, arrays: Sequence[Array], position: int) -> Iterator[Array]:
        """TFLite's answers: of the default kernels, and then of both sets in turn on nudged inputs."""
        random = np.random.default_rng(0)
        for draw in range(_DRAWS + 1):
            nudged = [self._nudged(*pair, random) for pair in zip(self._inputs, arrays)] if draw else arrays
            with suppress(Rejected):
                yield self.run(nudged, None, _PLAIN_KERNELS if draw % 2 else _DEFAULT_KERNELS)[position]

    def _nudged(self, details: dict[str, Any], array: Array, random: np.random.Generator) -> Array:
        step, is_float = self._step(details), array.dtype.kind == "f"
        if is_float and not step:  # TFLite rounds inside, where the export computes in floats
            return np.asarray(array + _FLOAT_NUDGE * magnitude(array) * random.uniform(-1, 1, array.shape), array.dtype)
        if not step:
            return array
        share = max(_NUDGED_SHARE, 1 / max(array.size, 1))
        moved = array + step * random.choice([-1, 0, 1], array.shape, p=[share / 2, 1 - share, share / 2])
        limits = None if is_float else np.iinfo(array.dtype)
        return np.asarray(moved.clip(limits.min, limits.max) if limits else moved, array.dtype)

    def _step(self, details: dict[str, Any]) -> float:
        """The gap between two neighbouring values of an input or output. 0 if it is not quantized."""
        if np.dtype(details["dtype"]).kind != "f":
            return float(details["quantization"][0] > 0)
        twins = [t for t in self._quantized if np.array_equal(t["shape"], details["shape"]) and t["quantization"][0]]
        nearest = min(twins, key=lambda twin: abs(twin["index"] - details["index"]), default=None)
        return float(nearest["quantization"][0]) if nearest else 0.0


def _spec(details: dict[str, Any]) -> Spec:
    dtype = np.dtype(object if details["dtype"] is np.bytes_ else details["dtype"])
    return Spec(details["name"], dtype, tuple(int(n) if n >= 0 else None for n in details["shape_signature"]))
