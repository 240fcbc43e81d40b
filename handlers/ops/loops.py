"""Finds the TensorArrays that a loop may not fill in order. tf2onnx ignores the index, and stacks what is written."""

from __future__ import annotations

import functools
import math
from collections.abc import Container, Iterator
from typing import Any, Callable, NamedTuple

from onnx import TensorProto

from ..._emit.registry import USUAL_LEAST_OPSET
from ..conversion import current
from ..corrections import Convert, fix
from ..nodes import LOOPS, add_mark, is_function, source

_PLACED = "ExactWrittenRows"
_MAX_DEPTH = 6
_MANY_WEIGHTS = 4096
Expression = tuple[Any, ...]  # ("input", position), ("constant", value), ("tensor", name), or an op and its operands
_ZERO, _ONE = ("constant", 0), ("constant", 1)


class _Summary(NamedTuple):
    """What a loop's body or condition computes from its inputs."""

    outputs: list[Expression]
    writes: list[tuple[Expression, Expression, Any]]  # the list, the index, and the node
    graph: Any


def summarize(ctx: Any) -> None:
    """Notes this for a function's Graph, whose ops are converted before the loop that calls it is seen."""
    if is_function(ctx):
        read, writes = _reader(ctx), (node for node in ctx.get_nodes() if node.type == "TensorListSetItem")
        indexed = [(read(write.input[0]), read(write.input[1]), write) for write in writes]
        current().loop_bodies[ctx.graph_name] = _Summary(list(map(read, ctx.outputs)), indexed, ctx)


def unordered_writes(ctx: Any, loop: Any, begun: Container[int]) -> Iterator[tuple[int, Any]]:
    """The lists of a While node that may not be written at 0, 1, 2 and so on up to their size: position and write.

    `begun` are the positions of those that were written before it.
    """
    bodies = current().loop_bodies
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


def _has_unordered_writes(ctx: Any, node: Any) -> bool:
    begun = [i for i in range(len(node.input)) if source(node, i).type == "TensorListSetItem"]
    return bool(begun or list(unordered_writes(ctx, node, ())))


@fix(*LOOPS, when=_has_unordered_writes, least_opset=USUAL_LEAST_OPSET)
def _with_places(ctx: Any, node: Any, convert: Convert) -> None:
    """Has the Loop also list the index of each write that may be out of order."""
    arrays, early = [], _take_early_writes(ctx, node)
    for position, write in unordered_writes(ctx, node, early):
        if node.inputs[position].type == "TensorListReserve" and write.inputs[2].type != "RaggedTensorToVariant":
            readers = [
                (x, x.input.index(node.output[position])) for x in ctx.find_output_consumers(node.output[position])
            ]
            size = ctx.make_node("Identity", node.inputs[position].input[1:]).output[0]
            arrays += [(write.graph, write.input[1], size, readers, early.get(position, []))] * bool(readers)
    convert()
    for body, index, size, readers, first in arrays:
        listed = body.make_node("Cast", [index], {"to": TensorProto.INT64}, shapes=[[]], dtypes=[TensorProto.INT64])
        body.outputs.append(listed.output[0])
        stacked = readers[0][0].input[readers[0][1]]
        converted, places = ctx.get_node_by_output(stacked), f"{stacked}/places"
        converted.output = [*converted.output, places]
        ctx.set_dtype(places, TensorProto.INT64)
        ctx.set_shape(places, [-1])
        placed = add_mark(ctx, _PLACED, node, [stacked, places, size, *first], ctx.get_shape(stacked))
        for reader, position in readers:
            ctx.replace_input(reader, stacked, placed.output[0], position)


def _take_early_writes(ctx: Any, loop: Any) -> dict[int, list[str]]:
    """Hands the loop each list as it was made. By position, returns the index and the row of each write before it."""
    early: dict[int, list[str]] = {}
    for position, name in enumerate(loop.input.copy()):
        writes = [source(loop, position)]
        while writes[-1] is not None and writes[-1].type == "TensorListSetItem":
            writes.append(source(writes[-1], 0))
        made = writes.pop()
        if writes and made.type == "TensorListReserve":
            early[position] = [operand for write in reversed(writes) for operand in write.input[1:]]
            ctx.replace_input(loop, name, made.output[0], position)
            unread = ctx.get_node_by_output(name)
            while unread is not made and not ctx.find_output_consumers(unread.output[0]):
                before = unread.inputs[0]
                ctx.remove_node(unread.name)
                unread = before
    return early


@fix("TensorListStack", when=lambda ctx, node: source(node, 0).type == _PLACED)
def _as_placed(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx wants to find the Loop itself there."""
    node.type = "Identity"
    ctx.replace_inputs(node, node.input[:1])


@fix(*LOOPS)
def _with_weights_outside(ctx: Any, loop: Any, convert: Convert) -> None:
    """Has the body read each large constant from outside. Runtimes pack a constant, and never a loop's variable."""
    body = current().loop_bodies[loop.get_attr_str("body")]
    for position, given in reversed(list(enumerate(loop.inputs))):
        if given.type.startswith("TensorList"):  # tf2onnx miscounts the lists that follow such an input
            break
        is_large = given.is_const() and math.prod(given.get_attr("value").t.dims) >= _MANY_WEIGHTS
        is_hidden = body.graph.get_node_by_output_in_current_graph(loop.input[position])  # by a name of the body's
        if is_large and not is_hidden and body.outputs[position] == ("input", position):
            ctx.replace_all_inputs(loop.output[position], given.output[0])
            body.graph.ta_reads.append(body.graph.input_names[position])
    convert()
