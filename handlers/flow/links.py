"""Follows each TensorArray, which TensorFlow calls a list, through a model's loops and branches."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from .bodies import Loop, Variable, bodies_of, nodes_within

RESERVE, FROM_TENSOR, WRITE, READ = (f"TensorList{x}" for x in ("Reserve", "FromTensor", "SetItem", "GetItem"))
STACK, GATHER, LENGTH, RESIZE = (f"TensorList{x}" for x in ("Stack", "Gather", "Length", "Resize"))
SCATTER, SCATTER_INTO, SPLIT = (f"TensorList{x}" for x in ("ScatterV2", "ScatterIntoExistingList", "Split"))
CONCAT, PUSH, POP, EMPTY = "TensorListConcatV2", "TensorListPushBack", "TensorListPopBack", "EmptyTensorList"
MAKERS, WRITES = (RESERVE, EMPTY, FROM_TENSOR, SCATTER, SPLIT), (WRITE, SCATTER_INTO, PUSH)
OPS = (*MAKERS, *WRITES, READ, STACK, GATHER, CONCAT, LENGTH, RESIZE, POP)


class Links:
    """Which values are which lists, as the model now stands."""

    def __init__(self, main: Any) -> None:
        self.before, self.after = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        self.readers, self.copies = defaultdict[str, list[Any]](list), defaultdict[str, list[str]](list)
        self.makers: dict[str, Any] = {}
        for node in nodes_within(main):
            self.makers.update(dict.fromkeys(node.output, node))
            for name in node.input:
                self.readers[name].append(node)
                self.copies[name] += node.output * (node.type == "Identity")
            for earlier, later in _handed_on(node):
                self.before[later].append(earlier)
                self.after[earlier].append(later)

    def lists_from(self, name: str) -> list[str]:
        """This list, and all that it becomes."""
        return _reached(name, self.after)

    def all_lists(self) -> set[str]:
        return {name for first, node in self.makers.items() if node.type in MAKERS for name in self.lists_from(first)}

    def uses(self, name: str) -> list[Any]:
        """The nodes that read this value or a copy of it."""
        return [x for copy in _reached(name, self.copies) for x in self.readers[copy] if x.type != "Identity"]

    def is_only_written(self, variable: Variable) -> bool:
        """Whether no round looks at a list's rows, or hands it to anything but the next round."""
        states = _reached(variable.following, self.before, variable.current)
        chain = {copy for name in states for copy in _reached(name, self.copies)}
        is_closed = all(self.before[name] and {*self.after[name]} <= {*chain, variable.last} for name in chain)
        readers = {node.type for name in chain for node in self.readers[name]}
        return is_closed and variable.current in chain and readers <= {"Identity", "Loop", LENGTH, *WRITES}


def _reached(start: str, links: defaultdict[str, list[str]], end: str = "") -> list[str]:
    found, pending = {start: None}, [start]
    for name in pending:
        fresh = [other for other in links[name] if other not in found and name != end]
        found.update(dict.fromkeys(fresh))
        pending += fresh
    return list(found)


def _handed_on(node: Any) -> list[tuple[str, str]]:
    """The pairs of values of which the second is a later state of the first, if that is a list."""
    if node.type in ("Identity", RESIZE, POP, *WRITES):
        return [(node.input[0], node.output[0])]
    if node.type == "Loop":
        return [(a, b) for x in Loop(node).variables for a in (x.first, x.following) for b in (x.current, x.last)]
    return [pair for branch in bodies_of(node) if node.type == "If" for pair in zip(branch.outputs, node.output)]
