"""Converts a lookup in a table of numbers. tf2onnx converts only those between strings and int64."""

import sys
from typing import Any, Callable

from onnx import TensorProto

from .._plain_errors import plain_errors
from .._switch import enabled, skipped_ops
from .nodes import constant, source

LOOKUP = "LookupTableFindV2"
# LabelEncoder's name for each type, and the type in which it takes it.
_ENCODED = {
    TensorProto.INT32: ("int64", TensorProto.INT64),
    TensorProto.INT64: ("int64", TensorProto.INT64),
    TensorProto.FLOAT: ("float", TensorProto.FLOAT),
    TensorProto.STRING: ("string", TensorProto.STRING),
}


@plain_errors()
def read_with_shapes(stock: Callable[..., Any], tf_graph: Any, *args: Any, **kwargs: Any) -> Any:
    """Gives each lookup the shape of its keys. Freezing loses it, and tf2onnx would guess the ranks that follow."""
    if enabled() and LOOKUP not in skipped_ops():
        while shapeless := list(filter(_lacks_shape_of_keys, tf_graph.get_operations())):
            for op in shapeless:
                op.outputs[0].set_shape(op.inputs[1].shape)
            tf_graph = sys.modules["tf2onnx.tf_loader"].tf_reload_graph(tf_graph)  # which passes them on
    return stock(tf_graph, *args, **kwargs)


def _lacks_shape_of_keys(op: Any) -> bool:
    if op.type != LOOKUP:
        return False
    keys, default, result = (tensor.shape.rank for tensor in (*op.inputs[1:], op.outputs[0]))
    return result is None and keys is not None and default == 0


def convert(ctx: Any, node: Any, tables: dict[bytes, Any]) -> bool:
    """Returns False, and changes nothing, where the lookup is for tf2onnx."""
    key_type, value_type = ctx.get_dtype(node.input[1]), ctx.get_dtype(node.output[0])
    table = source(node, 0)
    entries = tables.get(table.get_attr_value("shared_name"))
    types, default = {key_type, value_type}, constant(node, 2)
    is_stocks = types == {TensorProto.STRING, TensorProto.INT64}
    if is_stocks or entries is None or default is None or not types <= _ENCODED.keys() or entries[1].ndim != 1:
        return False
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
    return True
