"""Replaces the nodes that stand for exact divisions with their recipes. Export and repair both end here."""

from __future__ import annotations

import onnx
from onnx import helper

from ._about import Error
from ._bounds import Bounds
from ._emitter import Constants, Expression, GraphEmitter
from ._graph import INTEGERS, Index, Node, Value
from ._recipes import KINDS, IntegerDivision, Interval, keep_cast, truncate_floats

_CONSTANT, _SIZE, _DATA = range(3)


def lower(index: Index) -> None:
    """Rewrite the indexed graph in place, which leaves the index stale."""
    divisions = [node for node in index.nodes if node.op_type in KINDS]
    if not divisions:
        return
    bounds, constants = Bounds(index), Constants(index)
    hidden = _open_to_fusion(index, bounds, divisions)
    hidden |= {tuple(node.inputs) for node in divisions if node.attribute("hide_dividend")}

    def build(op: GraphEmitter, node: Node) -> Expression:
        kind, code = KINDS[node.op_type], node.attribute("dtype")
        dtype = helper.tensor_dtype_to_np_dtype(code)
        a, b = (op.operand(value, dtype) for value in node.inputs)
        if code not in INTEGERS:
            try:
                return truncate_floats(op, kind, a, b, dtype, index.opset)
            except Error as error:
                raise Error(f"node {node.name!r}: {error}") from None
        if dtype.itemsize < 4:
            a, b = (
                keep_cast(op, x) if _may_have_wrapped(value, bounds) else x for x, value in zip((a, b), node.inputs)
            )
        dividend, divisor = (bounds.of(value, code) for value in node.inputs)
        cast_follows = any(user.op_type in ("Cast", "Identity", *KINDS) for user in node.outputs[0].consumers)
        recipe = IntegerDivision(op, dtype, index.opset, dividend, divisor, tuple(node.inputs) in hidden, cast_follows)
        return recipe.emit(kind, a, b)

    for graph in index.graphs:
        op = GraphEmitter(index, constants)
        # Every result takes its name first, since one division's result may be a step of another's.
        results = {n: op.claim(build(op, n), n.outputs[0].name) for n in graph.nodes if n.op_type in KINDS}
        protos: list[onnx.NodeProto] = []
        for node in graph.nodes:
            if node in results:
                op.write(results[node], node.name, protos)
            else:
                protos.append(node.proto)
        if results:
            graph.set_nodes(protos)


def _may_have_wrapped(value: Value, bounds: Bounds) -> bool:
    """Whether a Cast made this integer from one that may not have fitted."""
    sources = [source for source in value.operands("Cast") if source.dtype in INTEGERS]
    return any(not Interval.of_type(INTEGERS[value.dtype]).holds(*bounds.of(x, x.dtype)) for x in sources)


def _open_to_fusion(index: Index, bounds: Bounds, divisions: list[Node]) -> set[tuple[Value, ...]]:
    """The operands at risk from ONNX Runtime's DivMulFusion, which turns an integer `1 / n * k` into `k / n`.

    The 1 need not be a constant yet: a size becomes one once an optimizer sees a fixed shape.
    """
    origin = {value: _CONSTANT for graph in index.graphs for value in graph.constants}
    for node in index.nodes:
        level = max((origin.get(value, _DATA) for value in node.inputs if value.name), default=_CONSTANT)
        origin.update(dict.fromkeys(node.outputs, min(level, _SIZE) if node.op_type in ("Shape", "Size") else level))
    has_fixed_one = any(d.dim_value == 1 for i in index.main.proto.input for d in i.type.tensor_type.shape.dim)

    def is_open(node: Node) -> bool:
        (a, b), code = node.inputs, node.attribute("dtype")
        if code not in INTEGERS or b.tensor is not None or not bounds.of(a, code).holds(1):
            return False
        if origin.get(a) != _SIZE:
            return origin.get(a) == _CONSTANT
        users = {user.op_type for user in node.outputs[0].consumers}
        multiplied = KINDS[node.op_type].is_remainder or bool(users & {"Mul", "Cast", "Identity"})
        return multiplied and (has_fixed_one or origin.get(b, _DATA) == _DATA)

    return {tuple(node.inputs) for node in divisions if is_open(node)}
