"""Finds a few ops that have no ONNX form by themselves, and together have a recipe. Finding changes nothing."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple

from onnx import TensorProto

from .._emit.registry import Operation
from .._ops import BY_MARK
from .nodes import constant, source

_SIGN_MASK = -(2**31)


class Idiom(NamedTuple):
    """Several nodes, of which the first reads the operand and the last gives the result."""

    row: Operation
    nodes: list[Any]


def find(ctx: Any, is_ours: Callable[[str], bool]) -> dict[str, Idiom]:
    """The idioms, by the name of their last node. One is left whole to tf2onnx if any of its ops is."""
    found = (_sign_bit(ctx, node) for node in ctx.get_nodes())
    usable = (x for x in found if x and ctx.opset >= x.row.least_opset and all(is_ours(n.type) for n in x.nodes))
    return {idiom.nodes[-1].name: idiom for idiom in usable}


def absorb(ctx: Any, last: Any, idiom: Idiom) -> Operation:
    """Has the last node read the idiom's operand."""
    ctx.replace_inputs(last, idiom.nodes[0].input[:1])
    return idiom.row


def _sign_bit(ctx: Any, node: Any) -> Idiom | None:
    """bitcast(x, int32) & MIN < 0, as Keras' signbit, argmax and argmin have it."""
    masked = source(node, 0) if node.type == "Less" else None
    if masked is None or masked.type != "BitwiseAnd" or constant(node, 1) != 0 or _readers(ctx, masked) != [node]:
        return None
    for bits, mask in ((source(masked, 0), constant(masked, 1)), (source(masked, 1), constant(masked, 0))):
        if mask == _SIGN_MASK and bits is not None and bits.type == "Bitcast":
            is_float32 = (ctx.get_dtype(bits.input[0]), *bits.output_dtypes) == (TensorProto.FLOAT, TensorProto.INT32)
            return Idiom(BY_MARK["ExactSignBit"], [bits, masked, node]) if is_float32 else None
    return None


def _readers(ctx: Any, node: Any) -> list[Any]:
    """The nodes that read its result, with copies skipped. None stands for the Graph's caller."""
    readers = [None] * (node.output[0] in ctx.outputs)
    for reader in ctx.find_output_consumers(node.output[0]):
        readers += _readers(ctx, reader) if reader.type == "Identity" else [reader]
    return readers
