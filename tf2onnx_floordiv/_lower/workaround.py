"""Recognises the formula that circulates for this bug, which is right only where Div truncates:

where(a * b >= 0, a // b, -abs(a) // abs(b) - cast(abs(a) % abs(b) != 0))
"""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._graph.index import Index, Node, Value, remainder_parts
from .._ops.table import FLOOR_DIV, FLOOR_MOD

_QUOTIENTS = ("Div", FLOOR_DIV.mark)
_WRAPPERS = ("Identity", "Cast")
# Which operand is a * b, and what the comparison gives where that is not negative.
_SIGN_TESTS = {"GreaterOrEqual": (0, True), "Less": (0, False), "LessOrEqual": (1, True), "Greater": (1, False)}


@dataclass
class Workaround:
    negated: Node  # -abs(a) // abs(b)
    remainder: Node | None  # abs(a) % abs(b), unless its `!= 0` became the constant True
    plain: Node  # a // b
    reader: Node  # the node through which the `where` reads `plain`
    has_its_condition: bool


class _Branch(NamedTuple):
    reader: Node
    value: Value
    mask: Value
    taken_if: bool = True


def find_workarounds(index: Index) -> list[Workaround]:
    """Starts from the `where`, which tf2onnx writes as Where or as mask * x + other_mask * y."""
    found: list[Workaround] = []
    for node in index.nodes:
        if node.op_type == "Where":
            mask, if_true, if_false = node.inputs
            first, second = [_Branch(node, if_true, mask)], [_Branch(node, if_false, mask, taken_if=False)]
        elif node.op_type == "Add" and all(value.operands("Mul") for value in node.inputs):
            first, second = map(_as_branches, node.inputs)
        else:
            continue
        for pair in itertools.product(first, second):
            found += filter(None, (_match(*pair), _match(*pair[::-1])))
    return found


def _as_branches(product: Value) -> list[_Branch]:
    assert product.producer
    return [_Branch(product.producer, x, y) for x, y in itertools.permutations(product.producer.inputs, 2)]


def _match(plain_branch: _Branch, corrected_branch: _Branch) -> Workaround | None:
    plain = _inner(plain_branch.value)
    terms = [_inner(term) for term in _inner(corrected_branch.value).operands("Sub", "Add")]
    for negated, step in zip(terms, reversed(terms)):
        if not (plain.producer and negated.producer and plain.operands(*_QUOTIENTS) and negated.operands(*_QUOTIENTS)):
            continue
        (a, b), (minus_abs_a, abs_b) = plain.producer.inputs, negated.producer.inputs
        if _is_magnitude(minus_abs_a, a, negated=True) and _is_magnitude(abs_b, b):
            remainder = _tested_remainder(step)
            if remainder or (step.array is not None and np.all(np.abs(step.array) == 1)):
                taken = [_is_taken_for_equal_signs(branch, a, b) for branch in (plain_branch, corrected_branch)]
                return Workaround(
                    negated.producer, remainder, plain.producer, plain_branch.reader, taken == [True, False]
                )
    return None


def _is_taken_for_equal_signs(branch: _Branch, a: Value, b: Value) -> bool | None:
    """True if the branch is taken where a * b >= 0, False if elsewhere, and None under any other condition."""
    mask, taken_if = _inner(branch.mask), branch.taken_if
    while negated := mask.operands("Not"):
        mask, taken_if = _inner(negated[0]), not taken_if
    for op_type, (product_at, holds) in _SIGN_TESTS.items():
        if sides := mask.operands(op_type):
            factors, zero = (
                [_inner(x) for x in _inner(sides[product_at]).operands("Mul")],
                _inner(sides[1 - product_at]).array,
            )
            is_product = any(
                x.same_as(_inner(a)) and y.same_as(_inner(b)) for x, y in itertools.permutations(factors, 2)
            )
            if is_product and zero is not None and not zero.any():
                return holds == taken_if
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
