"""Fuses a Loop that runs Keras 3's GRU cell through a sequence. tf2onnx knows only Keras 2's."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto
from tf2onnx.graph_builder import GraphBuilder
from tf2onnx.graph_matcher import GraphMatcher
from tf2onnx.graph_matcher import OpTypePattern as Op

from ..nodes import constant
from . import counting
from .bodies import Loop, add_constant, maker, nodes_within, number, origin
from .links import FROM_TENSOR, READ

_SUM = "Add|AddV2"


def _gate(name: str) -> Any:
    return Op("Sigmoid", name, [Op(_SUM, inputs=[Op("*", f"x_{name}"), Op("*", f"h_{name}")])])


def _cell(recurrent_part: Any) -> Any:
    """z * h + (1 - z) * activation(x @ W + recurrent_part)"""
    candidate = Op("Tanh|Relu", "activation", [Op(_SUM, inputs=[Op("*", "x_h"), recurrent_part])])
    kept = Op("Mul", inputs=[_gate("z"), Op("*", "state")])
    rest = Op("Sub", inputs=[Op("*", "one"), Op("*", "z_again")])
    return Op(_SUM, inputs=[kept, Op("Mul", inputs=[rest, candidate])])


# By ONNX's linear_before_reset, which is Keras' reset_after.
_CELLS = {
    1: _cell(Op("Mul", inputs=[_gate("r"), Op("*", "h_h")])),
    0: _cell(Op("MatMul", "h_h", [Op("Mul", "reset", [_gate("r"), Op("*", "reset_state")]), Op("*")])),
}


class _Affine(NamedTuple):
    """source @ matrix[:-1] + matrix[-1]"""

    source: str
    matrix: Any


def has_cell(g: Any) -> bool:
    """Whether a function returns what looks like a GRU's next state."""
    return any(GraphMatcher(cell).match_op(maker(g, name)) for cell in _CELLS.values() for name in g.outputs)


def fuse_grus(main: Any) -> None:
    for loop in map(Loop, nodes_within(main, "Loop")):
        for state in (x for x in loop.variables if loop.body.get_dtype(x.current) == TensorProto.FLOAT):
            for resets_after, cell in _CELLS.items():
                if match := GraphMatcher(cell).match_op(maker(loop.body, state.following)):
                    _fuse(loop, state, match, resets_after)


def _fuse(loop: Loop, state: Any, match: Any, resets_after: int) -> None:
    g, body = loop.graph, loop.body
    of_x, of_h = ([_affine(body, match.get_tensor(f"{side}_{gate}")) for gate in "zrh"] for side in "xh")
    if None in (*of_x, *of_h) or state not in loop.variables:
        return
    sources, matrices = zip(*of_x, *of_h)
    read, units = maker(body, sources[0]), matrices[0].shape[1]
    states = {origin(body, match.get_tensor(name) or state.current) for name in ("state", "reset_state")}
    if not (
        sources == (*read.output[:1] * 3, state.current, state.current, match.get_tensor("reset") or state.current)
        and states == {state.current}
        and (number(body, match.get_tensor("one")), match.get_op("z_again")) == (1, match.get_op("z"))
        and {matrix.shape[1] for matrix in matrices} == {units}
        and (x := _sequence(loop, read))
        and g.get_rank(x) == 3
        and loop.body.get_shape(state.current) == [g.get_shape(x)[1], units]
        and _stands_alone(loop, origin(body, state.following))
    ):
        return
    kernel, recurrent = (np.concatenate(side, 1) for side in (matrices[:3], matrices[3:]))
    weights = kernel[:-1].T, recurrent[:-1].T, np.concatenate([kernel[-1], recurrent[-1]])
    builder, (steps, batch, _) = GraphBuilder(g), g.get_shape(x)
    first = builder.make_unsqueeze({"data": state.first, "axes": [0]})
    inputs = [x, *(add_constant(g, w[None]) for w in weights), "", first]
    activations = ["Sigmoid", match.get_op("activation").type]
    attributes = {"hidden_size": units, "linear_before_reset": resets_after, "activations": activations}
    described = {"shapes": [[steps, 1, batch, units], [1, batch, units]], "dtypes": [TensorProto.FLOAT] * 2}
    rows, last = g.make_node("GRU", inputs, attributes, 2, op_name_scope=loop.node.name, **described).output
    result = origin(body, state.following)
    for variable in (v for v in loop.variables if origin(body, v.following) == result):
        loop.replace(variable, builder.make_squeeze({"data": last, "axes": [0]}))
    for stack in (s for s in loop.stacks if origin(body, s.row) == result):
        loop.replace(stack, builder.make_squeeze({"data": rows, "axes": [1]}))


