"""Finds the TensorArrays that a loop may not fill in order. tf2onnx ignores the index, and stacks what is written."""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Iterator
from typing import Any, Callable, NamedTuple

from .conversion import Conversion, conversion_of
from .ranks import is_function

_MAX_DEPTH = 6
_MANY_WEIGHTS = 4096
Expression = tuple[Any, ...]  # ("input", position), ("constant", value), ("tensor", name), or an op and its operands
_ZERO, _ONE = ("constant", 0), ("constant", 1)


class _Summary(NamedTuple):
    """What a loop's body or condition computes from its inputs."""

    outputs: list[Expression]
    writes: list[tuple[Expression, Expression, Any]]  # the list, the index, and the node
    graph: Any


def summarize(ctx: Any, conversion: Conversion) -> None:
    """Notes this for a function's Graph, whose ops are converted before the loop that calls it is seen."""
    if is_function(ctx):
        read, writes = _reader(ctx), (node for node in ctx.get_nodes() if node.type == "TensorListSetItem")
        indexed = [(read(write.input[0]), read(write.input[1]), write) for write in writes]
        conversion.loop_bodies[ctx.graph_name] = _Summary(list(map(read, ctx.outputs)), indexed, ctx)


def unordered_writes(ctx: Any, loop: Any, begun: Container[int]) -> Iterator[tuple[int, Any]]:
    """The lists of a While node that may not be written at 0, 1, 2 and so on up to their size: position and write.

    `begun` are the positions of those that were written before it.
    """
    bodies = conversion.loop_bodies if (conversion := conversion_of(ctx)) else {}
    body, condition = (bodies.get(loop.get_attr_str(name)) for name in ("body", "cond"))
    initial = list(map(_reader(ctx), loop.input))

    def outside(expression: Expression) -> Expression:
        return initial[expression[1]] if expression[0] == "input" else expression

    def counts_rounds(index: Expression) -> bool:
        steps = [(op, *pair) for op in ("Add", "AddV2") for pair in ((index, _ONE), (_ONE, index))]
        return index[0] == "input" and outside(index) == _ZERO and body is not None and body.outputs[index[1]] in steps

    if body is None or condition is None:
        return
    tests = list(_conjuncts(condition.outputs[0]))
    limits = [outside(test[2]) for test in tests if test[0] == "Less" and counts_rounds(test[1])]
    for target, index, write in body.writes:
        # Older TensorFlow passes a growing list through an If first.
        for origin in target[1:] if target[0].endswith("If") else [target]:
            if origin[0] != "input" or (made := outside(origin))[0] != "TensorListReserve":
                continue
            size, is_last_step = made[2], (index, made[2]) == (_ZERO, _ONE)  # as Keras keeps that of an RNN
            is_filled = size == _ZERO or (len(limits) == len(tests) and _is_least(size, limits))
            if origin[1] in begun or not (is_last_step or (counts_rounds(index) and is_filled)):
                yield origin[1], write


def keep_weights_outside(ctx: Any, loop: Any) -> None:
    """Has the body read each large constant from outside. Runtimes pack a constant, and never a loop's variable."""
    bodies = conversion.loop_bodies if (conversion := conversion_of(ctx)) else {}
    if (body := bodies.get(loop.get_attr_str("body"))) is None:
        return
    for position, given in reversed(list(enumerate(loop.inputs))):
        if given.type.startswith("TensorList"):  # tf2onnx miscounts the lists that follow such an input
            break
        is_large = given.is_const() and math.prod(given.get_attr("value").t.dims) >= _MANY_WEIGHTS
        is_hidden = body.graph.get_node_by_output_in_current_graph(loop.input[position])  # by a name of the body's
        if is_large and not is_hidden and body.outputs[position] == ("input", position):
            ctx.replace_all_inputs(loop.output[position], given.output[0])
            body.graph.ta_reads.append(body.graph.input_names[position])


def _is_least(size: Expression, limits: list[Expression]) -> bool:
    numbers = [limit[1] for limit in limits if limit[0] == size[0] == "constant"]
    return size in limits and all(number >= size[1] for number in numbers)


def _conjuncts(test: Expression) -> Iterator[Expression]:
    if test[0] == "LogicalAnd":
        yield from (part for operand in test[1:] for part in _conjuncts(operand))
    else:
        yield test


def _reader(ctx: Any) -> Callable[[str], Expression]:
    """Reads values as expressions. Each is built once, since a tree of them may be exponentially large."""

    @functools.cache
    def read(name: str, depth: int = _MAX_DEPTH) -> Expression:
        node = ctx.get_node_by_output(name)
        if name in ctx.input_names:
            return "input", ctx.input_names.index(name)
        if node is not None and node.type == "Identity":
            return read(node.input[0], depth)
        if node is not None and node.is_const() and list(node.get_attr("value").t.dims) in ([], [1]):
            return "constant", node.get_tensor_value()
        if node is None or not depth or not node.input or len(node.output) > 1:
            return "tensor", name
        return node.type, *(read(operand, depth - 1) for operand in node.input)

    return read
