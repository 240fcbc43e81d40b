"""Finds the functions whose tiny results matter: those that flow into a logarithm, a root or a divisor.

ONNX Runtime's own are right only to about 1e-7, and so are 0 in their tails. Their recipes take the marked ones.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from ..flow.bodies import bodies_of
from ..nodes import constant, nodes_of

_FUNCTIONS = ("Sigmoid", "Erfc", "Softplus")
# By op, the position of the operand whose relative error it shows.
_MAGNIFYING = {
    **dict.fromkeys(("Log", "Reciprocal", "Inv", "Sqrt", "Rsqrt", "Pow"), 0),
    **dict.fromkeys(("RealDiv", "Div", "DivNoNan", "Xlogy", "Xdivy"), 1),
}
_KEEPING = {
    *("Identity", "StopGradient", "Cast", "Reshape", "Squeeze", "ExpandDims", "Transpose", "Tile", "BroadcastTo"),
    *("Slice", "StridedSlice", "GatherV2", "GatherNd", "Pack", "Unpack", "ConcatV2", "Concat", "Split", "SplitV"),
    *("Pad", "PadV2", "ReverseV2", "Select", "SelectV2", "Neg", "Abs", "Add", "AddV2", "AddN", "Sub", "Mul", "Pow"),
    *("RealDiv", "Div", "DivNoNan", "Maximum", "Minimum", "ClipByValue", "Sum", "Mean", "Prod", "Max", "Min"),
    *("Cumsum", "Cumprod", "Loop"),
}
_LARGE = 1e-3  # a constant from this size on hides a tail that it is added to


def mark(graphs: list[Any]) -> None:
    if not nodes_of(graphs, *_FUNCTIONS):
        return
    magnifying = list(filter(_magnifies, nodes_of(graphs, *_MAGNIFYING)))
    shown = _kept_in([node.inputs[_MAGNIFYING[node.type]] for node in magnifying])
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
        sources = [body.get_node_by_output(name) for body in bodies_of(node) for name in body.outputs]
        for source in filter(None, sources + (node.inputs if node.type in _KEEPING and not _hides(node) else [])):
            pending += [source] * (source not in readers)
            readers.setdefault(source, []).append(node)
    return readers


def _magnifies(node: Any) -> bool:
    exponent = constant(node, 1) if node.type == "Pow" else None
    return exponent is None or np.min(exponent, initial=1) < 1


def _hides(node: Any) -> bool:
    """So does a square, as in a normalization: the large values decide the sum that follows."""
    if node.type in ("Add", "AddV2", "Sub", "Maximum"):
        numbers = (x.get_tensor_value(as_list=False) for x in node.inputs if x and x.is_const())
        return any(x.size and np.abs(x).min() >= _LARGE for x in numbers)
    return (node.type == "Mul" and len(set(node.input)) == 1) or (node.type == "Pow" and not _magnifies(node))
