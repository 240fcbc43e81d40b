"""Where the plugin enters tf2onnx: mapping nodes, saving a graph, and saving a model."""

from __future__ import annotations

import functools
import logging
import sys
from types import ModuleType
from typing import Any

import onnx

from .._about import NAME, OPSET_VERSION, VERSION, Error
from .._lower.export import finish
from .._ops.table import BY_MARK, MIN_OPSET
from .._switch import enabled, plain_errors
from . import _inlining, _shapes
from ._marking import Marker

OPSET = onnx.helper.make_opsetid(NAME, OPSET_VERSION)
_EXACT = "_tf2onnx_floordiv"  # set on a Graph that our handlers have seen; it survives the optimizers' copies
_GRAPH_NEEDS = (
    "make_graph",
    "make_model",
    "extra_opset",
    "input_names",
    "get_rank",
    "get_shape",
    "get_dtype",
    "is_target",
    "dump_node_statistics",
)

_logger = logging.getLogger(NAME)
_logger.setLevel(_logger.level or logging.INFO)


def unsupported(what: str) -> Error:
    version = getattr(sys.modules.get("tf2onnx"), "__version__", "of unknown version")
    return Error(
        f"tf2onnx {version} lacks {what}, which {NAME} {VERSION} hooks into: install tf2onnx 1.14, 1.16 or 1.17"
    )


def install(tfonnx: ModuleType) -> None:
    _check_hook_points(tfonnx)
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
        _check_request(g)  # here, because tf2onnx's Python API swallows what a handler raises
        marker = Marker(ops_mapping)
        result = map_nodes(g, marker.handlers(), *args, **kwargs)
        if marker.refusals:
            raise marker.refusals[0]
        setattr(g, _EXACT, True)
        if g.parent_graph is None and not getattr(g, "_is_subgraph", False):
            _log_count(g)
        return result

    @functools.wraps(make_graph)
    @plain_errors()
    def make_exact_graph(g: Any, *args: Any, **kwargs: Any) -> onnx.GraphProto:
        graph: onnx.GraphProto = make_graph(g, *args, **kwargs)
        if hasattr(g, _EXACT) and g.parent_graph is None:
            # tf2onnx makes an input of every placeholder, whether or not the user listed it.
            fed = [*g.input_names, *(node.output[0] for node in g.get_nodes() if node.is_graph_input())]
            if finish(graph, g.opset, fed, g.is_target):
                _shapes.remember_steps(g, graph)
        return graph

    @functools.wraps(make_model)
    def make_stamped_model(g: Any, *args: Any, **kwargs: Any) -> onnx.ModelProto:
        model: onnx.ModelProto = make_model(g, *args, **kwargs)
        if hasattr(g, _EXACT):
            for opset in [opset for opset in model.opset_import if _is_ours(opset)]:
                model.opset_import.remove(opset)
            model.metadata_props.add(key=NAME, value=VERSION)
        return model

    setattr(map_nodes_exactly, _EXACT, True)
    vars(tfonnx)["tensorflow_onnx_mapping"] = map_nodes_exactly
    graph_class.make_graph, graph_class.make_model = make_exact_graph, make_stamped_model
    _shapes.extend(graph_class)
    _inlining.install(sys.modules["tf2onnx.tf_loader"])


def _check_hook_points(tfonnx: ModuleType) -> None:
    for name in ("tensorflow_onnx_mapping", "Graph"):
        if not hasattr(tfonnx, name):
            raise unsupported(f"tfonnx.{name}")
    for name in _GRAPH_NEEDS:
        if not hasattr(tfonnx.Graph, name):
            raise unsupported(f"Graph.{name}")


def _is_ours(opset: onnx.OperatorSetIdProto) -> bool:
    return str(opset.domain).strip().lower().replace("-", "_") == NAME


def _check_request(g: Any) -> None:
    for opset in filter(_is_ours, g.extra_opset or ()):
        if opset.version != OPSET_VERSION:
            raise Error(f"extra opset {NAME} has no version {opset.version}: use {NAME}:{OPSET_VERSION}")
    if g.opset < MIN_OPSET:
        raise Error(f"{NAME} needs opset {MIN_OPSET} or newer, not {g.opset}")


def _log_count(g: Any) -> None:
    count = sum(n for op_type, n in g.dump_node_statistics().items() if op_type in BY_MARK)
    # A script that never set up logging shows only warnings.
    level = logging.INFO if _logger.hasHandlers() else logging.WARNING
    _logger.log(level, "%s: replaced %d division operation%s", NAME, count, "" if count == 1 else "s")
