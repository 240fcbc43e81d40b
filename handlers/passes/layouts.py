"""Puts a transposed convolution's recipe between Transposes, which tf2onnx's optimizer can then fold or cancel."""

from typing import Any

import numpy as np

from ..flow.bodies import add
from ..nodes import nodes_of


def add_transposes(graphs: list[Any]) -> None:
    for node in nodes_of(graphs, "ExactConvTranspose"):
        g, rank, (result,) = node.graph, len(node.get_attr_value("strides")), node.output
        g.replace_input(node, node.input[1], _turned(g, node.input[1], [rank - 1, rank - 2, *range(rank - 2)]), 1)
        if not node.get_attr_value("data_format").startswith(b"NC"):
            turn, readers = [0, rank - 1, *range(1, rank - 1)], g.find_output_consumers(result)
            g.replace_input(node, node.input[2], _turned(g, node.input[2], turn), 2)
            g.set_shape(result, _turned_shape(g, result, turn))
            g.replace_all_inputs(result, _turned(g, result, np.argsort(turn).tolist()), ops=readers)


def _turned(g: Any, name: str, turn: list[int]) -> str:
    return add(g, "Transpose", [name], g.get_dtype(name), _turned_shape(g, name, turn), perm=turn)


def _turned_shape(g: Any, name: str, turn: list[int]) -> list[int]:
    return [(g.get_shape(name) or [-1] * len(turn))[axis] for axis in turn]
