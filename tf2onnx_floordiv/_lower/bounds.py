"""A sound interval for every integer in a graph, in one pass. What is not understood may be anything."""

from __future__ import annotations

from onnx import TensorProto

from .._emit.intervals import Interval
from .._graph.index import INTEGER_DTYPES, Index, Node, Value
from .._ops import BY_MARK
from .dimensions import Dimensions
from .marks import operand_types
from .rules import COUNT, FLOAT_CODES, RULES, Result, of_tensor

_RANGES = {code: Interval.of_type(dtype) for code, dtype in INTEGER_DTYPES.items()} | {TensorProto.BOOL: Interval(0, 1)}


class Bounds:
    """An interval for each integer of a model. They hold whether its Divs truncate or are later made to floor."""

    def __init__(self, index: Index) -> None:
        self._known: dict[Value, Interval | None] = {}
        self._dimensions = Dimensions()
        for node in index.nodes:
            for position, result in enumerate(node.outputs):
                if result.tensor is None and (result.dtype in INTEGER_DTYPES or result.dtype in FLOAT_CODES):
                    self._record(node, position)

    def of(self, value: Value, dtype: int) -> Interval:
        """The interval of an integer, whose type the caller may know better than the graph does."""
        return self.known(value) or _RANGES[dtype]

    def known(self, value: Value) -> Interval | None:
        """The value's interval. None for a float that may be anything, NaN included."""
        if value.tensor is not None and value not in self._known:
            self._known[value] = of_tensor(value.tensor)
        return self._known.get(value) or _RANGES.get(value.dtype)

    def is_unwrapped(self, value: Value) -> bool:
        """Whether its node provably gives what unbounded integers would."""
        return self._known.get(value) is not None

    def of_operands(self, mark: Node) -> list[Interval | None]:
        return [self.known(value) or _RANGES.get(code) for value, code in zip(mark.inputs, operand_types(mark))]

    def _record(self, node: Node, position: int) -> None:
        result = node.outputs[position]
        interval, limits = self._infer(node, position), _RANGES.get(result.dtype)
        if interval is None or (limits and not limits.holds(*interval)):  # it may have wrapped
            return
        self._known[result] = interval
        if position == 0 and interval.low >= 0:
            self._dimensions.visit(node)

    def _infer(self, node: Node, position: int) -> Interval | None:
        if operation := BY_MARK.get(node.op_type):
            return operation.bounds[position](*self.of_operands(node)) if operation.bounds[position:] else None
        if self._dimensions.is_product(node):
            return COUNT
        rule = RULES.get(node.op_type)
        return rule(Result(node, position, self.known)) if rule else None
