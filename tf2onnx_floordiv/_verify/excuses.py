"""The differences that are no fault of an export. docs/verify.md defines each."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from .._graph.index import INTEGER_DTYPES, Index
from .._graph.sizing import WINDOWED
from .._trial.difference import magnitude
from .._trial.search import Rejected
from .._trial.signature import Array, Inputs
from .pair import Outcome, Pair
from .reference import NoOrigin
from .stability import unstable_elements
from .tracing import Tracer

# Each name, and what the report says of it. The first four cover elements, and the last two a whole input.
REASONS = {
    "unstable": "TensorFlow itself is unstable there",
    "quantization": "TFLite's own answer varies as much with its kernels and with one step of the input",
    "noise": "large made-up floats let rounding noise grow, though each operation is right",
    "overflow": "they follow an overflow in TensorFlow on large made-up floats",
    "window": "an input is smaller than the window of a convolution or pool",
    "empty": "an operation fails or differs on an empty tensor",
}
_STEPWISE = ("Floor", "Range", "Loop", "TopK")  # these jump by their nature, so a known bug may look unstable
_MAX_SEARCHES_FOR_A_BUG = 4
_MEASURING = ("Shape", "Size")


class Excuses:
    """Says which excuses apply to the differences of one model."""

    def __init__(self, pair: Pair, index: Index, tracer: Tracer, made_up: bool, unsteered: Collection[str]) -> None:
        """Prepares them for one model. `unsteered` names the inputs whose values the user has left to us."""
        self._pair, self._tracer, self._made_up = pair, tracer, made_up
        self._unsteered = unsteered if pair.tolerance == (None, None) else ()
        self._has_window = any(node.op_type in WINDOWED for node in index.nodes)
        self._divides = any(node.op_type == "Div" and node.outputs[0].dtype in INTEGER_DTYPES for node in index.nodes)
        self._searches_left = _MAX_SEARCHES_FOR_A_BUG * any(node.op_type in _STEPWISE for node in index.nodes)

    def for_input(self, outcome: Outcome) -> tuple[str, list[int | None]] | None:
        """An excuse that would set the whole input aside, with the positions of the differences that it does not cover.

        The position of a failure of the runtime is None.
        """
        positions: list[int | None] = [None] if outcome.failure else list(outcome.mismatches)
        if self.is_smaller_than_window(outcome):
            return "window", [p for p in positions if p is not None and self._origin_is_division(outcome, p)]
        if self._made_up and any(not array.size for array in outcome.inputs.values()):
            return "empty", [p for p in positions if self._is_wrong_apart_from_empty(outcome, p)]
        return None

    def for_elements(self, outcome: Outcome, position: int, may_locate: bool = True) -> Iterator[tuple[str, Array]]:
        """Each excuse with the elements of this output that it covers, the cheapest first."""
        mismatch, reference = outcome.mismatches[position], self._pair.reference
        if reference.is_quantized and mismatch.is_in_values and self._pair.tolerance == (None, None):
            yield "quantization", reference.within_own_spread(self._pair.arrays(outcome.inputs), position, mismatch)
        unstable = unstable_elements(self._pair, position, mismatch)
        if may_locate and unstable[mismatch.wrong].all() and self._origin_is_known_bug(outcome, position):
            return
        yield "unstable", unstable
        if may_locate and self._has_large_made_up_floats(outcome.inputs):
            located = self._tracer.locate(outcome, position)
            if located.is_only_noise:
                yield "noise", mismatch.wrong
            elif located.follows_an_overflow:
                yield "overflow", self._tracer.reached_by(located, outcome, position)

    def is_long_enough(self, inputs: Inputs) -> bool:
        """Whether the window is no excuse for an input that TensorFlow takes."""
        if not self._has_window:
            return True
        outcome = self._pair.compare(inputs)
        return outcome.agrees or not self.is_smaller_than_window(outcome)

    def is_smaller_than_window(self, outcome: Outcome) -> bool:
        if not self._has_window:
            return False
        try:
            return self._tracer.frozen().has_window_past_input(self._pair.arrays(outcome.inputs))
        except (NoOrigin, Rejected):
            return any(not output.size for output in outcome.expected)

    def _is_wrong_apart_from_empty(self, outcome: Outcome, position: int | None) -> bool:
        """Whether the origin is an operation that neither reads nor gives an empty tensor."""
        if position is None and not self._divides:
            return False
        located = self._tracer.locate(outcome, position)
        fault, origin = located.fault, located.origin
        if not (fault and origin and origin.exact):
            return False
        tensors = [fault.expected, *(() if origin.op in _MEASURING else fault.operands)]
        return all(map(np.size, tensors))

    def _origin_is_division(self, outcome: Outcome, position: int | None) -> bool:
        operation = self._tracer.locate(outcome, position).operation if self._divides else None
        return bool(operation and operation.divides)

    def _origin_is_known_bug(self, outcome: Outcome, position: int) -> bool:
        """Whether a row of the table is at fault, by more than rounding. A floor's fault is never that."""
        if not self._searches_left:
            return False
        self._searches_left -= 1
        located = self._tracer.locate(outcome, position)
        row = located.operation
        return row is not None and (not located.is_slight or any(op.startswith("Floor") for op in row.tf_ops))

    def _has_large_made_up_floats(self, inputs: Inputs) -> bool:
        """Whether one exceeds 1. Such floats saturate a model, and noise then decides ties that no nudge moves."""
        return any(inputs[name].dtype.kind == "f" and magnitude(inputs[name]) > 1 for name in self._unsteered)
