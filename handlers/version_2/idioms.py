"""Turns a few ops that have no ONNX form by themselves into one op that has a row in the table."""

from __future__ import annotations

from typing import Any

from onnx import TensorProto

from ..._ops.version_2.spectra import MAX_FFT_LENGTH
from .nodes import constant, source

_SIGN_MASK = -(2**31)
_RFFT_PARTS = {"Real": "RfftReal", "Imag": "RfftImag", "ComplexAbs": "RfftAbs"}
_LEAST_OPSET = 11  # of their rows


def fuse(ctx: Any) -> None:
    found = [(node, match) for node in ctx.get_nodes() if (match := _sign_bit(ctx, node) or _rfft_part(ctx, node))]
    for node, (op_type, operand, attributes) in found:
        node.type = op_type
        ctx.replace_inputs(node, [operand])
        for name, value in attributes.items():
            node.set_attr(name, value)
    if found:
        ctx.delete_unused_nodes(ctx.outputs)


def _sign_bit(ctx: Any, node: Any) -> tuple[str, str, dict[str, int]] | None:
    """bitcast(x, int32) & MIN < 0, as Keras' signbit, argmax and argmin have it."""
    masked = source(node, 0) if node.type == "Less" and constant(node, 1) == 0 else None
    if masked is None or masked.type != "BitwiseAnd":
        return None
    for bits, mask in ((source(masked, 0), constant(masked, 1)), (source(masked, 1), constant(masked, 0))):
        if mask == _SIGN_MASK and bits is not None and bits.type == "Bitcast":
            types = ctx.get_dtype(bits.input[0]), ctx.get_dtype(bits.output[0])
            return ("SignBit", bits.input[0], {}) if types == (TensorProto.FLOAT, TensorProto.INT32) else None
    return None


def _rfft_part(ctx: Any, node: Any) -> tuple[str, str, dict[str, int]] | None:
    """The real part, the imaginary part or the magnitude of an RFFT of constant length."""
    rfft = source(node, 0) if node.type in _RFFT_PARTS and ctx.opset >= _LEAST_OPSET else None
    length = constant(rfft, 1) if rfft is not None and rfft.type == "RFFT" else None
    if rfft is None or not length or not 0 < length[0] <= MAX_FFT_LENGTH:
        return None
    return _RFFT_PARTS[node.type], rfft.input[0], {"fft_length": length[0]}
