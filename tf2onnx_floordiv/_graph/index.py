"""An index of an ONNX graph and its bodies: who makes each value, who uses it, and its element type."""

from __future__ import annotations

import functools
from collections import ChainMap, Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .._emit.terms import INTEGERS, DType

INTEGER_DTYPES: dict[int, DType] = {helper.np_dtype_to_tensor_dtype(dtype): dtype for dtype in INTEGERS}
CONSTANTS_UNLISTED_OPSET = 9  # before it, tf2onnx lists every constant among the inputs
_OWN_DOMAINS = ("", "ai.onnx")
# It has these in ONNX's domain at every opset, and its optimizers write some of them.
_ADDED_BY_ONNX_RUNTIME = {
    "LayerNormalization",
    "SimplifiedLayerNormalization",
    "ThresholdedRelu",
    "MeanVarianceNormalization",
}
RESULT_TYPES = "result_types"  # the attribute in which a node that ONNX does not know may state them


@dataclass(eq=False, repr=False)
class Value:
    """A tensor of the graph."""

    name: str
    dtype: int = TensorProto.UNDEFINED
    producer: Node | None = None
    tensor: TensorProto | None = None  # set for a constant whose data is at hand
    consumers: list[Node] = field(default_factory=list)
    is_output: bool = False

    @property
    def array(self) -> np.ndarray[Any, Any] | None:
        return None if self.tensor is None else numpy_helper.to_array(self.tensor)

    def operands(self, *op_types: str) -> list[Value]:
        """The inputs of this value's producer if it is one of these operators, else none."""
        return self.producer.inputs if self.producer and self.producer.op_type in op_types else []

    def same_as(self, other: Value) -> bool:
        if self is other or self.tensor is None or other.tensor is None:
            return self is other
        return np.array_equal(numpy_helper.to_array(self.tensor), numpy_helper.to_array(other.tensor))


@dataclass(eq=False, repr=False)
class Node:
    """A node, linked to its values and its bodies."""

    proto: onnx.NodeProto
    op_type: str  # prefixed with its domain, unless that is the standard one
    inputs: list[Value]
    outputs: list[Value] = field(default_factory=list)
    bodies: list[Graph] = field(default_factory=list)

    @property
    def name(self) -> str:
        return str(self.proto.name or self.outputs[0].name)

    def attribute(self, name: str, default: Any = None) -> Any:
        return next((helper.get_attribute_value(a) for a in self.proto.attribute if a.name == name), default)


@dataclass(eq=False, repr=False)
class Graph:
    """The main graph, or the body of an If, Loop or Scan."""

    proto: onnx.GraphProto
    inputs: list[Value] = field(default_factory=list)
    constants: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    outputs: list[Value] = field(default_factory=list)

    def set_nodes(self, protos: list[onnx.NodeProto]) -> None:
        """Replaces the nodes with copies of these, so a body must be finished before the graph that holds it."""
        del self.proto.node[:]
        self.proto.node.extend(protos)

    def drop_constants(self, names: Collection[str]) -> None:
        for entries in (self.proto.initializer, self.proto.input):
            for position in reversed(range(len(entries))):
                if entries[position].name in names:
                    del entries[position]


