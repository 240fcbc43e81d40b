"""Gives tf2onnx's Graph its weights as constants, and computes what TensorFlow would have folded with them."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf
from onnx import helper

from ..constants import store
from . import weights

# As in tf2onnx's own folding. Runtimes look for a quantization of weights.
_NEVER_FOLDED = ("Enter", "Exit", "Switch", "Merge", "NextIteration", "Placeholder", "QuantizeAndDequantize")


def restore_weights(g: Any, tf_graph: Any) -> None:
    held = (node for node in g.get_nodes() if node.type == weights.HELD)
    arrays = {node.output[0]: weights.array_of(node.get_attr_value("memory_region_name")) for node in held}
    arrays = {name: array for name, array in arrays.items() if array is not None}
    for op in tf_graph.get_operations() if arrays else ():
        if (node := g.get_node_by_name(op.name)) and not arrays.keys().isdisjoint(node.input) and _may_fold(op):
            _fold(g, node, op, arrays)
    while arrays:
        name, array = arrays.popitem()
        is_bfloat16 = array.dtype == tf.bfloat16.as_numpy_dtype
        store(g.get_node_by_output(name), array.astype(_held_as(g, name)) if is_bfloat16 else array)


def _held_as(g: Any, name: str) -> Any:
    return helper.tensor_dtype_to_np_dtype(g.get_dtype(name))


def _may_fold(op: Any) -> bool:
    is_plain = all(result.dtype.is_numpy_compatible and not result.dtype.is_quantized for result in op.outputs)
    is_plain &= tf.string not in (result.dtype for result in op.outputs)
    return bool(op.outputs) and is_plain and not op.op_def.is_stateful and not op.type.startswith(_NEVER_FOLDED)


def _fold(g: Any, node: Any, op: Any, arrays: dict[str, Any]) -> None:
    if op.type == "Identity":
        g.replace_all_inputs(node.output[0], node.input[0])
        g.remove_node(node.name)
        return
    if not all(name in arrays or g.is_const(name) for name in node.input):
        return
    operands = [arrays[name] if name in arrays else g.get_tensor_value(name, as_list=False) for name in node.input]
    if (results := evaluated(op.node_def, operands, [operand.dtype for operand in op.inputs])) is None:
        return
    codes = node.output_dtypes
    g.remove_node(node.name)
    for position, (name, code, result) in enumerate(zip(node.output, codes, results)):
        described = {"shapes": [list(result.shape)], "dtypes": [code], "skip_conversion": False}
        g.make_node("Const", [], outputs=[name], name=name if position else node.name, **described)
        arrays[name] = result
    for name in {name for name in node.input if name in arrays and not g.find_output_consumers(name)}:
        g.remove_node(g.get_node_by_output(name).name)
        del arrays[name]


def evaluated(node_def: Any, operands: list[Any], dtypes: list[Any], is_write: bool = False) -> list[Any] | None:
    """The results of one node, or None if TensorFlow cannot compute them on their own.

    A write's first operand is the variable's value, and its result that value afterwards.
    """
    v1, alone = tf.compat.v1, tf.compat.v1.NodeDef(name="node", op=node_def.op)
    config = v1.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    for name in (name for name in node_def.attr if not name.startswith("_")):
        alone.attr[name].CopyFrom(node_def.attr[name])
    with tf.Graph().as_default() as sketch:
        fed = [v1.placeholder(dtype, x.shape) for x, dtype in zip(operands, dtypes)]
        alone.input.extend(x.name for x in fed)
        if is_write:
            variable = v1.Variable(fed[0], use_resource="Resource" in alone.op or "Variable" in alone.op)
            alone.input[0], read = f"{variable.op.name}:0", tf.identity(variable)
    (graph_def := sketch.as_graph_def()).node.append(alone)
    feeds = {x.name: operand for x, operand in zip(fed, operands)}
    try:
        with tf.Graph().as_default(), v1.Session(config=config) as session:
            (op,) = tf.import_graph_def(graph_def, name="", return_elements=["node"])
            for step in (variable.initializer.name, op) if is_write else ():
                session.run(step, feeds)
            return list(map(np.asarray, session.run([read.name] if is_write else op.outputs, feeds)))
    except (tf.errors.OpError, ValueError):
        return None
