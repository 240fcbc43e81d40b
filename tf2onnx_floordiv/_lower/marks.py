"""A mark is a node that stands for an exact operation until its recipe is written."""

import json
from collections.abc import Sequence
from typing import Optional

from onnx import AttributeProto, helper

from .._emit.terms import DType
from .._graph.index import RESULT_TYPES, Node

_OPERAND_TYPES, _SHAPES = "operand_types", "operand_shapes"
TRANSPOSED = "transposed"  # see DivisionContext
Shapes = Sequence[Optional[Sequence[int]]]


def describing(operands: Sequence[int], results: Sequence[int], shapes: Shapes = ()) -> list[AttributeProto]:
    """A mark's attributes for the types and shapes that TensorFlow knew, since the graph may not tell them."""
    listed = [shape and list(map(int, shape)) for shape in shapes] or [None] * len(operands)
    values = {_OPERAND_TYPES: list(operands), RESULT_TYPES: list(results), _SHAPES: json.dumps(listed)}
    return [helper.make_attribute(*item) for item in values.items()]


def operand_types(mark: Node) -> list[int]:
    return list(mark.attribute(_OPERAND_TYPES))


def result_types(mark: Node) -> list[DType]:
    return [helper.tensor_dtype_to_np_dtype(code) for code in mark.attribute(RESULT_TYPES)]


def recorded_shapes(mark: Node) -> Shapes:
    return list(json.loads(mark.attribute(_SHAPES)))
