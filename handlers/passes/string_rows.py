"""Gathers whole rows of strings, whichever handler has written the Gather. ONNX Runtime takes only each row's first."""

from collections.abc import Iterator
from typing import Any

from onnx import TensorProto

from ..._emit.registry import USUAL_LEAST_OPSET
from ..checks.faults import Fault
from ..conversion import current
from ..corrections import model_pass
from ..nodes import make_mark, nodes_of


def _gathers(graphs: list[Any]) -> Iterator[list[Any]]:
    for node in nodes_of(graphs, "Gather"):
        if node.output_dtypes == [TensorProto.STRING] and not _picks_single_strings(node.graph, node):
            yield [node]


def _picks_single_strings(g: Any, gather: Any) -> bool:
    """Whether its axis is the last. A loop's body knows the rank of a row, and not that of the list."""
    axis = gather.get_attr_value("axis", 0)
    table, indices, result = map(g.get_rank, (*gather.input, *gather.output))
    return axis == -1 or axis + 1 == table or (axis == 0 and result is not None and result == indices)


@model_pass(finds=_gathers, named="GatherV2")
def mark(nodes: list[Any]) -> None:
    (node,), g = nodes, nodes[0].graph
    if g.opset < USUAL_LEAST_OPSET:
        problem = "of each row of strings, ONNX Runtime would gather only the first"
        current().faults.append(Fault("GatherV2", node.name, problem, f"export with --opset {USUAL_LEAST_OPSET}"))
    else:
        codes = [TensorProto.STRING, g.get_dtype(node.input[1])]
        make_mark(g, node, "ExactGatherStrings", codes, axis=node.get_attr_value("axis", 0))
