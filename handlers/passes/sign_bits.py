"""Finds `bitcast(x, int32) & MIN < 0`, as in Keras' signbit, argmax and argmin. ONNX has no form for its bitcast."""

from collections.abc import Iterator
from typing import Any

from onnx import TensorProto

from ..conversion import current
from ..corrections import model_pass
from ..nodes import constant, make_mark, nodes_of, prune, source

_SIGN_MASK = -(2**31)


def _tests(graphs: list[Any]) -> Iterator[list[Any]]:
    """Each Less, with its Bitcast."""
    for less in nodes_of(graphs, "Less"):
        if (bitcast := _bitcast_of(less.graph, less)) and all(map(current().is_ours, ("Bitcast", "BitwiseAnd"))):
            yield [less, bitcast]


@model_pass("Less", finds=_tests)
def mark(nodes: list[Any]) -> None:
    (less, bitcast), g = nodes, nodes[0].graph
    g.replace_inputs(less, bitcast.input[:1])
    make_mark(g, less, "ExactSignBit", [TensorProto.FLOAT])
    prune(g)


def _bitcast_of(ctx: Any, less: Any) -> Any:
    masked = source(less, 0)
    if masked is None or masked.type != "BitwiseAnd" or constant(less, 1) != 0 or _readers(ctx, masked) != [less]:
        return None
    for bits, mask in ((source(masked, 0), constant(masked, 1)), (source(masked, 1), constant(masked, 0))):
        if mask == _SIGN_MASK and bits is not None and bits.type == "Bitcast":
            is_float32 = (ctx.get_dtype(bits.input[0]), *bits.output_dtypes) == (TensorProto.FLOAT, TensorProto.INT32)
            return bits if is_float32 else None
    return None


def _readers(ctx: Any, node: Any) -> list[Any]:
    """The nodes that read its result, with copies skipped. None stands for the Graph's caller."""
    readers = [None] * (node.output[0] in ctx.outputs)
    for reader in ctx.find_output_consumers(node.output[0]):
        readers += _readers(ctx, reader) if reader.type == "Identity" else [reader]
    return readers
