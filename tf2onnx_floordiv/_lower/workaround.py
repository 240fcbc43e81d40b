"""Recognises the formula that circulates for this bug. It stands for a // b, but is that only where Div truncates:

    where(a * b >= 0, a // b, -abs(a) // abs(b) - cast(abs(a) % abs(b) != 0))

In a TensorFlow 1 graph `!= 0` is Python's True. We call that form collapsed.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._emit.terms import Array
from .._graph.index import INTEGER_DTYPES, Index, Node, Value
from .._ops import CASTS, FLOOR_DIV, OPERATIONS
from .bounds import Bounds
from .evaluation import evaluate, steps_between

_QUOTIENTS = ("Div", FLOOR_DIV.mark)
_SELECTS = ("Where", *(row.mark for row in OPERATIONS if row.name.startswith("Select")))
_WRAPPERS = ("Identity", *CASTS)
# Which operand is a * b, and what the comparison gives where that is not negative.
_SIGN_TESTS = {
    **dict.fromkeys(("GreaterOrEqual", "ExactGreaterEqual"), (0, True)),
    **dict.fromkeys(("LessOrEqual", "ExactLessEqual"), (1, True)),
    **dict.fromkeys(("Less", "ExactLess"), (0, False)),
    **dict.fromkeys(("Greater", "ExactGreater"), (1, False)),
}
_MAX_SAMPLED = 7
_Sample = dict[Value, Array]  # a value for each of a and b


@dataclass
class Workaround:
    """One occurrence of the formula."""

    where: Node  # gives its result
    operands: tuple[Value, Value]
    plain: Value  # a // b, as `where` gets it
    reader: Node  # the node through which `where` reads that
    negative_branch: list[Node]
    has_its_condition: bool
    is_right: bool  # whether the negative branch gives a // b, with the Divs that it has

    @property
    def plain_division(self) -> Node | None:
        """The node of a // b. None where a recipe has taken its place."""
        quotient = _inner(self.plain)
        return quotient.producer if quotient.operands(*_QUOTIENTS) else None

    def own_nodes(self) -> set[Node]:
        """The nodes that nothing would read if `where` read the two operands instead."""
        own, pending = {self.where}, list(self.where.inputs)
        for value in pending:
            node = value.producer
            if node is None or node in own or any(result in self.operands for result in node.outputs):
                continue
            if all(own.issuperset(result.consumers) and not result.is_output for result in node.outputs):
                own.add(node)
                pending += node.inputs
        return own - {self.where}


class _Branch(NamedTuple):
    """One side of a `where`, which is taken if `mask` equals `taken_if`."""

    reader: Node
    value: Value
    mask: Value
    taken_if: bool = True


def find_workarounds(index: Index, bounds: Bounds) -> list[Workaround]:
    """Each occurrence, found from its `where`, which tf2onnx writes as Where or as mask * x + other_mask * y."""
    found: list[Workaround] = []
    for node in index.nodes:
        if node.op_type in _SELECTS:
            mask, if_true, if_false = node.inputs
            first, second = [_Branch(node, if_true, mask)], [_Branch(node, if_false, mask, taken_if=False)]
        elif node.op_type == "Add" and all(value.operands("Mul") for value in node.inputs):
            first, second = map(_as_branches, node.inputs)
        else:
            continue
        pairs = (pair[::way] for pair in itertools.product(first, second) for way in (1, -1))
        found += itertools.islice((match for x, y in pairs for match in _matches(node, x, y, bounds)), 1)
    return found


def _as_branches(product: Value) -> list[_Branch]:
    assert product.producer
    return [_Branch(product.producer, x, y) for x, y in itertools.permutations(product.producer.inputs, 2)]


