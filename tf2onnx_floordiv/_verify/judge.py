"""Tells a fault of the export from a false alarm, and names its origin."""

from __future__ import annotations

import functools
import time
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import onnx

from .._about import VERSION_KEY, summary
from .._graph.files import stamp_of
from .._graph.index import INTEGERS, Index
from .._graph.sizing import WINDOWED
from .._ops.operation import Operation
from .._trial import progress
from .._trial.difference import Difference, magnitude
from .._trial.probes import Probes
from .._trial.runtime import RuntimeFailure
from .._trial.search import Rejected, shrink
from .._trial.signature import Inputs
from .describing import cure, describe, operation_at
from .frozen import Frozen
from .matching import Matching
from .origin import Locator, OnlyNoise
from .pair import Mismatch, Pair
from .reference import NoOrigin
from .stability import is_unstable

_LOCATING_OVER_SEARCH = 3
_LEAST_LOCATING_SECONDS = 20  # so that the answer for a small model does not depend on the machine's load
# These jump by their nature, so an unstable result does not excuse them.
_STEPWISE = ("Floor", "Range", "Loop", "TopK")
_MAX_SECOND_OPINIONS = 4


class SmallerThanWindow(Rejected):
    def __str__(self) -> str:
        return "an input is smaller than the window of a convolution or pool"


class Located(NamedTuple):
    difference: Difference
    operation: Operation | None = None  # the row of the table that is at fault
    is_incidental: bool = False  # rounding noise, or what follows once TensorFlow has overflowed


class Judge:
    def __init__(self, both: Pair, model: onnx.ModelProto, index: Index, started: float, free: Collection[str]) -> None:
        """`free` names the inputs whose values the user has left to us."""
        self._free = free if both.tolerance == (None, None) else ()
        self._both, self._model, self._index, self._started = both, model, index, started
        self._has_window = any(node.op_type in WINDOWED for node in index.nodes)
        self._divides = any(node.op_type == "Div" and node.outputs[0].dtype in INTEGERS for node in index.nodes)
        self._opinions_left = _MAX_SECOND_OPINIONS * any(node.op_type in _STEPWISE for node in index.nodes)
        self.unstable = self.too_small = 0  # trials

    def trial(self, inputs: Inputs) -> Mismatch | None:
        """The first mismatch that is the export's fault."""
        mismatches = list(self._both.mismatches(inputs))
        if mismatches and self._is_smaller_than_window(inputs):
            for mismatch in mismatches:
                if self._divides and mismatch.position is not None:
                    operation = self.locate(mismatch).operation
                    if operation and operation.divides:
                        return mismatch
            self.too_small += 1
            raise SmallerThanWindow
        for mismatch in mismatches:
            if is_unstable(self._both, mismatch):
                if self._second_opinion(mismatch):
                    return mismatch
            elif not (self._is_wild(inputs) and self.locate(mismatch).is_incidental):
                return mismatch
        self.unstable += bool(mismatches)
        return None

    def smallest(self, first: Mismatch, axes: list[tuple[str, int]]) -> Difference:
        """A smaller input must count for the same reason as the first: by itself, or by the operation at its origin."""
        is_steady = self._is_steady(first)

        def attempt(inputs: Inputs) -> Mismatch | None:
            same = next((m for m in self._both.mismatches(inputs) if m.position == first.position), None)
            return same if same and (not is_steady or self._is_steady(same)) else None

        smaller = shrink(first.difference.inputs, first, attempt, axes)
        located = self.locate(smaller)
        counts = smaller is first or located.operation or (is_steady and not located.is_incidental)
        return (located if counts else self.locate(first)).difference

    def _is_steady(self, mismatch: Mismatch) -> bool:
        return not (self._is_smaller_than_window(mismatch.difference.inputs) or is_unstable(self._both, mismatch))

    def _is_wild(self, inputs: Inputs) -> bool:
        """Large floats saturate a model, and noise then decides ties that no nudge of the input would move."""
        return any(inputs[name].dtype.kind == "f" and magnitude(inputs[name]) > 1 for name in self._free)

    def locate(self, mismatch: Mismatch) -> Located:
        progress.show("locating")
        now, difference = time.monotonic(), mismatch.difference
        deadline = now + max(_LOCATING_OVER_SEARCH * (now - self._started), _LEAST_LOCATING_SECONDS)
        try:
            frozen, both = self._frozen(), self._both
            arrays, feeds = both.arrays(difference.inputs), both.feeds(difference.inputs)
            locator = Locator(frozen, self._matching, self._probes, arrays, feeds, both.runtime_seconds)
            outputs = frozen.output_spellings[0]
            if mismatch.position is not None:
                outputs = [outputs[mismatch.position]]
            fault = locator.locate(outputs, mismatch.position is None, deadline)
        except NoOrigin as reason:
            return Located(replace(difference, origin_reason=str(reason)), is_incidental=isinstance(reason, OnlyNoise))
        except (Rejected, RuntimeFailure) as failure:
            return Located(replace(difference, origin_reason=f"the inner tensors cannot be read ({failure})"))
        operation = operation_at(fault, frozen, self._matching)
        made_with = stamp_of(self._model, VERSION_KEY) or ""
        advice = cure(operation, int(made_with) if made_with.isdecimal() else 0, self._index.opset)
        has_overflowed = any(x.dtype.kind == "f" and np.isinf(x).any() for x in fault.operands)
        origin = describe(fault, frozen, advice)
        return Located(replace(difference, origin=origin), operation, has_overflowed and not operation)

    def _second_opinion(self, mismatch: Mismatch) -> bool:
        if not self._opinions_left:
            return False
        self._opinions_left -= 1
        return self.locate(mismatch).operation is not None

    def _is_smaller_than_window(self, inputs: Inputs) -> bool:
        if not self._has_window:
            return False
        try:
            return self._frozen().has_window_past_input(self._both.arrays(inputs))
        except (NoOrigin, Rejected):
            return any(not output.size for output in self._both.expected(inputs))

    def _frozen(self) -> Frozen:
        if isinstance(self._frozen_or_reason, str):
            raise NoOrigin(self._frozen_or_reason)
        return self._frozen_or_reason

    @functools.cached_property
    def _frozen_or_reason(self) -> Frozen | str:
        try:
            return self._both.reference.freeze()
        except NoOrigin as reason:
            return str(reason)
        except Exception as error:  # tf2onnx has no common class for a graph that it cannot freeze
            return f"TensorFlow's graph cannot be frozen ({summary(error)})"

    @functools.cached_property
    def _matching(self) -> Matching:
        values = (self._index.main.outputs[position] for position in self._both.output_positions)
        return Matching(self._frozen(), self._index, dict(zip(self._frozen().output_spellings[0], values)))

    @functools.cached_property
    def _probes(self) -> Probes:
        return Probes(self._model, self._index, self._both.path, self._both.runtime)
