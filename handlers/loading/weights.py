"""Holds the weights aside while TensorFlow works on the graph, which it copies at every step.

In a GraphDef, each weight is then an ImmutableConst: it has a type and a shape, and names an array of the conversion.
"""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from ..._about import NAME
from ..conversion import current
from .scopes import Scope, Source

HELD = "ImmutableConst"
AttrValue = tf.compat.v1.AttrValue
_MOST_IN_SIGHT = 4096  # elements. TensorFlow's optimizer needs the values of small constants
_MOST_IN_A_VECTOR = 2**18  # and it simplifies by those of biases and scales


def is_weight(dtype: Any, shape: list[int]) -> bool:
    is_plain = dtype.is_floating or dtype.is_integer or dtype.is_complex or dtype.is_bool
    return is_plain and math.prod(shape) > (_MOST_IN_SIGHT if len(shape) > 1 else _MOST_IN_A_VECTOR)


class Constant(NamedTuple):
    """A value, and its type in TensorFlow."""

    array: Any
    dtype: Any

    @classmethod
    def of(cls, tensor: Any) -> Constant:
        """Of an array or an eager tensor, which is not copied."""
        return cls(np.asarray(tensor), tf.as_dtype(tensor.dtype))


def set_constant(scope: Scope, node: Any, value: Constant) -> None:
    if is_weight(value.dtype, value.array.shape):
        _hold(scope, node, value.array)
    else:
        _write(scope, node, tf.make_tensor_proto(value.array, value.dtype))


def held_aside(graph_def: Any) -> Any:
    """The graph without its weights. The given one, which may be the user's, is not changed."""
    if not _weights_in(graph_def):
        return graph_def
    for scope, node in _weights_in(graph_def := copy_of(graph_def)):
        _hold(scope, node, tf.make_ndarray(node.attr["value"].tensor))
    return copy_of(graph_def)  # protobuf frees nothing before the whole message


def without_weights(tf_graph: Any) -> Any:
    """The same for the tf.Graph that a script gives to process_tf_graph."""
    constants = (op.outputs[0] for op in tf_graph.get_operations() if op.type == "Const")
    if tf_graph.building_function or not any(is_weight(x.dtype, x.shape) for x in constants):
        return tf_graph
    with tf.Graph().as_default() as lighter:
        tf.import_graph_def(held_aside(tf_graph.as_graph_def(add_shapes=True)), name="")
    return lighter


def put_back(graph_def: Any, as_empty: bool = False) -> Any:
    """The graph with its weights, for whatever leaves the export."""
    for scope, node in _held_in(graph_def := copy_of(graph_def)):
        array = array_of(node.attr["memory_region_name"].s)
        _write(scope, node, tf.make_tensor_proto(array[:0], node.attr["dtype"].type))
        tensor = node.attr["value"].tensor
        tensor.tensor_shape.dim[0].size, tensor.tensor_content = len(array), b"" if as_empty else array.tobytes()
    return graph_def


def filled(graph_def: Any, contents: dict[str, bytes]) -> Any:
    """Gives back to the constants what tf2onnx's `compress_graph_def` has taken out of them."""
    for scope, node in [x for x in Scope.each_once(graph_def) if x.node.op == "Const" and x.node.name in contents]:
        tensor = node.attr["value"].tensor
        dtype, shape = tf.as_dtype(tensor.dtype), [axis.size for axis in tensor.tensor_shape.dim]
        array = np.frombuffer(contents[node.name], dtype.as_numpy_dtype).reshape(shape)
        set_constant(scope, node, Constant(array, dtype))
    return graph_def


def in_files(graph_def: Any, folder: Path) -> Any:
    """Has each weight name a file in this folder, which is what TensorFlow expects of an ImmutableConst."""
    for number, (_, node) in enumerate(_held_in(graph_def)):
        region, path = node.attr["memory_region_name"], folder / str(number)
        path.write_bytes(np.ascontiguousarray(array_of(region.s)).reshape(-1).view(np.uint8).data)
        region.s = bytes(path)
    return graph_def


def array_in(constant: Any) -> Any:
    held = array_of(constant.attr["memory_region_name"].s) if constant.op == HELD else None
    return tf.make_ndarray(constant.attr["value"].tensor) if held is None else held


def array_of(key: bytes) -> Any:
    return current().weights.get(key)


def bytes_held(graph_def: Any) -> int:
    return sum(array_of(node.attr["memory_region_name"].s).nbytes for _, node in _held_in(graph_def))


def _held_in(graph_def: Any) -> list[Source]:
    found = (x for x in Scope.each_once(graph_def) if x.node.op == HELD)
    return [x for x in found if x.node.attr["memory_region_name"].s in current().weights]


def _weights_in(graph_def: Any) -> list[Source]:
    """A constant that repeats one value is small already."""
    tensors = ((x, x.node.attr["value"].tensor) for x in Scope.each_once(graph_def) if x.node.op == "Const")
    sized = ((x, tensor, [axis.size for axis in tensor.tensor_shape.dim]) for x, tensor in tensors)
    return [x for x, t, shape in sized if is_weight(tf.as_dtype(t.dtype), shape) and _is_written_out(t)]


def _is_written_out(tensor: Any) -> bool:
    listed = (tensor.float_val, tensor.half_val, tensor.double_val, tensor.int_val, tensor.int64_val, tensor.bool_val)
    return max(map(len, listed)) > _MOST_IN_SIGHT or bool(tensor.tensor_content)


def _hold(scope: Scope, node: Any, array: Any) -> None:
    weights = current().weights
    key = f"{NAME}/{len(weights)}".encode()
    weights[key] = array
    dtype, shape = tf.as_dtype(array.dtype).as_datatype_enum, tf.TensorShape(array.shape).as_proto()
    described = {
        "dtype": AttrValue(type=dtype),
        "shape": AttrValue(shape=shape),
        "memory_region_name": AttrValue(s=key),
    }
    scope.become(node, HELD, [], "tensor", **described)


def _write(scope: Scope, node: Any, tensor: Any) -> None:
    scope.become(node, "Const", [], dtype=AttrValue(type=tensor.dtype), value=AttrValue(tensor=tensor))


def copy_of(graph_def: Any) -> Any:
    copy = type(graph_def)()
    copy.CopyFrom(graph_def)
    return copy
