"""Runs a TensorFlow model and its export on the same inputs."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnx

from .._about import NAME
from .._graph.defaults import index_of
from .._graph.external import data_files
from .._graph.files import StrPath, read_model, stamp_of
from .._trial import progress
from .._trial.difference import Difference
from .._trial.generate import InputMaker
from .._trial.npz import conform, given_inputs
from .._trial.runtime import Runtime
from .._trial.search import DEFAULT_TRIALS, Trials, check_options
from .._trial.values import Hints
from .judge import Judge
from .pair import Pair
from .sources import open_reference


@dataclass(frozen=True, repr=False)
class VerifyReport:
    """True where the models agree, so `assert verify(...)` works and shows the difference."""

    ran: int
    skipped: int  # inputs that TensorFlow itself rejected
    stamp: str | None
    difference: Difference | None
    notes: tuple[str, ...] = ()

    @property
    def ok(self) -> bool:
        return self.difference is None

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        counts = f"{self.ran} ran, {self.skipped} skipped because TensorFlow rejected them"
        stamp = f"the stamp of {NAME} {self.stamp}" if self.stamp else f"no {NAME} stamp"
        verdict = "OK: the models agree" if self.ok else f"DIFFERENT: {self.difference}"
        return "\n".join([verdict, f"trials: {counts}", *self.notes, f"the ONNX model bears {stamp}"])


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
    """Compare a TensorFlow model with its ONNX export, and name the operation at fault.

    Args:
        model: The TensorFlow side: a tf.function, a Keras model, or the path of a SavedModel or of a
            .tflite, .pb, .meta, .keras or .h5 file.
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
    started = time.monotonic()
    check_options(inputs, shapes, ranges, trials=trials, seed=seed, rtol=rtol, atol=atol)
    given = None if inputs is None else given_inputs(inputs)
    with Runtime() as runtime, progress.shown():
        path = runtime.scratch / "model.onnx" if isinstance(exported, onnx.ModelProto) else Path(exported)
        if isinstance(exported, onnx.ModelProto):
            onnx.save(exported, str(path))
        proto = read_model(path)
        data_files(proto, path)
        progress.show("loading")
        both = Pair(open_reference(model, proto.graph, signature_def, tag), proto.graph, path, runtime, (rtol, atol))
        runtime.check_loads(path)
        index = index_of(proto)
        if given is None:
            maker = InputMaker(both.specs, shapes or {}, ranges or {}, seed, Hints.of(index, both.feed_names))
            candidates, axes = maker.trials(trials, both.accepts), maker.open_axes
        else:
            candidates, axes, trials, both.is_patient = iter([conform(given, both.specs)]), [], 1, True
        free = set(both.feed_names).difference(given or ranges or ())
        judge, tally = Judge(both, proto, index, started, free), Trials(trials, "TensorFlow")
        mismatch = next(filter(None, tally.results(candidates, judge.trial)), None)
        if mismatch is None:
            tally.require_enough(made_up=given is None)
        difference = mismatch and judge.smallest(mismatch, axes)
        return VerifyReport(tally.ran, tally.skipped, stamp_of(proto), difference, _notes(judge))


def _notes(judge: Judge) -> tuple[str, ...]:
    notes = {
        "skipped, as smaller than the window of a convolution or pool": judge.too_small,
        "not counted as different, since TensorFlow itself is unstable there": judge.unstable,
    }
    return tuple(f"note: {count} input{'s' * (count > 1)} {text}" for text, count in notes.items() if count)
