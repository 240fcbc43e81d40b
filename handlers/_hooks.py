"""Where the plugin enters tf2onnx: mapping nodes, saving a graph, and saving a model."""

from __future__ import annotations

import functools
import logging
import sys
from collections import Counter
from types import ModuleType
from typing import Any

import onnx

from .._about import NAME, OPSET_VERSIONS, VERSION, VERSION_KEY, Error
from .._graph.files import graphs_in
from .._lower.export import finish
from .._ops.operation import MIN_OPSET
from .._ops.table import BY_MARK
from .._switch import active_version, enabled, is_strict, plain_errors
from . import _guesses, _inlining, _shapes, _workaround
from ._checks import check_conversion, check_convert, unsupported
from ._marking import Handlers
from .version_2 import captures, idioms, inexact, lookups, loops, touch_ups

OPSET = onnx.helper.make_opsetid(NAME, 1)
_EXACT = "_tf2onnx_floordiv"  # the version that mapped a Graph; it survives the optimizers' copies

_logger = logging.getLogger(NAME)
_logger.setLevel(_logger.level or logging.INFO)


def install(tfonnx: ModuleType) -> None:
    check_conversion()
    graph_class = tfonnx.Graph
    map_nodes, make_graph, make_model = tfonnx.tensorflow_onnx_mapping, graph_class.make_graph, graph_class.make_model
    if hasattr(map_nodes, _EXACT):
        return

    @functools.wraps(map_nodes)
    @plain_errors()
    def map_nodes_exactly(g: Any, ops_mapping: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        # A TFLite model takes a first pass to TensorFlow's operators, and then this one.
        if kwargs.get("is_tflite") or not enabled():
            return map_nodes(g, ops_mapping, *args, **kwargs)
        version = _version_for(g.extra_opset)  # here, because tf2onnx's Python API swallows what a handler raises
        is_strict()  # a mistyped setting must not wait for the first warning
        if g.opset < MIN_OPSET:
            raise Error(f"{NAME} needs opset {MIN_OPSET} or newer, not {g.opset}")
        if version >= 2:
            idioms.fuse(g)
            loops.summarize(g)
            inexact.warn_of_inexact_ops(g)
            if tables := captures.captured_tables():
                args = tables, *args[1:]
        handlers = Handlers(g, ops_mapping, version)
        handlers.warn_of_divisions_left(g)
        mapped, unmapped, failures = map_nodes(g, handlers, *args, **kwargs)
        failures += handlers.convert_deferred(g)
        _workaround.replace(g)
        if version >= 2:
            touch_ups.mend_transposed_convolutions(g)
        setattr(g, _EXACT, version)
        if g.parent_graph is None and not getattr(g, "_is_subgraph", False):
            _log_count(g, version)
        return mapped, unmapped, failures

    @functools.wraps(make_graph)
    @plain_errors()
    def make_exact_graph(g: Any, *args: Any, **kwargs: Any) -> onnx.GraphProto:
        graph: onnx.GraphProto = make_graph(g, *args, **kwargs)
        if hasattr(g, _EXACT) and g.parent_graph is None:
            # tf2onnx makes an input of every placeholder, whether or not the user listed it.
            fed = [*g.input_names, *(node.output[0] for node in g.get_nodes() if node.is_graph_input())]
            if finish(graph, g.opset, fed, g.is_target, getattr(g, _EXACT), bool(_guesses.shapeless_inputs(g))):
                _shapes.remember_steps(g, graph)
        return graph

    @functools.wraps(make_model)
    @plain_errors()
    def make_stamped_model(g: Any, *args: Any, **kwargs: Any) -> onnx.ModelProto:
        model: onnx.ModelProto = make_model(g, *args, **kwargs)
        if hasattr(g, _EXACT):
            if any(node.op_type in BY_MARK for graph, _ in graphs_in(model.graph) for node in graph.node):
                raise unsupported("a call of Graph.make_graph in Graph.make_model")
            for opset in [opset for opset in model.opset_import if _is_ours(opset)]:
                model.opset_import.remove(opset)
            model.metadata_props.add(key=NAME, value=VERSION)
            model.metadata_props.add(key=VERSION_KEY, value=str(getattr(g, _EXACT)))
        return model

    setattr(map_nodes_exactly, _EXACT, True)
    vars(tfonnx)["tensorflow_onnx_mapping"] = map_nodes_exactly
    graph_class.make_graph, graph_class.make_model = make_exact_graph, make_stamped_model
    _shapes.extend(graph_class)
    _inlining.install(sys.modules["tf2onnx.tf_loader"])
    _guesses.install(sys.modules["tf2onnx.tf_utils"])
    lookups.keep_shapes(tfonnx, sys.modules["tf2onnx.tf_loader"], _version_for)
    touch_ups.spare_outputs(sys.modules["tf2onnx.optimizer"].ReshapeOptimizer, lambda g: getattr(g, _EXACT, 0) >= 2)


def install_in_convert(convert: ModuleType) -> None:
    """Adds the hooks of the Python API alone: tf2onnx 1.17's command line never imports that module."""
    check_convert()
    if not hasattr(convert, _EXACT):
        setattr(convert, _EXACT, True)
        hooked = sys.modules["tf2onnx.tfonnx"].process_tf_graph
        if convert.process_tf_graph is hooked.__wrapped__:  # it was imported before the plugin
            vars(convert)["process_tf_graph"] = hooked
        captures.install(convert, sys.modules["tf2onnx.tf_loader"], _version_for)


def _is_ours(opset: onnx.OperatorSetIdProto) -> bool:
    return str(opset.domain).strip().lower().replace("-", "_") == NAME


def _version_for(extra_opset: Any) -> int:
    """The version to convert with, or 0 for off."""
    if not enabled():
        return 0
    named: set[int] = {opset.version for opset in extra_opset or () if _is_ours(opset)}
    choices = " or ".join(f"{NAME}:{version}" for version in OPSET_VERSIONS)
    if unknown := named.difference(OPSET_VERSIONS):
        raise Error(f"extra opset {NAME} has no version {min(unknown)}: use {choices}")
    if len(named) > 1:
        raise Error(f"extra opset {NAME} is named with two versions: use {choices}")
    return active_version(min(named, default=None))


def _log_count(g: Any, version: int) -> None:
    counts: Counter[str] = Counter()
    for op_type, count in g.dump_node_statistics().items():
        if op_type in BY_MARK:
            counts[BY_MARK[op_type].tf_ops[0]] += count
    total = sum(counts.values())
    operations = "operation" if total == 1 else "operations"
    listed = ", ".join(f"{count} {tf_op}" for tf_op, count in sorted(counts.items()))
    what = f"division {operations}" if version == 1 else f"{operations} with version {version}{listed and ': '}{listed}"
    # A script that never set up logging shows only warnings.
    _logger.log(logging.INFO if _logger.hasHandlers() else logging.WARNING, "%s: replaced %d %s", NAME, total, what)
