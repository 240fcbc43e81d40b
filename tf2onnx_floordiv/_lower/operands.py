"""The values of a graph as terms for the recipes: each with its bounds, and with the sum that it equals."""

from __future__ import annotations

from collections.abc import Iterable

from onnx import helper

from .._emit.intervals import Interval
from .._emit.tape import Tape
from .._emit.terms import INT32, INT64, DType, Linear, Term
from .._graph.index import INTEGER_DTYPES, Node, Value
from .._ops import CASTS
from .bounds import Bounds
from .marks import operand_types

ARITHMETIC = ("Add", "Sub", "Neg", "Mul")
_MAX_TERMS = 4  # a longer sum costs more to write again than merging it saves
_MAX_DEPTH = 8  # of the arithmetic that is read as one sum


class Operands:
    """The terms of one graph. Sums are read only through `nodes`, so that a body uses no more of its parent."""

    def __init__(self, tape: Tape, bounds: Bounds, nodes: Iterable[Node]) -> None:
        self.tape = tape
        self.values: dict[Term, Value] = {}
        self._bounds = bounds
        self._nodes = set(nodes)
        self._terms: dict[Value, Term] = {}

    def term(self, value: Value, dtype: DType, depth: int = 0) -> Term:
        if value not in self._terms:
            array = value.array
            if array is not None:
                term = self.tape.constant(array, dtype)
            else:
                linear = self.sum_of(value.producer, depth + 1) if value.producer and depth < _MAX_DEPTH else None
                term = Term(dtype, known=self._bounds.known(value), linear=linear)
                term.was_narrowed = self._was_narrowed(value, dtype)
                term.has_distinct_rows = any(x.operands("NonZero") for x in value.operands("Transpose"))
            self._terms[value] = term
            self.values.setdefault(term, value)
        return self._terms[value]

    def of_mark(self, mark: Node) -> list[Term]:
        """A mark's operands, in the types that they had in TensorFlow: tf2onnx widens a loop's counter."""
        dtypes = map(helper.tensor_dtype_to_np_dtype, operand_types(mark))
        return [self.tape.cast(self.term(v, INTEGER_DTYPES.get(v.dtype, t)), t) for v, t in zip(mark.inputs, dtypes)]

    def _was_narrowed(self, value: Value, dtype: DType) -> bool:
        """Whether a Cast made this integer from one that may not have fitted."""
        sources = [source for source in value.operands(*CASTS) if source.dtype in INTEGER_DTYPES and dtype.kind in "iu"]
        return any(not Interval.of_type(dtype).holds(*self._bounds.of(source, source.dtype)) for source in sources)

    def learn(self, value: Value, result: Term) -> None:
        """Read a recipe's result as the sum that it is, unless that says less than its bounds, as for a remainder."""
        if result.linear and (term := self.term(value, result.dtype)).bounds.holds(*result.linear.bounds()):
            term.linear = result.linear

    def sum_of(self, node: Node, depth: int = 0) -> Linear | None:
        """The node's result as a short sum. None unless it adds, subtracts or scales integers without wrapping."""
        if node.op_type not in ARITHMETIC or node not in self._nodes:
            return None
        dtype = INTEGER_DTYPES.get(node.outputs[0].dtype)
        if dtype is None or dtype not in (INT32, INT64):
            return None
        result = _combine(node.op_type, *(Linear.of(self.term(value, dtype, depth)) for value in node.inputs))
        return result if result and len(result.factors) <= _MAX_TERMS and result.fits(dtype) else None


def _combine(op_type: str, left: Linear, right: Linear | None = None) -> Linear | None:
    if right is None:  # Neg
        return left * -1
    if op_type == "Add":
        return left + right
    if op_type == "Sub":
        return left - right
    if not right.factors:
        return left * right.constant
    return None if left.factors else right * left.constant
