"""Finds the state that a function changes and that its outputs depend on. A file keeps only today's value."""

from collections.abc import Iterator
from typing import Any

from .faults import Fault

_WRITES = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "LookupTableInsert", "LookupTableRemove")
_PROBLEM = "an output depends on the state that it changes, which a file cannot keep"
_CURE = "pass the state in and out as tensors, or call the layer with training=False and stateful=False"


def changed_state(graph_def: Any, outputs: list[str]) -> Iterator[Fault]:
    """The writes, in a graph whose calls are inlined."""
    nodes = {node.name: node for node in graph_def.node}
    writes = [node for node in nodes.values() if node.op.startswith(_WRITES)]
    read, pending = set(), list(map(_node_of, outputs)) if writes else []
    while pending:
        if (name := pending.pop()) not in read and name in nodes:
            read.add(name)
            pending += (_node_of(source) for source in nodes[name].input if not source.startswith("^"))
    for write in writes:
        state = nodes[_node_of(write.input[0])]
        while state.op == "Identity":
            state = nodes[_node_of(state.input[0])]
        if state.name in read:
            yield Fault(write.op, write.name, _PROBLEM, _CURE)


def _node_of(tensor: str) -> str:
    return tensor.partition(":")[0]
