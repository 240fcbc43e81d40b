"""Puts the rows of a TensorArray in their places. tf2onnx stacks them as they are written, and no more of them."""

from typing import Any, Callable

from onnx import TensorProto

from .._emit.registry import USUAL_LEAST_OPSET
from .loops import keep_weights_outside, unordered_writes
from .nodes import add_mark, source

_PLACED = "ExactWrittenRows"


def loop(ctx: Any, node: Any, convert: Callable[[], None]) -> None:
    """Has the Loop also list the index of each write that may be out of order."""
    has_recipes = ctx.opset >= USUAL_LEAST_OPSET
    arrays, early = [], _take_early_writes(ctx, node) if has_recipes else {}
    for position, write in unordered_writes(ctx, node, early) if has_recipes else ():
        if node.inputs[position].type == "TensorListReserve" and write.inputs[2].type != "RaggedTensorToVariant":
            readers = [
                (x, x.input.index(node.output[position])) for x in ctx.find_output_consumers(node.output[position])
            ]
            size = ctx.make_node("Identity", node.inputs[position].input[1:]).output[0]
            arrays += [(write.graph, write.input[1], size, readers, early.get(position, []))] * bool(readers)
    keep_weights_outside(ctx, node)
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


def stack(ctx: Any, node: Any, convert: Callable[[], None]) -> None:
    """tf2onnx wants to find the Loop itself there."""
    if source(node, 0).type != _PLACED:
        return convert()
    node.type = "Identity"
    ctx.replace_inputs(node, node.input[:1])
