"""Finds `bitcast(x, int32) & MIN < 0`, as in Keras' signbit, argmax and argmin. ONNX has no form for its bitcast."""

from __future__ import annotations

from typing import Any, Callable

from onnx import TensorProto

from .._ops import BY_MARK
from .nodes import constant, source

ROW = BY_MARK["ExactSignBit"]
_OPS = ("Bitcast", "BitwiseAnd", "Less")
_SIGN_MASK = -(2**31)


def find(ctx: Any, is_ours: Callable[[str], bool]) -> dict[str, tuple[Any, Any]]:
    """By the name of each Less, its Bitcast and its BitwiseAnd. All are left to tf2onnx if one of the ops is."""
    if ctx.opset < ROW.least_opset or not all(map(is_ours, _OPS)):
        return {}
    return {node.name: steps for node in ctx.get_nodes() if node.type == "Less" and (steps := _steps(ctx, node))}


def _steps(ctx: Any, less: Any) -> tuple[Any, Any] | None:
    masked = source(less, 0)
    if masked is None or masked.type != "BitwiseAnd" or constant(less, 1) != 0 or _readers(ctx, masked) != [less]:
        return None
    for bits, mask in ((source(masked, 0), constant(masked, 1)), (source(masked, 1), constant(masked, 0))):
        if mask == _SIGN_MASK and bits is not None and bits.type == "Bitcast":
            is_float32 = (ctx.get_dtype(bits.input[0]), *bits.output_dtypes) == (TensorProto.FLOAT, TensorProto.INT32)
            return (bits, masked) if is_float32 else None
    return None


def _readers(ctx: Any, node: Any) -> list[Any]:
    """The nodes that read its result, with copies skipped. None stands for the Graph's caller."""
    readers = [None] * (node.output[0] in ctx.outputs)
    for reader in ctx.find_output_consumers(node.output[0]):
        readers += _readers(ctx, reader) if reader.type == "Identity" else [reader]
    return readers
