"""Traces a difference to its cause: an operation, the known workaround, the runtime's optimizer, or noise."""

from __future__ import annotations

import functools
import time
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import onnx

from .._emit.registry import Operation
from .._graph.index import Index
from .._trial import progress
from .._trial.child import RuntimeFailure
from .._trial.difference import NOISE, Origin, finite_on_one_side
from .._trial.probes import Probes
from .._trial.search import Rejected
from .._trial.signature import Array
from .alignment import wrong_elements
from .describing import cure, describe, operation_at
from .frozen import Frozen
from .matching import Matching
from .origin import Fault, Locator, NoFault
from .pair import Outcome, Pair
from .reference import NoOrigin
from .workarounds import Workarounds

_LOCATING_OVER_SEARCH = 3
_LEAST_LOCATING_SECONDS = 20  # so that the answer for a small model does not depend on the machine's load
_KEPT = 2  # results: the first difference, and the smallest
_OPTIMIZER = "the difference vanishes with ONNX Runtime's graph optimizer off: the optimizer is the suspect"
_NOISE = "each operation is right for the inputs that it gets: rounding noise grows through the layers"
_UNMATCHED = "the tensors that could be matched by name show no fault, and the difference stays with the optimizer off"


class Located(NamedTuple):
    """The origin of a difference, or the reason why none is named."""

    origin: Origin | None = None
    reason: str | None = None
    fault: Fault | None = None
    operation: Operation | None = None  # the row of the table that is at fault
    is_only_noise: bool = False
    is_workaround: bool = False

    @property
    def follows_an_overflow(self) -> bool:
        if self.fault and self.origin and "prod" in self.origin.op.lower() and self.fault.expected.dtype.kind == "f":
            factors = np.maximum(np.abs(self.fault.operands[0]), 1)  # in some order, their product overflows
            return bool(np.log(factors).sum() > np.log(np.finfo(factors.dtype).max))
        operands = self.fault.operands if self.fault and not self.operation else ()
        return any(x.dtype.kind == "f" and np.isinf(x).any() for x in operands)


