"""Gives a model two more inputs, which say of each division whether it is mended, and whether it is watched.

So one model serves every experiment. A last output lists the operands of the division that is watched.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from .._about import NAME
from .._emit.registry import Operation
from .._graph.index import Graph, Index, Node
from .mending import as_mark

MENDED, WATCHED = f"{NAME}/mended", f"{NAME}/watched"
_NONE, _COLUMN = f"{NAME}/none", f"{NAME}/column"
_Nodes = list[onnx.NodeProto]


class Switches:
    """Rewrites one model, and leaves marks in it. Divisions are numbered as given, and operands cast to `wide`."""

    def __init__(self, index: Index, divisions: Mapping[Node, Operation], wide: int) -> None:
        self._index, self._wide, main = index, wide, index.main.proto
        self._switched = {node.outputs[0]: (i, node, divisions[node]) for i, node in enumerate(divisions)}
        self._pairs: dict[Graph, str] = {}
        for graph in index.graphs:
            self._rewrite(graph)
        constants = {_NONE: np.empty((0, 2), helper.tensor_dtype_to_np_dtype(wide)), _COLUMN: np.array([-1, 1], "i8")}
        main.initializer.extend(numpy_helper.from_array(x, name) for name, x in constants.items())
        main.input.extend(helper.make_tensor_value_info(name, TensorProto.BOOL, [None]) for name in (MENDED, WATCHED))
        main.output.append(self._declared(self._pairs[index.main]))

    def _rewrite(self, graph: Graph) -> None:
        nodes, pairs = _Nodes(), []
        for node in graph.nodes:
            if node.outputs and node.outputs[0] in self._switched:
                pairs.append(self._switch(nodes, *self._switched[node.outputs[0]]))
                continue
            if node.op_type in ("If", "Loop") and any(body in self._pairs for body in node.bodies):
                pairs.append(self._lead_out(node))
            nodes.append(node.proto)
        if pairs or graph is self._index.main:
            self._pairs[graph] = self._add(nodes, "Concat", _NONE, *pairs, axis=0)
            graph.set_nodes(nodes)

    def _switch(self, nodes: _Nodes, number: int, division: Node, operation: Operation) -> str:
        result, own, listing, nothing = division.outputs[0], _Nodes(), _Nodes(), _Nodes()
        position = self._add(nodes, "Constant", value=numpy_helper.from_array(np.array(number, np.int64)))

        def choose(switch: str, code: int, *branches: _Nodes) -> str:
            outputs = ([helper.make_tensor_value_info(steps[-1].output[0], code, None)] for steps in branches)
            taken, other = (helper.make_graph(steps, "branch", [], ends) for steps, ends in zip(branches, outputs))
            condition = self._add(nodes, "Gather", switch, position)
            return self._add(nodes, "If", condition, then_branch=taken, else_branch=other)

        self._add(own, division.proto.op_type, *division.proto.input)
        choose(MENDED, result.dtype, [as_mark(division, operation, self._index.fresh_name(NAME))], own)
        nodes[-1].output[0] = result.name
        a, b = (self._add(listing, "Cast", operand.name, to=self._wide) for operand in division.inputs)
        broadcast = (self._add(listing, "Add", x, self._add(listing, "Sub", y, y)) for x, y in ((a, b), (b, a)))
        self._add(listing, "Concat", *(self._add(listing, "Reshape", x, _COLUMN) for x in broadcast), axis=1)
        self._add(nothing, "Identity", _NONE)
        return choose(WATCHED, self._wide, listing, nothing)

    def _lead_out(self, node: Node) -> str:
        """One more result of an If, or one more variable of a Loop, which grows in each round."""
        position, so_far = len(node.proto.output), []
        if node.op_type == "Loop":
            position, so_far = len(node.proto.input) - 2, [self._index.fresh_name(NAME)]
            node.proto.input.append(_NONE)
        for body in node.bodies:
            body.proto.input.extend(map(self._declared, so_far))
            listed = self._add(body.proto.node, "Concat", *so_far, self._pairs.get(body, _NONE), axis=0)
            body.proto.output.insert(position + len(so_far), self._declared(listed))
        node.proto.output.insert(position, self._index.fresh_name(NAME))
        return str(node.proto.output[position])

    def _declared(self, name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, self._wide, [None, 2])

    def _add(self, nodes: Any, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = self._index.fresh_name(NAME)
        nodes.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name
