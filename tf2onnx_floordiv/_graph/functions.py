"""Inlines a model's local functions, so that the divisions in them can be judged where they are called."""

import graphlib
import importlib
from collections.abc import Iterable
from pathlib import Path

import onnx

from .._about import Error, summary
from .files import graphs_in

_END_OF_NAME = "\x1f"  # the inliner appends a number to each name, and audit goes by how a name ends


def inline_functions(model: onnx.ModelProto, path: Path) -> None:
    """Leaves the model as it is unless one of them divides."""
    if not any(_divides(function.node) for function in model.functions):
        return
    for node in (node for function in model.functions for node in _nodes_in(function.node)):
        node.name += _END_OF_NAME
    calls = {(f.domain, f.name): {(x.domain, x.op_type) for x in _nodes_in(f.node)} for f in model.functions}
    try:
        graphlib.TopologicalSorter(calls).prepare()  # older inliners die on a circle
        model.CopyFrom(importlib.import_module("onnx.inliner").inline_local_functions(model))
    except graphlib.CycleError:
        raise Error(f"a local function of {path} calls itself, which ONNX does not allow") from None
    except ModuleNotFoundError:
        raise Error(f"{path} divides in a local function, and reading those takes onnx 1.15 or newer") from None
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise Error(f"the local functions of {path} cannot be inlined: {summary(error)}") from None
    if left := [function.name for function in model.functions if _divides(function.node)]:
        raise Error(f"{path} divides in the local function {left[0]!r}, which onnx cannot inline")
    for node in (node for holder in (model.graph, *model.functions) for node in _nodes_in(holder.node)):
        name, is_inlined, call = node.name.partition(_END_OF_NAME)
        node.name = f"call{call}/{name}" if is_inlined and name else name


def _divides(nodes: Iterable[onnx.NodeProto]) -> bool:
    return any(node.op_type in ("Div", "Mod") for node in _nodes_in(nodes))


def _nodes_in(nodes: Iterable[onnx.NodeProto]) -> list[onnx.NodeProto]:
    bodies = (graph for node in nodes for a in node.attribute if a.HasField("g") for graph, _ in graphs_in(a.g))
    return [*nodes, *(node for body in bodies for node in body.node)]
