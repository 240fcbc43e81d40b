"""Turns chosen divisions into marks, and the marks into recipes."""

from __future__ import annotations

import copy
from collections.abc import Mapping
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
from .findings import sites_of
from .sites import Site


def mark(index: Index, chosen: Mapping[Site, Operation]) -> None:
    """Makes each division exact for all its uses. With a floored quotient, FloorMod's own Mul and Sub are right."""
    for division, operation in {site.division: operation for site, operation in chosen.items()}.items():
        division.proto.CopyFrom(as_mark(division, operation, division.outputs[0].name))
    replaced = {node for site in chosen for node in site.parts}
    unread = {x for node in replaced for x in node.inputs if replaced.issuperset(x.consumers) and not x.is_output}
    unread -= {value for site in chosen for value in site.division.inputs}
    for graph in index.graphs if replaced else ():
        graph.set_nodes([node.proto for node in graph.nodes if node not in replaced])
        graph.drop_constants({value.name for value in graph.constants if value in unread})


def doubted_operations(sites: list[Site]) -> dict[Site, Operation]:
    return {site: site.verdict.replacement for site in sites if site.is_doubted and site.verdict.replacement}


def write_mended(model: onnx.ModelProto, path: Path, target: Path) -> Path:
    """A copy, for experiments, in which every doubted division that can be is exact."""
    model = copy.deepcopy(model)
    index, sites = sites_of(model)
    mark(index, doubted_operations(sites))
    write_recipes(model, path)
    target.write_bytes(model.SerializeToString())
    return target


def as_mark(division: Node, operation: Operation, result: str) -> onnx.NodeProto:
    dtype = division.outputs[0].dtype
    proto = helper.make_node(operation.mark, [value.name for value in division.inputs], [result], division.name)
    proto.attribute.extend(describing([dtype] * 2, [dtype]))
    return proto


def write_recipes(model: onnx.ModelProto, path: Path) -> None:
    if opset_of(model) < MIN_OPSET:
        raise Error(f"repair needs opset {MIN_OPSET} or newer, and {path} has {opset_of(model)}")
    lower(index_of(model))
    model.ir_version = max(model.ir_version, DEFAULTS_IR_VERSION)  # or a new constant would have to be an input
