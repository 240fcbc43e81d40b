"""Finishes an export: warns of what the user should know, and writes the recipes."""

from __future__ import annotations

from typing import Callable

import onnx

from .._graph.index import Index, foreign_operators
from .._ops.table import BY_MARK, OPERATIONS
from .._warning import warn
from .lowering import lower

# The ops that version 2 converts though they have no row, and where it does.
_WITHOUT_A_ROW = {
    "Bitcast": "the Bitcast of a sign bit",
    **dict.fromkeys(("RFFT", "Real", "Imag", "ComplexAbs"), "the parts and the magnitude of an RFFT"),
    "LookupTableFindV2": "lookups in static tables",
}
_HASHING = "For hashing, tf2onnx offers --extra_opset ai.onnx.contrib:1, whose operators need onnxruntime-extensions"
_INTEGER_FREE_TARGETS = {"rs5": "Mul", "rs6": "Div"}


def finish(
    graph: onnx.GraphProto,
    opset: int,
    fed: list[str],
    is_target: Callable[[str], bool],
    version: int,
    has_made_up_shapes: bool,
) -> bool:
    """Warns of the graph's faults and writes its recipes. Returns whether it had any to write."""
    index = Index(graph, opset, fed)
    _warn_of_foreign_operators(index, version)
    if not any(node.op_type in BY_MARK for node in index.nodes):
        return False
    _warn_of_targets(index, is_target)
    _warn_of_zero_divisors(index)
    lower(index, has_made_up_shapes)
    _drop_unused_constants(Index(graph, opset, fed))
    return True


def _warn_of_foreign_operators(index: Index, version: int) -> None:
    if not (foreign := [op_type for op_type in foreign_operators(index) if op_type not in BY_MARK]):
        return
    sentences = [f"no runtime will load this model, since tf2onnx left TensorFlow's {', '.join(foreign)} in it"]
    cures = {op_type: op_type for row in OPERATIONS if row.version == 2 for op_type in row.tf_ops} | _WITHOUT_A_ROW
    if version < 2 and (cured := dict.fromkeys(cures[op_type] for op_type in foreign if op_type in cures)):
        sentences.append(f"The plugin's version 2 converts {', '.join(cured)}: set TF2ONNX_FLOORDIV=2")
    if any(op_type.startswith("StringToHashBucket") for op_type in foreign):
        sentences.append(_HASHING)
    warn(". ".join(sentences))


def _warn_of_targets(index: Index, is_target: Callable[[str], bool]) -> None:
    for target in filter(is_target, _INTEGER_FREE_TARGETS):
        removed = _INTEGER_FREE_TARGETS[target]
        ops = ", ".join(sorted({BY_MARK[node.op_type].tf_ops[0] for node in index.nodes if node.op_type in BY_MARK}))
        warn(f"cannot honour target {target}: an exact {ops} needs the integer {removed} that it removes")


def _warn_of_zero_divisors(index: Index) -> None:
    for node in index.nodes:
        operation = BY_MARK.get(node.op_type)
        divisor = node.inputs[1].array if operation and operation.divides else None
        if divisor is not None and not divisor.all():
            warn(f"node {node.name!r} divides by a constant zero, which fails in TensorFlow too")


def _drop_unused_constants(index: Index) -> None:
    """Drops those that a recipe has replaced by a widened copy, since ONNX Runtime warns of them."""
    for graph in index.graphs:
        graph.drop_constants({value.name for value in graph.constants if not value.consumers and not value.is_output})
