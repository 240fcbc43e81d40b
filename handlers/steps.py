"""Lets tf2onnx's Graph tell the shape and type of the values inside a recipe, though it holds only the mark."""

import functools
import math
from typing import Any, Callable

import onnx
from onnx import helper

from .._lower.writer import INFIX

_ATTRIBUTE = "_tf2onnx_floordiv_steps"
_MAX_SHAPE_ELEMENTS = 64  # inference reads a constant's values only where they are sizes or axes


def remember(g: Any, saved: onnx.GraphProto) -> None:
    """Keep the recipes' nodes, without the weights. Hardly anyone asks about them, so inference waits."""
    nodes = [node for node in saved.node if INFIX in node.name]
    outside = {name for node in nodes for name in node.input} - {name for node in nodes for name in node.output}
    constants = [tensor for tensor in saved.initializer if tensor.name in outside]
    inputs = {t.name: helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in constants}
    for name in outside - inputs.keys():
        recorded = g.get_shape(name)
        sizes = recorded and [None if size < 0 else size for size in recorded]
        inputs[name] = helper.make_tensor_value_info(name, g.get_dtype(name) or 0, sizes)
    small = [tensor for tensor in constants if math.prod(tensor.dims) <= _MAX_SHAPE_ELEMENTS]
    graph = helper.make_graph(nodes, "steps", list(inputs.values()), [], small)
    setattr(g, _ATTRIBUTE, _Steps(helper.make_model(graph, opset_imports=[helper.make_opsetid("", g.opset)])))


def shape(stock: Callable[[Any, str], Any], g: Any, name: str) -> Any:
    if (answer := stock(g, name)) is not None or not (step := _step(g, name)) or not step.HasField("shape"):
        return answer
    return [size.dim_value if size.HasField("dim_value") else -1 for size in step.shape.dim]


def dtype(stock: Callable[[Any, str], Any], g: Any, name: str) -> Any:
    answer = stock(g, name)
    return step.elem_type if answer is None and (step := _step(g, name)) else answer


def _step(g: Any, name: str) -> Any:
    return getattr(g, _ATTRIBUTE).types.get(name) if INFIX in str(name) and hasattr(g, _ATTRIBUTE) else None


class _Steps:
    """The recipes' nodes, as a model that shape inference can read."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self._model = model

    @functools.cached_property
    def types(self) -> dict[str, Any]:
        inferred = onnx.shape_inference.infer_shapes(self._model)
        return {value.name: value.type.tensor_type for value in inferred.graph.value_info}
