"""Turns each While into a Loop, and each If and Case into an If. Every call gets its own copy of a function."""

from __future__ import annotations

import copy
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto
from tf2onnx import utils

from ..conversion import current
from ..corrections import model_pass
from ..nodes import BRANCHES, CALLS, CASES, LOOPS, nodes_of
from . import unused
from .bodies import (
    Loop,
    Variable,
    add,
    add_constant,
    as_output,
    bodies_of,
    define,
    forward,
    keep_results,
    maker,
    number,
    origin,
    outermost,
    results_of,
    set_results,
)

_MOST_COPIED = 64  # elements: sizes, axes and the like


def _calls(graphs: list[Any]) -> Iterator[list[Any]]:
    """All or none: tf2onnx's handlers of loops and of TensorArrays work only with each other."""
    calls = [node for node in nodes_of(graphs, *CALLS) if not node.get_body_graphs()]
    if calls and has_own_arrays(graphs):
        yield calls


def has_own_arrays(graphs: list[Any]) -> bool:
    ops = {node.type for g in graphs for node in g.get_nodes()}
    own = (op for op in ops if op in CALLS or op.startswith(("TensorList", "RaggedTensor")))
    return all(map(current().is_ours, own)) and "NextIteration" not in ops  # a cycle, which no rewriter has taken


@model_pass(*CALLS, finds=_calls)
def nest(calls: list[Any]) -> None:
    """A function's own calls come before its callers."""
    by_graph = defaultdict[Any, list[Any]](list)
    for call in calls:
        by_graph[outermost([call])[0]].append(call)
    for main, own in by_graph.items():
        set_apart(main, taken := set[str]())
        for call in own:
            _Nesting(call.graph, taken).convert(call)
        unused.drop(main)
    current().has_nested = True


