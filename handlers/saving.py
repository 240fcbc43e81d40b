"""Saving a Graph: the recipes are written, the result is checked, and the model gets its stamp."""

from pathlib import PurePath
from typing import Any, Callable

import onnx

from .._about import NAME, SKIPPED_KEY, VERSION, unsupported
from .._graph.files import graphs_in
from .._graph.index import Index
from .._lower.export import finish
from .._ops import BY_MARK
from .._plain_errors import plain_errors
from . import draws, steps
from .checking import faults_in
from .conversion import conversion_of
from .faults import refuse
from .optimizers import lossy_casts
from .ranks import shapeless_inputs

OPSET = onnx.helper.make_opsetid(NAME, 1)
_SOURCE = "converted from "


@plain_errors()
def write_recipes(stock: Callable[..., onnx.GraphProto], g: Any, *args: Any, **kwargs: Any) -> onnx.GraphProto:
    graph = stock(g, *args, **kwargs)
    if (conversion := conversion_of(g)) and g.parent_graph is None:
        # tf2onnx makes an input of every placeholder, whether or not the user listed it.
        fed = [*g.input_names, *(node.output[0] for node in g.get_nodes() if node.is_graph_input())]
        index = finish(lambda: Index(graph, g.opset, fed), lossy_casts(g), g.is_target, bool(shapeless_inputs(g)))
        refuse(faults_in(index, conversion), conversion.skipped, conversion.blameless)
        draws.set_apart(graph)
        steps.remember(g, graph)
        if graph.doc_string.startswith(_SOURCE):  # its folder may name a user or a project
            graph.doc_string = _SOURCE + PurePath(graph.doc_string.removeprefix(_SOURCE)).name
    return graph


@plain_errors()
def stamp(stock: Callable[..., onnx.ModelProto], g: Any, *args: Any, **kwargs: Any) -> onnx.ModelProto:
    model = stock(g, *args, **kwargs)
    if conversion := conversion_of(g):
        if any(node.op_type in BY_MARK for graph, _ in graphs_in(model.graph) for node in graph.node):
            raise unsupported("a call of Graph.make_graph in Graph.make_model")
        for opset in list(model.opset_import):
            if opset.domain.strip().lower().replace("-", "_") == NAME:
                model.opset_import.remove(opset)
        model.metadata_props.add(key=NAME, value=VERSION)
        if conversion.skipped:
            model.metadata_props.add(key=SKIPPED_KEY, value=",".join(sorted(conversion.skipped)))
    return model
