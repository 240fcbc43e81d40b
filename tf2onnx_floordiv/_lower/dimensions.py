"""Tracks distinct dimensions of one tensor: `h * w` cannot overflow, though `h * h` can."""

from __future__ import annotations

from .._graph.index import Node, Value
from .._ops import OPERATIONS

_KEEP_POSITIONS = ("Cast", "Identity")
_QUOTIENTS = ("Div", *(operation.mark for operation in OPERATIONS if operation.divides == "quotient"))
_NEVER_GROW = (*_KEEP_POSITIONS, *_QUOTIENTS, "Squeeze", "Unsqueeze", "Reshape")


class Dimensions:
    """Follows which dimensions each value holds. Visit, in order, the nodes whose result is a true count."""

    def __init__(self) -> None:
        self._vectors: dict[Value, object] = {}  # a list of distinct dimensions -> what identifies that list
        self._factors: dict[Value, tuple[object, frozenset[int]]] = {}  # at most the product of these positions

    def is_product(self, node: Node) -> bool:
        """Whether the node multiplies distinct dimensions of one tensor."""
        if node.op_type == "ReduceProd":
            return node.inputs[0] in self._vectors
        if node.op_type != "Mul" or any(value not in self._factors for value in node.inputs):
            return False
        (left_list, left), (right_list, right) = (self._factors[value] for value in node.inputs)
        # Without the rank, position 1 and position -1 may be the same dimension.
        return left_list is right_list and not left & right and len({i < 0 for i in left | right}) == 1

    def visit(self, node: Node) -> None:
        if not node.inputs:
            return
        source, result = node.inputs[0], node.outputs[0]
        if node.op_type == "Shape":
            self._vectors[result] = result if node.proto.attribute else source
        elif node.op_type == "Mul" and self.is_product(node):
            (dimensions, left), (_, right) = (self._factors[value] for value in node.inputs)
            self._factors[result] = dimensions, left | right
        elif node.op_type in _NEVER_GROW and source in self._factors:
            self._factors[result] = self._factors[source]
        if source not in self._vectors:
            return
        if node.op_type in _KEEP_POSITIONS:
            self._vectors[result] = self._vectors[source]
        elif node.op_type == "Split":
            self._factors.update({part: (node, frozenset([i])) for i, part in enumerate(node.outputs)})
        elif (position := picked_position(node)) is not None:
            self._factors[result] = self._vectors[source], frozenset([position])
        elif node.op_type == "Slice":
            self._vectors[result] = result


def picked_position(node: Node) -> int | None:
    """The one element that a Gather or Slice takes from a vector."""
    if node.op_type == "Gather":
        return _single(node, "indices", 1)
    if node.op_type == "Slice" and (len(node.inputs) < 5 or _single(node, "steps", 4) == 1):
        start = _single(node, "starts", 1)
        if start is not None and (start == -1 or _single(node, "ends", 2) == start + 1):
            return start
    return None


def _single(node: Node, attribute: str, position: int) -> int | None:
    if position < len(node.inputs):
        array = node.inputs[position].array
        numbers = [] if array is None else array.ravel().tolist()
    else:
        numbers = node.attribute(attribute, [])
    return int(numbers[0]) if len(numbers) == 1 else None
