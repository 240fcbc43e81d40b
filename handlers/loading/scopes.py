"""Follows a tensor of a GraphDef through its loops and branches."""

from __future__ import annotations

import functools
import graphlib
from collections.abc import Iterator
from typing import Any, NamedTuple

LOOPS, BRANCHES = ("While", "StatelessWhile"), ("If", "StatelessIf", "Case", "StatelessCase")
CALLS = ("PartitionedCall", "StatefulPartitionedCall")
_FORWARDING = (
    "Identity",
    "Enter",
    "Exit",
    "Switch",
    "Merge",
    "NextIteration",
    "Assign",
)  # each output is the first input


class Source(NamedTuple):
    """A node, and the scope that holds it."""

    scope: Scope
    node: Any


class Scope:
    """The main graph, or a function as one node calls it."""

    def __init__(self, library: dict[str, Any], nodes: Any, function: Any = None, caller: Source | None = None) -> None:
        self.function, self.caller, self.entries = function, caller, nodes
        self.nodes = {node.name: node for node in nodes}
        self.arguments = [argument.name for argument in function.signature.input_arg] if function else []
        self.results = [function.ret[result.name] for result in function.signature.output_arg] if function else []
        self._library = library

    @functools.cached_property
    def called(self) -> dict[str, list[Scope]]:
        """By node, the scopes of the functions that it calls."""
        callers, library = (x for x in self.entries if x.op in (*LOOPS, *BRANCHES, *CALLS)), self._library
        return {
            node.name: [Scope(library, library[x].node_def, library[x], Source(self, node)) for x in functions_of(node)]
            for node in callers
        }

    @functools.cached_property
    def in_order(self) -> list[Any]:
        """The nodes, each after those that it waits for. TensorFlow 1's loops are cut at their ends."""
        edges = {x.name: map(node_of, x.input) for x in self.entries if x.op != "NextIteration"}
        return [self.nodes[name] for name in graphlib.TopologicalSorter(edges).static_order() if name in self.nodes]

    def passes_on(self, position: int) -> bool:
        """Whether this function returns an argument as it is."""
        result = self.results[position]
        while result not in self.arguments and (node := self.nodes[node_of(result)]).op == "Identity":
            result = node.input[0]
        return bool(result == self.arguments[position])

    @classmethod
    def of(cls, graph_def: Any) -> Scope:
        return cls({function.signature.name: function for function in graph_def.library.function}, graph_def.node)

    @classmethod
    def each_once(cls, graph_def: Any) -> Iterator[Source]:
        """Each node of a GraphDef and its functions, in a scope that knows no callers."""
        library = {function.signature.name: function for function in graph_def.library.function}
        for scope in (cls(library, graph_def.node), *(cls(library, x.node_def, x) for x in library.values())):
            yield from (Source(scope, node) for node in scope.entries)

    def walk(self) -> Iterator[Source]:
        """Each node of this scope and of those within it."""
        for node in list(self.nodes.values()):
            yield Source(self, node)
            for inner in self.called.get(node.name, ()):
                yield from inner.walk()

    def operand(self, argument: str) -> str:
        """The caller's input that an argument stands for."""
        assert self.caller
        return str(self.caller.node.input[self.arguments.index(argument) + (self.caller.node.op in BRANCHES)])

    def origin(self, handle: str) -> Any:
        """The node that makes a variable's or a table's handle, which no loop changes."""
        if self.caller and handle in self.arguments:
            return self.caller.scope.origin(self.operand(handle))
        node = self.nodes[node_of(handle)]
        if node.op in (*LOOPS, "IdentityN"):
            return self.origin(node.input[position_of(handle)])
        return self.origin(node.input[0]) if node.op in _FORWARDING else node

    def become(self, node: Any, op: str, inputs: list[str], result: str = "output", **attributes: Any) -> None:
        """Changes a node's op. In a function, a reader names the result, and each op has its own word for that."""
        controls = [name for name in node.input if name.startswith("^")]
        node.op, node.input[:] = op, [*inputs, *controls]
        node.ClearField("attr")
        node.ClearField("experimental_type")
        for name, value in attributes.items():
            node.attr[name].MergeFrom(value)
        if self.function:
            prefix, renamed = f"{node.name}:", f"{node.name}:{result}:0"
            for reader in self.entries:
                reader.input[:] = [renamed if name.startswith(prefix) else name for name in reader.input]
            self.function.ret.update({key: renamed for key, x in self.function.ret.items() if x.startswith(prefix)})


def functions_of(node: Any) -> list[str]:
    values = (node.attr[name] for name in sorted(node.attr))
    return [function.name for value in values for function in (value.func, *value.list.func) if function.name]


def node_of(tensor: str) -> str:
    return tensor.lstrip("^").partition(":")[0]


def position_of(tensor: str) -> int:
    return int(tensor.rpartition(":")[2]) if ":" in tensor else 0
