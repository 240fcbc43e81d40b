"""Runs a TensorFlow model and its export on the same inputs."""

from __future__ import annotations

import itertools
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from .._about import NAME, Error
from .._graph.files import StrPath, data_files, read_model, stamp_of
from .._trial.difference import Difference, compare
from .._trial.generate import InputMaker
from .._trial.npz import conform, read_npz
from .._trial.runtime import Runtime, RuntimeFailure
from .._trial.signature import Array, Inputs, merge, onnx_inputs, pair
from .reference import Reference, Rejected

DEFAULT_TRIALS = 40
_ATTEMPTS_PER_TRIAL = 8
_MAX_SHRINK_RUNS = 40


@dataclass(frozen=True, repr=False)
class VerifyReport:
    """True where the models agree, so `assert verify(...)` works and shows the difference."""

    ran: int
    skipped: int  # inputs that TensorFlow itself rejected
    stamp: str | None
    difference: Difference | None

    @property
    def ok(self) -> bool:
        return self.difference is None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        counts = f"{self.ran} ran, {self.skipped} skipped because TensorFlow rejected them"
        stamp = f"the stamp of {NAME} {self.stamp}" if self.stamp else f"no {NAME} stamp"
        verdict = "OK: the models agree" if self.ok else f"DIFFERENT: {self.difference}"
        return f"{verdict}\ntrials: {counts}\nthe ONNX model bears {stamp}"


def verify(
    model: Any,
    exported: StrPath | onnx.ModelProto,
    *,
    inputs: StrPath | Mapping[str, Any] | None = None,
    shapes: Mapping[str, Sequence[int | None]] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    trials: int = DEFAULT_TRIALS,
    seed: int = 0,
    rtol: float | None = None,
    atol: float | None = None,
    signature_def: str | None = None,
    tag: str | None = None,
) -> VerifyReport:
    """Compare a SavedModel's path, a tf.function or a Keras model with its ONNX export.

    Args:
        model: The TensorFlow side.
        exported: The ONNX side: a path or a ModelProto.
        inputs: One real input, as a dict of arrays or the path of an .npz, in place of made-up ones.
        shapes: Sizes for made-up inputs, by name. None leaves a dimension open.
        ranges: The least and the greatest value of made-up inputs, by name.
        trials: How many inputs to compare.
        seed: The same seed gives the same inputs.
        rtol: The relative tolerance for floats.
        atol: The absolute tolerance for floats.
        signature_def: The SavedModel's signature, by default its first.
        tag: The SavedModel's tag, by default "serve".

    Raises:
        Error: They could not be compared.

    Example:
        assert verify("saved_model_dir", "model.onnx", ranges={"ids": (0, 30521)})
    """
    if inputs is not None and (shapes or ranges):
        raise Error(
            "made-up inputs are not used where real ones are given",
            advice="leave out {shapes} and {ranges}, or {inputs}",
        )
    for name, value, least in (("trials", trials, 1), ("seed", seed, 0), ("rtol", rtol, 0), ("atol", atol, 0)):
        if value is not None and not value >= least:
            raise Error(f"{name} must be at least {least}, not {value}")
    if isinstance(inputs, (str, os.PathLike)):
        inputs = read_npz(Path(inputs))
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        path = scratch / "model.onnx" if isinstance(exported, onnx.ModelProto) else Path(exported)
        if isinstance(exported, onnx.ModelProto):
            onnx.save(exported, str(path))
        proto = read_model(path)
        if absent := [file for file in data_files(proto, path) if not file.is_file()]:
            raise Error(f"the model's external data {absent[0].name!r} is not beside it: pass the path of both")
        both = _Pair(Reference(model, onnx_inputs(proto.graph), signature_def, tag), proto.graph, rtol, atol)
        runtime = Runtime(path, scratch)
        stack.callback(runtime.close)
        if inputs is None:
            maker = InputMaker(both.specs, shapes or {}, ranges or {}, seed)
            stack.callback(_progress, "")
            ran, skipped, difference = _search(both, runtime, maker, trials)
            return VerifyReport(ran, skipped, stamp_of(proto), difference)
        try:
            return VerifyReport(1, 0, stamp_of(proto), both.compare(runtime, conform(inputs, both.specs), patient=True))
        except Rejected as rejection:
            raise Error(f"TensorFlow rejects the given inputs, so nothing was compared: {rejection}") from None


