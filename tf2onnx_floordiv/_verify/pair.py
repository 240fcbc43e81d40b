"""The two forms of a model, with their inputs and outputs matched."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import onnx

from .._trial.difference import Difference, compare
from .._trial.runtime import Runtime, RuntimeFailure
from .._trial.search import Rejected
from .._trial.signature import Array, Inputs, merge, onnx_inputs, pair
from .reference import Reference

# How long each side may take: seconds, and a multiple of TensorFlow's slowest run so far.
_FIRST_RUN_SECONDS = 60
_TENSORFLOW_LIMIT = 2, 20
_RUNTIME_LIMIT = 10, 50


class Mismatch(NamedTuple):
    difference: Difference
    position: int | None = None  # among TensorFlow's outputs; None where ONNX Runtime gave none
    expected: Array | None = None
    actual: Array | None = None


class Pair:
    def __init__(
        self,
        reference: Reference,
        graph: onnx.GraphProto,
        path: Path,
        runtime: Runtime,
        tolerance: tuple[float | None, float | None],
    ) -> None:
        self.reference, self.path, self.runtime, self.tolerance = reference, path, runtime, tolerance
        self.is_patient = False
        self._slowest: float | None = None
        exported, by_position = onnx_inputs(graph), reference.pairs_by_position
        positions = pair("inputs", reference.input_spellings, [spec.name for spec in exported], by_position)
        self.specs = [merge(spec, exported[i]) for spec, i in zip(reference.inputs, positions)]
        self.feed_names = {spec.name: exported[i].name for spec, i in zip(reference.inputs, positions)}
        self._output_names = [output.name for output in graph.output]
        self.output_positions = pair("outputs", reference.output_spellings, self._output_names, by_position)

    @property
    def runtime_seconds(self) -> float:
        return self._limit(*_RUNTIME_LIMIT)

    def arrays(self, inputs: Inputs) -> list[Array]:
        return [inputs[spec.name] for spec in self.specs]

    def feeds(self, inputs: Inputs) -> Inputs:
        return {self.feed_names[name]: array for name, array in inputs.items()}

    def accepts(self, inputs: Inputs) -> bool:
        with suppress(Rejected):
            self.expected(inputs)
            return True
        return False

    def expected(self, inputs: Inputs) -> list[Array]:
        start = time.monotonic()
        seconds = _FIRST_RUN_SECONDS if self._slowest is None else self._limit(*_TENSORFLOW_LIMIT)
        outputs = self.reference.run(self.arrays(inputs), None if self.is_patient else seconds)
        self._slowest = max(self._slowest or 0, time.monotonic() - start)
        return outputs

    def mismatches(self, inputs: Inputs) -> Iterator[Mismatch]:
        expected = self.expected(inputs)
        try:
            actual = self.runtime.run(self.path, self.feeds(inputs), self.runtime_seconds)
        except RuntimeFailure as failure:
            yield Mismatch(Difference(inputs, str(failure)))
            return
        for position, (array, i) in enumerate(zip(expected, self.output_positions)):
            if difference := compare(inputs, self._output_names[i], array, actual[i], *self.tolerance):
                yield Mismatch(difference, position, array, actual[i])

    def _limit(self, seconds: float, times_slowest: float) -> float:
        return seconds + times_slowest * (self._slowest or 0)