def _matches(where: Node, plain: _Branch, negative: _Branch, bounds: Bounds) -> Iterator[Workaround]:
    """The formula at this `where`. Its branches are known by what they compute, since their spelling varies."""
    direct = _inner(plain.value).operands(*_QUOTIENTS)
    for a, b in [direct] * bool(direct) + list(itertools.permutations(_sign_test(plain)[0], 2)):
        is_of_integers = a.dtype == b.dtype == where.outputs[0].dtype and a.dtype in INTEGER_DTYPES
        steps = steps_between(negative.value, (a, b)) if is_of_integers else None
        samples = _samples(a, b, bounds) if steps else []
        if not (steps and samples):
            continue
        floors = [-abs(x[a]) // abs(x[b]) for x in samples]
        whole, collapsed = [q - (x[a] % x[b] != 0) for q, x in zip(floors, samples)], [q - 1 for q in floors]
        if not (_gives(steps, samples, whole) or _gives(steps, samples, collapsed)):
            continue
        # A recipe that was merged with the sum before it no longer reads a.
        plain_steps = steps_between(plain.value, (a, b))
        quotients = [x[a] // x[b] for x in samples]
        is_quotient = _gives(plain_steps, samples, quotients) if plain_steps else _is_made_by_a_div(plain.value)
        has_condition = [_is_taken_for_equal_signs(branch, a, b) for branch in (plain, negative)] == [True, False]
        if is_quotient and (has_condition or direct):
            is_right = _gives(steps, samples, floors, div_floors=False)
            yield Workaround(where, (a, b), plain.value, plain.reader, steps, has_condition, is_right)


def _samples(a: Value, b: Value, bounds: Bounds) -> list[_Sample]:
    """Pairs of both signs, around the multiples of b. A recipe holds only within its operands' bounds."""
    limits = [bounds.of(value, value.dtype) for value in (a, b)]
    small = [sign * size for size in range(1, _MAX_SAMPLED) for sign in (1, -1)]
    divisors = [np.array(y) for y in small] if b.array is None else [b.array.astype(np.int64)]
    pairs = (
        (np.asarray(times * y + rest) if a.array is None else a.array.astype(np.int64), y)
        for y, times, rest in itertools.product(divisors, (-2, 0, 1), (-1, 0, 1))
    )
    return [
        {a: x, b: y}
        for x, y in pairs
        if x.size and y.size and y.all() and all(limit.holds(v.min(), v.max()) for limit, v in zip(limits, (x, y)))
    ]


def _gives(steps: list[Node], samples: list[_Sample], expected: list[Array], div_floors: bool = True) -> bool:
    return all(np.all(evaluate(steps, sample, div_floors) == result) for sample, result in zip(samples, expected))


def _is_made_by_a_div(value: Value, depth: int = 5) -> bool:
    operands = value.operands("Add", "Sub", "Mul", *_WRAPPERS) if depth else []
    return bool(value.operands("Div")) or any(_is_made_by_a_div(operand, depth - 1) for operand in operands)


def _sign_test(branch: _Branch) -> tuple[list[Value], bool]:
    """The factors of what its mask compares with 0, and whether it is taken where that is not negative."""
    mask, taken_if = _inner(branch.mask), branch.taken_if
    while negated := mask.operands("Not"):
        mask, taken_if = _inner(negated[0]), not taken_if
    for op_type, (product_at, holds) in _SIGN_TESTS.items():
        if sides := mask.operands(op_type):
            product, zero = _inner(sides[product_at]), _inner(sides[1 - product_at]).array
            if zero is not None and not zero.any():
                return product.operands("Mul") or [product], holds == taken_if
    return [], False


def _is_taken_for_equal_signs(branch: _Branch, a: Value, b: Value) -> bool | None:
    """True if the branch is taken where a * b >= 0, False if elsewhere, and None under any other condition."""
    factors, is_taken = _sign_test(branch)
    found, wanted = ([x for x in map(_inner, pair) if not np.all(x.array == 1)] for pair in (factors, (a, b)))
    orders = itertools.permutations(found) if len(found) == len(wanted) else ()
    return is_taken if factors and any(all(map(Value.same_as, order, wanted)) for order in orders) else None


def _inner(value: Value) -> Value:
    for _ in range(6):  # a limit keeps long chains linear
        value = (value.operands(*_WRAPPERS) or [value])[0]
    return value
