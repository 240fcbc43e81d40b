"""Computes a short stretch of element-wise integer arithmetic with NumPy, to learn what it does."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any, Callable

import numpy as np

from .._emit.terms import Array
from .._graph.index import Node, Value
from .._ops import CASTS, FLOOR_DIV, FLOOR_MOD

_MAX_STEPS = 64
_KEEP_VALUES = ("Identity", "CastLike", *CASTS, "Reshape", "Squeeze", "Unsqueeze")  # the last three guard a Cast
_OPERATORS: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_KEEP_VALUES, lambda x: x),
    **{"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Neg": np.negative, "Abs": np.abs},
    **{"Less": np.less, "Greater": np.greater, "Equal": np.equal, "Not": np.logical_not, "Xor": np.logical_xor},
    **{"Min": np.minimum, "Max": np.maximum, "Clip": np.clip, "Where": np.where},
    **{"Sign": np.sign, "And": np.logical_and, "Or": np.logical_or},
    **{"LessOrEqual": np.less_equal, "GreaterOrEqual": np.greater_equal},
    **{"NotEqual": np.not_equal, "Mod": np.mod},  # as verify spells TensorFlow's ops
    **{"Div": np.floor_divide, FLOOR_DIV.mark: np.floor_divide, FLOOR_MOD.mark: np.mod},
}


def steps_between(result: Value, operands: Collection[Value]) -> list[Node] | None:
    """The nodes from these operands and constants to the result, in order. None if `evaluate` cannot follow them."""
    steps: list[Node] = []
    pending, done = [result], set(operands)
    while pending:
        value, node = pending[-1], pending[-1].producer
        if value in done or value.tensor is not None:
            pending.pop()
        elif node is None or node.op_type not in _OPERATORS or len(steps) + len(pending) > _MAX_STEPS:
            return None
        elif unknown := [x for x in _inputs(node) if x not in done and x.tensor is None]:
            pending += unknown
        else:
            steps.append(node)
            done.add(value)
    return steps


def evaluate(steps: list[Node], operands: Mapping[Value, Array], div_floors: bool) -> Array:
    """The last step's result, in int64. With `div_floors`, each Div is taken for the FloorDiv that it came from."""
    known = dict(operands)
    for node in steps:
        arrays = [np.asarray(known.get(value, value.array)).astype(np.int64) for value in _inputs(node)]
        with np.errstate(all="ignore"):
            result = (np.fmod if node.attribute("fmod") else _OPERATORS[node.op_type])(*arrays)
            if node.op_type == "Div" and not div_floors:
                result = result + ((result < 0) & (arrays[0] % arrays[1] != 0))
        known[node.outputs[0]] = result
    return known[steps[-1].outputs[0]]


def _inputs(node: Node) -> list[Value]:
    return node.inputs[:1] if node.op_type in _KEEP_VALUES else node.inputs
