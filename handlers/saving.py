"""What a saved model says of itself."""

from pathlib import PurePath
from typing import Any, Callable

import onnx

from .._about import NAME, SKIPPED_KEY, VERSION, unsupported
from .._graph.files import graphs_in
from .._ops import BY_MARK
from .conversion import current

_SOURCE = "converted from "


def drop_source_folder(graph: onnx.GraphProto) -> None:
    """The folder may name a user or a project."""
    if graph.doc_string.startswith(_SOURCE):
        graph.doc_string = _SOURCE + PurePath(graph.doc_string.removeprefix(_SOURCE)).name


def stamp(stock: Callable[..., onnx.ModelProto], g: Any, *args: Any, **kwargs: Any) -> onnx.ModelProto:
    model = stock(g, *args, **kwargs)
    if any(node.op_type in BY_MARK for graph, _ in graphs_in(model.graph) for node in graph.node):
        raise unsupported("a call of Graph.make_graph in Graph.make_model")
    for opset in list(model.opset_import):
        if opset.domain.strip().lower().replace("-", "_") == NAME:
            model.opset_import.remove(opset)
    model.metadata_props.add(key=NAME, value=VERSION)
    if skipped := current().skipped:
        model.metadata_props.add(key=SKIPPED_KEY, value=",".join(sorted(skipped)))
    return model
