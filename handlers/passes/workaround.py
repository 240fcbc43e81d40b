"""Exports the known workaround as the a // b that it stands for, and not as what TensorFlow makes of it."""

import math
from collections.abc import Iterator
from typing import Any

import onnx
from onnx import helper

from ..._graph.index import Index
from ..._lower.bounds import Bounds
from ..._lower.workaround import find_workarounds
from ..._ops import FLOOR_DIV
from ..conversion import current
from ..corrections import model_pass

_MAX_CONSTANT_ELEMENTS = 4096
_ADVICE = "Remove the workaround and write a // b (in RETURNN, set onnx_export=False)."


def _formulas(graphs: list[Any]) -> Iterator[list[Any]]:
    """The division of each formula's negative branch, its Where, and the plain a // b."""
    for g in (g for g in graphs if {"Abs", FLOOR_DIV.mark} <= {node.type for node in g.get_nodes()}):
        index = _outline(g)
        for workaround in find_workarounds(index, Bounds(index)):
            divisions = [node.name for node in workaround.negative_branch if node.op_type == FLOOR_DIV.mark]
            if not divisions or not workaround.plain_division:
                continue
            if workaround.has_its_condition:
                yield [*map(g.get_node_by_name, (divisions[0], workaround.where.name)), workaround.plain.name]
            else:
                _warn(divisions[0], ", but under another condition. An exact export makes it WRONG")
        g.delete_unused_nodes(g.outputs)


@model_pass(finds=_formulas, named="FloorDiv")
def replace(found: list[Any]) -> None:
    """Puts a // b in the formula's place. This runs before an optimizer can move its nodes."""
    division, where, plain = found
    where.type = "Identity"
    where.graph.replace_inputs(where, [plain])
    _warn(division.name, ". It is exported as the a // b that it stands for, so TensorFlow's answer differs")


def _warn(name: str, effect: str) -> None:
    current().warnings.append(f"node {name!r} is part of a workaround for tf2onnx's division bug{effect}. {_ADVICE}")


def _outline(ctx: Any) -> Index:
    """The Graph as an ONNX graph that the bounds can read: without weights and bodies."""
    ctx.topological_sort(ctx.get_nodes())
    graph, read = onnx.GraphProto(), {name for node in ctx.get_nodes() for name in node.input if name}
    for name in sorted(name for name in read if not ctx.get_node_by_output_in_current_graph(name)):
        _add_input(ctx, graph, name)
    for node in ctx.get_nodes():
        tensor = node.get_attr("value").t if node.is_const() else None
        if tensor is not None and math.prod(tensor.dims) <= _MAX_CONSTANT_ELEMENTS:
            graph.initializer.add().CopyFrom(tensor)
            graph.initializer[-1].name = node.output[0]
        elif tensor is not None or node.is_graph_input() or node.get_body_graphs():
            for name in node.output:
                _add_input(ctx, graph, name)
        else:
            proto = helper.make_node(node.type, node.input, node.output, node.name, domain=node.domain)
            proto.attribute.extend(node.attr.values())
            graph.node.append(proto)
    return Index(graph, ctx.opset, ())


def _add_input(ctx: Any, graph: onnx.GraphProto, name: str) -> None:
    code = ctx.get_dtype(name)
    graph.input.append(helper.make_tensor_value_info(name, code if isinstance(code, int) else 0, None))
