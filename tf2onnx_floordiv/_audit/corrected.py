"""Recognises a Div that the graph already turns into a floor, by running the recipes and looking their steps up."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import helper

from .._graph.index import INTEGER_DTYPES, Node, Value
from .._lower.bounds import Bounds
from .._ops import correcting, division, lifting
from .._ops.intervals import Interval
from .._ops.lifting import Divided
from .._ops.tape import BOOL, NodeContext, Tape, Term

_MAX_HIDING_STEPS = 4  # those of an int64


def corrected_steps(div: Node, bounds: Bounds, opset: int) -> set[Value]:
    """The steps of the recipe that this Div begins. Empty unless that recipe alone reads its quotient and remainder."""
    if not _may_begin_a_recipe(div):
        return set()
    graph = _Lookup(div, bounds, opset)
    op, (a, b) = graph.tape, map(graph.operand, div.inputs)
    if b.array is not None and b.bounds.low > 0:
        for original in map(graph.operand, div.inputs[0].operands("Sub")[:1]):
            if graph.matches(div.inputs[0], lifting.shifted_by_min(op, original, b)[1]):
                return {div.outputs[0]}
    readings: list[tuple[Term, Term | None]] = [(b, None), *_before_guard(graph, div)]
    attempts = (
        graph.steps_to(correcting.floor_by_correcting(op, rule, a, b, original.bounds, sign))
        for rule in (*correcting.RULES, _by_comparing_in_release_0_1)
        for original, sign in readings
    )
    return next(filter(None, attempts), set())


def hiding_steps(div: Node, bounds: Bounds, opset: int) -> set[Value]:
    """The Divs by which a recipe has hidden this one's dividend from optimizers."""
    terms = div.inputs[0].operands("Add")
    if not (terms and terms[1].operands("Div")):
        return set()
    graph = _Lookup(div, bounds, opset)
    hidden = division.hidden(
        graph.tape, NodeContext(of_sizes=True), graph.operand(terms[0]), graph.operand(div.inputs[1])
    )
    steps: set[Value] = set()
    step = terms[1]
    while step is not div.inputs[1] and step.operands("Div") and len(steps) < _MAX_HIDING_STEPS:
        steps.add(step)
        step = step.operands("Div")[0]
    is_all_their_use = all(len(step.consumers) == 1 and not step.is_output for step in steps)
    return steps if is_all_their_use and graph.matches(div.inputs[0], hidden) else set()


def is_guarded(div: Node, bounds: Bounds, opset: int) -> bool:
    """Whether its divisor has been kept from being -1."""
    return bool(div.inputs[1].operands("Add")) and any(_before_guard(_Lookup(div, bounds, opset), div))


def _may_begin_a_recipe(div: Node) -> bool:
    """Whether a recipe may start here. This quick look spares nearly every Div of a stock export the search."""
    if any(step.operands("Mul") for step in div.inputs[0].operands("Sub")[1:]):  # shifted by its minimum with 0
        return any(user.op_type == "Add" for user in div.outputs[0].consumers) or _is_multiplied_back(div)
    return _is_multiplied_back(div)


def _is_multiplied_back(div: Node) -> bool:
    """Whether q * b follows as in a correction, where the product or the remainder has a second use."""
    products = (user.outputs[0] for user in div.outputs[0].consumers if user.op_type == "Mul")
    for reader in (reader for product in products for reader in product.consumers):
        if reader.op_type != "Sub" or len(reader.outputs[0].consumers) > 1 or len(div.outputs[0].consumers) > 1:
            return True
    return False


def _by_comparing_in_release_0_1(op: Tape, a: Term, b: Term, divisor: Interval) -> correcting.Step:
    """The rule that release 0.1 wrote: `Equal(x, Equal(y, False))` where today's has `Xor(x, y)`."""
    step = correcting.by_xor(op, a, b, divisor)
    below, negative = step.amount.inputs[0].inputs
    positive = op("Equal", negative, op.constant(False, BOOL))
    return correcting.Step("Sub", op.cast(op("Equal", below, positive), a.dtype))


