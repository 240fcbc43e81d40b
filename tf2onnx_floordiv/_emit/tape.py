"""The tape, on which a recipe writes its steps as `op("Add", a, b)`."""

from collections.abc import Sequence
from typing import Any, Callable

import numpy as np

from .intervals import Interval
from .terms import BOOL, INT64, Array, Body, DType, Linear, Term

UNFOLDED = "Unfolded"  # stands for its input, and is never written
# Any other operator gives the type of its first input.
_RESULT_TYPES = {
    **dict.fromkeys(("Less", "Greater", "Equal", "IsNaN"), BOOL),
    **dict.fromkeys(("Shape", "Size", "NonZero", "ArgMax"), INT64),
}
_AXES_AS_INPUT_OPSET = 13
_FOLDS: dict[str, Callable[..., Any]] = {
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum},
    **{"Less": np.less, "Greater": np.greater, "Equal": np.equal, "Reshape": np.reshape},
    "Clip": lambda x, *ends, **named_ends: np.clip(x, *ends, *named_ends.values()),
    "Gather": lambda table, indices, axis=0: np.take(table, indices, axis),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
}
_MAX_FOLDED_ELEMENTS = 4096  # a weight stays in the file once, as it is


class Tape:
    """Makes terms. It folds small constants, and gives equal terms one identity, so that they are written once."""

    def __init__(self, opset: int) -> None:
        self.opset = opset
        self._built: dict[object, Term] = {}

    def __call__(self, op_type: str, *inputs: Term, **attributes: Any) -> Term:
        dtype = _RESULT_TYPES.get(op_type, inputs[-1 if op_type == "Where" else 0].dtype)
        if op_type in _FOLDS and all(map(_is_foldable, inputs)):
            with np.errstate(all="ignore"):
                folded = _FOLDS[op_type](*(x.array for x in inputs), **attributes)
            if np.size(folded) <= _MAX_FOLDED_ELEMENTS:
                return self.constant(folded, dtype)
        return self._node(attributes["value"].dtype if "value" in attributes else dtype, op_type, inputs, attributes)

    def outputs(self, op_type: str, dtypes: Sequence[DType], *inputs: Term, **attributes: Any) -> tuple[Term, ...]:
        """The results of an operator that has several."""
        results = tuple(Term(dtype, op_type, inputs, attributes) for dtype in dtypes)
        for result in results:
            result.siblings = results
        return results

    def repeat(self, step: Callable[..., tuple[Term, ...]], *state: Term) -> tuple[Term, ...]:
        """The state after a Loop of at least one round. `step` gives whether to go on, and then the next state.

        Anything further that it gives comes out stacked, with a row for each round.
        """
        inputs = tuple(map(Term, (INT64, BOOL, *(x.dtype for x in state))))
        body = Body(inputs, step(*inputs[2:]))
        limit, start = self.constant(Interval.of_type(INT64).high, INT64), self.constant(True, BOOL)
        return self.outputs("Loop", [x.dtype for x in body.outputs[1:]], limit, start, *state, body=body)

    def constant(self, value: Any, dtype: DType) -> Term:
        array = np.asarray(value).astype(dtype)
        known = Interval(int(array.min()), int(array.max())) if array.size and dtype.kind in "biu" else None
        return self._built.setdefault(array_key(array), Term(dtype, array=array, known=known))

    def cast(self, value: Term, dtype: DType) -> Term:
        if value.dtype == dtype:
            return value
        if _is_foldable(value):
            return self.constant(value.array, dtype)
        result = self._node(dtype, "Cast", (self.keep_cast(value) if value.was_narrowed else value,), {})
        if value.dtype.kind in "biu" and dtype.kind in "iu" and Interval.of_type(dtype).holds(*value.bounds):
            result.known = value.bounds
        return result

    def sum(self, linear: Linear, dtype: DType) -> Term:
        """What is added, then the constant, then what is subtracted: so no step is a mere negation."""

        def times(term: Term, factor: int) -> Term:
            return term if factor == 1 else self("Mul", term, self.constant(factor, dtype))

        constant, added, subtracted = self.constant(linear.constant, dtype), [], []
        for term, factor in linear.factors.items():
            if term.array is not None:
                constant = self("Add", constant, times(term, factor))
            elif factor >= 0:
                added.append(times(term, factor))
            else:
                subtracted.append(times(term, -factor))
        if not added or constant is not self.constant(0, dtype):
            added.append(constant)
        total = added[0]
        for op_type, terms in (("Add", added[1:]), ("Sub", subtracted)):
            for term in terms:
                total = self(op_type, total, term)
        if total.array is None and total not in linear.factors and linear.fits(dtype):
            total.linear, total.known = linear, linear.bounds()
        return total

    def unfolded(self, value: Term) -> Term:
        """The same value, but what is computed from it stays a node even if it is a constant."""
        return value if value.array is None else self._node(value.dtype, UNFOLDED, (value,), {})

    def keep_cast(self, value: Term) -> Term:
        """The same value, set apart: ONNX Runtime 1.14 drops a narrowing Cast that another Cast follows."""
        if value.array is not None:
            return value
        result = self.along("Squeeze", self.along("Unsqueeze", value, 0), 0)
        result.known = value.known
        return result

    def along(self, op_type: str, value: Term, axis: int) -> Term:
        """Squeeze or Unsqueeze, as the opset spells it."""
        if self.opset >= _AXES_AS_INPUT_OPSET:
            return self(op_type, value, self.constant([axis], INT64))
        return self(op_type, value, axes=[axis])

    def _node(self, dtype: DType, op_type: str, inputs: tuple[Term, ...], attributes: dict[str, Any]) -> Term:
        key = dtype, op_type, inputs, repr([np.asarray(value).tolist() for value in attributes.values()]), *attributes
        return self._built.setdefault(key, Term(dtype, op_type, inputs, attributes))


def _is_foldable(term: Term) -> bool:
    return term.array is not None and term.array.size <= _MAX_FOLDED_ELEMENTS


def array_key(array: Array) -> object:
    return array.dtype, array.shape, repr(array.tolist()) if array.dtype.kind == "O" else array.tobytes()
