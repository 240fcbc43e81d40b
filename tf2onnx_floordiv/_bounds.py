"""A sound interval for every integer in a graph, in one pass. What is not understood may be anything."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
from onnx import TensorProto, numpy_helper

from ._graph import INTEGERS, Index, Node, Value, remainder_parts
from ._recipes import KINDS, Interval, Kind
from ._sizes import Dimensions

# The one assumption, made of any tensor whose size the model computes with.
MAX_DIMENSION = 2**28
MAX_ELEMENTS = 2**30

_RANGES = {code: Interval.of_type(dtype) for code, dtype in INTEGERS.items()}
_RANGES[TensorProto.BOOL] = Interval(0, 1)
_COUNT = Interval(0, MAX_ELEMENTS + (MAX_ELEMENTS >> 16))  # with room for factors rounded to float32
# At old opsets tf2onnx slices, joins and compares integers as floats, so those keep an interval too.
_FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE)
_MOVERS = {
    *("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Expand", "Tile"),
    *("Slice", "Split", "Gather", "GatherND", "GatherElements", "Compress", "TopK"),
}


class Bounds:
    """The intervals hold whether the graph's Div nodes truncate or are later made to floor."""

    def __init__(self, index: Index) -> None:
        self._known: dict[Value, Interval | None] = {}
        self._dimensions = Dimensions()
        for node in index.nodes:
            for position, result in enumerate(node.outputs):
                if result.tensor is not None or not (result.dtype in INTEGERS or result.dtype in _FLOATS):
                    continue
                interval, limits = self._infer(node, position), _RANGES.get(result.dtype)
                if interval and (not limits or limits.holds(*interval)):
                    self._known[result] = interval
                    if position == 0 and interval.low >= 0:
                        self._dimensions.visit(node)

    def of(self, value: Value, dtype: int) -> Interval:
        """The interval of an integer, whose type the caller may know better than the graph does."""
        return self._get(value) or _RANGES[dtype]

    def _get(self, value: Value) -> Interval | None:
        if value.tensor is not None and value not in self._known:
            self._known[value] = _of_tensor(value.tensor)
        return self._known.get(value) or _RANGES.get(value.dtype)

    def _infer(self, node: Node, position: int) -> Interval | None:
        """The interval that the result would have if nothing wrapped."""
        op_type = node.op_type
        if op_type in ("Shape", "ArgMax", "ArgMin", "NonZero") or (op_type, position) == ("TopK", 1):
            return Interval(0, MAX_DIMENSION)
        if op_type == "Size" or self._dimensions.is_product(node):
            return _COUNT
        if op_type in _MOVERS:
            return self._get(node.inputs[0])
        if op_type in ("Concat", "Where"):
            return _hull(map(self._get, node.inputs[op_type == "Where" :]))
        if op_type == "If":
            return _hull(self._get(body.outputs[position]) for body in node.bodies)
        if op_type == "ConstantOfShape":
            return _of_tensor(fill) if (fill := node.attribute("value")) else None
        if node.outputs[0].dtype in _FLOATS and op_type not in ("Cast", "Max", "Min"):
            return None
        if op_type == "Sub" and (parts := remainder_parts(node.inputs[1])) and parts[1].same_as(node.inputs[0]):
            return _arithmetic("Mod", [self.of(value, node.outputs[0].dtype) for value in parts[1:]])
        operands = [interval for value in node.inputs if (interval := self._get(value))]
        if not operands or len(operands) < len(node.inputs):
            return None
        if op_type == "Cast" and node.outputs[0].dtype in _FLOATS:
            low, high = operands[0]
            return Interval(low - (abs(low) >> 23), high + (abs(high) >> 23))
        return _arithmetic(op_type, operands)


def _arithmetic(op_type: str, operands: list[Interval]) -> Interval | None:
    a, b = operands[0], operands[-1]
    if op_type == "Cast":
        return a
    if op_type == "Add":
        return Interval(a.low + b.low, a.high + b.high)
    if op_type == "Sub":
        return Interval(a.low - b.high, a.high - b.low)
    if op_type == "Mul":
        return _span([x * y for x in a for y in b])
    if op_type == "Neg":
        return Interval(-a.high, -a.low)
    if op_type == "Abs":
        return Interval(0, a.magnitude)
    if op_type == "Relu":
        return Interval(max(a.low, 0), max(a.high, 0))
    if op_type in ("Max", "Min"):
        pick = max if op_type == "Max" else min
        return Interval(pick(x.low for x in operands), pick(x.high for x in operands))
    if op_type == "ReduceSum":
        return _span([0, a.low * MAX_ELEMENTS, a.high * MAX_ELEMENTS])
    if op_type == "Range":
        start, limit, step = operands
        return Interval(start.low, max(start.high, limit.high)) if step.low > 0 else _hull([start, limit])
    kind = KINDS.get(op_type)
    if op_type == "Mod" or (kind and kind.is_remainder):
        return _remainder(a, b, floors=kind is Kind.FLOOR_MOD)
    if op_type == "Div" or kind:
        divisors = [y for y in (*b, -1, 1) if y and b.holds(y)]
        floored = [x // y for x in a for y in divisors]
        return _span(floored + [q + 1 for q in floored if q < 0])
    return None


def _remainder(a: Interval, b: Interval, floors: bool) -> Interval:
    largest = max(b.magnitude - 1, 0)
    if floors or (a.low >= 0 and b.low >= 0):
        return Interval(0 if b.low >= 0 else -largest, 0 if b.high <= 0 else largest)
    return Interval(-largest, largest)


def _span(numbers: list[int]) -> Interval | None:
    return Interval(min(numbers), max(numbers)) if numbers else None


def _hull(intervals: Iterable[Interval | None]) -> Interval | None:
    ends: list[int] = []
    for interval in intervals:
        if interval is None:
            return None
        ends += interval
    return _span(ends)


def _of_tensor(tensor: TensorProto) -> Interval | None:
    is_small_float = tensor.data_type in _FLOATS and math.prod(tensor.dims) <= 64  # never scan weights
    if tensor.data_location == TensorProto.EXTERNAL or not (tensor.data_type in INTEGERS or is_small_float):
        return None
    array = numpy_helper.to_array(tensor)
    if not array.size or not np.isfinite(array).all():
        return None
    return Interval(math.floor(array.min().item()), math.ceil(array.max().item()))
