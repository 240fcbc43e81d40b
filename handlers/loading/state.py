"""Finds the state that a function changes and that its outputs depend on. A file keeps only today's value."""

from collections.abc import Iterator

from ..checks.faults import SAMPLING, SEEDED, Fault
from .scopes import Scope, node_of

_WRITES = ("Assign", "ResourceScatter", "ResourceStridedSliceAssign", "LookupTableInsert", "LookupTableRemove")
_CHANGING = (
    "an output depends on the state that it changes, which a file cannot keep",
    "pass the state in and out as tensors, or call the layer with training=False and stateful=False",
)


def drop_writes(main: Scope, outputs: list[str]) -> Iterator[Fault]:
    read = _read_by(main, outputs)
    seeded = (x for x in main.walk() if SEEDED.search(x.node.op))
    seeding = _read_by(main, [name for scope, node in seeded for name in (read if scope.caller else node.input)])
    for scope, write in (found for found in main.walk() if found.node.op.startswith(_WRITES)):
        if (state := scope.origin(write.input[0]).name) in read:
            yield Fault(write.op, write.name, *(SAMPLING if state in seeding else _CHANGING))
        scope.become(write, "NoOp", [])


def _read_by(main: Scope, tensors: list[str]) -> set[str]:
    """The nodes that these tensors depend on."""
    read, pending = set(), list(map(node_of, tensors))
    while pending:
        if (name := pending.pop()) not in read and name in main.nodes:
            read.add(name)
            pending += (node_of(source) for source in main.nodes[name].input if not source.startswith("^"))
    return read
