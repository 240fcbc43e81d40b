"""Finds the functions whose tiny results matter: those that flow into a logarithm, a root, a divisor or a ranking.

ONNX Runtime's own are right only to about 1e-7, and so are 0 in their tails. Their recipes take the marked ones.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..flow.bodies import bodies_of
from ..nodes import constant, nodes_of, source

_FUNCTIONS = ("Sigmoid", "Erfc", "Softplus")
# By op, the position of the operand whose relative error it shows.
_MAGNIFYING = {
    **dict.fromkeys(("Log", "Reciprocal", "Inv", "Sqrt", "Rsqrt", "Pow", "ArgMax", "ArgMin", "TopKV2"), 0),
    **dict.fromkeys(("RealDiv", "Div", "DivNoNan", "Xlogy", "Xdivy"), 1),
}
_KEEPING = {
    *("Identity", "StopGradient", "Cast", "Reshape", "Squeeze", "ExpandDims", "Transpose", "Tile", "BroadcastTo"),
    *("Slice", "StridedSlice", "GatherV2", "GatherNd", "Pack", "Unpack", "ConcatV2", "Concat", "Split", "SplitV"),
    *("Pad", "PadV2", "ReverseV2", "Select", "SelectV2", "Neg", "Abs", "Add", "AddV2", "AddN", "Sub", "Mul", "Pow"),
    *("RealDiv", "Div", "DivNoNan", "Maximum", "Minimum", "ClipByValue", "Sum", "Mean", "Prod", "Max", "Min"),
    *("Cumsum", "Cumprod", "Loop"),
}
_PRODUCTS = ("MatMul", "BatchMatMul")
_COMPARISONS = ("Less", "LessEqual", "Greater", "GreaterEqual")
_LARGE = 1e-3  # a constant from this size on hides a tail that it is added to or compared with
_HUGE = 1e4  # a factor from this size on shows one


def mark(graphs: list[Any]) -> None:
    if not nodes_of(graphs, *_FUNCTIONS):
        return
    magnifying = list(filter(_magnifies, nodes_of(graphs, *_MAGNIFYING)))
    scaled = [x for node in nodes_of(graphs, "Mul", *_COMPARISONS) if _has_fine_scale(node) for x in node.inputs]
    shown = _kept_in([node.inputs[_MAGNIFYING[node.type]] for node in magnifying] + scaled)
    tiny = [node for node in shown if node.type in _FUNCTIONS]
    for node in tiny:
        tiny += shown.pop(node, ())
    # Over a tiny divisor, a tiny dividend shows too.
    dividends = [x.inputs[0] for x in magnifying if _MAGNIFYING[x.type] and x.inputs[1] not in shown]
    for node in (*tiny, *_kept_in(dividends)):
        if node.type in _FUNCTIONS:
            node.set_attr("has_tail", 1)


def _kept_in(results: list[Any]) -> dict[Any, list[Any]]:
    """The nodes whose tiny values may reach these, each with its readers on that way."""
    readers: dict[Any, list[Any]] = {node: [] for node in results if node}
    for node in (pending := list(readers)):
        for earlier in filter(None, _sources(node)):
            pending += [earlier] * (earlier not in readers)
            readers.setdefault(earlier, []).append(node)
    return readers


def _sources(node: Any) -> list[Any]:
    if node.is_graph_input() and (outer := node.graph.parent_graph):  # it may be any of its loop's variables
        return [loop for loop in nodes_of([outer], "Loop") if node.graph in bodies_of(loop)]
    results = [body.get_node_by_output(name) for body in bodies_of(node) for name in body.outputs]
    is_weighted_sum = node.type.startswith(_PRODUCTS) and any(x.min() >= 0 for x in _constants(node))  # as a mel bank
    return results + (node.inputs if is_weighted_sum or (node.type in _KEEPING and not _hides(node)) else [])


def _constants(node: Any) -> list[Any]:
    operands = (source(node, position) for position in range(len(node.input)))
    return [array for x in operands if x and x.is_const() and (array := x.get_tensor_value(as_list=False)).size]


def _has_fine_scale(node: Any) -> bool:
    """Whether it multiplies by a huge number, or compares with a tiny one."""
    numbers = [abs(x.item()) for x in _constants(node) if x.size == 1]
    return any(x >= _HUGE if node.type == "Mul" else 0 < x < _LARGE for x in numbers)


def _magnifies(node: Any) -> bool:
    exponent = constant(node, 1) if node.type == "Pow" else None
    return exponent is None or np.min(exponent, initial=1) < 1


def _hides(node: Any) -> bool:
    """So does a square, as in a normalization: the large values decide the sum that follows."""
    if node.type in ("Add", "AddV2", "Sub", "Maximum"):
        return any(np.abs(x).min() >= _LARGE for x in _constants(node))
    return (node.type == "Mul" and len(set(node.input)) == 1) or (node.type == "Pow" and not _magnifies(node))
