"""Recognises the formula that circulates for this bug, which is right only where Div truncates:

where(a * b >= 0, a // b, -abs(a) // abs(b) - cast(abs(a) % abs(b) != 0))
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._graph.index import Index, Node, Value, remainder_parts
from .._ops.table import FLOOR_DIV, FLOOR_MOD

_QUOTIENTS = ("Div", FLOOR_DIV.mark)
_WRAPPERS = ("Identity", "Cast")


@dataclass
class Workaround:
    negated: Node  # -abs(a) // abs(b)
    remainder: Node | None  # abs(a) % abs(b), unless its `!= 0` became the constant True
    plain: Node  # a // b
    reader: Node  # the node through which the `where` reads `plain`


def find_workarounds(index: Index) -> list[Workaround]:
    """Starts from the `where`, which tf2onnx writes as Where or as mask * x + other_mask * y."""
    found = []
    for node in index.nodes:
        if node.op_type == "Where":
            choices = [(node, node.inputs[1], node.inputs[2]), (node, node.inputs[2], node.inputs[1])]
        elif node.op_type == "Add" and all(value.operands("Mul") for value in node.inputs):
            sides = [(v.producer, v.operands("Mul")) for v in node.inputs if v.producer]
            choices = [(mul, x, y) for (mul, xs), (_, ys) in zip(sides, sides[::-1]) for x in xs for y in ys]
        else:
            continue
        found += [match for reader, x, y in choices if (match := _match(reader, _inner(x), _inner(y)))]
    return found


def _match(reader: Node, plain: Value, corrected: Value) -> Workaround | None:
    terms = [_inner(term) for term in corrected.operands("Sub", "Add")]
    for negated, step in zip(terms, reversed(terms)):
        if not (plain.producer and negated.producer and plain.operands(*_QUOTIENTS) and negated.operands(*_QUOTIENTS)):
            continue
        (a, b), (minus_abs_a, abs_b) = plain.producer.inputs, negated.producer.inputs
        if _is_magnitude(minus_abs_a, a, negated=True) and _is_magnitude(abs_b, b):
            remainder = _tested_remainder(step)
            if remainder or (step.array is not None and np.all(np.abs(step.array) == 1)):
                return Workaround(negated.producer, remainder, plain.producer, reader)
    return None


def _inner(value: Value, wrappers: tuple[str, ...] = _WRAPPERS) -> Value:
    for _ in range(6):  # a limit keeps long chains linear
        value = (value.operands(*wrappers) or [value])[0]
    return value


def _is_magnitude(candidate: Value, of: Value, negated: bool = False) -> bool:
    candidate, of = _inner(candidate), _inner(of)
    if candidate.array is not None and of.array is not None:
        return np.array_equal(candidate.array, -np.abs(of.array) if negated else np.abs(of.array))
    operands = candidate.operands("Neg" if negated else "Abs")
    return bool(operands) and (_is_magnitude(operands[0], of) if negated else _inner(operands[0]) is of)


def _tested_remainder(step: Value) -> Node | None:
    for side in map(_inner, _inner(step, (*_WRAPPERS, "Not")).operands("Equal", "Greater")):
        terms = side.operands("Sub")
        if side.operands(FLOOR_MOD.mark) or (terms and remainder_parts(terms[1])):
            return side.producer
    return None
