"""Replaces marks with their recipes. Export and repair both end here."""

from __future__ import annotations

from collections.abc import Sequence

import onnx
from onnx import helper

from .._graph.index import Graph, Index, Node, Value
from .._ops.table import BY_MARK
from .._ops.tape import Term, Use
from .bounds import Bounds
from .marks import HIDE_DIVIDEND, operand_types
from .precautions import Precautions, cast_follows
from .writer import Constants, Writer


def lower(index: Index) -> None:
    """Rewrite the indexed graph in place, which leaves the index stale."""
    if any(node.op_type in BY_MARK for node in index.nodes):
        lowering = _Lowering(index)
        for graph in index.graphs:
            lowering.rewrite(graph)


class _Lowering:
    def __init__(self, index: Index) -> None:
        self._index = index
        self._bounds = Bounds(index)
        self._constants = Constants(index)
        self._precautions = Precautions(index, self._bounds)
        # By operands, so that a quotient and a remainder still share their Div.
        self._hidden = {tuple(node.inputs) for node in index.nodes if self._must_hide_dividend(node)}

    def rewrite(self, graph: Graph) -> None:
        writer = Writer(self._index, self._constants)
        # Every result takes its name first, since one operation's result may be a step of another's.
        results = {
            node: [writer.claim(term, value.name) for term, value in zip(self._build(writer, node), node.outputs)]
            for node in graph.nodes
            if node.op_type in BY_MARK
        }
        if not results:
            return
        protos: list[onnx.NodeProto] = []
        for node in graph.nodes:
            if node not in results:
                protos.append(node.proto)
            for term in results.get(node, ()):
                writer.write(term, node.name, protos)
        graph.set_nodes(protos)

    def _must_hide_dividend(self, node: Node) -> bool:
        operation = BY_MARK.get(node.op_type)
        if not (operation and operation.divides):
            return False
        is_remainder = operation.divides == "remainder"
        return bool(node.attribute(HIDE_DIVIDEND)) or self._precautions.open_to_fusion(node, is_remainder)

    def _build(self, writer: Writer, mark: Node) -> Sequence[Term]:
        operation = BY_MARK[mark.op_type]
        operands = [self._operand(writer, value, code) for value, code in zip(mark.inputs, operand_types(mark))]
        attributes = {name: mark.attribute(name) for name in operation.attributes}
        use = Use(attributes, tuple(mark.inputs) in self._hidden, cast_follows(mark))
        results = operation.recipe(writer.tape, use, *operands)
        return [results] if isinstance(results, Term) else results

    def _operand(self, writer: Writer, value: Value, code: int) -> Term:
        term = writer.operand(value, helper.tensor_dtype_to_np_dtype(code), self._bounds.known(value))
        return writer.tape.keep_cast(term) if self._precautions.may_have_wrapped(value) else term
