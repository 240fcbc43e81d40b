"""Strings, on which tf2onnx's nodes do not always do what they do to numbers."""

from typing import Any

from onnx import TensorProto

from ..._graph.index import INTEGER_DTYPES
from ..corrections import Convert, fix, refusal

CASE_OPS = ("StringLower", "StringUpper")


@fix(*CASE_OPS, when=lambda ctx, node: not node.get_attr_value("encoding"))
def _in_ascii(ctx: Any, node: Any, convert: Convert) -> None:
    """Without an encoding, TensorFlow changes only ASCII. So does this locale, which every machine has."""
    node.set_attr("locale", "C")
    convert()


def _reads_strings(ctx: Any, node: Any) -> bool:
    return bool(ctx.get_dtype(node.input[0]) == TensorProto.STRING)


def _is_formatted(ctx: Any, node: Any) -> bool:
    is_plain = ctx.get_dtype(node.input[0]) in (*INTEGER_DTYPES, TensorProto.STRING)
    return not is_plain or node.get_attr_value("width", -1) > 1


refusal(
    "MirrorPad",
    when=_reads_strings,
    problem="tf2onnx would pad the strings as floats",
    cure="join slices with tf.concat",
)
refusal(
    "DenseToDenseSetOperation",
    when=_reads_strings,
    problem="tf2onnx would compare the strings as integers",
    cure="look up their ids first",
)
refusal(
    "AsString",
    when=_is_formatted,
    problem="ONNX writes only plain integers as TensorFlow does, and no floats, booleans or widths",
    cure="cast to an integer first, or format outside the model",
)
