"""The two forms of a model, with their inputs and outputs matched."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import onnx

from .._trial.difference import Mismatch, Tolerance, compare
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
    failure: str | None = None  # why ONNX Runtime gave no outputs

    @property
    def agrees(self) -> bool:
        return not (self.mismatches or self.failure)


class Pair:
    """Runs a TensorFlow model and its export on the same input."""

    def __init__(
        self, reference: Reference, graph: onnx.GraphProto, path: Path, runtime: Runtime, tolerance: Tolerance
    ) -> None:
        self.reference, self.path, self.runtime, self.tolerance = reference, path, runtime, tolerance
        self.no_time_limit = False  # for TensorFlow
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
        return self._pace.timed(lambda seconds: self.reference.run(arrays, None if self.no_time_limit else seconds))

    def compare(self, inputs: Inputs, expected: list[Array] | None = None, optimize: bool = True) -> Outcome:
        """Holds ONNX Runtime's outputs against these, or by default against TensorFlow's."""
        expected = self.expected(inputs) if expected is None else expected
        try:
            actual = self.runtime.run(self.path, self.feeds(inputs), self.runtime_seconds, optimize)
        except RuntimeFailure as failure:
            return Outcome(inputs, expected, {}, str(failure))
        outputs = zip(self.output_names, expected, (actual[i] for i in self.output_positions))
        found = (compare(inputs, *output, self.tolerance) for output in outputs)
        return Outcome(inputs, expected, {position: mismatch for position, mismatch in enumerate(found) if mismatch})
