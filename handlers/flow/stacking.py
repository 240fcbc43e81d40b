"""The cheap form of a TensorArray that a Loop fills: the Loop collects the rows, and the list is their stack."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto, helper

from ..._emit.registry import USUAL_LEAST_OPSET
from ..corrections import admits
from ..nodes import add_mark, constant
from . import counting
from .bodies import (
    Loop,
    Variable,
    add,
    add_constant,
    add_input,
    forward,
    length_of,
    maker,
    nodes_within,
    number,
    origin,
)
from .links import FROM_TENSOR, LENGTH, RESERVE, STACK, WRITE, WRITES, Links
from .steady import has_one_shape


def collect_rows(main: Any) -> None:
    links = Links(main)
    lists = links.all_lists()
    for loop in map(Loop, nodes_within(main, "Loop")):
        written = [x for x in loop.variables if x.last in lists and links.is_only_written(x)]
        fillings = [_Filling(loop, x, links) for x in written if _Filling.fits(loop, x)]
        # chunks.py splits a Loop into several, and each would begin its stack anew.
        is_split = len(fillings) < len(written) or not all(x.is_single or x.is_stackable() for x in fillings)
        for filling in fillings:
            if filling.is_single:
                filling.carry()
            elif not is_split:
                filling.collect()


class _Filling:
    """A new list that each round writes once."""

    def __init__(self, loop: Loop, variable: Variable, links: Links) -> None:
        self.loop, self.variable, self.links = loop, variable, links
        self.reserve, self.write = maker(loop.graph, variable.first), maker(loop.body, variable.following)
        (_, self.index, self.row), self.size = self.write.input, self.reserve.input[1]
        states = variable.current, *self.write.output
        self.lengths = [[x for x in links.uses(name) if x.type == LENGTH] for name in states]
        self.is_growing = number(loop.graph, self.size) == 0
        # After no round at all, nobody knows an open shape. TensorFlow learns it from a later write.
        is_final = not any(links.makers[name].type in WRITES for name in links.lists_from(variable.last))
        self.is_fixed = (shape := self._row_shape()) is not None and -1 not in shape
        self.has_shape = self.is_fixed or is_final
        is_at_zero = (number(loop.graph, self.size), number(loop.body, self.index)) == (1, 0)
        self.is_single = is_at_zero and self.has_shape and not any(self.lengths)
        is_appended = self.is_growing and maker(loop.body, self.index) in self.lengths[0]
        self.is_in_order = is_appended or origin(loop.body, self.index) in [x.current for x in counting.counters(loop)]

    @staticmethod
    def fits(loop: Loop, variable: Variable) -> bool:
        write = maker(loop.body, variable.following)
        is_written_once = write.type == WRITE and origin(loop.body, write.input[0]) == variable.current
        return is_written_once and maker(loop.graph, variable.first).type == RESERVE

    def is_stackable(self) -> bool:
        """Whether all rounds surely give rows of one shape. They do if all stay in a list that TensorFlow stacks."""
        if any(self.lengths) and not (self.is_growing and self.is_in_order):
            return False
        is_kept = self._stacks() and (self.is_in_order or self._moves(self.index))
        is_sure = self.is_fixed or (self.has_shape and (is_kept or has_one_shape(self.loop, self.row)))
        return is_sure or not admits(WRITE, self.loop.graph, self.write, USUAL_LEAST_OPSET)

    def _moves(self, index: str) -> bool:
        """Whether no two rounds have the same index."""
        loop, node = self.loop, maker(self.loop.body, index)
        if node.type in ("Add", "AddV2", "Sub", "Mul") and node.graph is loop.body:
            orders = (pair for pair in (node.input, node.input[::-1]) if counting.is_outside(loop, pair[1]))
            return any(self._moves(own) for own, other in orders if node.type != "Mul" or number(loop.body, other))
        return any(x.current in node.output and counting.step_of(loop, x) for x in loop.variables)

    def _stacks(self) -> list[Any]:
        return [x for x in self.links.uses(self.variable.last) if x.type == STACK and x.graph is self.loop.graph]

    def _row_shape(self) -> Any:
        """As far as the row, the list or a reader that follows knows it. TensorFlow holds each to that."""
        told = [
            self.loop.body.get_shape(self.row),
            constant(self.reserve, 0),
            *(constant(x, 1) for x in self._stacks()),
        ]
        shapes = [shape for shape in told if isinstance(shape, list)]
        return list(map(max, zip(*shapes))) if shapes else None

    def carry(self) -> None:
        """A list of one row, as Keras keeps the last step of an RNN. Rows of any shapes may follow each other."""
        loop, code, shape = self.loop, self.loop.body.get_dtype(self.row), self._row_shape()
        dtype, g = helper.tensor_dtype_to_np_dtype(code), loop.graph
        blank = np.full(shape if self.is_fixed else [0] * len(shape or ()), b"" if dtype.kind == "O" else 0, dtype)
        current = add_input(loop.body, code, shape if self.is_fixed or shape is None else [-1] * len(shape))
        last = loop.carry(add_constant(g, blank), current, self.row)
        rows = add(g, "ExpandDims", [last, add_constant(g, 0)], code, None if shape is None else [1, *shape])
        g.get_node_by_output(rows).skip_conversion = False
        self._become(rows)

    def collect(self) -> None:
        loop, g, body = self.loop, self.loop.graph, self.loop.body
        if any(self.lengths):
            length = add_input(body, TensorProto.INT32, [])
            longer = add(body, "Add", [length, add_constant(body, np.int32(1))], TensorProto.INT32, [])
            loop.carry(add_constant(g, np.int32(0)), length, longer)
            for nodes, value in zip(self.lengths, (length, longer)):
                for node in nodes:
                    forward(node.graph, node, value)
        rows = loop.collect(add(body, "Identity", [self.row], body.get_dtype(self.row), self._row_shape()))
        is_full = self.is_in_order and (self.is_growing or counting.has_rounds(loop, self.size))
        if not is_full and admits(WRITE, g, self.write, USUAL_LEAST_OPSET):
            places = self._places(rows)
            (rows,) = add_mark(g, "ExactWrittenRows", loop.node, [rows, places, self.size], g.get_shape(rows)).output
        self._become(rows)

    def _places(self, rows: str) -> str:
        g, int64 = self.loop.graph, TensorProto.INT64
        if self.is_in_order:
            return add(g, "Range", [add_constant(g, 0), length_of(g, rows), add_constant(g, 1)], int64, [-1])
        return self.loop.collect(add(self.loop.body, "Cast", [self.index], int64, [], to=int64))

    def _become(self, rows: str) -> None:
        g = self.loop.graph
        self.loop.replace(self.variable, add(g, FROM_TENSOR, [rows], g.get_dtype(rows), []))
