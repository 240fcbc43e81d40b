"""Replaces marks with their recipes. Export and repair both end here."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

import onnx

from .._emit.registry import DivisionContext, Hints, NodeContext
from .._emit.tape import Tape
from .._emit.terms import Linear, Term
from .._graph.index import INTEGER_DTYPES, Graph, Index, Node
from .._ops import BY_MARK
from .bounds import Bounds
from .layouts import Layouts
from .marks import TRANSPOSED, recorded_shapes, result_types
from .operands import ARITHMETIC, Operands
from .precautions import Precautions, Source, cast_follows
from .writer import INFIX, Constants, Writer


def lower(index: Index) -> None:
    """Rewrite the indexed graph in place, which leaves the index stale."""
    marked = [graph for graph in index.graphs if any(node.op_type in BY_MARK for node in graph.nodes)]
    if marked:
        lowering = _Lowering(index)
        for graph in marked:
            lowering.rewrite(graph)


class _Lowering:
    """What the graphs of one model share while their marks are replaced."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._bounds = Bounds(index)
        self._constants = Constants(index)
        self._layouts = Layouts(index)
        self._precautions = Precautions(index, self._bounds)
        # By operands, so that a quotient and a remainder still share their Div.
        self._may_fuse = {tuple(node.inputs) for node in index.nodes if self._is_open_to_fusion(node)}

    def rewrite(self, graph: Graph) -> None:
        operands = Operands(Tape(self._index.opset), self._bounds, graph.nodes)
        writer = Writer(self._index, self._constants, operands)
        results: dict[Node, list[Term]] = {}
        for node in graph.nodes:
            is_mark = node.op_type in BY_MARK
            if terms := self._build(operands, node) if is_mark else _merge(operands, node, results):
                # Every result takes its name first, since one operation's result may be a step of another's.
                results[node] = [writer.claim(term, value.name) for term, value in zip(terms, node.outputs)]
                operands.learn(node.outputs[0], terms[0])
        protos: list[onnx.NodeProto] = []
        for node in graph.nodes:
            if node not in results:
                protos.append(node.proto)
            for term in results.get(node, ()):
                writer.write(term, node.name, protos)
        graph.set_nodes(_without_unused_arithmetic(protos, graph))

    def _is_open_to_fusion(self, node: Node) -> bool:
        divides = BY_MARK[node.op_type].divides if node.op_type in BY_MARK else ""
        return bool(divides) and self._precautions.open_to_fusion(node, is_remainder=divides == "remainder")

    def _build(self, operands: Operands, mark: Node) -> Sequence[Term]:
        return BY_MARK[mark.op_type].results(operands.tape, self._context(mark), operands.of_mark(mark))

    def _context(self, mark: Node) -> NodeContext:
        operation, shapes = BY_MARK[mark.op_type], recorded_shapes(mark)
        source = self._precautions.source(mark.outputs[0])
        return NodeContext(
            attributes={name: mark.attribute(name) for name in operation.attributes},
            ranks=[None if shape is None else len(shape) for shape in shapes],
            result_types=result_types(mark),
            cast_follows=cast_follows(mark),
            same_shape=self._layouts.same_shape(mark),
            hints=Hints(shapes, self._layouts.permutation(mark)),
            division=DivisionContext(
                of_sizes=source <= Source.SIZES,
                of_constants=source == Source.CONSTANTS,
                is_strided_length=operation.divides == "quotient" and self._precautions.is_strided_length(mark),
                may_fuse=tuple(mark.inputs) in self._may_fuse,
                transposed=bool(mark.attribute(TRANSPOSED)),
            ),
        )


def _merge(operands: Operands, node: Node, replaced: Container[Node | None]) -> Sequence[Term]:
    """A recipe's last sum and the constant or negation that follows it, as one sum, if that saves a node."""
    variables = [value for value in node.inputs if value.tensor is None]
    if len(variables) != 1 or variables[0].producer not in replaced or not (merged := operands.sum_of(node)):
        return ()
    source, dtype = variables[0], INTEGER_DTYPES[node.outputs[0].dtype]
    is_sole_reader = len(source.consumers) == 1 and not source.is_output
    saved = Linear.of(operands.term(source, dtype)).cost if is_sole_reader else 0
    return [operands.tape.sum(merged, dtype)] if merged.cost <= saved else ()


def _without_unused_arithmetic(protos: list[onnx.NodeProto], graph: Graph) -> list[onnx.NodeProto]:
    """Drop the steps that a merged sum has replaced."""
    own = set(graph.nodes)
    values = (value for node in graph.nodes for value in node.outputs)
    needed = {value.name for value in values if value.is_output or not own.issuperset(value.consumers)}
    kept = []
    for proto in reversed(protos):
        if needed.intersection(proto.output) or not (proto.op_type in ARITHMETIC or INFIX in proto.name):
            kept.append(proto)
            needed.update(_names_read(proto))
    return kept[::-1]


def _names_read(proto: onnx.NodeProto) -> Iterator[str]:
    yield from proto.input
    yield from (name for attribute in proto.attribute for node in attribute.g.node for name in node.input)
