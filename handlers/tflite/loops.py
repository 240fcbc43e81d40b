"""TFLite's loops become TensorFlow's, which flow/ converts. Rows that one writes into a tensor are stacked."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from onnx import TensorProto

from ..._emit.registry import USUAL_LEAST_OPSET
from ..conversion import current
from ..corrections import model_pass
from ..flow import unused
from ..flow.bodies import Loop, add, add_constant, add_like, maker, nodes_within, origin
from ..nodes import nodes_of

_ROW = "tf2onnx_floordiv_row"  # marks the ScatterND that writes one


def _loops(graphs: list[Any]) -> Iterator[list[Any]]:
    if loops := nodes_of(graphs, "TFL_WHILE"):
        yield loops


@model_pass("TFL_WHILE", finds=_loops, least_opset=USUAL_LEAST_OPSET)
def as_while(loops: list[Any]) -> None:
    for node in loops:
        node.type = "While"
        for role in ("body", "cond"):
            node.set_attr(role, node.attr.pop(f"{role}_subgraph_index").s)
        body = current().functions[node.get_attr_str("body")]
        while body.scan_outputs:  # tf2onnx has found concat(x[:i], row, x[i + 1 :]) there
            position, row = body.scan_outputs.pop()
            if (joined := maker(body, body.outputs[position])).input[1:2] == [row]:
                _scatter(body, joined)


def _scatter(body: Any, joined: Any) -> None:
    x, _, sizes = joined.inputs[0].input
    place = add(body, "Gather", [sizes, add_constant(body, [[0]])], body.get_dtype(sizes), [1, 1])
    place = add(body, "Cast", [place], TensorProto.INT64, [1, 1], to=TensorProto.INT64)
    joined.type, joined.skip_conversion = "ScatterND", True
    joined.attr.clear()
    joined.set_attr(_ROW, 1)
    body.replace_inputs(joined, [x, place, joined.input[1]])


def collect_rows(graphs: list[Any]) -> None:
    """Writes them all after the Loop, which would copy the whole tensor in each round."""
    for loop in map(Loop, nodes_within(main := graphs[-1], "Loop") if current().has_nested else ()):
        g, body = loop.graph, loop.body
        for variable in (x for x in loop.variables if _ROW in maker(body, x.following).attr):
            write = maker(body, variable.following)
            other_results = [name for name in body.outputs if name != variable.following]
            others = body.extract_sub_graph_nodes([*write.input[1:], *other_results])
            if origin(body, write.input[0]) != variable.current or body.get_node_by_output(variable.current) in others:
                continue
            places, rows = map(loop.collect, write.input[1:])
            # After no round at all, the rows have no shape of their own.
            rank = g.get_rank(variable.first) or -1
            shape = add(g, "Shape", [variable.first], TensorProto.INT64, [rank])
            ends = add_constant(g, [1]), add_constant(g, [2**31])
            row = add(g, "Slice", [shape, *ends], TensorProto.INT64, [max(rank - 1, -1)])
            stacked = add(g, "Concat", [add_constant(g, [-1]), row], TensorProto.INT64, [rank], axis=0)
            places = add(g, "Reshape", [places, add_constant(g, [-1, 1])], TensorProto.INT64, [-1, 1])
            rows = add(g, "Reshape", [rows, stacked], g.get_dtype(rows), [-1] * rank or None)
            loop.replace(variable, add_like(g, "ScatterND", [variable.first, places, rows], variable.first))
            unused.drop(main)
