"""The two forms of a model, with their inputs and outputs matched."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from .._trial.child import RuntimeFailure
from .._trial.difference import Mismatch, Tolerance, compare, default_tolerance, magnitude
from .._trial.runtime import Runtime
from .._trial.search import Pace, accepts
from .._trial.signature import Array, Inputs, Spec, merge, onnx_inputs, pair_up
from .reference import Reference

_RUNTIME_LIMIT = 10, 50  # seconds, and a multiple of TensorFlow's slowest run so far
SMALL_TRIAL = 2**12  # elements, on which one more run costs little
_CHEAP, _LEAST_MEMORY = 2**26, 2**30  # bytes
_COPIES = 4  # of its outputs, that a comparison holds
_SIGMOID_ERROR = 3e-7  # of ONNX Runtime's, however small its result
_MOVING = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Gather")
_TO_NCHW, _TO_NHWC = (0, 3, 1, 2), (0, 2, 3, 1)


class Outcome(NamedTuple):
    """What the two sides made of one input."""

    inputs: Inputs
    expected: list[Array]  # TensorFlow's outputs
    mismatches: dict[int, Mismatch]  # by position among them
    actual: Sequence[Array] = ()
    failure: RuntimeFailure | None = None  # why ONNX Runtime gave no outputs
    is_second_run: bool = False  # and the first agreed

    @property
    def agrees(self) -> bool:
        return not (self.mismatches or self.failure)


class Pair:
    """Runs a TensorFlow model and its export on the same input."""

    def __init__(
        self,
        reference: Reference,
        graph: onnx.GraphProto,
        path: Path,
        runtime: Runtime,
        tolerance: tuple[float | None, float | None] = (None, None),
        channels_first: Collection[str] = (),
    ) -> None:
        """`channels_first` names the export's inputs and outputs that are NCHW, where the source's are NHWC."""
        self.reference, self.path, self.runtime, self.tolerance = reference, path, runtime, tolerance
        self.random: set[int] = set()  # the outputs whose values cannot be compared
        self.has_drawn_sizes = False  # nor their sizes
        self.precisions: dict[int, np.dtype[Any]] = {}  # of the outputs that are computed in a narrower type
        self.looseness, self.least_difference = 1.0, 0.0  # a factor on the default tolerance, and a floor under it
        self.exact_values: dict[str, list[float]] = {}  # with which each input is compared, as it comes
        self.is_made_up = True  # such inputs get limits of time and memory
        self.pace, self._most_growth = Pace(), 0
        self._scales = defaultdict[int, list[float]](list)
        self._last: tuple[Inputs, list[Array]] | None = None  # an input is often accepted, and then compared
        exported, by_position = onnx_inputs(graph), reference.pairs_by_position
        ranks = {x.name: len(x.type.tensor_type.shape.dim) for x in (*graph.input, *graph.output)}
        self._channels_first = {name for name in channels_first if ranks.get(name) == len(_TO_NCHW)}
        exported = [_in_nhwc(spec) if spec.name in self._channels_first else spec for spec in exported]
        positions = pair_up("inputs", reference.input_spellings, [spec.name for spec in exported], by_position)
        self.specs = [merge(spec, exported[i]) for spec, i in zip(reference.inputs, positions)]
        self.feed_names = {spec.name: exported[i].name for spec, i in zip(reference.inputs, positions)}
        names = [output.name for output in graph.output]
        self.output_positions = pair_up("outputs", reference.output_spellings, names, by_position)
        self.output_names, self._sigmoids = [names[i] for i in self.output_positions], _sigmoids_in(graph)

    @property
    def runtime_seconds(self) -> float:
        return self.pace.limit(*_RUNTIME_LIMIT)

    def arrays(self, inputs: Inputs) -> list[Array]:
        return [inputs[spec.name] for spec in self.specs]

    def feeds(self, inputs: Inputs) -> Inputs:
        named = ((self.feed_names[name], array) for name, array in inputs.items())
        return {name: x.transpose(_TO_NCHW).copy() if name in self._channels_first else x for name, x in named}

    def accepts(self, inputs: Inputs) -> bool:
        return accepts(self.expected, inputs)

    def expected(self, inputs: Inputs) -> list[Array]:
        if not (self._last and self._last[0] is inputs):
            arrays, self._last = self.arrays(inputs), None
            self._last = inputs, self.pace.timed(lambda x: self.reference.run(arrays, x if self.is_made_up else None))
        return self._last[1]

    def was_cheap(self) -> bool:
        """Whether the runs since the last question took little memory. A larger input may take six times as much."""
        limits, outputs = self.runtime.limits, self._last[1] if self._last else ()
        growth, limits.growth = max(limits.growth, _COPIES * sum(x.nbytes for x in outputs)), 0
        self._most_growth = max(self._most_growth, growth)
        limits.memory = _LEAST_MEMORY + _COPIES * self._most_growth
        return growth < _CHEAP

    def actual(self, inputs: Inputs, path: Path | None = None, optimize: bool = True) -> list[Array]:
        """The outputs of the export, or of the model at `path`, in TensorFlow's order and layout."""
        results = self.runtime.run(path or self.path, self.feeds(inputs), self.runtime_seconds, optimize)
        named = zip(self.output_names, (results[i] for i in self.output_positions))
        return [x.transpose(_TO_NHWC) if name in self._channels_first else x for name, x in named]

    def compare(
        self, inputs: Inputs, expected: list[Array] | None = None, optimize: bool = True, path: Path | None = None
    ) -> Outcome:
        """Holds ONNX Runtime's outputs against these, or by default against TensorFlow's.

        The runtime plans its memory by the first run of a shape, so it runs the first input twice, as it does each
        real or small one.
        """
        expected = self.expected(inputs) if expected is None else expected
        is_repeated = not (self._scales and self.is_made_up) or sum(x.size for x in inputs.values()) <= SMALL_TRIAL
        outcome = self._outcome(inputs, expected, optimize, path)
        if is_repeated and outcome.agrees and not (second := self._outcome(inputs, expected, optimize, path)).agrees:
            outcome = second._replace(is_second_run=True)
        for position, ours in enumerate(expected):
            self._scales[position] += [magnitude(ours)] if ours.dtype.kind in "fc" and ours.size else []
        return outcome

    def default_tolerance(self, position: int, expected: Array) -> Tolerance:
        """By the output's usual scale too: where one input makes a sigmoid tiny, runtimes round it away."""
        scale = max(magnitude(expected), float(np.median(self._scales.get(position) or [0])))
        return default_tolerance(np.dtype(self.precisions.get(position, expected.dtype)), scale)

    def tolerance_of(self, position: int, expected: Array) -> Tolerance:
        if expected.dtype.kind not in "fc":
            return 0, 0
        rtol, atol = (self.looseness * x for x in self.default_tolerance(position, expected))
        is_sigmoid = self.output_names[position] in self._sigmoids and expected.dtype != np.float64
        defaults = rtol, max(atol, self.least_difference, _SIGMOID_ERROR * is_sigmoid)
        rtol, atol = (default if given is None else given for default, given in zip(defaults, self.tolerance))
        return rtol, atol

    def _outcome(self, inputs: Inputs, expected: list[Array], optimize: bool, path: Path | None) -> Outcome:
        try:
            actual, found = self.actual(inputs, path, optimize), {}
        except RuntimeFailure as failure:
            return Outcome(inputs, expected, {}, failure=failure)
        for position, (name, ours, theirs) in enumerate(zip(self.output_names, expected, actual)):
            mismatch = compare(inputs, name, ours, theirs, self.tolerance_of(position, ours))
            is_drawn = self.has_drawn_sizes and (ours.dtype, ours.ndim) == (theirs.dtype, theirs.ndim)
            if mismatch and not (position in self.random and (mismatch.is_in_values or is_drawn)):
                found[position] = mismatch
        return Outcome(inputs, expected, found, actual)


def _sigmoids_in(graph: onnx.GraphProto) -> set[str]:
    found: set[str] = set()
    for node in graph.node:
        if node.op_type in ("Sigmoid", "LSTM", "GRU") or (node.op_type in _MOVING and node.input[0] in found):
            found.update(node.output)
    return found


def _in_nhwc(spec: Spec) -> Spec:
    return replace(spec, shape=spec.shape and tuple(spec.shape[axis] for axis in _TO_NHWC))
