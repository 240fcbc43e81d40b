"""Writes each op on a TensorArray with the general form, or with its stack where that is at hand.

Nothing is removed here: what no output needs, the lists themselves included, is dropped afterwards.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from ..._emit.registry import USUAL_LEAST_OPSET
from ..checks.faults import Fault
from ..conversion import current
from ..corrections import model_pass
from ..nodes import constant, nodes_of
from . import chunks, counting, ragged, recurrent, stacking, unused
from .bodies import (
    Loop,
    add,
    add_constant,
    add_input,
    add_result,
    bodies_of,
    define,
    length_of,
    maker,
    nodes_within,
    origin,
    outermost,
    results_of,
    set_results,
)
from .links import (
    CONCAT,
    EMPTY,
    FROM_TENSOR,
    GATHER,
    LENGTH,
    MAKERS,
    OPS,
    POP,
    PUSH,
    READ,
    RESERVE,
    RESIZE,
    SCATTER,
    SPLIT,
    STACK,
    WRITE,
    WRITES,
    Links,
)
from .nesting import has_own_arrays, set_apart
from .tables import INT64, SHAPES, Held, Tables

_ROW_SHAPE_AT = {RESERVE: 0, EMPTY: 0, STACK: 1, CONCAT: 1, POP: 1, READ: 2, GATHER: 2, SCATTER: 2}
_UNKNOWN = "it has no ONNX form for a TensorArray", "stack the TensorArray, and work on that tensor"


def _list_ops(graphs: list[Any]) -> Iterator[list[Any]]:
    if has_own_arrays(graphs) and (nodes := nodes_of(graphs, *OPS)):
        yield nodes


@model_pass(finds=_list_ops, named=WRITE)
def prepare(nodes: list[Any]) -> None:
    """Gives each list the type of its rows, so that one of complex numbers is split like any tensor."""
    for main in outermost(nodes):
        set_apart(main, set())
        for write in nodes_within(main, WRITE):
            _skip_growth(write)
        ragged.as_plain_rows(main)
        unused.drop(main)
        links = Links(main)
        for node in nodes_within(main, *MAKERS):
            for name in links.lists_from(node.output[0]):
                links.makers[name].graph.set_dtype(name, node.get_attr_value("element_dtype"))


def _skip_growth(write: Any) -> None:
    """Older TensorFlow resizes a list in an If before each write. Ours grow as they are written."""
    g, growth = write.graph, maker(write.graph, write.input[0])
    if growth.type == "If":
        position = growth.output.index(origin(g, write.input[0]))
        longer, same = (maker(branch, branch.outputs[position]) for branch in bodies_of(growth))
        test = maker(g, growth.input[0])
        if longer.type == RESIZE and maker(longer.graph, longer.input[0]) is same and test.type == "GreaterEqual":
            g.replace_input(write, write.input[0], origin(longer.graph, longer.input[0]), 0)


@model_pass(finds=_list_ops, named=WRITE)
def lower(nodes: list[Any]) -> None:
    for main in outermost(nodes):
        stacking.collect_rows(main)
        recurrent.fuse_grus(main)
        unused.drop(main)
        _Lowering(Links(main)).run(main)
        unused.drop(main)
        _refuse_the_rest(main)


def _refuse_the_rest(main: Any) -> None:
    conversion, links = current(), Links(main)
    lists = links.all_lists()
    conversion.blameless |= {node.name for node in nodes_within(main, *OPS) if lists}
    for node in (node for name in lists for node in links.readers[name] if node.type not in (*OPS, "Identity", "Loop")):
        conversion.faults.append(Fault(node.type, node.name, *_UNKNOWN))
        node.skip_conversion = True
    for node in (maker(main, name) for name in main.outputs if name in lists):
        conversion.blameless.discard(node.name)
        conversion.faults.append(Fault(node.type, node.name, "an output of the model is a TensorArray", _UNKNOWN[1]))
    marks = [node.name for node in nodes_within(main) if node.type.startswith("ExactList")]
    if marks and main.opset < USUAL_LEAST_OPSET:
        problem = f"a TensorArray that is used so needs opset {USUAL_LEAST_OPSET} or newer, not {main.opset}"
        conversion.faults.append(Fault(WRITE, marks[0], problem, f"export with --opset {USUAL_LEAST_OPSET}"))


class _Lowering:
    """Goes through a model in order, and knows what stands for each list so far."""

    def __init__(self, links: Links) -> None:
        self.links, self.held = links, dict[str, Held]()

    def run(self, g: Any) -> None:
        for node in list(g.get_nodes()):
            held, tables = self.held.get(node.input[0]) if node.input else None, Tables(g, node)
            if node.type == "Loop":
                self._loop(Loop(node))
            elif bodies_of(node):
                self._branching(node)
            elif node.type in MAKERS:
                self.held[node.output[0]] = _made(tables, node)
            elif held and node.type in ("Identity", RESIZE, *WRITES):
                self.held[node.output[0]] = _changed(tables, node, held)
            elif held and node.type == POP:
                place = add(g, "Sub", [held.length, add_constant(g, np.int64(1))], INT64, [])
                self.held[node.output[0]] = tables.settled(held._replace(length=place))
                _take_over(node, {node.output[1]: _rows(tables, node, held, place)})
            elif held and node.type in OPS:
                _take_over(node, dict(zip(node.output, _read(tables, node, held))))

    def _branching(self, node: Any) -> None:
        for branch in (branches := bodies_of(node)):
            self.run(branch)
        for name, *values in list(zip(node.output, *(x.outputs for x in branches))):
            if node.type == "If" and all(value in self.held for value in values):
                lists = [self.held[value] for value in values]
                cells, notes, length = (add_result(node, pair, shape) for *pair, shape in zip(*lists, SHAPES))
                self.held[name] = Held(cells, notes, length, is_log=lists[0].is_log)

    def _loop(self, loop: Loop) -> None:
        body, variables = loop.body, [x for x in loop.variables if x.first in self.held]
        may_split = not (loop.stacks or loop.node.input[0] or self.links.readers[body.input_names[0]])
        for x in variables:
            first = self.held[x.first]
            cells, notes, length = (add_input(body, body.get_dtype(y), shape) for y, shape in zip(first, SHAPES))
            is_logged = may_split and self.links.is_only_written(x) and not self._has_one_place(loop, x)
            empty = Tables(body, loop.node).empty(body.get_dtype(cells), length, is_log=True)
            self.held[x.current] = empty if is_logged else Held(cells, notes, length, is_log=first.is_log)
        self.run(body)
        logs = {}
        for x in (x for x in variables if x.following in self.held):
            first, given, following = (self.held[name] for name in x[:3])
            if given.is_empty:
                logs[x.last] = chunks.Log(first, following, loop.carry(first.length, given.length, following.length))
            else:
                cells, notes, length = map(loop.carry, first.tensors, given.tensors, following.tensors)
                self.held[x.last] = Held(cells, notes, length, is_log=first.is_log)
        if logs:
            tables = Tables(loop.graph, loop.node)
            self.held.update(zip(logs, map(tables.settled, chunks.split(loop, list(logs.values())))))

    def _has_one_place(self, loop: Loop, variable: Any) -> bool:
        """A log of such writes would only grow."""
        write = maker(loop.body, variable.following)
        is_alone = write.type == WRITE and origin(loop.body, write.input[0]) == variable.current
        return is_alone and counting.is_outside(loop, write.input[1])


def _made(tables: Tables, node: Any) -> Held:
    g, code = tables.g, node.output_dtypes[0]
    if node.type in (FROM_TENSOR, SPLIT):
        is_whole = node.type == FROM_TENSOR
        cells, notes = tables.pair("Rows", node.input[0]) if is_whole else tables.pair("Parts", *node.input[::2])
        return Held(cells, notes, length_of(g, node.input[0 if is_whole else 2]), node.input[0] * is_whole)
    size = add_constant(g, 0) if node.type == EMPTY else node.input[-1]
    held = tables.empty(code, add(g, "Cast", [size], INT64, [], to=INT64))
    if node.type == SCATTER:
        return tables.settled(tables.joined(held, *tables.pair("Rows", *node.input[:2])))
    if node.type == RESERVE and (shape := _row_shape(node)) is not None:
        dtype = helper.tensor_dtype_to_np_dtype(code)
        zero = add_constant(g, np.array(b"" if dtype.kind == "O" else 0, dtype))
        (zeros,) = tables.mark("Zeros", [zero, held.length], (code, [-1, *shape]), told=[-1, *shape])
        cells, notes = tables.pair("Rows", zeros)
        return Held(cells, notes, held.length, zeros)
    return tables.settled(held)


def _changed(tables: Tables, node: Any, held: Held) -> Held:
    if node.type == "Identity":
        return held
    if node.type == RESIZE:
        return tables.settled(held._replace(length=add(tables.g, "Cast", node.input[1:], INT64, [], to=INT64)))
    if node.type == PUSH:
        written = tables.pair("Row", node.input[1], held.length)
    else:
        written = tables.pair("Row", *node.input[:0:-1]) if node.type == WRITE else tables.pair("Rows", *node.input[1:])
    return tables.settled(tables.joined(held, *written))


def _read(tables: Tables, node: Any, held: Held) -> list[str]:
    g, results = tables.g, results_of(node).values()
    if node.type == LENGTH:
        return [add(g, "Cast", [held.length], TensorProto.INT32, [], to=TensorProto.INT32)]
    if node.type == CONCAT:
        told = constant(node, 1)
        shape = {"told": [-1, *told[1:]]} if isinstance(told, list) and -1 not in told[1:] else {}
        return tables.mark("Concat", [*held[:2], _usual_note(tables, held)], *results, **shape)
    return [_rows(tables, node, held, *node.input[1:2] * (node.type != STACK))]


def _rows(tables: Tables, node: Any, held: Held, *places: str) -> str:
    """The rows at a vector of places, the row at one place, or all rows."""
    result, shape = (node.output_dtypes[-1], node.output_shapes[-1]), _row_shape(node)
    if held.whole:
        return add(tables.g, "Gather", [held.whole, *places], *result) if places else held.whole
    note = _usual_note(tables, held) if shape is None else add_constant(tables.g, [1, len(shape), *shape])
    return tables.mark("Read", [*held[:2], note, *places], result, is_sure=int(shape is not None))[0]


def _usual_note(tables: Tables, held: Held) -> str:
    """It stands beside the notes, so that a Loop which only reads them does not go through them in each round."""
    home = tables.g.get_node_by_output(held.notes).graph
    return Tables(home, tables.owner).mark("UsualNote", [held.notes], (INT64, [-1]))[0]


def _row_shape(node: Any) -> Any:
    """The shape that a node gives each row, or None unless it knows all of it."""
    shape = constant(node, _ROW_SHAPE_AT[node.type])
    return shape if isinstance(shape, list) and -1 not in shape else None


def _take_over(node: Any, values: dict[str, str]) -> None:
    """Has these values stand for the node's results."""
    results = results_of(node)
    set_results(node, {name: described for name, described in results.items() if name not in values})
    define(node.graph, {name: results[name] for name in values}, values.values())
