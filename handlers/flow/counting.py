"""What is known of a Loop's rounds. A runtime counts them itself, which is faster, and some tools need that."""

from __future__ import annotations

import functools
from typing import Any

from onnx import TensorProto

from ..conversion import current
from ..nodes import nodes_of
from . import unused
from .bodies import Loop, Variable, add, add_constant, as_output, forward, maker, number, origin, outermost

_SUMS, _INDICES = ("Add", "AddV2"), (TensorProto.INT32, TensorProto.INT64)
_MAX_DEPTH = 6  # to which two values are compared


def is_outside(loop: Loop, name: str) -> bool:
    node = maker(loop.body, name)
    return node.graph is not loop.body or bool(node.is_const())


def step_of(loop: Loop, variable: Variable) -> Any:
    """The constant that each round adds to an integer, or None."""
    body, change = loop.body, maker(loop.body, variable.following)
    if change.type not in (*_SUMS, "Sub") or body.get_dtype(variable.current) not in _INDICES:
        return None
    orders = (change.input, change.input[::-1])[: 1 + (change.type in _SUMS)]
    steps = [number(body, other) for own, other in orders if origin(body, own) == variable.current]
    return steps[0] * (1 if change.type in _SUMS else -1) if steps and steps[0] else None


def counters(loop: Loop) -> list[Variable]:
    """The variables that are 0, 1, 2 and so on."""
    return [x for x in loop.variables if number(loop.graph, x.first) == 0 and step_of(loop, x) == 1]


def tests(loop: Loop) -> dict[str, str]:
    """The tests that a next round must all pass. For each that is `counter < limit`, that limit, and else ""."""
    body, counted = loop.body, {origin(loop.body, x.following) for x in counters(loop)}
    found, pending = {}, [body.outputs[0]]
    for name in pending:
        if (test := maker(body, name)).type == "LogicalAnd":
            pending += test.input
        elif number(body, name) is not True:
            is_limit = test.type == "Less" and origin(body, test.input[0]) in counted
            found[name] = test.input[1] if is_limit and body.get_shape(test.input[1]) == [] else ""
    return found


def has_rounds(loop: Loop, count: str) -> bool:
    """Whether the Loop surely has as many rounds as this value from outside says."""
    limits = list(tests(loop).values())
    if loop.node.input[0] or not all(limits):
        return False
    least, numbers = number(loop.graph, count), [number(loop.body, limit) for limit in limits]
    if least is not None and None not in numbers:
        return bool(min(numbers, default=None) == least)
    return {_expression(loop.body, limit) for limit in limits} == {_expression(loop.graph, count)}


def _expression(g: Any, name: str, depth: int = _MAX_DEPTH) -> Any:
    """Equal for two values only if they are computed alike."""
    node = maker(g, name)
    if node.is_const() and len(node.attr["value"].t.raw_data) <= 64:
        return repr(node.get_tensor_value())
    if not (depth and node.input) or len(node.output) > 1 or node.get_body_graphs() or "seed" in node.attr:
        return origin(g, name)
    attributes = sorted(value.SerializeToString() for key, value in node.attr.items() if not key.startswith("_"))
    return node.type, *attributes, *(_expression(node.graph, operand, depth - 1) for operand in node.input)


def leave_to_runtime(graphs: list[Any]) -> None:
    """Has each Loop take its counters from the number of the round, and its limits as the most rounds."""
    loops = nodes_of(graphs, "Loop") if current().has_nested else []
    for loop in map(Loop, loops):
        found, counting = tests(loop), counters(loop)
        limits = {test: limit for test, limit in found.items() if limit and is_outside(loop, limit)}
        if limits and not loop.node.input[0]:
            _set_limits(loop, list(limits.values()), [test for test in found if test not in limits])
        for x in counting:
            code, inner = loop.body.get_dtype(x.current), loop.body.get_node_by_output(x.current)
            unread = add(loop.body, "Placeholder", [], code, [])
            loop.arrange([y._replace(current=unread) if y == x else y for y in loop.variables], loop.stacks)
            forward(loop.body, inner, add(loop.body, "Cast", loop.body.input_names[:1], code, [], to=code))
    for main in outermost(loops):
        unused.drop(main)


def _set_limits(loop: Loop, limits: list[str], other_tests: list[str]) -> None:
    g, body = loop.graph, loop.body
    numbers = [value for limit in limits if (value := number(body, limit)) is not None]
    computed = dict.fromkeys(origin(body, limit) for limit in limits if number(body, limit) is None)
    wide = [add(g, "Cast", [name], TensorProto.INT64, [], to=TensorProto.INT64) for name in computed]
    most = functools.reduce(functools.partial(_least, g), wide + [add_constant(g, min(numbers)) for _ in numbers[:1]])
    tests = other_tests or body.input_names[1:2]
    goes_on = functools.reduce(lambda *pair: add(body, "And", pair, TensorProto.BOOL, []), tests)
    body.outputs[0] = as_output(body, goes_on)
    begins = loop.node.input[1] if other_tests else add_constant(g, True)
    g.replace_inputs(loop.node, [most, begins, *loop.node.input[2:]])


def _least(g: Any, *pair: str) -> str:
    g.get_node_by_output(name := add(g, "Minimum", pair, TensorProto.INT64, [])).skip_conversion = False
    return name