class Index:
    """The graphs, nodes and values of one model.

    `fed` names the main graph's inputs that a caller may set: one that has a default is still no constant. `held` has
    the external tensors that are in memory, by location.
    """

    def __init__(
        self, graph: onnx.GraphProto, opset: int, fed: Collection[str], held: Mapping[str, TensorProto] | None = None
    ) -> None:
        self.opset, self._held = opset, held or {}
        self.graphs: list[Graph] = []  # a body before the graph that holds it
        self.nodes: list[Node] = []  # a producer before its consumers
        self.definitions: Counter[str] = Counter()
        self._node_names: set[str] = set()
        self._suffixes: Counter[str] = Counter()
        self.main = self._add_graph(graph, ChainMap(), fed)

    def fresh_name(self, stem: str) -> str:
        """A name that no node or value has, in any scope."""
        while True:
            name = f"{stem}_{self._suffixes[stem]}" if self._suffixes[stem] else stem
            self._suffixes[stem] += 1
            if name not in self._node_names and name not in self.definitions:
                self._node_names.add(name)
                return name

    def _add_graph(self, proto: onnx.GraphProto, outer: ChainMap[str, Value], fed: Collection[str] = ()) -> Graph:
        graph = Graph(proto)
        local = {i.name: Value(i.name, i.type.tensor_type.elem_type) for i in proto.input}
        scope, graph.inputs = outer.new_child(local), list(local.values())
        declared = {i.name: i.type.tensor_type.elem_type for i in (*proto.value_info, *proto.output)}
        overridable = set(local if self.opset >= CONSTANTS_UNLISTED_OPSET else fed)
        for tensor in proto.initializer:
            if tensor.name not in overridable:
                local[tensor.name] = Value(tensor.name, tensor.data_type, tensor=self._data_of(tensor))
                graph.constants.append(local[tensor.name])

        def find(name: str) -> Value:
            return local.get(name) or scope.get(name) or Value(name)

        for node_proto in proto.node:
            domain = "" if node_proto.domain in _OWN_DOMAINS else f"{node_proto.domain}."
            node = Node(node_proto, domain + node_proto.op_type, [find(name) for name in node_proto.input])
            node.bodies = [self._add_graph(a.g, scope) for a in node_proto.attribute if a.HasField("g")]
            for value in node.inputs:
                value.consumers.append(node)
            for position, name in enumerate(node_proto.output):
                node.outputs.append(Value(name, declared.get(name) or self._output_type(node, position), node))
                if name:
                    local[name] = node.outputs[-1]
            if node.op_type in ("Constant", "Identity") and node.outputs:
                node.outputs[0].tensor = node.inputs[0].tensor if node.inputs else _constant(node)
            graph.nodes.append(node)
            self.nodes.append(node)
            self._node_names.add(node_proto.name)
        graph.outputs = [find(output.name) for output in proto.output]
        for value in graph.outputs:
            value.is_output = True
        self.definitions.update(local.keys())
        self.graphs.append(graph)
        return graph

    def _data_of(self, tensor: TensorProto) -> TensorProto | None:
        return next((self._held.get(entry.value) for entry in tensor.external_data), None) or _at_hand(tensor)

    def _output_type(self, node: Node, position: int) -> int:
        """The element type of one result. ONNX's own inference would copy the weights, and each body's outer scope."""
        if node.bodies:
            body_outputs = node.bodies[0].outputs
            results = body_outputs[1:] if node.op_type == "Loop" else body_outputs  # a Loop's first is its condition
            return results[position].dtype if position < len(results) else TensorProto.UNDEFINED
        if node.op_type in ("Constant", "ConstantOfShape"):
            tensor = _constant(node)
            return tensor.data_type if tensor else TensorProto.UNDEFINED
        fixed, sources = _type_rule(node.op_type, self.opset, position)
        if not sources:
            stated = node.attribute(RESULT_TYPES)
            return int(stated[position] if stated else fixed or node.attribute("to") or node.attribute("dtype") or 0)
        for i in sources:
            if i < len(node.inputs) and node.inputs[i].dtype:
                return node.inputs[i].dtype
        return TensorProto.UNDEFINED


def _schema(op_type: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        return onnx.defs.get_schema(op_type, opset)
    except onnx.defs.SchemaError:
        return None


@functools.cache
def _type_rule(op_type: str, opset: int, position: int) -> tuple[int, list[int]]:
    """An output's type where its schema allows only one, and the inputs whose type it shares."""
    if not (schema := _schema(op_type, opset)):
        return TensorProto.UNDEFINED, []
    output = schema.outputs[min(position, len(schema.outputs) - 1)]
    fixed = {"tensor(int64)": TensorProto.INT64, "tensor(bool)": TensorProto.BOOL}.get("".join(output.types), 0)
    return fixed, [] if fixed else [i for i, formal in enumerate(schema.inputs) if formal.type_str == output.type_str]


def _constant(node: Node) -> TensorProto | None:
    integers = node.attribute("value_int", node.attribute("value_ints"))
    if integers is not None:
        return numpy_helper.from_array(np.array(integers, np.int64))
    tensor = node.attribute("value")
    return _at_hand(tensor) if isinstance(tensor, TensorProto) else None


def _at_hand(tensor: TensorProto) -> TensorProto | None:
    return None if tensor.data_location == TensorProto.EXTERNAL else tensor


class RemainderParts(NamedTuple):
    """The Div of a - a / b * b, and its a."""

    div: Node
    dividend: Value


def remainder_parts(product: Value) -> RemainderParts | None:
    """For the (a / b) * b in a remainder: its Div, and a."""
    factors = product.operands("Mul")
    for quotient, other in zip(factors, reversed(factors)):
        operands = quotient.operands("Div")
        if quotient.producer and operands and operands[1].same_as(other):
            return RemainderParts(quotient.producer, operands[0])
    return None


def foreign_operators(index: Index) -> list[str]:
    """The operators that claim ONNX's own domain, which lacks them at the model's opset."""
    op_types = {node.op_type for node in index.nodes if node.proto.domain in _OWN_DOMAINS}
    return sorted(op_type for op_type in op_types if is_foreign(op_type, index.opset))


def is_foreign(op_type: str, opset: int) -> bool:
    return op_type not in _ADDED_BY_ONNX_RUNTIME and not _schema(op_type, opset)