def _before_guard(graph: _Lookup, div: Node) -> Iterator[tuple[Term, Term]]:
    """Each divisor that the guard against MIN / -1 turns into this Div's, and the sign that is then owed."""
    op, divisor = graph.tape, div.inputs[1]
    candidates = [graph.operand(value) for value in divisor.operands("Add")[:1]]
    if (array := divisor.array) is not None and (array == 1).any():  # the guard of a constant is folded
        factors = (user.inputs[1].array for user in div.outputs[0].consumers if user.op_type == "Mul")
        signs = [sign for sign in factors if sign is not None and sign.shape == array.shape]
        candidates = [op.constant(array * sign, array.dtype) for sign in (np.where(array == 1, -1, 1), *signs)]
    for original in candidates:
        guarded, sign = division.without_minus_one(op, original)
        if graph.matches(divisor, guarded):
            yield original, sign


def _is_a_cast(node: Node) -> bool:
    """Whether it turns a flag into a number, in any of the spellings that some release has written."""
    if node.op_type != "Where":
        return node.op_type in ("Cast", "CastLike")
    return [np.asarray(value.array).tolist() for value in node.inputs[1:]] == [1, 0]


class _Lookup:
    """Finds the values of a graph that compute a term."""

    def __init__(self, div: Node, bounds: Bounds, opset: int) -> None:
        self.tape = Tape(opset)
        self._div = div
        self._bounds = bounds
        self._dtype = INTEGER_DTYPES[div.outputs[0].dtype]
        self._operands: dict[Value, Term] = {}
        self._found: dict[Term, list[Value]] = {}

    def operand(self, value: Value) -> Term:
        if value not in self._operands:
            array = value.array
            term = (
                Term(self._dtype, known=self._bounds.known(value))
                if array is None
                else self.tape.constant(array, self._dtype)
            )
            self._operands[value], self._found[term] = term, [value]
        return self._operands[value]

    def find(self, term: Term) -> list[Value]:
        if term not in self._found:
            # From the first computed input, since a constant or a divisor may have readers all over the graph.
            anchors = sorted((x for x in term.inputs if x.array is None), key=lambda x: not x.op_type)
            readers = (user for value in self.find(anchors[0]) for user in value.consumers) if anchors else ()
            self._found[term] = [user.outputs[0] for user in dict.fromkeys(readers) if self._computes(user, term)]
        return self._found[term]

    def steps_to(self, results: Divided) -> set[Value]:
        """The values from the Div to these results. Empty if it does not lead there, or a step has other readers."""
        self._found[self.tape("Div", *map(self.operand, self._div.inputs))] = [self._div.outputs[0]]
        finished = {value for term in results for value in self.find(term)}
        steps = {value for term in results if self.find(term) for value in self._steps(term)}
        pending, seen = [self._div.outputs[0]], set()
        while pending:
            value = pending.pop()
            if value in finished or value in seen:
                continue
            if value.is_output or value not in steps:
                return set()
            seen.add(value)
            pending += [user.outputs[0] for user in value.consumers]
        return steps

    def _steps(self, term: Term) -> Iterator[Value]:
        if term.op_type:
            yield from self.find(term)
            for x in term.inputs:
                yield from self._steps(x)

    def _computes(self, node: Node, term: Term) -> bool:
        if term.op_type == "Where":  # of a flag, 1 and 0
            term = self.tape.cast(term.inputs[0], term.dtype)
        if term.op_type == "Cast":
            is_typed = node.outputs[0].dtype == helper.np_dtype_to_tensor_dtype(term.dtype)
            return is_typed and _is_a_cast(node) and self.matches(node.inputs[0], term.inputs[0])
        if node.op_type != term.op_type or len(node.inputs) != len(term.inputs):
            return False
        return all(self.matches(value, x) for value, x in zip(node.inputs, term.inputs))

    def matches(self, value: Value, term: Term) -> bool:
        if term.array is None:
            return value in self.find(term)
        return value.array is not None and np.array_equal(value.array, term.array)
