"""What QuantizeLinear lacks of TensorFlow's QuantizeAndDequantize: a narrow or open range, and halves rounded up."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._emit.registry import USUAL_LEAST_OPSET
from ..corrections import model_pass
from ..flow.bodies import add_constant, add_like, forward
from ..nodes import constant, nodes_of, source

_OPS = tuple(f"QuantizeAndDequantizeV{version}" for version in (2, 3, 4))
_HALF_UP, _OPEN = "tf2onnx_floordiv_half_up", "tf2onnx_floordiv_open"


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
    """Raises what lies below the range to its end. QuantizeLinear reaches one step further down."""
    (node,), g = nodes, nodes[0].graph
    least = g.make_const(f"{node.name}/least", _lower_end(node)).output[0]
    g.replace_input(node, node.input[0], g.make_node("Max", [node.input[0], least]).output[0], 0)


def _half_up(graphs: list[Any]) -> Iterator[list[Any]]:
    return ([node] for node in nodes_of(graphs, *_OPS) if node.get_attr_value("round_mode") == b"HALF_UP")


def _open(graphs: list[Any]) -> Iterator[list[Any]]:
    return ([x] for x in nodes_of(graphs, *_OPS) if not any(map(x.get_attr_value, ("signed_input", "range_given"))))


@model_pass(*_OPS, finds=_half_up)
def note_halves(nodes: list[Any]) -> None:
    _note(nodes[0], _HALF_UP)


@model_pass(*_OPS, finds=_open, least_opset=USUAL_LEAST_OPSET)
def note_open_ranges(nodes: list[Any]) -> None:
    _note(nodes[0], _OPEN)


def _note(node: Any, note: str) -> None:
    """The scale is known only once tf2onnx's rewriter has made the node a QuantizeLinear."""
    if not {_HALF_UP, _OPEN}.intersection(node.inputs[0].attr):
        node.graph.insert_new_node_on_input(node, "Identity", node.input[0], input_index=0)
    node.inputs[0].set_attr(note, 1)


def mend_noted(graphs: list[Any]) -> None:
    """Rounds by hand. TensorFlow clips only to a range that is given, so an unsigned one keeps negative numbers."""
    for node in nodes_of(graphs, "QuantizeLinear"):
        is_half_up, is_open = (node.inputs[0].attr.pop(note, None) for note in (_HALF_UP, _OPEN))
        if is_half_up or is_open:
            rounded = _rounded(node, bool(is_half_up))
            node.graph.replace_input(node, node.input[0], rounded, 0)
            for reader in node.graph.find_output_consumers(node.output[0]) if is_open else ():
                forward(node.graph, reader, rounded)


def _rounded(quantize: Any, is_half_up: bool) -> str:
    g, (x, scale, _) = quantize.graph, quantize.input
    if (axis := quantize.get_attr_value("axis")) is not None:
        scale = g.make_node("Reshape", [scale, add_constant(g, [-1] + [1] * (g.get_rank(x) - axis - 1))]).output[0]
    steps = add_like(g, "Div", [x, scale], x)
    if is_half_up:
        steps = add_like(g, "Add", [steps, add_constant(g, 0.5, np.float32)], x)
    return add_like(g, "Mul", [add_like(g, "Floor" if is_half_up else "Round", [steps], x), scale], x)
