"""A mark is a node that stands for an exact operation until its recipe is written."""

from __future__ import annotations

from collections.abc import Sequence

from onnx import helper

from .._graph.index import RESULT_TYPES, Node
from .._ops.tape import DType

_OPERAND_TYPES = "operand_types"
_RANKS = "ranks"
_UNKNOWN_RANK = -1
SHAPE = "first_shape"  # see NodeContext
TRANSPOSED = "transposed"  # see NodeContext


def describing(operands: Sequence[int], results: Sequence[int], ranks: Sequence[int | None]) -> dict[str, list[int]]:
    """A mark's attributes for the types and ranks that TensorFlow knew, since the graph may not tell them."""
    known_ranks = [_UNKNOWN_RANK if rank is None else rank for rank in ranks]
    return {_OPERAND_TYPES: list(operands), RESULT_TYPES: list(results), _RANKS: known_ranks}


def operand_types(mark: Node) -> list[int]:
    return list(mark.attribute(_OPERAND_TYPES))


def result_types(mark: Node) -> list[DType]:
    return [helper.tensor_dtype_to_np_dtype(code) for code in mark.attribute(RESULT_TYPES)]


def ranks(mark: Node) -> list[int | None]:
    return [None if rank == _UNKNOWN_RANK else rank for rank in mark.attribute(_RANKS)]
