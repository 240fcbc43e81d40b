"""Runs a TensorFlow model and its export on the same inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import onnx

from .._about import NAME, REPAIRED_KEY, Error
from .._graph.defaults import index_of
from .._graph.external import data_files
from .._graph.files import StrPath, read_model, stamp_of
from .._trial import progress
from .._trial.axes import Size, span_of
from .._trial.child import Limits
from .._trial.difference import Difference
from .._trial.runtime import Runtime
from .._trial.search import Trials
from .._trial.signature import show_shape
from .._trial.steering import DEFAULT_TRIALS, Samples, Steering, require_at_least
from .comparison import Comparison
from .excuses import REASONS
from .pair import Pair
from .reference import TENSORFLOW
from .sources import open_reference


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
            .tflite, .pb, .meta, .keras, .h5 or TF.js .json file.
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
    steering = Steering(inputs, shapes, ranges, trials, seed)
    require_at_least(0, rtol=rtol, atol=atol)
    with Runtime(Limits(is_private=not steering.is_made_up)) as runtime, progress.shown():
        runtime.child("TensorFlow", TENSORFLOW)  # it starts meanwhile
        path = runtime.scratch / "model.onnx" if isinstance(exported, onnx.ModelProto) else Path(exported)
        if isinstance(exported, onnx.ModelProto):
            onnx.save(exported, str(path))
        proto = read_model(path)
        data_files(proto, path)
        progress.show("loading")
        index, reference = index_of(proto), open_reference(runtime, model, proto.graph, signature_def, tag)
        runtime.check_loads(path, index)
        pair = Pair(reference, proto.graph, path, runtime, (rtol, atol))
        pair.is_made_up = steering.is_made_up
        unsteered = set(pair.feed_names).difference(steering.ranges) if steering.is_made_up else None
        return _search(Comparison(pair, proto, index, unsteered), proto, steering)


def _search(comparison: Comparison, model: onnx.ModelProto, steering: Steering) -> VerifyReport:
    pair, judge, tracer, tally = comparison.pair, comparison.judge, comparison.tracer, Trials(steering, "TensorFlow")
    outputs = (comparison.index.main.outputs[position] for position in pair.output_positions)
    precisions = {i: tracer.precision(i, x.dtype) for i, x in enumerate(outputs)}
    pair.precisions = {position: dtype for position, dtype in precisions.items() if dtype}
    comparison.compare_with_exact_divisions()
    hints = comparison.hints()
    pair.exact_values = {name: [x.limit for x in found if x.is_exact] for name, found in hints.boundaries.items()}
    tests = pair.accepts, comparison.excuses.is_long_enough, pair.was_cheap
    candidates, open_axes = steering.candidates(pair.specs, hints, *tests)
    failing = next(filter(None, tally.results(candidates, judge.trial)), None)
    if failing is None:
        tally.require_enough()
        judge.require_every_output(tally.ran)
        _require_open_axes(pair, steering)
    difference = failing and replace(judge.report(failing, open_axes), source=steering.source)
    excused = {name: judge.excused[name] for name in REASONS if judge.excused[name]}
    notes = [f"excused as {name} on {n} input{'s' * (n > 1)}: {REASONS[name]}" for name, n in excused.items()]
    notes += (f"output {pair.output_names[i]!r} is random: its values were not compared" for i in pair.random)
    notes += ["the model draws random numbers: both sides were given the same"] * comparison.noise.is_pinned
    notes += ["the ONNX model was repaired, which mends divisions only"] * bool(stamp_of(model, REPAIRED_KEY))
    if difference and tracer.workarounds:
        where = tracer.workarounds.names[0]
        notes.append(f"node {where!r} is the known workaround, which is wrong in TensorFlow: write a // b in its place")
    listed = tuple(f"note: {note}" for note in notes)
    return VerifyReport(tally.ran, tally.skipped, stamp_of(model), difference, listed, excused)


def _require_open_axes(pair: Pair, steering: Steering) -> None:
    """Raises Error for an axis that only the export fixes, unless the user has fixed it too."""
    for source, spec in () if pair.reference.has_fixed_shapes else zip(pair.reference.inputs, pair.specs):
        shape = spec.shape or ()
        sizes = zip(source.shape or [None] * len(shape), shape, steering.shapes.get(spec.name, [None] * len(shape)))
        if any(theirs is None and ours is not None and not span_of(wish).is_fixed for theirs, ours, wish in sizes):
            cause = f"input {spec.name!r} has open sizes in TensorFlow, and the export takes only {show_shape(shape)}"
            raise Error(cause, advice="export it with open sizes, or say that you want these with {shapes}")
