"""Ops that move or combine the cells of a tensor."""

import string
from typing import Any

import numpy as np
from onnx import TensorProto
from tf2onnx.graph_builder import GraphBuilder

from ..corrections import Convert, fix, refusal
from ..flow.bodies import add, add_constant, add_like, forward, maker, number, origin
from ..nodes import added_by, cast_input, cast_output, constant

_PAD_INPUTS_OPSET = 11  # before it, Pad takes only floats
_WIDE_UNSIGNED = (TensorProto.UINT32, TensorProto.UINT64)
_NARROW = tuple(map(TensorProto.DataType.Value, ("BOOL", "INT8", "UINT8", "INT16", "UINT16", "FLOAT16")))


@fix("Einsum", when=lambda ctx, node: any(map(str.isupper, node.get_attr_str("equation"))))
def _without_capitals(ctx: Any, node: Any, convert: Convert) -> None:
    """Gives each capital an unused small letter, since tf2onnx would make T and t one axis."""
    equation = node.get_attr_str("equation")
    capitals = dict.fromkeys(filter(str.isupper, equation))
    unused = (letter for letter in string.ascii_lowercase if letter not in equation)
    node.set_attr("equation", equation.translate(str.maketrans(dict(zip(capitals, unused)))))
    convert()


def _has_one_diagonal(ctx: Any, node: Any) -> bool:
    offsets = constant(node, 1) if len(node.input) > 1 else 0
    return (ctx.get_rank(node.input[0]) or 0) > 1 and offsets is not None and len(np.unique(offsets)) == 1


@fix("MatrixDiag", "MatrixDiagV2", "MatrixDiagV3", when=_has_one_diagonal)
def _as_listed_diagonal(ctx: Any, node: Any, convert: Convert) -> None:
    """Gives a single diagonal the axis that lists several, since tf2onnx takes any axis of size 1 for that."""
    shape = ctx.get_shape(node.input[0])
    listed = GraphBuilder(ctx).make_unsqueeze({"data": node.input[0], "axes": [len(shape) - 1]})
    ctx.set_shape(listed, [*shape[:-1], 1, shape[-1]])
    ctx.replace_input(node, node.input[0], listed, 0)
    convert()


def _has_batch_and_negative_axis(ctx: Any, node: Any) -> bool:
    return bool(node.get_attr_value("batch_dims") and (constant(node, 2) or 0) < 0 and ctx.get_rank(node.input[0]))


@fix("GatherV2", when=_has_batch_and_negative_axis)
def _with_positive_axis(ctx: Any, node: Any, convert: Convert) -> None:
    """Counts the axis from the front, as tf2onnx assumes where there is a batch."""
    axis = np.array(constant(node, 2) + ctx.get_rank(node.input[0]), np.int64)
    ctx.replace_input(node, node.input[2], ctx.make_const(f"{node.name}/from_the_front", axis).output[0], 2)
    convert()


def _is_padded_inexactly(ctx: Any, node: Any) -> bool:
    code = ctx.get_dtype(node.input[0])
    if ctx.opset < _PAD_INPUTS_OPSET:
        return code in (TensorProto.INT32, TensorProto.INT64, *_WIDE_UNSIGNED)
    return code in _WIDE_UNSIGNED or (node.type == "PadV2" and code in _NARROW)


@fix("Pad", "PadV2", "MirrorPad", when=_is_padded_inexactly, least_opset=_PAD_INPUTS_OPSET)
def _in_a_wider_type(ctx: Any, node: Any, convert: Convert) -> None:
    """Pads in a type that holds every value. tf2onnx casts to float32, and leaves the fill in its own type."""
    wide = TensorProto.INT64 if ctx.get_dtype(node.input[0]) in _WIDE_UNSIGNED else TensorProto.FLOAT
    for position in (0, 2) if node.type == "PadV2" else (0,):
        cast_input(ctx, node, wide, ctx.get_shape(node.input[position]), position)
    cast_output(ctx, node, wide)
    convert()


@fix("RaggedTensorToTensor", "RaggedTensorToSparse")
def _with_empty_rows(ctx: Any, node: Any, convert: Convert) -> None:
    """Converts a ragged tensor, also one whose rows are all empty. tf2onnx divides by the longest length."""
    steps = added_by(ctx, convert)
    for step in steps:
        for position, name in enumerate(step.input):
            if (producer := step.inputs[position]).type == "ReduceMax" and producer in steps:
                least = np.array(step.type in ("Div", "Mod"), np.int64)
                limit = ctx.make_const(f"{step.name}/least_{position}", least).output[0]
                is_below = ctx.make_node("Less", [name, limit]).output[0]
                ctx.replace_input(step, name, ctx.make_node("Where", [is_below, limit, name]).output[0], position)


@fix("Roll", when=lambda ctx, node: np.shape(constant(node, 2)) == (1,) and ctx.get_rank(node.input[1]) == 1)
def _by_a_scalar(ctx: Any, node: Any, convert: Convert) -> None:
    """Makes a list of one shift a scalar, which tf2onnx takes it for."""
    ctx.replace_input(node, node.input[1], GraphBuilder(ctx).make_squeeze({"data": node.input[1], "axes": [0]}), 1)
    convert()


