"""The two forms of a model, with their inputs and outputs matched."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from .._trial.difference import Mismatch, Tolerance, compare, default_tolerance, magnitude
from .._trial.runtime import Runtime, RuntimeFailure
from .._trial.search import Pace, accepts
from .._trial.signature import Array, Inputs, merge, onnx_inputs, pair_up
from .reference import Reference

_RUNTIME_LIMIT = 10, 50  # seconds, and a multiple of TensorFlow's slowest run so far


class Outcome(NamedTuple):
    """What the two sides made of one input."""

    inputs: Inputs
    expected: list[Array]  # TensorFlow's outputs
    mismatches: dict[int, Mismatch]  # by position among them
    actual: Sequence[Array] = ()
    failure: str | None = None  # why ONNX Runtime gave no outputs

    @property
    def agrees(self) -> bool:
        return not (self.mismatches or self.failure)


class Pair:
    """Runs a TensorFlow model and its export on the same input."""

    def __init__(
        self, reference: Reference, graph: onnx.GraphProto, path: Path, runtime: Runtime, *tolerance: float | None
    ) -> None:
        self.reference, self.path, self.runtime, self.tolerance = reference, path, runtime, tolerance
        self.random: set[int] = set()  # the outputs of which only shape and type can be compared
        self.precisions: dict[int, np.dtype[Any]] = {}  # of the outputs that are computed in a narrower type
        self._scales = defaultdict[int, list[float]](list)
        self.has_time_limit = True  # for TensorFlow, on made-up inputs
        self._pace = Pace()
        exported, by_position = onnx_inputs(graph), reference.pairs_by_position
        positions = pair_up("inputs", reference.input_spellings, [spec.name for spec in exported], by_position)
        self.specs = [merge(spec, exported[i]) for spec, i in zip(reference.inputs, positions)]
        self.feed_names = {spec.name: exported[i].name for spec, i in zip(reference.inputs, positions)}
        names = [output.name for output in graph.output]
        self.output_positions = pair_up("outputs", reference.output_spellings, names, by_position)
        self.output_names = [names[i] for i in self.output_positions]

    @property
    def runtime_seconds(self) -> float:
        return self._pace.limit(*_RUNTIME_LIMIT)

    def arrays(self, inputs: Inputs) -> list[Array]:
        return [inputs[spec.name] for spec in self.specs]

    def feeds(self, inputs: Inputs) -> Inputs:
        return {self.feed_names[name]: array for name, array in inputs.items()}

    def accepts(self, inputs: Inputs) -> bool:
        return accepts(self.expected, inputs)

    def expected(self, inputs: Inputs) -> list[Array]:
        arrays = self.arrays(inputs)
        return self._pace.timed(lambda seconds: self.reference.run(arrays, seconds if self.has_time_limit else None))

    def compare(
        self, inputs: Inputs, expected: list[Array] | None = None, optimize: bool = True, path: Path | None = None
    ) -> Outcome:
        """Holds the outputs of the export, or of the model at `path`, against these or by default TensorFlow's."""
        expected = self.expected(inputs) if expected is None else expected
        try:
            actual = self.runtime.run(path or self.path, self.feeds(inputs), self.runtime_seconds, optimize)
        except RuntimeFailure as failure:
            return Outcome(inputs, expected, {}, failure=str(failure))
        actual, found = [actual[i] for i in self.output_positions], {}
        for position, (name, ours, theirs) in enumerate(zip(self.output_names, expected, actual)):
            tolerance = self.tolerance_of(position, ours)
            mismatch = compare(inputs, name, ours, theirs, tolerance)
            if mismatch and not (position in self.random and mismatch.is_in_values):
                found[position] = mismatch
            self._scales[position] += [magnitude(ours)] if ours.dtype.kind in "fc" and ours.size else []
        return Outcome(inputs, expected, found, actual)

    def default_tolerance(self, position: int, expected: Array) -> Tolerance:
        """By the output's usual scale too: where one input makes a sigmoid tiny, runtimes round it away."""
        scale = max(magnitude(expected), float(np.median(self._scales[position] or [0])))
        return default_tolerance(np.dtype(self.precisions.get(position, expected.dtype)), scale)

    def tolerance_of(self, position: int, expected: Array) -> Tolerance:
        defaults = self.default_tolerance(position, expected) if expected.dtype.kind in "fc" else (0, 0)
        rtol, atol = (default if given is None else given for default, given in zip(defaults, self.tolerance))
        return rtol, atol
