"""The differences that are no fault of an export. docs/verify.md defines each."""

from __future__ import annotations

from collections.abc import Collection, Iterator

import numpy as np

from .._graph.index import INTEGER_DTYPES, Index
from .._graph.sizing import WINDOWED, reached
from .._trial.difference import finite_on_one_side, magnitude
from .._trial.search import Rejected
from .._trial.signature import Array, Inputs
from .._trial.values import is_mask
from .frozen import MEASURING
from .pair import Outcome, Pair
from .reference import NoOrigin
from .stability import tied_elements, unstable_elements
from .tracing import Tracer

# Each name, and what the report says of it. The first five cover elements, and the last two a whole input.
REASONS = {
    "unstable": "TensorFlow itself is unstable there",
    "quantization": "TFLite's own answer varies as much with its kernels and with one step of the input",
    "step": "rounding noise in its operands tips a comparison, an index or a cast",
    "noise": "large made-up floats let rounding noise grow, though each operation is right",
    "overflow": "they follow an overflow in TensorFlow on large made-up floats",
    "window": "an input does not fit the window of a convolution or pool",
    "empty": "an operation fails or differs on an empty tensor",
}
_MAX_SEARCHES_FOR_A_BUG = 4
_DECIDING = ("ArgMax", "ArgMin", "TopK", "NonMaxSuppression", "Less", "Greater", "Equal", "Floor")
_QUANTIZED = ("QuantizeLinear", "DequantizeLinear", "MatMul", "Gemm", "Conv", "ConvTranspose", "LSTM")


class Excuses:
    """Says which excuses apply to the differences of one model."""

    def __init__(self, pair: Pair, index: Index, tracer: Tracer, made_up: bool, unsteered: Collection[str]) -> None:
        """Prepares them for one model. `unsteered` names the inputs whose values the user has left to us."""
        self._pair, self._tracer, self._made_up = pair, tracer, made_up
        self._unsteered = unsteered if pair.tolerance == (None, None) else ()
        self._has_window = any(node.op_type in WINDOWED for node in index.nodes)
        self._divides = any(node.op_type == "Div" and node.outputs[0].dtype in INTEGER_DTYPES for node in index.nodes)
        rounded = reached(index, _QUANTIZED) if pair.reference.is_quantized and pair.tolerance == (None, None) else ()
        self._quantized = [index.main.outputs[position] in rounded for position in pair.output_positions]
        decided = reached(index, _DECIDING)
        self._decided = [index.main.outputs[position] in decided for position in pair.output_positions]
        self._searches_left = _MAX_SEARCHES_FOR_A_BUG * any(node.op_type == "Floor" for node in index.nodes)

    def for_input(self, outcome: Outcome) -> tuple[str, list[int | None]] | None:
        """An excuse that would set the whole input aside, with the positions of the differences that it does not cover.

        The position of a failure of the runtime is None.
        """
        positions: list[int | None] = [None] if outcome.failure else list(outcome.mismatches)
        if self.is_unfit_for_window(outcome):
            return "window", [p for p in positions if p is not None and self._origin_is_division(outcome, p)]
        if self._made_up and any(not array.size for array in outcome.inputs.values()):
            return "empty", [p for p in positions if self._is_wrong_apart_from_empty(outcome, p)]
        return None

    def for_elements(self, outcome: Outcome, position: int, may_locate: bool = True) -> Iterator[tuple[str, Array]]:
        """Each excuse with the elements of this output that it covers, the cheapest first."""
        mismatch, reference = outcome.mismatches[position], self._pair.reference
        if mismatch.cause:
            return
        if self._quantized[position] and mismatch.is_in_values:
            arrays = self._pair.arrays(outcome.inputs)
            yield "quantization", reference.within_own_spread(arrays, position, mismatch, self._decided[position])
        unstable = unstable_elements(self._pair, position, mismatch)
        if may_locate and unstable[mismatch.wrong].all() and self._origin_is_a_floor(outcome, position):
            return
        yield "unstable", unstable
        if mismatch.explained is not None:
            yield "step", mismatch.explained
        if may_locate and self._has_large_made_up_floats(outcome.inputs):
            located = self._tracer.locate(outcome, position)
            if located.is_only_noise:
                yield "noise", mismatch.wrong & ~finite_on_one_side(mismatch.expected, mismatch.actual)
            elif located.follows_an_overflow:
                yield "overflow", self._tracer.reached_by(located, outcome, position)
        if may_locate and (located := self._tracer.locate(outcome, position)).fault and not located.operation:
            frozen, matching = self._tracer.frozen(), self._tracer.matching
            computed = (x for x in matching.operands(located.fault.tensor) if x not in matching.given)
            operands = list(filter(matching.is_readable, computed))
            feeds = frozen.feeds(self._pair.arrays(outcome.inputs))
            yield "step", tied_elements(frozen, feeds, operands, frozen.output_spellings[0][position], mismatch)

    def is_long_enough(self, inputs: Inputs) -> bool:
        """Whether the window is no excuse for an input that TensorFlow takes."""
        if not self._has_window:
            return True
        outcome = self._pair.compare(inputs)
        return outcome.agrees or not self.is_unfit_for_window(outcome)

    def is_unfit_for_window(self, outcome: Outcome) -> bool:
        if not self._has_window:
            return False
        try:
            return self._tracer.frozen().has_misfit_window(self._pair.arrays(outcome.inputs))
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
        tensors = [fault.expected, *(() if origin.op in MEASURING else fault.operands)]
        return all(map(np.size, tensors))

    def _origin_is_division(self, outcome: Outcome, position: int | None) -> bool:
        operation = self._tracer.locate(outcome, position).operation if self._divides else None
        return bool(operation and operation.divides)

    def _origin_is_a_floor(self, outcome: Outcome, position: int) -> bool:
        """Whether a float // or % is at fault. It jumps by its nature, so that its fault may look unstable."""
        self._searches_left -= 1
        row = self._tracer.locate(outcome, position).operation if self._searches_left >= 0 else None
        return row is not None and row.tf_ops[0].startswith("Floor")

    def _has_large_made_up_floats(self, inputs: Inputs) -> bool:
        """Whether one exceeds 1, or a mask is not of 0 and 1. That saturates a model, and noise then decides ties."""
        numbers = {name: inputs[name] for name in self._unsteered if inputs[name].dtype.kind in "iuf"}
        return any(
            ((x != 0) & (x != 1)).any() if is_mask(name) else x.dtype.kind == "f" and magnitude(x) > 1
            for name, x in numbers.items()
        )
