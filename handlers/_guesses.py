"""Where tf2onnx's Graph is not true to TensorFlow: bfloat16 has become float16, and an unknown shape a scalar's."""

from __future__ import annotations

from types import ModuleType
from typing import Any

from onnx import TensorProto

_TF_BFLOAT16 = 14  # in TensorFlow's DataType


class _HalfForBfloat16(int):
    """The code of a bfloat16 tensor. It equals float16's, so that tf2onnx converts as before."""


def install(tf_utils: ModuleType) -> None:
    codes = tf_utils.TF_TO_ONNX_DTYPE
    if codes.get(_TF_BFLOAT16) == TensorProto.FLOAT16:
        codes[_TF_BFLOAT16] = _HalfForBfloat16(TensorProto.FLOAT16)


def is_bfloat16(code: object) -> bool:
    return isinstance(code, _HalfForBfloat16)


def compute_in_float32(ctx: Any, node: Any) -> None:
    """Put Casts around a node's bfloat16 values. A half would overflow, and optimizers drop a Cast next to another."""
    for position, name in enumerate(list(node.input)):
        if is_bfloat16(ctx.get_dtype(name)):
            cast = ctx.make_node(
                "Cast", [name], attr={"to": TensorProto.FLOAT}, shapes=[ctx.get_shape(name)], dtypes=[TensorProto.FLOAT]
            )
            ctx.replace_input(node, name, cast.output[0], position)
    for name in list(node.output):
        if is_bfloat16(code := ctx.get_dtype(name)):
            cast = ctx.insert_new_node_on_output("Cast", name, to=TensorProto.FLOAT16)
            ctx.set_dtype(cast.output[0], code)
            ctx.copy_shape(name, cast.output[0])
            ctx.set_dtype(name, TensorProto.FLOAT)


def shapeless_inputs(ctx: Any) -> set[str]:
    """The model's inputs that have no shape, and that tf2onnx has declared to be scalars."""
    while ctx.parent_graph is not None:
        ctx = ctx.parent_graph
    placeholders = (node for node in ctx.inputs if node.type == "Placeholder" and "shape" not in node.attr)
    return {node.output[0] for node in placeholders if ctx.get_shape(node.output[0]) == []}


def of_made_up_rank(ctx: Any) -> dict[str, list[int]]:
    """By node, the positions of the inputs whose rank may follow from that of a shapeless input."""
    if getattr(ctx, "_is_subgraph", False) or not (doubted := shapeless_inputs(ctx)):
        return {}  # a function's ranks were inferred before any was made up
    for node in ctx.get_nodes():
        if doubted.intersection(node.input) or (ctx.parent_graph is not None and not node.is_const()):
            doubted.update(node.output)
    return {node.name: [i for i, name in enumerate(node.input) if name in doubted] for node in ctx.get_nodes()}
