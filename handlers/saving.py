"""Makes the model of a finished graph, and writes the files."""

from __future__ import annotations

import gc
from pathlib import PurePath
from typing import Any

import onnx
from tf2onnx import tf_loader, utils

from .._about import NAME, SKIPPED_KEY, TRIAL_KEY, VERSION, unsupported
from .._graph.files import MAX_FILE_BYTES, graphs_in, is_our_domain
from .._ops import BY_MARK
from . import constants
from .conversion import current
from .loading import weights

LATER = object()  # in place of a storage: the weights wait until tf2onnx has copied the graph into its model
_SOURCE = "converted from "
_WORTH_COLLECTING = 2**25  # bytes of weights


def check_and_keep(frozen_graph: Any, large_model: bool, path: str | None) -> None:
    """Refuses a model that is too large before it is converted, and writes the frozen graph if that is asked for."""
    size = weights.bytes_held(frozen_graph)
    if not large_model:
        constants.require_room(size)
    if path:
        utils.save_protobuf(path, weights.put_back(frozen_graph, as_empty=size > MAX_FILE_BYTES))


def write(model: onnx.ModelProto, storage: Any, path: str | None) -> None:
    """First frees the Graphs. They are cycles, and Python times its collections by the count of objects alone."""
    tf_loader.clear_functions()
    current().functions.clear()
    tensors = (tensor for graph, _ in graphs_in(model.graph) for tensor in graph.initializer)
    if storage or sum(map(constants.bytes_of, tensors)) > _WORTH_COLLECTING:
        gc.collect()
    if path and storage:
        utils.save_onnx_zip(path, model, storage)
    elif path:
        utils.save_protobuf(path, model)


def drop_source_folder(graph: onnx.GraphProto) -> None:
    """The folder may name a user or a project."""
    if graph.doc_string.startswith(_SOURCE):
        graph.doc_string = _SOURCE + PurePath(graph.doc_string.removeprefix(_SOURCE)).name


def drop_own_opset(model: onnx.ModelProto) -> None:
    if any(node.op_type in BY_MARK for graph, _ in graphs_in(model.graph) for node in graph.node):
        raise unsupported("a call of Graph.make_graph in Graph.make_model")
    for opset in list(model.opset_import):
        if is_our_domain(opset.domain):
            model.opset_import.remove(opset)


def stamp(model: onnx.ModelProto, verdict: str) -> None:
    model.metadata_props.add(key=NAME, value=VERSION)
    if skipped := current().skipped:
        model.metadata_props.add(key=SKIPPED_KEY, value=",".join(sorted(skipped)))
    # The details in brackets may vary with the machine and its load, and the file must not.
    model.metadata_props.add(key=TRIAL_KEY, value=verdict.partition(" (")[0])
