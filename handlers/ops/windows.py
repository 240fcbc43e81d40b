"""Convolutions and pools."""

from typing import Any

from onnx import TensorProto

from ..._graph.index import INTEGER_DTYPES
from ..corrections import Convert, fix, refusal
from ..nodes import add_mark, cast_input, cast_output, constant

_SLICE_INPUTS_OPSET = 10
_MAX_POOLS = ("MaxPool", "MaxPoolV2", "MaxPool3D")
_WINDOWED = ("Conv2D", "Conv3D", "DepthwiseConv2dNative", "AvgPool", "AvgPool3D", *_MAX_POOLS)


def _short_windows(ctx: Any, node: Any) -> list[tuple[int, int, int]]:
    """Each open axis along which SAME padding may go negative in ONNX Runtime, with its window and its stride."""
    pool, strides = node.get_attr_value("ksize"), node.get_attr_value("strides")
    if node.type == "MaxPoolV2":
        pool, strides = constant(node, 1), constant(node, 2)
    if node.get_attr_value("padding") != b"SAME" or not strides:
        return []
    rank, shape = len(strides), ctx.get_shape(node.input[0])
    axes = range(2, rank) if node.get_attr_value("data_format", b"").startswith(b"NC") else range(1, rank - 1)
    windows = [pool[axis] for axis in axes] if pool else ctx.get_shape(node.input[1]) or ()
    is_open = not shape or any(shape[axis] < 0 for axis in axes)
    slack = 0 if pool and len(node.output) == 1 else 1  # a pad of -1 falls at the end, which only plain pools mind
    return [(axis, n, strides[axis]) for axis, n in zip(axes, windows) if is_open and 0 < n < strides[axis] - slack]


def _has_two_answers(ctx: Any, pool: Any) -> bool:
    """Whether SAME padding may fall below -1. In 3D, TensorFlow then shifts the windows, unless it uses oneDNN."""
    windows, strides = pool.get_attr_value("ksize"), pool.get_attr_value("strides")
    sizes = ctx.get_shape(pool.input[0]) or [-1] * len(strides)
    last = (stride if size < 0 else (size - 1) % stride + 1 for size, stride in zip(sizes, strides))
    return pool.get_attr_value("padding") == b"SAME" and any(n > window + 1 for n, window in zip(last, windows))


refusal(
    "MaxPoolWithArgmax",
    when=_short_windows,
    problem="with a stride above the window and an open size, ONNX Runtime shifts the windows",
    cure="fix the height and the width, or use VALID padding",
)
refusal(
    "MaxPool3D",
    "AvgPool3D",
    when=_has_two_answers,
    problem="with a stride well above the window, TensorFlow's own kernels disagree on where the windows lie",
    cure="use VALID padding",
)


@fix(*_WINDOWED, when=lambda ctx, node: ctx.get_shape(node.input[0]) is None)
def _with_rank(ctx: Any, node: Any, convert: Convert) -> None:
    """tf2onnx needs the rank, which the op itself tells."""
    cast_input(ctx, node, ctx.get_dtype(node.input[0]), [-1] * (5 if node.type.endswith("3D") else 4))
    convert()


@fix(*_WINDOWED, when=_short_windows, least_opset=_SLICE_INPUTS_OPSET)
def _without_the_rest(ctx: Any, node: Any, convert: Convert) -> None:
    """Cuts off what lies past the last window."""
    for axis, window, stride in _short_windows(ctx, node):
        opened = [-1 if i == axis else size for i, size in enumerate(ctx.get_shape(node.input[0]))]
        cut = add_mark(ctx, "ExactUnderWindows", node, node.input[:1], opened, axis=axis, window=window, stride=stride)
        ctx.replace_input(node, node.input[0], cut.output[0], 0)
    convert()


def _is_dilated_and_open(ctx: Any, node: Any) -> bool:
    is_dilated = max(node.get_attr_value("dilations") or [1]) > 1 == max(node.get_attr_value("strides"))
    has_open_sides = -1 in (ctx.get_shape(node.input[0]) or [0, -1])[1:]
    return is_dilated and node.get_attr_value("padding") == b"SAME" and has_open_sides


@fix(*_WINDOWED[:3], when=_is_dilated_and_open)
def _with_fixed_padding(ctx: Any, node: Any, convert: Convert) -> None:
    """ONNX Runtime has no automatic padding for these, and at a stride of 1 it is the same for any size."""
    convert()
    if node.attr.pop("auto_pad", None):
        totals = [(size - 1) * gap for size, gap in zip(*map(node.get_attr_value, ("kernel_shape", "dilations")))]
        node.set_attr("pads", [*(total // 2 for total in totals), *(total - total // 2 for total in totals)])


@fix(*_MAX_POOLS, when=lambda ctx, node: ctx.get_dtype(node.input[0]) in INTEGER_DTYPES)
def _in_floats(ctx: Any, node: Any, convert: Convert) -> None:
    """Pools integers in a float that holds them."""
    wide = TensorProto.DOUBLE if INTEGER_DTYPES[ctx.get_dtype(node.input[0])].itemsize > 2 else TensorProto.FLOAT
    cast_input(ctx, node, wide, ctx.get_shape(node.input[0]))
    cast_output(ctx, node, wide)
    convert()


@fix("Conv2DBackpropInput", "Conv3DBackpropInputV2", when=lambda ctx, node: max(node.get_attr_value("strides")) > 1)
def _with_output_padding(ctx: Any, node: Any, convert: Convert) -> None:
    """Turns the negative pads that tf2onnx writes for a long output into output padding."""
    convert()
    pads = list(node.get_attr_value("pads") or ())
    if min(pads, default=0) < 0:
        rank = len(pads) // 2
        lacking = [max(-(before + after), 0) for before, after in zip(pads[:rank], pads[rank:])]
        node.set_attr("pads", [0 if lacks else pad for pad, lacks in zip(pads, lacking * 2)])
        node.set_attr("output_padding", lacking)