class _Pair:
    """The two forms of a model, with their inputs and outputs matched."""

    def __init__(self, reference: Reference, graph: onnx.GraphProto, rtol: float | None, atol: float | None) -> None:
        self._reference, self._tolerance = reference, (rtol, atol)
        self._slowest: float | None = None
        exported, by_position = onnx_inputs(graph), reference.pairs_by_position
        positions = pair("inputs", reference.input_spellings, [spec.name for spec in exported], by_position)
        self.specs = [merge(spec, exported[i]) for spec, i in zip(reference.inputs, positions)]
        self._feed_names = {spec.name: exported[i].name for spec, i in zip(reference.inputs, positions)}
        self._output_names = [output.name for output in graph.output]
        self._output_positions = pair("outputs", reference.output_spellings, self._output_names, by_position)

    def accepts(self, inputs: Inputs) -> bool:
        with suppress(Rejected):
            self._expected(inputs)
            return True
        return False

    def compare(self, runtime: Runtime, inputs: Inputs, patient: bool = False) -> Difference | None:
        expected = self._expected(inputs, patient)
        try:
            feeds = {self._feed_names[name]: array for name, array in inputs.items()}
            actual = runtime.run(feeds, 10 + 50 * (self._slowest or 0))
        except RuntimeFailure as failure:
            return Difference(inputs, str(failure))
        for array, i in zip(expected, self._output_positions):
            if difference := compare(inputs, self._output_names[i], array, actual[i], *self._tolerance):
                return difference
        return None

    def _expected(self, inputs: Inputs, patient: bool = False) -> list[Array]:
        start = time.monotonic()
        seconds = 60 if self._slowest is None else 2 + 20 * self._slowest
        outputs = self._reference.run(inputs, None if patient else seconds)
        self._slowest = max(self._slowest or 0, time.monotonic() - start)
        return outputs


def _search(both: _Pair, runtime: Runtime, maker: InputMaker, trials: int) -> tuple[int, int, Difference | None]:
    ran, rejections = 0, Counter[str]()
    for inputs in itertools.islice(maker.trials(trials, both.accepts), trials * _ATTEMPTS_PER_TRIAL):
        skipped = sum(rejections.values())
        _progress(f"trial {ran + 1} of {trials} ({skipped} skipped)")
        try:
            difference = both.compare(runtime, inputs)
        except Rejected as rejection:
            rejections[str(rejection)] += 1
            continue
        ran += 1
        if difference or ran == trials:
            return ran, skipped, difference and _shrink(both, runtime, difference, maker.open_axes)
    skipped = sum(rejections.values())
    if ran * 2 < trials:
        raise Error(
            f"too few trials ran: TensorFlow rejected {skipped} of {ran + skipped} inputs "
            f"({rejections.most_common(1)[0][0]})",
            advice="steer them with {shapes} and {ranges}, or give real ones with {inputs}",
        )
    return ran, skipped, None


def _shrink(both: _Pair, runtime: Runtime, difference: Difference, axes: list[tuple[str, int]]) -> Difference:
    """Halve the input for as long as the same output still differs."""
    _progress("looking for a smaller failing input")
    halves = _halves(difference.inputs, axes)
    for _ in range(_MAX_SHRINK_RUNS):
        if (inputs := next(halves, None)) is None:
            break
        with suppress(Rejected):
            if (smaller := both.compare(runtime, inputs)) and smaller.output == difference.output:
                difference, halves = smaller, _halves(inputs, axes)
    return difference


def _halves(inputs: Inputs, axes: list[tuple[str, int]]) -> Iterator[Inputs]:
    """Open dimensions of equal size are cut together, since they may have to agree."""
    for size in sorted({inputs[name].shape[axis] for name, axis in axes} - {0, 1}, reverse=True):
        for half in (range(size // 2), range(size // 2, size)):
            smaller = dict(inputs)
            for name, axis in axes:
                if inputs[name].shape[axis] == size:
                    smaller[name] = smaller[name].take(half, axis)
            yield smaller


def _progress(text: str) -> None:
    if sys.stderr and sys.stderr.isatty():
        print(f"\r{text:40}\r", end="", file=sys.stderr, flush=True)
