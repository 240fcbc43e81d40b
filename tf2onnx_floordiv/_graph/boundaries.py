"""Finds the values and sizes of a model's inputs at which a comparison, a limit or a division changes its course."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import Callable, NamedTuple

import numpy as np

from .index import INTEGER_DTYPES, Index, Node, Value
from .sizing import WINDOWED

_MAX_KEPT, _MAX_CONSTANT_ELEMENTS, _REACH = 256, 4, 2.0**62
_LIMITING = ("Less", "Greater", "LessOrEqual", "GreaterOrEqual", "Equal", "Min", "Max", "Clip")
_MOVE_VALUES = ("Identity", "Reshape", "Squeeze", "Unsqueeze", "Transpose", "Expand", "Gather", "Slice", "Split")
_KEEP_VALUES = (
    *_MOVE_VALUES,
    "Cast",
    "ReduceMax",
    "ReduceMin",
    "ReduceSum",
    "Abs",
    "Relu",
    "Floor",
    "Ceil",
    "Round",
    "Clip",
)
_MIX_VALUES = ("Add", "Sub", "Min", "Max", "Concat", "Where")
# By operator and the position of its constant: the other operand that gives a result.
_INVERSES: dict[tuple[str, int], Callable[[float, float], float]] = {
    **{("Add", position): lambda result, constant: result - constant for position in (0, 1)},
    **{("Mul", position): lambda result, constant: result / (constant or 1) for position in (0, 1)},
    ("Sub", 0): lambda result, constant: constant - result,
    ("Sub", 1): lambda result, constant: result + constant,
    ("Div", 1): lambda result, constant: result * constant,
}


class Boundary(NamedTuple):
    """A hint, and no fact. Those where a dividend turns negative sort first."""

    is_other: bool
    limit: float
    is_size: bool = False
    is_exact: bool = False  # nothing is computed, and so nothing rounded, between the input and its comparison


def boundaries_of(index: Index) -> dict[str, list[Boundary]]:
    """By input. Each is carried back from its node, through steps that can be undone."""
    found: defaultdict[Value, set[Boundary]] = defaultdict(set)
    outer: dict[Value, Value] = {}  # the first value of each variable of a loop
    for node in reversed(index.nodes):
        if node.op_type == "Loop":
            outer.update(zip(node.bodies[0].inputs[2:], (outer.get(x, x) for x in node.inputs[2:])))
        later = sorted(set().union(*(found.pop(value, ()) for value in node.outputs)))[:_MAX_KEPT]
        for value, boundary in (*_own(node), *(pair for x in later for pair in _before(node, x))):
            if value.tensor is None and abs(boundary.limit) < _REACH:
                found[outer.get(value, value)].add(boundary)
    return {value.name: sorted(found[value])[:_MAX_KEPT] for value in index.main.inputs}


def _own(node: Node) -> Iterator[tuple[Value, Boundary]]:
    if node.op_type in ("Div", "Mod") and node.outputs[0].dtype in INTEGER_DTYPES:
        yield from ((value, Boundary(False, 0)) for value in node.inputs)
        yield from ((node.inputs[0], Boundary(True, number)) for number in _numbers(node.inputs[1]))
    elif node.op_type in _LIMITING:
        numbers = [number for operand in node.inputs for number in _numbers(operand)]
        yield from ((x, Boundary(True, number, is_exact=True)) for x in node.inputs for number in numbers)
    elif node.op_type == "OneHot":
        yield from ((node.inputs[0], Boundary(True, number)) for number in (0, *_numbers(node.inputs[1])))
    elif node.op_type == "Slice":
        yield from ((node.inputs[0], Boundary(True, abs(n), True)) for end in node.inputs[1:3] for n in _numbers(end))


def _before(node: Node, boundary: Boundary) -> Iterator[tuple[Value, Boundary]]:
    boundary = boundary._replace(is_exact=boundary.is_exact and node.op_type in _MOVE_VALUES)
    if boundary.is_size or node.op_type in ("Shape", "Size"):
        stride = max(node.attribute("strides", [1])) if node.op_type in WINDOWED else 1
        yield from ((x, Boundary(boundary.is_other, boundary.limit * stride, True)) for x in node.inputs)
    elif node.op_type == "Neg":
        yield node.inputs[0], boundary._replace(limit=-boundary.limit)
    elif undone := [i for i, x in enumerate(node.inputs) if (node.op_type, i) in _INVERSES and _numbers(x)]:
        inverse, constant, other = (
            _INVERSES[node.op_type, undone[0]],
            node.inputs[undone[0]],
            node.inputs[1 - undone[0]],
        )
        yield from ((other, boundary._replace(limit=inverse(boundary.limit, n))) for n in _numbers(constant))
    elif node.op_type in (*_KEEP_VALUES, *_MIX_VALUES):
        yield from ((x, boundary) for x in node.inputs[: None if node.op_type in _MIX_VALUES else 1])


def _numbers(value: Value) -> list[float]:
    is_small = value.tensor is not None and np.prod(value.tensor.dims) <= _MAX_CONSTANT_ELEMENTS
    array = np.asarray(value.array if is_small else ())
    return array.ravel().tolist() if array.dtype.kind in "iuf" else []