@fix("Roll", when=lambda ctx, node: min(ctx.get_shape(node.input[0]) or [0]) <= 0)
def _also_of_nothing(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx divides the shift by the length."""
    for remainder in (step for step in added_by(ctx, convert) if step.type == "Mod"):
        length = remainder.input[1]
        is_empty = ctx.make_node("Equal", [length, add_constant(ctx, 0)]).output[0]
        (divisor,) = ctx.make_node("Where", [is_empty, add_constant(ctx, 1), length]).output
        ctx.replace_input(remainder, length, divisor, 1)


def _has_fed_channels(ctx: Any, node: Any) -> bool:
    return bool(node.get_attr_value("data_format", b"NHWC").startswith(b"NC")) and node.inputs[1].type != "Const"


@fix("BiasAdd", when=_has_fed_channels)
def _along_axis_1(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx turns only a constant bias that way."""
    shape = [-1] + [1] * (len(ctx.get_shape(node.input[0])) - 2)
    turned = add(ctx, "Reshape", [node.input[1], add_constant(ctx, shape)], ctx.get_dtype(node.input[1]), shape)
    ctx.replace_input(node, node.input[1], turned, 1)
    convert()


@fix("PreventGradient")
def _as_a_copy(ctx: Any, node: Any, convert: Convert) -> None:
    forward(ctx, node, node.input[0])


refusal(
    "ReverseSequence",
    when=lambda ctx, node: {node.get_attr_value(axis, 0) for axis in ("batch_dim", "seq_dim")} != {0, 1},
    problem="ONNX reverses sequences only along the first two axes",
    cure="transpose the batch and the time to the front",
)


@fix("ReverseSequence", when=lambda ctx, node: np.min(constant(node, 1) or 0) < 1, least_opset=10)
def _also_of_no_steps(ctx: Any, node: Any, convert: Convert) -> None:
    """Reverses one step in place of none, for which ONNX Runtime 1.18 writes nothing into its result."""
    x, lengths = node.input
    code, shape = ctx.get_dtype(lengths), ctx.get_shape(lengths)
    has_length = add(ctx, "Cast", [lengths], TensorProto.BOOL, shape, to=TensorProto.BOOL)
    has_cells = add(ctx, "Cast", ctx.make_node("Size", [x]).output, TensorProto.BOOL, [], to=TensorProto.BOOL)
    least = add(ctx, "Cast", [has_cells], code, [], to=code)
    ctx.replace_input(node, lengths, add(ctx, "Where", [has_length, lengths, least], code, shape), 1)
    convert()


@fix("Rank")
def _as_size_of_shape(ctx: Any, node: Any, convert: Convert) -> None:
    """TensorFlow has folded each rank that it knows."""
    rank = ctx.make_node("Size", ctx.make_node("Shape", node.input).output).output
    node.type = "Cast"
    node.set_attr("to", TensorProto.INT32)
    ctx.replace_inputs(node, list(rank))


def _takes_all_axes(ctx: Any, node: Any) -> bool:
    """Whether the axes are range(rank(x)), as TensorFlow lists them for an unknown rank. That is converted by now."""
    axes = maker(ctx, node.input[1])
    if axes.type not in ("Range", "ExactRange") or [number(ctx, x) for x in axes.input[::2]] != [0, 1]:
        return False
    steps = [maker(ctx, axes.input[1])]
    while steps[-1].type in ("Cast", "Size"):
        steps.append(maker(ctx, steps[-1].input[0]))
    is_rank = [step.type for step in steps[-2:]] == ["Size", "Shape"]
    is_own_rank = is_rank and origin(ctx, steps[-1].input[0]) == origin(ctx, node.input[0])
    return is_own_rank and not node.get_attr_value("keep_dims")


@fix("Sum", "Mean", "Max", "Min", "Prod", "All", "Any", when=_takes_all_axes)
def _as_a_vector(ctx: Any, node: Any, convert: Convert) -> None:
    flat = add(ctx, "Reshape", [node.input[0], add_constant(ctx, [-1])], ctx.get_dtype(node.input[0]), [-1])
    ctx.replace_inputs(node, [flat, add_constant(ctx, [0], np.int32)])
    convert()


def _has_open_bounds(ctx: Any, node: Any) -> bool:
    low, high = constant(node, 1), constant(node, 2)
    is_plain = isinstance(low, float) and isinstance(high, float) and low <= high
    return not is_plain and node.output_dtypes[0] in (TensorProto.FLOAT, TensorProto.DOUBLE)


@fix("ClipByValue", when=_has_open_bounds, least_opset=8)
def _upper_bound_first(ctx: Any, node: Any, convert: Convert) -> None:
    """ONNX's Clip takes only scalars, and where they cross, it gives the other one."""
    x, low, high = node.input
    node.type = "Max"
    ctx.replace_inputs(node, [add_like(ctx, "Min", [x, high], x), low])
