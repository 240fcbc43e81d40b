"""A Graph that is still being converted, as an ONNX graph that the bounds can read: no weights and no bodies."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import onnx
from onnx import helper

from .._graph.index import Index

_MAX_CONSTANT_ELEMENTS = 4096


def outline(ctx: Any, marks: Mapping[str, onnx.NodeProto]) -> Index:
    """An index of the Graph, in which `marks` stand in for the nodes of their names."""
    ctx.topological_sort(ctx.get_nodes())
    graph = onnx.GraphProto()
    for node in ctx.get_nodes():
        tensor = node.get_attr("value").t if node.is_const() else None
        if tensor is not None and math.prod(tensor.dims) <= _MAX_CONSTANT_ELEMENTS:
            graph.initializer.add().CopyFrom(tensor)
            graph.initializer[-1].name = node.output[0]
        elif tensor is not None or node.is_graph_input() or node.get_body_graphs():
            for name in node.output:
                code = ctx.get_dtype(name)
                graph.input.append(helper.make_tensor_value_info(name, code if isinstance(code, int) else 0, None))
        elif node.name in marks:
            graph.node.append(marks[node.name])
        else:
            proto = helper.make_node(node.type, node.input, node.output, node.name, domain=node.domain)
            proto.attribute.extend(node.attr.values())
            graph.node.append(proto)
    return Index(graph, ctx.opset, ())