class _Nesting:
    """Converts a call in this Graph. `taken` holds the names that are in use around it."""

    def __init__(self, g: Any, taken: set[str]) -> None:
        self.g, self.taken = g, taken

    def convert(self, call: Any) -> None:
        results = results_of(call)
        self.g.remove_node(call.name)
        if call.type in LOOPS:
            self._loop(call, results)
        elif call.type in CASES:
            self._choice(self.g, call, call.name, range(len(call.get_attr_value("branches"))), results)
        elif call.type not in BRANCHES:
            define(self.g, results, self._inline(self.g, call.get_attr_str("f"), call.input))
        elif (flag := number(self.g, call.input[0])) is not None:
            taken = call.get_attr_str("then_branch" if flag else "else_branch")
            define(self.g, results, self._inline(self.g, taken, call.input[1:]))
        else:
            branches = [self._branch(call.get_attr_str(f"{x}_branch"), call.input[1:]) for x in ("then", "else")]
            self._branching(self.g, call.name, self._as_flag(self.g, call.input[0]), branches, results)

    def _loop(self, call: Any, results: dict[str, Any]) -> None:
        g, body, condition = self.g, self._copy(call.get_attr_str("body")), call.get_attr_str("cond")
        variables = list(map(Variable, call.input, body.input_names, body.outputs, results))
        start = self._as_flag(g, *self._inline(g, condition, call.input))
        known = set(body.get_nodes())
        goes_on = self._as_flag(body, *self._inline(body, condition, body.outputs))
        for draw in (x for x in body.get_nodes() if x not in known and x.get_attr_value("seed2")):
            draw.set_attr("seed", draw.get_attr_value("seed") + 1)  # or it would repeat what the first test drew
        loop = Loop.make(g, call.name, body, start, goes_on)
        loop.arrange([x._replace(following=as_output(body, x.following)) for x in variables])
        set_results(loop.node, results)
        for variable in loop.variables:
            if origin(body, variable.following) == variable.current:  # runtimes pack a weight, and never a variable
                loop.replace(variable, variable.first)
                forward(body, body.get_node_by_output(variable.current), variable.first)
            elif current().has_stale_shapes:
                body.set_shape(variable.current, results[variable.last][1])

    def _choice(self, g: Any, call: Any, name: str, cases: range, results: dict[str, Any]) -> None:
        """Halves the cases, since protobuf limits how deep Ifs are nested. Any other index takes the last."""
        functions, branches = [x.decode() for x in call.get_attr_value("branches")], []
        middle = max(len(cases) // 2, 1)
        for half in (cases[:middle], cases[middle:] or cases):
            if len(half) == 1:
                branches.append(self._branch(functions[half[0]], call.input[1:]))
                continue
            (inner := g.create_new_graph_with_same_config()).parent_graph = g
            inner_name = utils.make_name(call.name)
            inner_results = {f"{inner_name}:{i}": described for i, described in enumerate(results.values())}
            self._choice(inner, call, inner_name, half, inner_results)
            inner.outputs = list(inner_results)
            branches.append(inner)
        index = add(g, "Identity", call.input[:1], TensorProto.INT32, [])
        below, above = (add_constant(g, np.int32(end)) for end in (-1, cases[0] + middle))
        tests = [add(g, "Less", pair, TensorProto.BOOL, []) for pair in ((below, index), (index, above))]
        for test in tests:
            g.get_node_by_output(test).skip_conversion = False  # its handler knows the opsets
        self._branching(g, name, add(g, "And", tests, TensorProto.BOOL, []), branches, results)

    def _branching(self, g: Any, name: str, flag: str, branches: list[Any], results: dict[str, Any]) -> None:
        named = dict(zip(("then_branch", "else_branch"), branches))
        node = g.make_node("If", [flag], name=name, outputs=[], infer_shape_dtype=False, branches=named)
        set_results(node, results)
        pairs = ({origin(*x) for x in zip(branches, pair)} for pair in zip(*(branch.outputs for branch in branches)))
        passed = {result: sources.pop() for result, sources in zip(results, pairs) if len(sources) == 1}
        keep_results(node, [result for result in results if result not in passed])
        define(g, {result: results[result] for result in passed}, passed.values())

    def _branch(self, function: str, operands: list[str]) -> Any:
        branch = self._copy(function)
        branch.outputs = [as_output(branch, name) for name in branch.outputs]
        for argument, operand in zip(branch.inputs, operands):
            forward(branch, argument, operand)
        branch.inputs = []
        return branch

    def _inline(self, g: Any, function: str, operands: list[str]) -> list[str]:
        inlined = self._branch(function, operands)
        for node in inlined.get_nodes():
            bodies = node.get_body_graphs() or {}
            g.append_node(node)
            for role, body in bodies.items():
                node.set_body_graph_as_attr(role, body)
        return list(inlined.outputs)

    def _as_flag(self, g: Any, name: str) -> str:
        is_flag = g.get_dtype(name) == TensorProto.BOOL
        return name if is_flag else add(g, "Cast", [name], TensorProto.BOOL, [], to=TensorProto.BOOL)

    def _copy(self, function: str) -> Any:
        set_apart(g := copy.deepcopy(current().functions[function]), self.taken)
        return g


def set_apart(g: Any, taken: set[str], outer: dict[str, str] | None = None) -> None:
    """Renames each node whose name or results are taken. `outer` has the new names of the values around a body."""
    renamed = dict(outer or {})
    for node in g.get_nodes():
        names = {name: name for name in node.output if name}
        if not taken.isdisjoint([f"^{node.name}", *names]):
            bodies, node.op.name = g.contained_graphs.pop(node.name, None), utils.make_name(node.name)
            names = {name: f"{node.name}:{position}" for position, name in enumerate(names)}
            g.contained_graphs.update({node.name: bodies} if bodies else {})
        renamed |= names
        taken.update([f"^{node.name}", *names.values()])  # a node may be named as another's result
    g.rename_tensors(renamed)
    g.reset_nodes(g.get_nodes())
    for body in (body for node in g.get_nodes() for body in bodies_of(node)):
        set_apart(body, taken, renamed)


def show_constants(graphs: list[Any]) -> None:
    """Copies the tables and small constants that a body reads from outside into it, where handlers look for them."""
    for node in nodes_of(graphs, "Identity") if current().has_nested else ():
        g, given = node.graph, maker(node.graph, node.input[0])
        is_small = given.is_const() and math.prod(given.attr["value"].t.dims) <= _MOST_COPIED
        is_wanted = is_small or given.type == "HashTableV2"
        if is_wanted and node.inputs[0].graph is not g and node.output[0] not in g.outputs:
            node.type = given.type
            node.attr.update(copy.deepcopy(given.attr))
            g.replace_inputs(node, [])
            g.set_shape(node.output[0], given.output_shapes[0])
