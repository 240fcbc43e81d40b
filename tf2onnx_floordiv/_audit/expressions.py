"""Writes a division as a short expression over the model's inputs, and the condition under which it goes wrong."""

from __future__ import annotations

import functools
from typing import NamedTuple

from .._emit.intervals import Interval
from .._graph.index import INTEGER_DTYPES, Node, Value, remainder_parts
from .._lower.bounds import Bounds
from .._lower.dimensions import picked_position
from .._ops.division.integers import Hazard
from .sites import Site

_MAX_LENGTH = 70  # past it, the longer operand is left out
_MAX_DEPTH = 40
_MAX_LISTED = 4
_SUM, _PRODUCT, _ATOM = range(3)
_INFIX = {
    "Add": ("+", _SUM),
    "Sub": ("-", _SUM),
    "Mul": ("*", _PRODUCT),
    "Div": ("//", _PRODUCT),
    "Mod": ("%", _PRODUCT),
}
_SAME_VALUES = ("Cast", "CastLike", "Identity", "Squeeze", "Unsqueeze", "Reshape", "Transpose", "Expand")
_SAME_SHAPE = ("Cast", "Identity", "Neg", "Abs", "Relu", "Tanh", "Sigmoid", "Not")


class _Text(NamedTuple):
    """An expression, and how tightly it binds."""

    text: str
    binding: int = _ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


_LEFT_OUT = _Text("...")


class Expressions:
    """Spells the sites of one model. Ask in the order of the graph, which keeps the time linear."""

    def __init__(self, bounds: Bounds, inputs: set[str]) -> None:
        self._inputs = inputs
        self._bounds = bounds
        self._texts: dict[Value, _Text] = {}
        self._number = functools.cache(_number)

    def of(self, site: Site) -> str:
        return self._binary("Mod" if site.is_remainder else "Div", site.division.inputs, 0).text

    def condition(self, site: Site) -> str | None:
        """A condition that must hold for the result to be wrong."""
        a, b = site.division.inputs
        dtype = site.division.outputs[0].dtype
        if site.only_overflows:
            return f"{self._text(a, 0).text} == {Interval.of_type(INTEGER_DTYPES[dtype]).low}"
        if site.hazards != Hazard.ROUNDING:
            return None
        dividend, divisor = self._bounds.of(a, dtype), self._bounds.of(b, dtype)
        if divisor.low >= 0 or divisor.high <= 0:
            return self._solved(a, is_below=divisor.low >= 0)
        if dividend.low >= 0 or dividend.high <= 0:
            return self._solved(b, is_below=dividend.low >= 0)
        return None

    def _solved(self, value: Value, is_below: bool) -> str:
        """`value < 0` or `value > 0`, with the constants moved to the right for as long as no step can wrap."""
        limit = 0
        for _ in range(_MAX_DEPTH):
            node = value.producer
            if node is None:
                break
            numbers = [self._number(operand) for operand in node.inputs]
            # What wraps around at the bottom was below the limit anyway.
            steps_down = is_below and node.op_type == "Sub" and (numbers[1] or 0) > 0
            if not (steps_down or self._bounds.is_unwrapped(value)):
                break
            if node.op_type in _SAME_VALUES and node.inputs[0].dtype in INTEGER_DTYPES:
                value = node.inputs[0]
            elif node.op_type == "Neg" or (node.op_type == "Sub" and numbers[0] is not None):
                value, limit, is_below = node.inputs[-1], (numbers[0] or 0) - limit, not is_below
            elif node.op_type in ("Add", "Sub") and numbers[1] is not None:
                value, limit = node.inputs[0], limit + numbers[1] * (1 if node.op_type == "Sub" else -1)
            elif node.op_type == "Add" and numbers[0] is not None:
                value, limit = node.inputs[1], limit - numbers[0]
            elif node.op_type == "Div" and numbers[1] is not None and numbers[1] > 0 and is_below:
                value, limit = node.inputs[0], limit * numbers[1]
            else:
                break
        return f"{self._text(value, 0).text} {'<' if is_below else '>'} {limit}"

    def _text(self, value: Value, depth: int) -> _Text:
        if value not in self._texts:
            if depth > _MAX_DEPTH:
                return _LEFT_OUT
            self._texts[value] = self._spell(value, depth + 1)
        return self._texts[value]

    def _spell(self, value: Value, depth: int) -> _Text:
        node = value.producer
        if value.tensor is not None:
            return _constant(value)
        if node is None or not node.inputs or node.bodies:
            return _Text(self._tensor(value))
        source = node.inputs[0]
        if node.op_type == "Sub" and (parts := remainder_parts(node.inputs[1])) and parts.dividend.same_as(source):
            return self._binary("Mod", parts.div.inputs, depth)
        if node.op_type in _INFIX:
            return self._binary(node.op_type, node.inputs, depth)
        if node.op_type in _SAME_VALUES:
            return self._text(source, depth)
        if node.op_type == "Neg":
            return _Text(f"-{self._text(source, depth).within(_ATOM)}", _PRODUCT)
        if (tensor := _measured(source)) and (position := _position(node, value)) is not None:
            return _Text(f"dim({self._tensor(tensor)}, {position})")
        if node.op_type in ("Shape", "Size"):
            return _Text(f"{node.op_type.lower()}({self._tensor(source)})")
        shown = node.inputs if node.op_type in ("Max", "Min") else [source]
        operands = ", ".join(self._text(operand, depth).text for operand in shown)
        return _Text(f"{node.op_type}({operands if len(operands) < _MAX_LENGTH // 2 else _LEFT_OUT.text})")

    def _binary(self, op_type: str, operands: list[Value], depth: int) -> _Text:
        (symbol, binding), (left, right) = _INFIX[op_type], (self._text(value, depth) for value in operands)
        if len(left.text) + len(right.text) > _MAX_LENGTH:
            left, right = (_LEFT_OUT, right) if len(left.text) > len(right.text) else (left, _LEFT_OUT)
        return _Text(f"{left.within(binding)} {symbol} {right.within(binding + 1)}", binding)

    def _tensor(self, value: Value) -> str:
        """A tensor's name. An inner one goes by its operator, so that repeated layers read alike."""
        value = _skipping(value, _SAME_SHAPE)
        if value.producer:
            return f"{value.producer.op_type}(...)"
        return value.name if value.name in self._inputs else "loop_variable"


def _skipping(value: Value, op_types: tuple[str, ...]) -> Value:
    for _ in range(_MAX_DEPTH):
        if not (operands := value.operands(*op_types)):
            break
        value = operands[0]
    return value


def _measured(value: Value) -> Value | None:
    """The tensor whose whole shape this is."""
    node = _skipping(value, ("Cast", "Identity")).producer
    return node.inputs[0] if node and node.op_type == "Shape" and not node.proto.attribute else None


def _position(node: Node, result: Value) -> int | None:
    return node.outputs.index(result) if node.op_type == "Split" else picked_position(node)


def _number(value: Value) -> int | None:
    is_single = value.tensor is not None and value.dtype in INTEGER_DTYPES and all(n == 1 for n in value.tensor.dims)
    array = value.array if is_single else None
    return None if array is None else int(array.item())


def _constant(value: Value) -> _Text:
    assert value.tensor is not None
    if sum(value.tensor.dims) > _MAX_LISTED or (array := value.array) is None:
        return _Text("constant")
    return _Text(str(array.item() if array.size == 1 else array.tolist()))
