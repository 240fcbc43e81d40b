"""Leads the operands of a division out of a model, also from inside a branch or a loop."""

from __future__ import annotations

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .._about import NAME

_PREFIX = f"{NAME}/tap"


def add_tap(model: onnx.ModelProto, result: str, is_float: bool) -> bool:
    """A last output that lists each pair of operands of the node that gives `result`. False if there is no way out."""
    dtype = np.dtype(np.float64 if is_float else np.int64)
    tap = _Tap(result, helper.np_dtype_to_tensor_dtype(dtype))
    if not (pairs := tap.within(model.graph)):
        return False
    constants = {"none": np.empty((0, 2), dtype), "column": np.array([-1, 1], np.int64)}
    model.graph.initializer.extend(numpy_helper.from_array(x, f"{_PREFIX}/{name}") for name, x in constants.items())
    model.graph.output.append(tap.declared(pairs))
    return True


class _Tap:
    """Adds the nodes that collect one division's operands."""

    def __init__(self, result: str, code: int) -> None:
        self._result, self._code, self._count = result, code, 0

    def declared(self, name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, self._code, [None, 2])

    def within(self, graph: onnx.GraphProto) -> str | None:
        """The name in this graph of the pairs, if the node is in it or in one of its bodies."""
        for node in graph.node:
            if self._result in node.output:
                return self._pairs(graph, *node.input)
            bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
            for body in bodies if node.op_type in ("If", "Loop") else ():
                if inner := self.within(body):
                    if node.op_type == "Loop":
                        return self._carried(node, body, inner)
                    for branch in bodies:
                        name = inner if branch is body else self._add(branch, "Identity", f"{_PREFIX}/none")
                        branch.output.append(self.declared(name))
                    node.output.append(self._fresh())
                    return str(node.output[-1])
        return None

    def _pairs(self, graph: onnx.GraphProto, *operands: str) -> str:
        a, b = (self._add(graph, "Cast", operand, to=self._code) for operand in operands)
        broadcast = (self._add(graph, "Add", x, self._add(graph, "Sub", y, y)) for x, y in ((a, b), (b, a)))
        columns = (self._add(graph, "Reshape", x, f"{_PREFIX}/column") for x in broadcast)
        return self._add(graph, "Concat", *columns, axis=1)

    def _carried(self, loop: onnx.NodeProto, body: onnx.GraphProto, inner: str) -> str:
        """One more variable of the loop, which grows in each round."""
        position, so_far, result = len(loop.input) - 2, self._fresh(), self._fresh()
        loop.input.append(f"{_PREFIX}/none")
        body.input.append(self.declared(so_far))
        body.output.insert(position + 1, self.declared(self._add(body, "Concat", so_far, inner, axis=0)))
        loop.output.insert(position, result)
        return result

    def _add(self, graph: onnx.GraphProto, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = self._fresh()
        graph.node.append(helper.make_node(op_type, inputs, [name], name, **attributes))
        return name

    def _fresh(self) -> str:
        self._count += 1
        return f"{_PREFIX}_{self._count}"
