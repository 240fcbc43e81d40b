"""Puts together what judges one export against its source, for verify and for an export's own trial."""

from __future__ import annotations

import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import onnx

from .._audit.findings import sites_of
from .._audit.mending import doubted_operations, write_mended
from .._emit.registry import MIN_OPSET
from .._graph.boundaries import boundaries_of
from .._graph.defaults import index_of
from .._graph.external import gather_external
from .._graph.index import Index
from .._trial.values import Hints
from .decisions import Decisions
from .excuses import Excuses
from .judge import Judge
from .noise import Noise
from .pair import Pair
from .reference import NoOrigin
from .spelling import as_onnx
from .tracing import Tracer


class Comparison:
    """`unsteered` names the inputs whose values are ours to choose, and is None where the inputs are real."""

    def __init__(self, pair: Pair, model: onnx.ModelProto, index: Index, unsteered: Collection[str] | None) -> None:
        scratch, made_up = pair.runtime.scratch, unsteered is not None
        if pair.path.parent != scratch:  # where the changed copies of the model lie
            gather_external(model, pair.path, scratch / "weights")
        self.pair, self.noise = pair, Noise(pair, model, index)
        self.index = index = index_of(self.noise.model) if self.noise.is_pinned else index
        self.tracer = Tracer(pair, self.noise.model, index, time.monotonic())
        self.excuses = Excuses(pair, index, self.tracer, made_up, unsteered or ())
        self._decisions = Decisions(pair, index, self.tracer, self.noise.values)
        self.judge = Judge(pair, index, self.excuses, self.tracer, self._decisions, self.noise)

    def hints(self) -> Hints:
        """Both graphs steer the inputs, since the export may have lost a comparison."""
        hints = Hints.of(self.index, self.pair.feed_names)
        with suppress(NoOrigin):
            frozen = self.pair.reference.frozen()
            own = boundaries_of(as_onnx(frozen.ops, frozen.input_spellings[0]))
            names = zip((spec.name for spec in self.pair.specs), frozen.input_spellings[0])
            return replace(hints, boundaries={x: sorted({*hints.boundaries[x], *own[y]}) for x, y in names})
        return hints

    def compare_with_exact_divisions(self) -> None:
        """Has each trial also run the export with exact divisions, for those whose tensors cannot be read."""
        model, pair = self.noise.model, self.pair
        if self.index.opset >= MIN_OPSET and doubted_operations(sites_of(model)[1]):
            self._decisions.mended = write_mended(model, pair.path, pair.runtime.scratch / f"mended_{pair.path.name}")
