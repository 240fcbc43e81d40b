"""Lets tf2onnx's Graph tell the shape and type of the values inside a recipe, though it holds only the mark."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable

import onnx
from onnx import helper

from .._lower.writer import INFIX

_ATTRIBUTE = "_tf2onnx_floordiv_steps"
_MAX_SHAPE_ELEMENTS = 64  # inference reads a constant's values only where they are sizes or axes


def remember_steps(g: Any, saved: onnx.GraphProto) -> None:
    """Keep the recipes' nodes, without the weights. Hardly anyone asks about them, so inference waits."""
    nodes = [node for node in saved.node if INFIX in node.name]
    outside = {name for node in nodes for name in node.input} - {name for node in nodes for name in node.output}
    constants = [tensor for tensor in saved.initializer if tensor.name in outside]
    inputs = {t.name: helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in constants}
    for name in outside - inputs.keys():
        shape = g.get_shape(name)
        sizes = shape and [None if size < 0 else size for size in shape]
        inputs[name] = helper.make_tensor_value_info(name, g.get_dtype(name) or 0, sizes)
    small = [tensor for tensor in constants if math.prod(tensor.dims) <= _MAX_SHAPE_ELEMENTS]
    graph = helper.make_graph(nodes, "steps", list(inputs.values()), [], small)
    setattr(g, _ATTRIBUTE, _Steps(helper.make_model(graph, opset_imports=[helper.make_opsetid("", g.opset)])))


def extend(graph_class: Any) -> None:
    graph_class.get_shape = _or_from_steps(graph_class.get_shape, _shape)
    graph_class.get_dtype = _or_from_steps(graph_class.get_dtype, lambda tensor: tensor.elem_type)


class _Steps:
    """The recipes' nodes, as a model that shape inference can read."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model

    @functools.cached_property
    def types(self) -> dict[str, Any]:
        inferred = onnx.shape_inference.infer_shapes(self._model)
        return {value.name: value.type.tensor_type for value in inferred.graph.value_info}


def _or_from_steps(ask: Callable[[Any, str], Any], read: Callable[[Any], Any]) -> Callable[[Any, str], Any]:
    @functools.wraps(ask)
    def ask_both(g: Any, name: str) -> Any:
        answer = ask(g, name)
        if answer is None and INFIX in str(name) and hasattr(g, _ATTRIBUTE):
            tensor = getattr(g, _ATTRIBUTE).types.get(name)
            return tensor and read(tensor)
        return answer

    return ask_both


def _shape(tensor: Any) -> list[int] | None:
    sizes = [size.dim_value if size.HasField("dim_value") else -1 for size in tensor.shape.dim]
    return sizes if tensor.HasField("shape") else None
