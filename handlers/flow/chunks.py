"""Makes a Loop's writes to TensorArrays take time in proportion to their number, wherever in a round they stand.

Each round begins with empty tables, and the Loop collects them. ONNX wants one shape in all rounds, so they are padded
to the largest so far. Where they outgrow that, the Loop ends, and an outer Loop starts it again with more room.
"""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from onnx import TensorProto
from tf2onnx import utils

from .bodies import Loop, add, add_constant, add_input, as_output, new_name
from .tables import INT64, SHAPES, Held, Tables

BOOL = TensorProto.BOOL


class Log(NamedTuple):
    """One list that a Loop only writes."""

    first: Held  # before the Loop
    written: Held  # by one round
    length: str  # after the Loop


def split(loop: Loop, logs: list[Log]) -> list[Held]:
    """Puts the Loop into an outer one, which takes over its results. Returns each list as it is in the end."""
    g, name, most, variables = loop.graph, loop.node.name, loop.node.input[0], loop.variables
    assert not most and not loop.stacks, "neither would outlast a restart"
    (body := g.create_new_graph_with_same_config()).parent_graph = g
    currents = [add_input(body, *_described(loop.body, x.current)) for x in variables]
    start, goes_on, described = loop.node.input[1], loop.body.outputs[0], [_described(g, x.last) for x in variables]
    g.remove_node(name)
    node = body.make_node(
        "Loop", ["", add_constant(body, True)], outputs=[], infer_shape_dtype=False, branches={"body": loop.body}
    )
    inner = Loop(node)
    inner.arrange([x._replace(first=first, last=new_name()) for x, first in zip(variables, currents)])
    carried = [
        x._replace(current=y.first, following=as_output(body, y.last)) for x, y in zip(variables, inner.variables)
    ]
    is_unfinished = inner.carry(node.input[1], add_input(inner.body, BOOL, []), goes_on)
    outer = Loop.make(g, utils.make_name(name), body, start, is_unfinished)
    outer.arrange(carried)
    for variable, (_, shape) in zip(variables, described):
        g.set_shape(variable.last, shape)
    lists, fitting = zip(*(_keep(outer, inner, log) for log in logs))
    fits = functools.reduce(lambda *pair: add(inner.body, "And", pair, BOOL, []), fitting, goes_on)
    inner.body.outputs[0] = fits
    return list(lists)


def _keep(outer: Loop, inner: Loop, log: Log) -> tuple[Held, str]:
    """Adds one list to both Loops. Returns it, and whether a round's writes fit the room."""
    g, body, codes = outer.graph, outer.body, (outer.graph.get_dtype(log.first.cells), INT64)
    room, *so_far = (add_input(body, *x) for x in ((INT64, [3]), *zip(codes, SHAPES)))
    results = *zip(codes, SHAPES), (BOOL, []), (INT64, [3])
    *fitted, fits, needed = Tables(inner.body, inner.node).mark("Fitted", [*log.written[:2], room], *results)
    # The last round may not have fitted, so it comes again whole.
    last = [
        inner.carry(x, add_input(inner.body, *_described(body, x)), y)
        for x, y in zip((room, *so_far), (needed, *log.written.tensors))
    ]
    collected = [
        add(body, "Flatten", [inner.collect(table)], code, [-1, -1], axis=2) for table, code in zip(fitted, codes)
    ]
    joined = Tables(body, inner.node).pair("Joined", *so_far, *collected, *last[1:])
    outer.carry(add_constant(g, [1, 1, 2]), room, last[0])
    cells, notes = map(outer.carry, log.first.tensors, so_far, joined)
    return Held(cells, notes, log.length, is_log=log.first.is_log), fits


def _described(g: Any, name: str) -> tuple[int, Any]:
    return g.get_dtype(name), g.get_shape(name)
