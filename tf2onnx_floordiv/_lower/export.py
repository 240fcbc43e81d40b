"""Finishes an export: warns of what the user should know, and writes the recipes."""

from typing import Callable

from onnx import GraphProto, helper

from .._emit.terms import Term
from .._graph.index import Index
from .._ops import BY_MARK
from .._ops.casts import may_lose
from .._warning import warn
from .bounds import Bounds
from .lowering import lower
from .marks import describing
from .precautions import cast_follows

_INTEGER_FREE_TARGETS = {"rs5": "Mul", "rs6": "Div"}


def finish(
    indexed: Callable[[], Index],
    lossy_casts: set[str],
    mark_more: Callable[[Index], bool],
    is_target: Callable[[str], bool],
) -> Index:
    """Finishes the graph that `indexed` indexes, in place. Returns an index of its nodes as they then are.

    `mark_more` says whether it has changed the graph.
    """
    index = indexed()
    _warn_of_targets(index, is_target)
    _warn_of_zero_divisors(index)
    if mark_more(index):
        index = indexed()
    if _mark_casts(index, lossy_casts):
        index = indexed()
    if not any(node.op_type in BY_MARK for node in index.nodes):
        return index
    for loop in (node for node in index.nodes if node.op_type == "Loop"):
        _open_changing_sizes(loop.bodies[0].proto)
    lower(index)
    index = indexed()
    for graph in index.graphs:  # ONNX Runtime warns of a constant that a recipe has replaced by a widened copy
        graph.drop_constants({value.name for value in graph.constants if not value.consumers and not value.is_output})
    return index


def _mark_casts(index: Index, names: set[str]) -> bool:
    """Marks those of these Casts that another follows, unless the bounds show that they lose nothing."""
    casts = [node for node in index.nodes if node.op_type == "Cast" and node.name in names and cast_follows(node)]
    if not (casts := [node for node in casts if node.inputs[0].dtype]):
        return False
    bounds = Bounds(index)
    for node in casts:
        codes = node.inputs[0].dtype, node.outputs[0].dtype
        source, target = map(helper.tensor_dtype_to_np_dtype, codes)
        if may_lose(Term(source, known=bounds.known(node.inputs[0])), target):
            node.proto.op_type = "ExactCast"
            node.proto.attribute.extend(describing(codes[:1], codes[1:]))
    return True


def _open_changing_sizes(body: GraphProto) -> None:
    """tf2onnx declares the sizes of a loop's first round, and a runtime would fold them into the recipes."""
    for before, after in zip(body.input[2:], body.output[1:]):
        given, next_round = before.type.tensor_type, after.type.tensor_type
        keeps_rank = next_round.HasField("shape") and len(given.shape.dim) == len(next_round.shape.dim)
        if given.HasField("shape") and not keeps_rank:
            given.ClearField("shape")
        for size, next_size in zip(given.shape.dim, next_round.shape.dim):
            if size.HasField("dim_value") and size != next_size:
                size.Clear()


def _warn_of_targets(index: Index, is_target: Callable[[str], bool]) -> None:
    rows = (BY_MARK[node.op_type] for node in index.nodes if node.op_type in BY_MARK)
    if ops := ", ".join(sorted({row.tf_ops[0] for row in rows})):
        for target in filter(is_target, _INTEGER_FREE_TARGETS):
            removed = _INTEGER_FREE_TARGETS[target]
            warn(f"cannot honour target {target}: an exact {ops} may need the integer {removed} that it removes")


def _warn_of_zero_divisors(index: Index) -> None:
    for node in index.nodes:
        operation = BY_MARK.get(node.op_type)
        divisor = node.inputs[1].array if operation and operation.divides else None
        if divisor is not None and not divisor.all():
            warn(f"node {node.name!r} divides by a constant zero, which fails in TensorFlow too")
