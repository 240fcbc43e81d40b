"""The general form of a TensorArray, which _ops/lists.py describes, and the marks that work on it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper

from ..nodes import add_mark
from .bodies import add_constant

INT64 = TensorProto.INT64
SHAPES: Any = [-1, -1], [-1, -1], []  # of the three tensors that stand for a list


class Held(NamedTuple):
    """The names of what stands for one list."""

    cells: str
    notes: str
    length: str
    whole: str = ""  # the stack of its rows, if that is at hand
    is_log: bool = False  # its tables hold only the writes of this round of a Loop, in their order
    is_empty: bool = False  # they have no rows

    @property
    def tensors(self) -> tuple[str, str, str]:
        return self.cells, self.notes, self.length


class Tables:
    """Adds the marks of one node to a Graph."""

    def __init__(self, g: Any, owner: Any) -> None:
        self.g, self.owner = g, owner

    def mark(self, name: str, inputs: list[str], *results: tuple[int, Any], **attributes: Any) -> list[str]:
        codes, shapes = zip(*results)
        node = add_mark(self.g, f"ExactList{name}", self.owner, inputs, None, codes=list(codes), **attributes)
        for result, shape in zip(node.output, shapes):
            self.g.set_shape(result, shape)
        return list(node.output)

    def pair(self, name: str, *inputs: str) -> list[str]:
        """The two tables that a recipe gives."""
        return self.mark(name, list(inputs), *zip((self.g.get_dtype(inputs[0]), INT64), SHAPES))

    def empty(self, code: int, length: str, is_log: bool = False) -> Held:
        cells = add_constant(self.g, np.zeros((0, 1), helper.tensor_dtype_to_np_dtype(code)))
        return Held(cells, add_constant(self.g, np.zeros((0, 2), np.int64)), length, is_log=is_log, is_empty=True)

    def joined(self, held: Held, cells: str, notes: str) -> Held:
        """The list after these writes, which are not yet in their places."""
        (length,) = self.mark("Length", [notes, held.length], (INT64, []))
        if not held.is_empty:
            cells, notes = self.pair("Joined", held.cells, held.notes, cells, notes)
        return Held(cells, notes, length, is_log=held.is_log)

    def settled(self, held: Held) -> Held:
        if held.is_log:
            return held
        cells, notes = self.pair("Settled", *held.tensors)
        return Held(cells, notes, held.length)
