"""Keeps tf2onnx from copying its large constants. Each stays a Const that holds its value, as handlers expect.

Wherever tf2onnx writes one out, it gets a stand-in without data. Only the finished model is filled.
"""

from __future__ import annotations

import copy
import math
from typing import Any, Callable

import onnx
from onnx import AttributeProto, TensorProto, helper, numpy_helper

from .._about import Error
from .._graph.files import MAX_FILE_BYTES, graphs_in
from .conversion import current
from .nodes import graphs_in_use, nodes_of

_MOST_COPIED = 1024  # elements. With large_model, tf2onnx stores what is larger outside the file


class _Shared(dict[str, Any]):
    """The attributes of a large Const. tf2onnx replaces a value and never changes it, so copies can share it."""

    def __deepcopy__(self, memo: object) -> _Shared:
        return _Shared(self)


def store(node: Any, array: Any) -> None:
    attribute = AttributeProto(name="value", type=AttributeProto.TENSOR)
    attribute.t.name, attribute.t.data_type = node.output[0], helper.np_dtype_to_tensor_dtype(array.dtype)
    attribute.t.dims.extend(array.shape)
    attribute.t.raw_data = array.tobytes()
    node.type, node._attr = "Const", _Shared(value=attribute)


def make_const(stock: Callable[..., Any], g: Any, name: str, np_val: Any, *args: Any, **kwargs: Any) -> Any:
    if np_val.size <= _MOST_COPIED or np_val.dtype.kind not in "biufc":
        return stock(g, name, np_val, *args, **kwargs)
    store(node := stock(g, name, np_val[:0], *args, **kwargs), np_val)
    g.set_shape(name, np_val.shape)
    return node


def set_value(stock: Callable[..., None], node: Any, new_val: Any) -> None:
    """tf2onnx records the new shape under the tensor's own name, which is stale once the node is renamed or copied."""
    if node.is_const():
        node.attr["value"].t.name = node.output[0]
    stock(node, new_val)


def infer_without_weights(stock: Callable[..., Any], node: Any, *args: Any) -> Any:
    """Inference reads a constant's values only where they are sizes or axes. A model's layers ask the same again."""
    *given, constants = args
    small = {tensor.name: tensor for tensor in constants if not _is_large(tensor)}
    if node.get_body_graphs():
        return stock(node, *given, list(small.values()))
    values = [numpy_helper.to_array(small[name]).tolist() if name in small else None for name in node.input]
    attributes = [attribute.SerializeToString() for attribute in node.get_onnx_attrs().values()]
    question, answers = repr((node.type, len(node.output), attributes, values, given)), current().inferred
    if question not in answers:
        answers[question] = stock(node, *given, list(small.values()))
    return copy.deepcopy(answers[question])


def stand_in(stock: Callable[..., AttributeProto], node: Any, *_: Any, **__: Any) -> AttributeProto:
    value = stock(node)
    if not (node.is_const() and _is_large(value.t)):
        return value
    tensor = TensorProto(data_type=value.t.data_type, dims=value.t.dims, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value=str(id(node)))
    return helper.make_attribute("value", tensor)


def large_in(g: Any) -> dict[str, TensorProto]:
    """A model's large constants, by the location that their stand-ins give."""
    constants = ((node, node.attr["value"].t) for node in nodes_of(graphs_in_use(g), "Const", "ConstV2"))
    return {str(id(node)): tensor for node, tensor in constants if _is_large(tensor)}


def fill(graph: onnx.GraphProto, large: dict[str, TensorProto], storage: Any) -> None:
    """Gives each stand-in its data, or with large_model a place in tf2onnx's `storage`."""
    tensors = (tensor for part, _ in graphs_in(graph) for tensor in part.initializer if tensor.external_data)
    stand_ins = [(tensor, large[tensor.external_data[0].value]) for tensor in tensors]
    if storage is None:
        require_room(graph.ByteSize() + sum(bytes_of(tensor) for tensor, _ in stand_ins))
    for tensor, source in stand_ins:
        if storage is None:
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
            tensor.raw_data = source.raw_data
        else:
            location = tensor.external_data[0].value = f"weights_{len(storage.name_to_tensor_data)}"
            storage.name_to_tensor_data[location] = source.raw_data


def require_room(size: int) -> None:
    if size > MAX_FILE_BYTES:
        cure = "export it with large_model=True or --large_model, which keeps the weights beside the graph"
        raise Error(f"the model takes {size / 2**30:.2f} GiB, and an ONNX file holds less than 2 GiB: {cure}")


def _is_large(tensor: TensorProto) -> bool:
    return math.prod(tensor.dims) > _MOST_COPIED and tensor.HasField("raw_data")


def bytes_of(tensor: TensorProto) -> int:
    return int(math.prod(tensor.dims) * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize)
