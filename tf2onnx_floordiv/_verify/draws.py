"""Gives both sides the same draws, so that noise hides nothing: each uniform one is UNIFORM, each normal one NORMAL."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .._graph.defaults import index_of
from .._graph.index import Index, Node

UNIFORM = 83 / 128  # exact in every float type, and above the usual rates of dropout
NORMAL = math.sqrt(-2 * math.log(1 - UNIFORM)) * math.sin(math.tau * UNIFORM)  # as handlers/passes/noise.py makes one
_UNIFORM, _NORMAL = ("RandomUniform", "RandomUniformLike"), ("RandomNormal", "RandomNormalLike")
ONNX_DRAWS = (*_UNIFORM, *_NORMAL, "Multinomial", "Bernoulli")
_CUMSUM_OPSET = 11
_NO_SPREAD = 1e-30  # C++ forbids 0


def can_be_pinned(index: Index) -> bool:
    kinds = {node.op_type for node in index.nodes}
    return "Bernoulli" not in kinds and ("Multinomial" not in kinds or index.opset >= _CUMSUM_OPSET)


def pinned(model: onnx.ModelProto) -> onnx.ModelProto:
    index = index_of(model := copy.deepcopy(model))
    offsets = set(_offsets(index))
    for node in index.nodes:
        if node.op_type in _UNIFORM:
            low, high = node.attribute("low", 0.0), node.attribute("high", 1.0)
            value = 0.0 if node in offsets else low + UNIFORM * (high - low)
            _set(node, low=value, high=value)
        elif node.op_type in _NORMAL:
            _set(node, mean=node.attribute("mean", 0.0) + NORMAL * node.attribute("scale", 1.0), scale=_NO_SPREAD)
    for graph in index.graphs:  # a body before the graph that holds it
        graph.set_nodes([x for node in graph.nodes for x in _steps(node, index)])
    return model


def _offsets(index: Index) -> Iterator[Node]:
    """The draws `a` of frac(a) + b, by which an export of ours sets the seeded draw `b` apart from others."""
    for fraction, b in (node.inputs for node in index.nodes if node.op_type == "Add"):
        if b.producer and b.producer.op_type in _UNIFORM and b.producer.attribute("seed") is not None:
            drawn = (x.producer for x in fraction.operands("Sub")[:1] if x.producer)
            yield from (a for a in drawn if a.op_type in _UNIFORM and a.attribute("seed") is None)


def _set(node: Node, **values: float) -> None:
    kept = [copy.copy(attribute) for attribute in node.proto.attribute if attribute.name not in values]
    del node.proto.attribute[:]
    node.proto.attribute.extend([*kept, *(helper.make_attribute(*item) for item in values.items())])


def _steps(node: Node, index: Index) -> list[onnx.NodeProto]:
    """A Multinomial becomes the class at which the running sum of the probabilities passes UNIFORM."""
    if node.op_type != "Multinomial":
        return [node.proto]
    steps: list[onnx.NodeProto] = []

    def step(op_type: str, *inputs: str, **attributes: object) -> str:
        steps.append(helper.make_node(op_type, inputs, [index.fresh_name("pinned")], **attributes))  # type: ignore[arg-type]
        return str(steps[-1].output[0])

    def constant(value: object) -> str:
        return step("Constant", value=numpy_helper.from_array(np.asarray(value)))

    shares = step("Softmax", step("Cast", node.inputs[0].name, to=TensorProto.FLOAT), axis=1)
    passed = step("Greater", step("CumSum", shares, constant(np.int64(1))), constant(np.float32(UNIFORM)))
    first = step("ArgMax", step("Cast", passed, to=TensorProto.FLOAT), axis=1)
    repeated = step("Expand", first, constant(np.array([node.attribute("sample_size", 1)], np.int64)))
    to = node.attribute("dtype", TensorProto.INT32)
    return [*steps, helper.make_node("Cast", [repeated], [node.outputs[0].name], node.proto.name, to=to)]
