"""One rule for each ONNX operator: the interval that its result would have if nothing wrapped."""

from __future__ import annotations

import math
from typing import Callable, NamedTuple, Optional

import numpy as np
from onnx import TensorProto, numpy_helper

from .._emit import intervals
from .._emit.intervals import MAX_DIMENSION, MAX_ELEMENTS, Interval
from .._graph.index import INTEGER_DTYPES, Node, Value, remainder_parts

# At old opsets tf2onnx slices, joins and compares integers as floats, so those keep an interval too.
FLOAT_CODES = (TensorProto.FLOAT, TensorProto.DOUBLE)
COUNT = Interval(0, MAX_ELEMENTS + (MAX_ELEMENTS >> 16))  # with room for factors rounded to float32
_MAX_FLOATS_SCANNED = 64  # more are weights


class Result(NamedTuple):
    """One output of a node, and a way to ask about the values before it."""

    node: Node
    position: int
    bounds_of: Callable[[Value], Interval | None]

    @property
    def is_float(self) -> bool:
        return self.node.outputs[self.position].dtype in FLOAT_CODES

    def operands(self) -> list[Interval | None]:
        return [self.bounds_of(value) for value in self.node.inputs]


Rule = Callable[[Result], Optional[Interval]]


def of_tensor(tensor: TensorProto) -> Interval | None:
    is_small_float = tensor.data_type in FLOAT_CODES and math.prod(tensor.dims) <= _MAX_FLOATS_SCANNED
    if tensor.data_location == TensorProto.EXTERNAL or not (tensor.data_type in INTEGER_DTYPES or is_small_float):
        return None
    array = numpy_helper.to_array(tensor)
    if not array.size or not np.isfinite(array).all():
        return None
    return Interval(math.floor(array.min().item()), math.ceil(array.max().item()))


def _arithmetic(combine: Callable[..., Interval | None], exact_on_floats: bool = False) -> Rule:
    """A rule that needs every operand's interval."""

    def rule(result: Result) -> Interval | None:
        operands = result.operands()
        return combine(*operands) if all(operands) and (exact_on_floats or not result.is_float) else None

    return rule


def _dimension(result: Result) -> Interval:
    return Interval(0, MAX_DIMENSION)


def _count(result: Result) -> Interval:
    return COUNT


def _moved(result: Result) -> Interval | None:
    return result.bounds_of(result.node.inputs[0])


def _top_k(result: Result) -> Interval | None:
    is_values = result.position == 0
    return _moved(result) if is_values else _dimension(result)


def _concat(result: Result) -> Interval | None:
    return intervals.hull(*result.operands())


def _where(result: Result) -> Interval | None:
    _, if_true, if_false = result.operands()
    return intervals.hull(if_true, if_false)


def _if(result: Result) -> Interval | None:
    return intervals.hull(*(result.bounds_of(branch.outputs[result.position]) for branch in result.node.bodies))


def _constant_of_shape(result: Result) -> Interval | None:
    fill = result.node.attribute("value")
    return fill and of_tensor(fill)


def _cast(result: Result) -> Interval | None:
    return intervals.rounded(_moved(result)) if result.is_float else _moved(result)


def _sub(result: Result) -> Interval | None:
    """The interval of a difference. `a - a / b * b` is a remainder, and far smaller than its two terms suggest."""
    minuend, subtrahend = result.node.inputs
    if minuend is subtrahend and not result.is_float:
        return Interval(0, 0)
    parts = remainder_parts(subtrahend)
    if parts and parts.dividend.same_as(minuend):
        return _arithmetic(intervals.any_remainder)(result._replace(node=parts.div, position=0))
    return _arithmetic(intervals.subtract)(result)


def _relu(a: Interval) -> Interval:
    return intervals.maximum(a, Interval(0, 0))


def _clip(a: Interval, *ends: Interval) -> Interval | None:
    """The interval of a Clip that has both ends as inputs. Before opset 11 they are attributes."""
    return intervals.minimum(intervals.maximum(a, ends[0]), ends[1]) if len(ends) == 2 else None


def _reduce_sum(a: Interval, *axes: Interval) -> Interval:
    return intervals.multiply(a, Interval(0, MAX_ELEMENTS))


def _range(start: Interval, limit: Interval, step: Interval) -> Interval | None:
    return Interval(start.low, max(start.high, limit.high)) if step.low > 0 else intervals.hull(start, limit)


_MOVERS = (
    *("Identity", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Transpose", "Expand", "Tile"),
    *("Slice", "Split", "Gather", "GatherND", "GatherElements", "Compress"),
)
RULES: dict[str, Rule] = {
    **dict.fromkeys(_MOVERS, _moved),
    **dict.fromkeys(("Shape", "ArgMax", "ArgMin", "NonZero"), _dimension),
    "Size": _count,
    "TopK": _top_k,
    "Concat": _concat,
    "Where": _where,
    "If": _if,
    "ConstantOfShape": _constant_of_shape,
    "Cast": _cast,
    "CastLike": _cast,
    "Clip": _arithmetic(_clip),
    "Add": _arithmetic(intervals.add),
    "Sub": _sub,
    "Mul": _arithmetic(intervals.multiply),
    "Div": _arithmetic(intervals.any_quotient),
    "Mod": _arithmetic(intervals.any_remainder),
    "Neg": _arithmetic(intervals.negate),
    "Abs": _arithmetic(intervals.absolute),
    "Relu": _arithmetic(_relu),
    "Max": _arithmetic(intervals.maximum, exact_on_floats=True),
    "Min": _arithmetic(intervals.minimum, exact_on_floats=True),
    "ReduceSum": _arithmetic(_reduce_sum),
    "Range": _arithmetic(_range),
}
