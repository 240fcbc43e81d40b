"""Strings, on which tf2onnx's nodes do not always do what they do to numbers."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from ..._graph.index import INTEGER_DTYPES
from ..conversion import current
from ..corrections import Convert, fix, refusal
from ..flow.bodies import add, add_constant
from ..nodes import constant

_CASE_OPS = ("StringLower", "StringUpper")
_CONTRIB_OPS = ("StringSplitV2", "StringToHashBucketFast", "ReduceJoin")  # they need onnxruntime-extensions
MENDED_OPS = (*_CASE_OPS, *_CONTRIB_OPS)
_STRING_CAST_OPSET = 9
_EMPTY = "\ue000\ue001"
_WHITESPACE = b" \t\n\v\f\r"


@fix(*_CASE_OPS, when=lambda ctx, node: not node.get_attr_value("encoding"))
def _in_ascii(ctx: Any, node: Any, convert: Convert) -> None:
    """Without an encoding, TensorFlow changes only ASCII. So does this locale, which every machine has."""
    node.set_attr("locale", "C")
    convert()


def _separator(node: Any) -> bytes | None:
    """That of a split which tf2onnx has a handler for, if it is a constant."""
    text = constant(node, 1)
    return text.encode() if isinstance(text, str) else text


@fix("StringSplitV2", when=lambda ctx, node: node.type in current().stock_ops and _separator(node) == b"")
def _at_whitespace(ctx: Any, node: Any, convert: Convert) -> None:
    """The extension would split into characters. It splits at each one that it is given, as TensorFlow 1 does."""
    ctx.replace_input(node, node.input[1], add_constant(ctx, _WHITESPACE, object), 1)
    node.set_attr("is_at_whitespace", 1)
    convert()
    if node.domain:
        ctx.replace_input(node, node.input[2], add_constant(ctx, np.array([True])), 2)


@fix("StringSplitV2", when=lambda ctx, node: node.type in current().stock_ops and len(_separator(node) or "") == 1)
def _with_empty_texts(ctx: Any, node: Any, convert: Convert) -> None:
    """An empty text has one empty part, and in the extension none. So it passes as characters for private use."""

    def replaced(texts: str, pattern: str, new: str) -> Any:
        operands = [texts, *(add_constant(ctx, [text], object) for text in (pattern, new))]
        described = {"shapes": [ctx.get_shape(texts)], "dtypes": [TensorProto.STRING], "infer_shape_dtype": False}
        return ctx.make_node("StringRegexReplace", operands, domain=node.domain, **described)

    convert()
    if node.domain:
        ctx.replace_input(node, node.input[0], replaced(node.input[0], "^$", _EMPTY).output[0], 0)
        ctx.insert_node_on_output(replaced(node.output[1], f"^{_EMPTY}$", ""), node.output[1])


@fix("ReduceJoin", when=lambda ctx, node: node.type in current().stock_ops and node.output_shapes == [[]])
def _to_a_scalar(ctx: Any, node: Any, convert: Convert) -> None:
    """The extension gives a vector of one text."""
    readers = ctx.find_output_consumers(node.output[0])
    scalar = add(ctx, "Reshape", [node.output[0], add_constant(ctx, [])], TensorProto.STRING, [])
    ctx.replace_all_inputs(node.output[0], scalar, ops=readers)
    ctx.set_shape(node.output[0], [1])
    convert()


def _is_split_otherwise(ctx: Any, node: Any) -> bool:
    is_one_character = node.get_attr_value("is_at_whitespace") or len(_separator(node) or "") == 1
    return node.type in current().stock_ops and (node.get_attr_value("maxsplit", -1) > 0 or not is_one_character)


refusal(
    "StringSplitV2",
    when=_is_split_otherwise,
    problem="onnxruntime-extensions splits only at whitespace or at one fixed character, and as often as it can",
    cure="split the text outside the model",
)
refusal(
    "StringToHashBucketFast",
    when=lambda ctx, node: node.type in current().stock_ops,
    problem="onnxruntime-extensions 0.12 hashes as TensorFlow does, and 0.15 does not",
    cure="hash outside the model, and feed the numbers",
)


def _reads_strings(ctx: Any, node: Any) -> bool:
    return bool(ctx.get_dtype(node.input[0]) == TensorProto.STRING)


def _is_formatted(ctx: Any, node: Any) -> bool:
    is_plain = ctx.get_dtype(node.input[0]) in (*INTEGER_DTYPES, TensorProto.STRING)
    return not is_plain or node.get_attr_value("width", -1) > 1


@fix("AsString", when=lambda ctx, node: not _is_formatted(ctx, node), least_opset=_STRING_CAST_OPSET)
def _as_a_cast(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx's handler loses a result that is an output of the model, as an Estimator's classes are."""
    node.type = "Cast"
    node.attr.clear()
    node.set_attr("to", TensorProto.STRING)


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
