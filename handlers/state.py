"""Finds the state that a function changes and that its outputs depend on. A file keeps only today's value."""

import re
from collections.abc import Iterator
from typing import Any

from .._about import Refusal
from .faults import Fault

_WRITES = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "LookupTableInsert", "LookupTableRemove")
_CHANGING = (
    "an output depends on the state that it changes, which a file cannot keep",
    "pass the state in and out as tensors, or call the layer with training=False and stateful=False",
)
SEEDED = re.compile("^Stateless(.*Random|.*Normal|Multinomial|Shuffle)|^Rng")
SAMPLING = (
    "the model samples from a seed or a seed generator, whose numbers no ONNX runtime can draw",
    "use training=False or a greedy sampler, feed the noise, or draw with tf.random.normal, uniform or categorical",
)


def changed_state(graph_def: Any, outputs: list[str]) -> Iterator[Fault]:
    """The writes, in a graph whose calls are inlined."""
    nodes = {node.name: node for node in graph_def.node}
    writes = [node for node in nodes.values() if node.op.startswith(_WRITES)]
    read = _read_by(nodes, outputs if writes else [])
    seeding = _read_by(nodes, [x for name in read if SEEDED.search(nodes[name].op) for x in nodes[name].input])
    for write in writes:
        state = nodes[_node_of(write.input[0])]
        while state.op == "Identity":
            state = nodes[_node_of(state.input[0])]
        if state.name in read:
            yield Fault(write.op, write.name, *(SAMPLING if state.name in seeding else _CHANGING))


def refuse_nested_state(graph_def: Any) -> None:
    """Raises if a loop or a branch assigns a variable. No skipping would let such a file through."""
    functions = {function.signature.name: function.node_def for function in graph_def.library.function}
    nodes = [*graph_def.node, *(node for body in functions.values() for node in body)]
    nested = [value.func.name for node in nodes if node.op.endswith(("While", "If")) for value in node.attr.values()]
    for name in nested:
        nested += {value.func.name for node in functions.get(name, ()) for value in node.attr.values()} - set(nested)
    inner = [node for name in nested for node in functions.get(name, ())]
    if write := next((node for node in inner if node.op.startswith("Assign")), None):
        problem, cure = SAMPLING if any(SEEDED.search(node.op) for node in inner) else _CHANGING
        raise Refusal(f"the export is refused:\n  {write.op} at {write.name!r}: {problem}\n    cure: {cure}") from None


def _read_by(nodes: dict[str, Any], tensors: list[str]) -> set[str]:
    """The nodes that these tensors depend on."""
    read, pending = set(), list(map(_node_of, tensors))
    while pending:
        if (name := pending.pop()) not in read and name in nodes:
            read.add(name)
            pending += (_node_of(source) for source in nodes[name].input if not source.startswith("^"))
    return read


def _node_of(tensor: str) -> str:
    return tensor.partition(":")[0]
