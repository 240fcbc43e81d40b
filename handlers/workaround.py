"""Exports the known workaround as the a // b that it stands for, and not as what TensorFlow makes of it."""

import math
from typing import Any

import onnx
from onnx import helper

from .._graph.index import Index
from .._lower.bounds import Bounds
from .._lower.workaround import find_workarounds
from .._ops import FLOOR_DIV
from .._warning import warn

_MAX_CONSTANT_ELEMENTS = 4096
_ADVICE = "Remove the workaround and write a // b (in RETURNN, set onnx_export=False)."


def replace(ctx: Any) -> None:
    """Puts a // b in each formula's place. Call it once the nodes are mapped, before an optimizer moves them."""
    if not {"Abs", FLOOR_DIV.mark} <= {node.type for node in ctx.get_nodes()}:
        return
    index = _outline(ctx)
    for workaround in find_workarounds(index, Bounds(index)):
        divisions = [node.name for node in workaround.negative_branch if node.op_type == FLOOR_DIV.mark]
        if not divisions or not workaround.plain_division:
            continue
        subject = f"node {divisions[0]!r} is part of a workaround for tf2onnx's division bug"
        if not workaround.has_its_condition:
            warn(f"{subject}, but under another condition. An exact export makes it WRONG. {_ADVICE}")
            continue
        where = ctx.get_node_by_name(workaround.where.name)
        where.type = "Identity"
        ctx.replace_inputs(where, [workaround.plain.name])
        warn(f"{subject}. It is exported as the a // b that it stands for, so TensorFlow's answer differs. {_ADVICE}")
    ctx.delete_unused_nodes(ctx.outputs)


def _outline(ctx: Any) -> Index:
    """The Graph as an ONNX graph that the bounds can read: without weights and bodies."""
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
        else:
            proto = helper.make_node(node.type, node.input, node.output, node.name, domain=node.domain)
            proto.attribute.extend(node.attr.values())
            graph.node.append(proto)
    return Index(graph, ctx.opset, ())
