"""Turns chosen uses of a division into marks, and the marks into recipes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path

import onnx
from onnx import helper

from .._about import Error
from .._emit.registry import MIN_OPSET, Operation
from .._graph.defaults import DEFAULTS_IR_VERSION, index_of
from .._graph.files import opset_of
from .._graph.index import Index, Node
from .._lower.lowering import lower
from .._lower.marks import describing
from .sites import Site


def mark(index: Index, sites: Sequence[Site], chosen: Container[Site]) -> None:
    """Make each chosen use read an exact division. With a floored quotient, FloorMod's own Mul and Sub are right."""
    uses: defaultdict[Node, dict[Site, Operation | None]] = defaultdict(dict)
    for site in sites:
        uses[site.division][site] = site.verdict.replacement if site in chosen else None
    copies: defaultdict[Node, list[onnx.NodeProto]] = defaultdict(list)
    for division, operations in uses.items():
        shared = list(operations.values())[-1]  # the last site stands for all readers that have none of their own
        for site, operation in operations.items():
            if operation is not shared:
                own_nodes = _unshare(index, site)
                _become(own_nodes[0], operation, division)
                copies[site.path[-1]] += own_nodes
        _become(division.proto, shared, division)
    replaced = {node for site in sites if site in chosen for node in site.parts}
    unread = {x for node in replaced for x in node.inputs if replaced.issuperset(x.consumers) and not x.is_output}
    unread -= {value for site in sites for value in site.division.inputs}
    if copies or replaced:
        for graph in index.graphs:
            kept = (node for node in graph.nodes if node not in replaced)
            graph.set_nodes([proto for node in kept for proto in (*copies[node], node.proto)])
            graph.drop_constants({value.name for value in graph.constants if value in unread})


def write_recipes(model: onnx.ModelProto, path: Path) -> None:
    if opset_of(model) < MIN_OPSET:
        raise Error(f"repair needs opset {MIN_OPSET} or newer, and {path} has {opset_of(model)}")
    lower(index_of(model))
    model.ir_version = max(model.ir_version, DEFAULTS_IR_VERSION)  # or a new constant would have to be an input


def _unshare(index: Index, site: Site) -> list[onnx.NodeProto]:
    """Give one use its own copy of the Div that tf2onnx merged, and of the nodes that lead from it."""
    *shared, reader = site.division, *site.path
    renamed = {node.outputs[0].name: index.fresh_name(f"unshared/{node.name}") for node in shared}
    copies = []
    for node in shared:
        name = renamed[node.outputs[0].name]
        inputs = [renamed.get(value.name, value.name) for value in node.inputs]
        # A prefix leaves the end of the name, which a later audit judges by, as it was.
        copies.append(helper.make_node(node.op_type, inputs, [name], f"{name}/{node.name}"))
    reader.proto.input[:] = [renamed.get(name, name) for name in reader.proto.input]
    return copies


def _become(proto: onnx.NodeProto, operation: Operation | None, division: Node) -> None:
    if operation:
        dtype = division.outputs[0].dtype
        proto.name, proto.op_type = proto.name or division.name, operation.mark
        proto.input[:] = [value.name for value in division.inputs]
        proto.attribute.extend(describing([dtype] * 2, [dtype]))
