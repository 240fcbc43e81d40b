"""Finishes an export: warns of what the user should know, and writes the recipes."""

from __future__ import annotations

import logging
from typing import Callable

import onnx

from .._about import NAME
from .._graph.index import Index, foreign_operators
from .._ops.table import BY_MARK
from .lowering import lower
from .workaround import find_workarounds

_INTEGER_FREE_TARGETS = {"rs5": "Mul", "rs6": "Div"}
_logger = logging.getLogger(NAME)


def finish(graph: onnx.GraphProto, opset: int, fed: list[str], is_target: Callable[[str], bool]) -> bool:
    """Returns whether a recipe was written."""
    index = Index(graph, opset, fed)
    _warn_of_foreign_operators(index)
    if not any(node.op_type in BY_MARK for node in index.nodes):
        return False
    _warn_of_targets(is_target)
    _warn_of_zero_divisors(index)
    _warn_of_workarounds(index)
    lower(index)
    _drop_unused_constants(Index(graph, opset, fed))
    return True


def _warn_of_foreign_operators(index: Index) -> None:
    if foreign := [op_type for op_type in foreign_operators(index) if op_type not in BY_MARK]:
        text = "%s: no runtime will load this model, since tf2onnx left TensorFlow's %s in it"
        _logger.warning(text, NAME, ", ".join(foreign))


def _warn_of_targets(is_target: Callable[[str], bool]) -> None:
    for target in filter(is_target, _INTEGER_FREE_TARGETS):
        text = "%s: cannot honour target %s: an exact result needs the integer %s that it removes"
        _logger.warning(text, NAME, target, _INTEGER_FREE_TARGETS[target])


def _warn_of_zero_divisors(index: Index) -> None:
    for node in index.nodes:
        operation = BY_MARK.get(node.op_type)
        divisor = node.inputs[1].array if operation and operation.divides else None
        if divisor is not None and not divisor.all():
            _logger.warning("%s: node %r divides by a constant zero, which fails in TensorFlow too", NAME, node.name)


def _warn_of_workarounds(index: Index) -> None:
    for workaround in find_workarounds(index):
        if workaround.negated.op_type in BY_MARK:
            _logger.warning(
                "%s: node %r is part of a workaround for tf2onnx's division bug, and an exact export makes that "
                "workaround WRONG. Remove the workaround and write a // b (in RETURNN, set onnx_export=False).",
                *(NAME, workaround.negated.name),
            )


def _drop_unused_constants(index: Index) -> None:
    """A recipe may use a widened copy of a constant, and ONNX Runtime warns of the original."""
    for graph in index.graphs:
        unused = {value.name for value in graph.constants if not value.consumers and not value.is_output}
        for entries in (graph.proto.initializer, graph.proto.input):
            for position in reversed(range(len(entries))):
                if entries[position].name in unused:
                    del entries[position]