class Tracer:
    """Looks inside the two forms of one model."""

    def __init__(self, pair: Pair, model: onnx.ModelProto, index: Index, started: float) -> None:
        self._pair, self._model, self._index, self._started = pair, model, index, started
        self._recent: list[tuple[Outcome, int | None, Located]] = []

    def locate(self, outcome: Outcome, position: int | None) -> Located:
        """The cause of the difference in the output at `position`, or with None of the runtime's failure."""
        for known, known_position, located in self._recent:
            if known is outcome and known_position == position:
                return located
        progress.show("locating")
        try:
            located = self._in_workaround(outcome, position) or self._in_operations(outcome, position)
        except NoOrigin as reason:
            located = Located(reason=str(reason))
        except (Rejected, RuntimeFailure) as failure:
            located = Located(reason=f"the inner tensors cannot be read ({failure})")
        self._recent = [*self._recent, (outcome, position, located)][-_KEPT:]
        return located

    def reached_by(self, located: Located, outcome: Outcome, position: int) -> Array:
        """Marks the elements of an output that change when TensorFlow is given the fault's result."""
        fault, mismatch, frozen = located.fault, outcome.mismatches[position], self.frozen()
        if not fault or fault.actual is None or fault.actual.shape != fault.expected.shape:
            return np.array(not mismatch.is_in_values)
        output, feeds = frozen.output_spellings[0][position], frozen.feeds(self._pair.arrays(outcome.inputs))
        try:
            moved = frozen.read([output], feeds | {fault.tensor: fault.actual})[output]
        except Rejected:
            return np.array(False)
        if not mismatch.is_in_values or moved.shape != mismatch.expected.shape:
            return np.array(moved.shape == mismatch.actual.shape != mismatch.expected.shape)
        is_lost = ~np.isfinite(mismatch.expected) if moved.dtype.kind == "f" else False  # by a later overflow
        return np.asarray(wrong_elements(mismatch.expected, moved) | is_lost)

    def frozen(self) -> Frozen:
        return self._pair.reference.frozen()

    def precision(self, position: int, code: int) -> np.dtype[Any] | None:
        """The narrowest float on the way to a float64 output, or to one that has passed through bfloat16."""
        history: list[Any] = []
        with suppress(NoOrigin):
            names = self.matching.history([self.matching.original(self.frozen().output_spellings[0][position])])
            history = [self.frozen().tensor(name).dtype.real_dtype for name in names]
        if code != onnx.TensorProto.DOUBLE and all(dtype.name != "bfloat16" for dtype in history):
            return None
        return np.dtype(f"f{min((dtype.size for dtype in history if dtype.is_floating), default=8)}")

    @functools.cached_property
    def workarounds(self) -> Workarounds | None:
        """The workarounds in TensorFlow's graph. None if it has none, or cannot be read."""
        with suppress(NoOrigin):
            return found if (found := Workarounds(self.frozen())).names else None
        return None

    def _in_workaround(self, outcome: Outcome, position: int | None) -> Located | None:
        """The formula is the cause if the difference vanishes once TensorFlow computes a // b in its place."""
        meant = self.workarounds and self.workarounds.as_meant(self._pair.arrays(outcome.inputs))
        if meant and _is_gone(self._pair.compare(outcome.inputs, meant.outputs), position):
            return Located(meant.origin, is_workaround=True)
        return None

    def _in_operations(self, outcome: Outcome, position: int | None) -> Located:
        now, frozen, pair = time.monotonic(), self.frozen(), self._pair
        deadline = now + max(_LOCATING_OVER_SEARCH * (now - self._started), _LEAST_LOCATING_SECONDS)
        arrays, feeds, outputs = pair.arrays(outcome.inputs), pair.feeds(outcome.inputs), frozen.output_spellings[0]
        has_lost_a_number = False
        if position is not None:
            outputs = list((mismatch := outcome.mismatches[position]).suspects) or [outputs[position]]
            has_lost_a_number = bool(finite_on_one_side(mismatch.expected, mismatch.actual).any())
        # The second pass finds a small element that is wrong beside large ones.
        for noise in (NOISE, 0):
            locator = Locator(frozen, self.matching, self.probes, arrays, feeds, pair.runtime_seconds, noise)
            try:
                fault = locator.locate(outputs, position is None, has_lost_a_number, deadline)
                # A Fourier transform spreads the rounding of its largest value over all the others.
                is_spread = not noise and any(x.dtype.is_complex for x in frozen.tensor(fault.tensor).op.inputs)
                return Located(reason=_NOISE, is_only_noise=True) if is_spread else self._described(fault)
            except NoFault as nothing:
                if nothing.has_noise:
                    return Located(reason=_NOISE, is_only_noise=True)
                if noise and _is_gone(pair.compare(outcome.inputs, outcome.expected, optimize=False), position):
                    return Located(reason=_OPTIMIZER)
        return Located(reason=_UNMATCHED)

    def _described(self, fault: Fault) -> Located:
        frozen = self.frozen()
        operation = operation_at(fault, frozen, self.matching)
        advice = cure(operation, frozen.tensor(fault.tensor).op, self._model)
        return Located(describe(fault, frozen, advice, not self._pair.is_made_up), None, fault, operation)

    @functools.cached_property
    def matching(self) -> Matching:
        values = (self._index.main.outputs[position] for position in self._pair.output_positions)
        return Matching(self.frozen(), self._index, dict(zip(self.frozen().output_spellings[0], values)))

    @functools.cached_property
    def probes(self) -> Probes:
        return Probes(self._model, self._index, self._pair.runtime)


def _is_gone(outcome: Outcome, position: int | None) -> bool:
    return not outcome.failure and position not in outcome.mismatches
