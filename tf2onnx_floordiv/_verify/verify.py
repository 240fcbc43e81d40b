"""Runs a TensorFlow model and its export on the same inputs."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import onnx

from .._about import NAME
from .._graph.defaults import index_of
from .._graph.external import data_files
from .._graph.files import StrPath, read_model, stamp_of
from .._graph.index import Index
from .._lower.bounds import Bounds
from .._lower.workaround import find_workarounds
from .._trial import progress
from .._trial.axes import Size
from .._trial.difference import Difference
from .._trial.runtime import Runtime
from .._trial.search import Trials
from .._trial.steering import DEFAULT_TRIALS, Samples, Steering, require_at_least
from .._trial.values import Hints
from .excuses import REASONS, Excuses
from .judge import Judge
from .pair import Pair
from .sources import open_reference
from .tracing import Tracer


@dataclass(frozen=True, repr=False)
class VerifyReport:
    """What verify found. It is true where the models agree, so `assert verify(...)` works and shows the difference."""

    ran: int
    skipped: int  # inputs that TensorFlow rejected, or did not finish on
    stamp: str | None
    difference: Difference | None
    notes: tuple[str, ...] = ()
    excuses: Mapping[str, int] = field(default_factory=dict, hash=False)  # on how many inputs each applied

    @property
    def ok(self) -> bool:
        return self.difference is None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        counts = f"{self.ran} ran, {self.skipped} skipped because TensorFlow gave no answer"
        stamp = f"the stamp of {NAME} {self.stamp}" if self.stamp else f"no {NAME} stamp"
        verdict = "OK: the models agree" if self.ok else f"DIFFERENT: {self.difference}"
        return "\n".join([verdict, f"trials: {counts}", *self.notes, f"the ONNX model bears {stamp}"])


def verify(
    model: Any,
    exported: StrPath | onnx.ModelProto,
    *,
    inputs: Samples | None = None,
    shapes: Mapping[str, Sequence[Size]] | None = None,
    ranges: Mapping[str, tuple[float, float]] | None = None,
    trials: int = DEFAULT_TRIALS,
    seed: int = 0,
    rtol: float | None = None,
    atol: float | None = None,
    signature_def: str | None = None,
    tag: str | None = None,
) -> VerifyReport:
    """Compare a TensorFlow model with its ONNX export, and name the operation at fault.

    Args:
        model: The TensorFlow side: a tf.function, a Keras model, or the path of a SavedModel or of a
            .tflite, .pb, .meta, .keras or .h5 file.
        exported: The ONNX side: a path or a ModelProto.
        inputs: Real inputs in place of made-up ones: a dict of arrays, the path of an .npz or of a folder of
            them, or a list of such.
        shapes: Sizes for made-up inputs, by name: a number, None for an open one, a name such as "T" for axes
            that are equal, or a span such as "4000..16000" or "T:4000..16000".
        ranges: The least and the greatest value of made-up inputs, by name.
        trials: How many made-up inputs to compare.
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
    started = time.monotonic()
    steering = Steering(inputs, shapes, ranges, trials, seed)
    require_at_least(0, rtol=rtol, atol=atol)
    with Runtime() as runtime, progress.shown():
        path = runtime.scratch / "model.onnx" if isinstance(exported, onnx.ModelProto) else Path(exported)
        if isinstance(exported, onnx.ModelProto):
            onnx.save(exported, str(path))
        proto = read_model(path)
        data_files(proto, path)
        progress.show("loading")
        index, reference = index_of(proto), open_reference(model, proto.graph, signature_def, tag)
        runtime.check_loads(path, index)
        pair = Pair(reference, proto.graph, path, runtime, (rtol, atol))
        return _search(pair, index, Tracer(pair, proto, index, started), steering, stamp_of(proto))


def _search(pair: Pair, index: Index, tracer: Tracer, steering: Steering, stamp: str | None) -> VerifyReport:
    made_up = steering.is_made_up
    pair.no_time_limit = not made_up
    excuses = Excuses(pair, index, tracer, made_up, set(pair.feed_names).difference(steering.ranges) if made_up else ())
    judge, tally = Judge(pair, excuses, tracer, _copies_workaround(index)), Trials(steering.count, "TensorFlow")
    # Of a size of 0, a transposed convolution may make a negative one, on which TensorFlow aborts the process.
    may_abort = any(node.op_type == "ConvTranspose" for node in index.nodes)
    hints = replace(Hints.of(index, pair.feed_names), may_be_empty=pair.reference.takes_empty_inputs and not may_abort)
    candidates, open_axes = steering.candidates(pair.specs, hints, pair.accepts, excuses.is_long_enough)
    failing = next(filter(None, tally.results(candidates, judge.trial)), None)
    if failing is None:
        tally.require_enough(made_up)
        if made_up:
            judge.require_every_output(tally.ran)
    difference = failing and judge.report(failing, open_axes)
    excused = {name: judge.excused[name] for name in REASONS if judge.excused[name]}
    notes = [f"excused as {name} on {n} input{'s' * (n > 1)}: {REASONS[name]}" for name, n in excused.items()]
    if difference and steering.last_file:
        notes.append(f"the failing input is {str(steering.last_file)!r}")
    if difference and tracer.workarounds:
        where = tracer.workarounds.names[0]
        notes.append(f"node {where!r} is the known workaround, which is wrong in TensorFlow: write a // b in its place")
    return VerifyReport(tally.ran, tally.skipped, stamp, difference, tuple(f"note: {x}" for x in notes), excused)


def _copies_workaround(index: Index) -> bool:
    if not any(node.op_type == "Abs" for node in index.nodes):
        return False
    return any(found.has_its_condition and not found.is_right for found in find_workarounds(index, Bounds(index)))
