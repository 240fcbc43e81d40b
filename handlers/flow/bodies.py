"""Reads and changes Loop and If nodes and their bodies. A name stands for one value in the whole model."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto
from tf2onnx import utils


def add(g: Any, op_type: str, inputs: Sequence[str], code: int, shape: Any, /, **attributes: Any) -> str:
    """A new node of ONNX's, with a result of this type and shape."""
    return str(g.make_node(op_type, list(inputs), attributes, shapes=[shape], dtypes=[code]).output[0])


def add_like(g: Any, op_type: str, inputs: Sequence[str], like: str) -> str:
    return add(g, op_type, inputs, g.get_dtype(like), g.get_shape(like))


def add_constant(g: Any, value: Any, dtype: Any = None) -> str:
    array = np.asarray(value, dtype or (np.int64 if type(value) in (int, list) else None))
    return str(g.make_const(utils.make_name("const"), array).output[0])


def add_input(g: Any, code: int, shape: Any) -> str:
    return add(g, "Placeholder", [], code, shape)


def length_of(g: Any, name: str) -> str:
    shape = add(g, "Shape", [name], TensorProto.INT64, [g.get_rank(name) or -1])
    return add(g, "Gather", [shape, add_constant(g, 0)], TensorProto.INT64, [])


def new_name() -> str:
    return f"{utils.make_name('result')}:0"


def as_output(g: Any, name: str) -> str:
    """A copy. A body may return neither a value from outside, nor one value twice."""
    return add_like(g, "Identity", [name], name)


def forward(g: Any, node: Any, name: str) -> None:
    """Makes a node with one result a copy of this value."""
    node.type = "Identity"
    node.attr.clear()
    g.replace_inputs(node, [name])


def origin(g: Any, name: str) -> str:
    """The value that this one is a copy of."""
    while (node := g.get_node_by_output(name)).type == "Identity":
        name = node.input[0]
    return name


def maker(g: Any, name: str) -> Any:
    return g.get_node_by_output(origin(g, name))


def number(g: Any, name: str) -> Any:
    """The value of a constant scalar, or None."""
    node = maker(g, name)
    return node.get_tensor_value() if node.is_const() and not node.attr["value"].t.dims else None


def bodies_of(node: Any) -> list[Any]:
    return list((node.get_body_graphs() or {}).values())


def graphs_within(g: Any) -> Iterator[Any]:
    """A Graph and all its bodies, each after the Graph that holds it."""
    yield g
    for bodies in list(g.contained_graphs.values()):
        for body in bodies.values():
            yield from graphs_within(body)


def outermost(nodes: Sequence[Any]) -> list[Any]:
    """The Graphs that hold these nodes, or their bodies, and that no other holds."""
    graphs = [node.graph for node in nodes]
    for g in graphs:
        graphs += [g.parent_graph] * (g.parent_graph is not None)
    return [g for g in dict.fromkeys(graphs) if g.parent_graph is None]


def nodes_within(g: Any, *op_types: str) -> list[Any]:
    return [node for part in graphs_within(g) for node in part.get_nodes() if not op_types or node.type in op_types]


def set_results(node: Any, results: dict[str, tuple[int, Any]]) -> None:
    """Gives a node these results, each with its type and its shape. One that it loses may be defined anew."""
    node.output = list(results)
    for name, (code, shape) in results.items():
        node.graph.set_dtype(name, code)
        node.graph.set_shape(name, shape)


def results_of(node: Any) -> dict[str, tuple[int, Any]]:
    return dict(zip(node.output, zip(node.output_dtypes, node.output_shapes)))


def define(g: Any, results: dict[str, tuple[int, Any]], values: Iterable[str]) -> None:
    """Makes these results copies of the values."""
    for (name, (code, shape)), value in zip(results.items(), values):
        g.make_node("Identity", [value], outputs=[name], shapes=[shape], dtypes=[code])


def add_result(branching: Any, values: Sequence[str], shape: Any) -> str:
    """A further result of an If, from one value for each branch."""
    for branch, value in zip(branches := bodies_of(branching), values):
        branch.outputs.append(as_output(branch, value))
    name = new_name()
    set_results(branching, results_of(branching) | {name: (branches[0].get_dtype(values[0]), shape)})
    return name


def keep_results(branching: Any, kept: Sequence[str]) -> None:
    results = results_of(branching)
    for branch in bodies_of(branching):
        branch.outputs = [value for value, name in zip(branch.outputs, results) if name in kept]
    set_results(branching, {name: described for name, described in results.items() if name in kept})


class Variable(NamedTuple):
    """The four names of what a Loop carries from round to round."""

    first: str  # before the Loop
    current: str  # in the body
    following: str  # at the end of the body
    last: str  # after the Loop


class Stack(NamedTuple):
    """What a Loop collects."""

    row: str  # in the body
    rows: str  # after the Loop


class Loop:
    """A view of a Loop node."""

    def __init__(self, node: Any) -> None:
        self.node, self.graph, (self.body,) = node, node.graph, bodies_of(node)

    @classmethod
    def make(cls, g: Any, name: str, body: Any, start: str, goes_on: str) -> Loop:
        """A Loop without variables. `start` tells whether there is a first round, and `goes_on` whether a next."""
        counted = add_input(body, TensorProto.INT64, []), add_input(body, TensorProto.BOOL, [])
        body.inputs = list(map(body.get_node_by_output, counted))
        node = g.make_node("Loop", ["", start], name=name, outputs=[], infer_shape_dtype=False, branches={"body": body})
        body.outputs = [as_output(body, goes_on or counted[1])]
        return cls(node)

    @property
    def variables(self) -> list[Variable]:
        node, body = self.node, self.body
        return list(map(Variable, node.input[2:], body.input_names[2:], body.outputs[1:], node.output))

    @property
    def stacks(self) -> list[Stack]:
        count = len(self.node.input) - 2
        return list(map(Stack, self.body.outputs[1 + count :], self.node.output[count:]))

    def arrange(self, variables: Sequence[Variable], stacks: Sequence[Stack] = ()) -> None:
        """Has the Loop carry and collect just these."""
        body = self.body
        self.graph.replace_inputs(self.node, [*self.node.input[:2], *(x.first for x in variables)])
        body.inputs = [*body.inputs[:2], *(body.get_node_by_output(x.current) for x in variables)]
        body.outputs = [body.outputs[0], *(x.following for x in variables), *(x.row for x in stacks)]
        carried = {x.last: (body.get_dtype(x.current), body.get_shape(x.current)) for x in variables}
        shapes = ((x, body.get_shape(x.row)) for x in stacks)
        stacked = {x.rows: (body.get_dtype(x.row), None if shape is None else [-1, *shape]) for x, shape in shapes}
        known = results_of(self.node)
        set_results(self.node, {name: known.get(name, described) for name, described in (carried | stacked).items()})

    def carry(self, first: str, current: str, following: str) -> str:
        """Adds a variable, and returns its last value."""
        variable = Variable(first, current, as_output(self.body, following), new_name())
        self.arrange([*self.variables, variable], self.stacks)
        return variable.last

    def collect(self, row: str) -> str:
        stack = Stack(as_output(self.body, row), new_name())
        self.arrange(self.variables, [*self.stacks, stack])
        return stack.rows

    def replace(self, dropped: Variable | Stack, value: str) -> None:
        """What follows the Loop gets this value in place of one of its results."""
        result = {dropped[-1]: results_of(self.node)[dropped[-1]]}
        self.arrange([x for x in self.variables if x != dropped], [x for x in self.stacks if x != dropped])
        define(self.graph, result, [value])
