"""Proves that a value has the same shape in each round of a Loop, though that shape is open."""

from __future__ import annotations

from typing import Any

from ..nodes import constant
from .bodies import Loop, maker, origin
from .counting import is_outside
from .links import FROM_TENSOR, READ

# The shapes of their operands decide that of the result.
_BY_SHAPES = {
    *("Cast", "Neg", "Abs", "Square", "Sqrt", "Rsqrt", "Exp", "Log", "Tanh", "Sigmoid", "Relu", "Softmax", "Pow"),
    *("Add", "AddV2", "AddN", "BiasAdd", "Sub", "Mul", "RealDiv", "FloorDiv", "FloorMod", "Maximum", "Minimum"),
    *("Less", "Greater", "Equal", "Select", "SelectV2", "MatMul", "BatchMatMulV2", "Pack", "Unpack", "Squeeze"),
}
# By op: the operands whose values count too.
_BY_VALUES = {
    **dict.fromkeys(("Sum", "Mean", "Max", "Min", "Transpose", "ExpandDims", "Reshape"), slice(1, None)),
    "GatherV2": slice(2, None),
    "Split": slice(1),
}


def has_one_shape(loop: Loop, row: str) -> bool:
    """Broadcasting may widen a variable in the first round. So the row may read variables only if it becomes one."""
    body = loop.body
    following = {x.current: origin(body, x.following) for x in loop.variables}
    seen, pending = set(), [row]
    for name in (origin(body, name) for name in pending):
        shape = body.get_shape(name)
        if name in seen or is_outside(loop, name) or (shape is not None and -1 not in shape):
            continue
        seen.add(name)
        if name in following and origin(body, row) in following.values():
            pending.append(following[name])
        elif (operands := _deciding(loop, maker(body, name))) is None:
            return False
        else:
            pending += operands
    return True


def _deciding(loop: Loop, node: Any) -> list[str] | None:
    """The operands whose shapes decide that of the node's result, or None if a value that may change does too."""
    if node.type == READ:
        is_steady = is_outside(loop, node.input[0]) and maker(loop.body, node.input[0]).type == FROM_TENSOR
        return [] if is_steady else None
    if node.type == "StridedSlice":
        count = (loop.body.get_shape(node.input[1]) or [-1])[0]
        no_begin, no_end, dropped = (node.get_attr_value(f"{x}_mask", 0) for x in ("begin", "end", "shrink_axis"))
        takes_whole_axes = count >= 0 and (dropped | no_begin & no_end) == 2**count - 1 and constant(node, 3)
        is_steady = takes_whole_axes or all(is_outside(loop, name) for name in node.input[1:])
    elif node.type == "ConcatV2":
        axis, shape = constant(node, -1), node.output_shapes[0]
        is_steady = shape and axis is not None and shape[axis] >= 0
    elif node.type in _BY_VALUES:
        is_steady = all(is_outside(loop, name) for name in node.input[_BY_VALUES[node.type]])
    else:
        is_steady = node.type in _BY_SHAPES
    return list(node.input) if is_steady else None
