"""Raises what lies below a narrow quantization range to its end. QuantizeLinear reaches one step further down."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..corrections import model_pass
from ..nodes import constant, nodes_of, source

_OPS = tuple(f"QuantizeAndDequantizeV{version}" for version in (2, 3, 4))


def _narrow(graphs: list[Any]) -> Iterator[list[Any]]:
    for node in nodes_of(graphs, *_OPS):
        is_narrow = all(map(node.get_attr_value, ("narrow_range", "signed_input", "range_given")))
        if is_narrow and None not in (constant(node, 1), constant(node, 2)):
            given = source(node, 0)  # weights within their range stay constants
            if not given.is_const() or (given.get_tensor_value(as_list=False) < _lower_end(node)).any():
                yield [node]


def _lower_end(node: Any) -> Any:
    end = -np.maximum(np.negative(constant(node, 1)), constant(node, 2)).astype(np.float32)
    axis, rank = node.get_attr_value("axis", -1), node.graph.get_rank(node.input[0]) or 0
    return np.asarray(end.reshape([-1] + [1] * (rank - axis - 1)) if axis >= 0 else end)


@model_pass(*_OPS, finds=_narrow)
def clip(nodes: list[Any]) -> None:
    (node,), g = nodes, nodes[0].graph
    least = g.make_const(f"{node.name}/least", _lower_end(node)).output[0]
    g.replace_input(node, node.input[0], g.make_node("Max", [node.input[0], least]).output[0], 0)
