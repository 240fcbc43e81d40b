"""Marks the sums, products, powers and means for which ONNX Runtime's own operator may not give TensorFlow's answer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Callable, NamedTuple

from onnx import NodeProto, TensorProto, helper

from .._emit.intervals import MAX_ELEMENTS
from .._graph.index import Index, Node
from .bounds import Bounds
from .marks import describing
from .precautions import Precautions, Source

# Below this, a result neither wraps nor is rounded.
_EXACT: dict[int, int] = {TensorProto.INT32: 2**31, TensorProto.INT64: 2**53}
_MARKS = {
    "ReduceSum": "ExactWrappingSum",
    "ReduceMean": "ExactWrappingMean",
    "ReduceProd": "ExactWrappingProduct",
    "Pow": "ExactWrappingPower",
}
_MANY_FACTORS = 64  # so many overflow, unless each is -1, 0 or 1


class Reduction(NamedTuple):
    """What TensorFlow knew of the operand."""

    rank: int
    count: int  # type: ignore[assignment]  # of the elements that give one result, or -1 if that is open


def mark_overflows(index: Index, told: Mapping[str, Reduction], admit: Callable[[Node], bool]) -> bool:
    """`told` has the nodes that stand for TensorFlow's own ops, by name. Returns whether any has changed."""
    nodes = [node for node in index.nodes if node.name in told and node.op_type in _MARKS]
    if not nodes:
        return False
    bounds = Bounds(index)
    precautions, means = Precautions(index, bounds), dict[Node, list[NodeProto]]()
    for node in nodes:
        if node.op_type == "ReduceMean" and node.inputs[0].dtype not in _EXACT:
            means |= {node: _with_nan(node, index)} if admit(node) else {}
        elif precautions.source(node.outputs[0]) > Source.SIZES and _may_overflow(node, told[node.name].count, bounds):
            _mark(node, told[node.name], admit)
    for graph in index.graphs if means else ():
        graph.set_nodes([proto for node in graph.nodes for proto in (node.proto, *means.get(node, ()))])
    return True


def _may_overflow(node: Node, count: int, bounds: Bounds) -> bool:
    if (code := node.inputs[0].dtype) not in _EXACT:
        return False
    if count == 0 and node.op_type != "Pow":  # ONNX Runtime 1.14 reduces nothing to nothing
        return True
    largest, count = max(map(abs, bounds.of(node.inputs[0], code))), count if count >= 0 else MAX_ELEMENTS
    if node.op_type in ("ReduceSum", "ReduceMean"):
        return largest * count >= _EXACT[code]
    factors = bounds.of(node.inputs[1], code).high if node.op_type == "Pow" else count
    return bool(largest ** min(max(factors, 0), _MANY_FACTORS) >= _EXACT[code])


def _mark(node: Node, told: Reduction, admit: Callable[[Node], bool]) -> None:
    proto, attributes = node.proto, {}
    if node.op_type != "Pow":
        listed = node.inputs[1].array if node.inputs[1:] else node.attribute("axes", range(told.rank))
        if listed is None or not len(listed):
            return
        axes = sorted({int(axis) % told.rank for axis in listed}, reverse=True)
        attributes = {"axes": axes, "keepdims": node.attribute("keepdims", 1), **told._asdict()}
    if admit(node):
        code = node.inputs[0].dtype
        del proto.input[1 if attributes else 2 :], proto.attribute[:]
        proto.op_type = _MARKS[node.op_type]
        proto.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        proto.attribute.extend(describing([code] * len(proto.input), [code]))


def _with_nan(mean: Node, index: Index) -> list[NodeProto]:
    (result,), code = mean.proto.output, mean.inputs[0].dtype
    mean.proto.output[0] = index.fresh_name(result)
    operands = [mean.proto.output[0], mean.inputs[0].name]
    mark = helper.make_node("ExactNanIfEmpty", operands, [result], index.fresh_name(mean.name))
    mark.attribute.extend(describing([code] * 2, [code]))
    return [mark]