def _stands_alone(loop: Loop, result: str) -> bool:
    """Whether nothing else that the Loop computes reads the cell's state, as a cell that is stacked on it does."""
    body = loop.body
    read = body.extract_sub_graph_nodes([name for name in body.outputs if origin(body, name) != result])
    states = (x.current for x in loop.variables if origin(body, x.following) == result)
    return all(body.get_node_by_output(state) not in read for state in states)


def _sequence(loop: Loop, read: Any) -> str:
    """The tensor whose rows this node reads, if it reads all of them in order and the Loop then ends."""
    listed = maker(loop.body, read.input[0]) if read.type == READ else None
    if listed is None or listed.type != FROM_TENSOR or listed.graph is loop.body:
        return ""
    limits, x = list(counting.tests(loop).values()), listed.input[0]
    is_in_order = origin(loop.body, read.input[1]) in [counter.current for counter in counting.counters(loop)]
    is_whole = limits and all(limit and is_length(loop.body, limit, x) for limit in limits) and not loop.node.input[0]
    return x if is_in_order and is_whole else ""


def is_length(g: Any, count: str, x: str) -> bool:
    """Whether a value surely is the size of x's first axis."""
    node, measured = maker(g, count), maker(g, x)
    if node.is_const() or node.type == "Max":
        return is_length(g, node.input[0], x) if node.input else [number(g, count)] == (g.get_shape(x) or [])[:1]
    if node.type != "StridedSlice" or constant(node, 1) != [0] or (shape := maker(g, node.input[0])).type != "Shape":
        return False
    return maker(g, shape.input[0]) in (measured, measured.type == "ReverseV2" and maker(g, measured.input[0]))


def _affine(g: Any, name: str) -> _Affine | None:
    node = maker(g, name)
    if node.type == "MatMul" and not (node.get_attr_value("transpose_a") or node.get_attr_value("transpose_b")):
        kernel = _weights(g, node.input[1])
        return None if kernel is None else _Affine(origin(g, node.input[0]), np.pad(kernel, [(0, 1), (0, 0)]))
    if node.type not in ("Add", "AddV2", "BiasAdd", "Split", "StridedSlice"):
        return None
    if not (inner := _affine(g, node.input[node.type == "Split"])):
        return None
    if node.type in ("Split", "StridedSlice"):
        is_split = node.type == "Split"
        keeps_rows = constant(node, 0) in (1, -1) if is_split else _slices(node)[:1] == (slice(None, None, 1),)
        return inner._replace(matrix=_part(node, origin(g, name), inner.matrix)) if keeps_rows else None
    if np.shape(bias := _weights(g, node.input[1])) != inner.matrix.shape[1:]:
        return None
    return inner._replace(matrix=np.vstack([inner.matrix[:-1], inner.matrix[-1] + bias]))


def _weights(g: Any, name: str) -> Any:
    """A constant or a part of one, or None."""
    if (node := maker(g, name)).is_const():
        return node.get_tensor_value(as_list=False)
    is_part = node.type in ("Split", "StridedSlice", "Squeeze")
    if not is_part or (whole := _weights(g, node.input[node.type == "Split"])) is None:
        return None
    return whole.reshape(node.output_shapes[0]) if node.type == "Squeeze" else _part(node, origin(g, name), whole)


def _part(node: Any, name: str, whole: Any) -> Any:
    if node.type == "Split":
        axis = constant(node, 0)
        return None if axis is None else np.split(whole, len(node.output), axis)[node.output.index(name)]
    return whole[slices] if (slices := _slices(node)) else None


def _slices(node: Any) -> tuple[slice, ...]:
    """Those of a StridedSlice, if they are constant and plain."""
    given = [constant(node, position) for position in (1, 2, 3)]
    if None in given or any(node.get_attr_value(f"{name}_mask") for name in ("ellipsis", "new_axis", "shrink_axis")):
        return ()
    no_begin, no_end = (node.get_attr_value(f"{name}_mask", 0) for name in ("begin", "end"))
    return tuple(
        slice(None if no_begin >> i & 1 else begin, None if no_end >> i & 1 else end, step)
        for i, (begin, end, step) in enumerate(zip(*given))
    )
