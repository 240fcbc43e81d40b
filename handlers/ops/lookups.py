"""Converts a lookup in a table of numbers. tf2onnx converts only those between strings and int64."""

from typing import Any

from onnx import TensorProto

from ..conversion import current
from ..corrections import Convert, fix
from ..nodes import constant, source

# LabelEncoder's name for each type, and the type in which it takes it.
_ENCODED = {
    TensorProto.INT32: ("int64", TensorProto.INT64),
    TensorProto.INT64: ("int64", TensorProto.INT64),
    TensorProto.FLOAT: ("float", TensorProto.FLOAT),
    TensorProto.STRING: ("string", TensorProto.STRING),
}


def _is_of_numbers(ctx: Any, node: Any) -> bool:
    types = {ctx.get_dtype(node.input[1]), ctx.get_dtype(node.output[0])}
    entries = current().tables.get(source(node, 0).get_attr_value("shared_name"))
    is_plain = entries is not None and entries[1].ndim == 1 and constant(node, 2) is not None
    return is_plain and types <= _ENCODED.keys() and types != {TensorProto.STRING, TensorProto.INT64}


@fix("LookupTableFindV2", when=_is_of_numbers)
def _as_label_encoder(ctx: Any, node: Any, convert: Convert) -> None:
    key_type, value_type, table = ctx.get_dtype(node.input[1]), ctx.get_dtype(node.output[0]), source(node, 0)
    entries, default = current().tables[table.get_attr_value("shared_name")], constant(node, 2)
    (key_kind, key_code), (value_kind, value_code) = _ENCODED[key_type], _ENCODED[value_type]
    keys, values = (array.tolist() for array in entries)
    if not keys:  # which LabelEncoder does not take
        keys, values = [b"" if key_kind == "string" else 0], [default]
    attributes = {f"keys_{key_kind}s": keys, f"values_{value_kind}s": values, f"default_{value_kind}": default}
    given, shapes, outputs = node.input[1], node.output_shapes, node.output
    if key_type != key_code:
        given = ctx.make_node("Cast", [given], attr={"to": key_code}).output[0]
    found = ctx.make_node("LabelEncoder", [given], attributes, domain="ai.onnx.ml", shapes=shapes, dtypes=[value_code])
    ctx.remove_node(node.name)
    if not ctx.find_output_consumers(table.output[0]):
        ctx.remove_node(table.name)
    op_type, to = ("Identity", {}) if value_type == value_code else ("Cast", {"to": value_type})
    ctx.make_node(op_type, found.output, to, outputs=outputs, name=node.name, shapes=shapes, dtypes=[value_type])
