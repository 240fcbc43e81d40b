"""Drops all that no output needs, also the variables of loops and the results of branches."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from .bodies import Loop, bodies_of, graphs_within, keep_results, nodes_within


def drop(main: Any) -> None:
    """Also puts each Graph in order."""
    needs: defaultdict[str, list[str]] = defaultdict(list)
    for node in nodes_within(main):
        _note_needs(node, needs)
    needed, pending = set[str](), [*main.outputs, *main.input_names]
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            pending += needs[name]
    for node in nodes_within(main, "Loop", "If"):
        if not bodies_of(node):  # TensorFlow's
            continue
        if node.type == "If":
            keep_results(node, [name for name in node.output if name in needed])
        else:
            loop = Loop(node)
            variables = [x for x in loop.variables if x.current in needed or x.last in needed]
            loop.arrange(variables, [x for x in loop.stacks if x.rows in needed])
    for g in graphs_within(main):
        g.reset_nodes([x for x in g.get_nodes() if x in g.inputs or not needed.isdisjoint(x.output)])
    for g in graphs_within(main):
        g.topological_sort(g.get_nodes())


def _note_needs(node: Any, needs: defaultdict[str, list[str]]) -> None:
    bodies, common = bodies_of(node), node.input
    if bodies and node.type == "Loop":
        loop = Loop(node)
        common = [*node.input[:2], loop.body.outputs[0]]
        for x in loop.variables:
            needs[x.current] += x.first, x.following
            needs[x.last].append(x.current)
        for stack in loop.stacks:
            needs[stack.rows].append(stack.row)
    elif bodies and node.type == "If":
        for position, name in enumerate(node.output):
            needs[name] += (branch.outputs[position] for branch in bodies)
    else:
        common = [*common, *(name for body in bodies for name in body.outputs)]
    for name in node.output:
        needs[name] += common
