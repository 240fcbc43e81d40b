"""A mark is a node that stands for an exact operation until its recipe is written."""

from __future__ import annotations

from collections.abc import Sequence

from .._graph.index import RESULT_TYPES, Node

_OPERAND_TYPES = "operand_types"
TRANSPOSED = "transposed"  # see Use


def type_attributes(operands: Sequence[int], results: Sequence[int]) -> dict[str, list[int]]:
    """A mark carries its element types, since the graph may not tell them."""
    return {_OPERAND_TYPES: list(operands), RESULT_TYPES: list(results)}


def operand_types(mark: Node) -> list[int]:
    return list(mark.attribute(_OPERAND_TYPES))
