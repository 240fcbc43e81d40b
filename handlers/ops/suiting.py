"""Where tf2onnx's own handler is right for a node whose op has a recipe, by that node's constants and shapes."""

import math
from typing import Any, Callable

from onnx import TensorProto

from ..._emit.terms import INDICES
from ..._graph.index import INTEGER_DTYPES
from ..nodes import constant, has_sure_shapes

_TRANSPOSING = (("transpose_a", "adj_x"), ("transpose_b", "adj_y"))


def scales_exactly(ctx: Any, resize: Any) -> bool:
    """Whether each side surely grows by a fixed power of two, as in a U-Net. tf2onnx rounds a scale to float32."""
    shape, size = ctx.get_shape(resize.input[0]), resize.inputs[1].is_const() and constant(resize, 1)
    if not shape or not size:
        return False
    is_exact = all(0 < old <= new and math.log2(new / old).is_integer() for old, new in zip(shape[1:3], size))
    return is_exact and has_sure_shapes(ctx, resize)


def _repeats_pixels(ctx: Any, node: Any) -> bool:
    """ONNX's Resize is exact there, and runtimes fuse it with convolutions."""
    is_float = ctx.get_dtype(node.input[0]) in (TensorProto.FLOAT, TensorProto.FLOAT16)
    return is_float and not node.get_attr_value("align_corners") and scales_exactly(ctx, node)


def has_fixed_padding(ctx: Any, node: Any) -> bool:
    """Whether tf2onnx can work a transposed convolution's padding out, from the sizes of its input and its result."""
    spatial = slice(2, None) if node.get_attr_value("data_format").startswith(b"NC") else slice(1, -1)
    shape, wanted = ctx.get_shape(node.input[2]), node.inputs[0]
    # With an open batch, the other sizes may still be constants.
    sizes = wanted.inputs[spatial] if wanted.type in ("Pack", "Concat") else [wanted]
    is_fixed = bool(shape and sizes) and -1 not in shape[spatial] and all(map(_is_constant, sizes))
    return is_fixed and node.get_attr_value("padding") != b"EXPLICIT"


def _is_constant(node: Any) -> bool:
    return bool(node.is_const()) or (node.type == "Unsqueeze" and node.inputs[0].is_const())


def _has_no_open_end(ctx: Any, node: Any) -> bool:
    """To a size of -1, tf2onnx adds the largest integer, which overflows once it adds a start that is fed."""
    begin, size = node.inputs[1:]
    return bool(size.is_const() and (begin.is_const() or -1 not in size.get_tensor_value()))


def _has_no_twin(ctx: Any, split: Any) -> bool:
    """Before opset 18, ONNX Runtime takes two splits of one tensor for the same, whatever their number of parts."""
    others = (x for x in ctx.get_nodes() if x.type in ("Split", "Unpack") and len(x.output) != len(split.output))
    shape = ctx.get_shape(split.input[1])
    return not split.inputs[0].is_const() or all(shape not in map(ctx.get_shape, x.input) for x in others)


def _knows_the_rest(ctx: Any, split: Any) -> bool:
    """tf2onnx works a length of -1 out from the recorded size."""
    lengths, axis, shape = constant(split, 1), constant(split, 2), ctx.get_shape(split.input[0])
    return axis is None or (lengths is not None and (-1 not in lengths or bool(shape and shape[axis] >= 0)))


def _slices_plainly(ctx: Any, node: Any) -> bool:
    """Whether an ellipsis stands for one axis or more, and no backward slice may start before the first element."""
    begin, end, steps = (constant(node, position) for position in (1, 2, 3))
    no_begin, dots, new = (node.get_attr_value(f"{name}_mask", 0) for name in ("begin", "ellipsis", "new_axis"))
    count = max((ctx.get_shape(name) or [-1])[0] for name in node.input[1:])
    has_no_end = node.get_attr_value("end_mask", 0) | node.get_attr_value("shrink_axis_mask", 0)
    if begin and end and any(b < 0 and e == 0 and not has_no_end >> i & 1 for i, (b, e) in enumerate(zip(begin, end))):
        return False  # tf2onnx reads x[-2:0] as x[-2:]
    if dots and count >= 0 and ctx.get_rank(node.input[0]) is None:
        return False
    if count < 0 or (begin and end and steps == [1] * count and not new):
        return True
    if dots and ctx.get_rank(node.input[0]) + bin(new).count("1") < count:
        return False
    least = min(ctx.get_shape(node.input[0]) or [1])
    backward = (i for i, step in enumerate(steps or [-1] * count) if step < 0 and not no_begin >> i & 1)
    return all(begin and -begin[i] <= max(least, 1) for i in backward)


def _can_transpose(ctx: Any, node: Any) -> bool:
    """tf2onnx leaves an operand of unknown rank as it is, and older runtimes transpose no product of integers."""
    result = INTEGER_DTYPES.get(ctx.get_dtype(node.output[0]))
    if result is not None and (result not in INDICES or any(map(node.get_attr_value, sum(_TRANSPOSING, ())))):
        return False
    operands = zip(node.input, _TRANSPOSING)
    return all(ctx.get_rank(x) or not any(map(node.get_attr_value, flags)) for x, flags in operands)


SUITS_STOCK: dict[str, Callable[[Any, Any], bool]] = {
    "ResizeNearestNeighbor": _repeats_pixels,
    **dict.fromkeys(("Conv2DBackpropInput", "Conv3DBackpropInputV2"), has_fixed_padding),
    **dict.fromkeys(("Bincount", "DenseBincount"), lambda ctx, node: 0 in (ctx.get_shape(node.input[2]) or ())),
    "Slice": _has_no_open_end,
    "Split": _has_no_twin,
    "SplitV": _knows_the_rest,
    "StridedSlice": _slices_plainly,
    **dict.fromkeys(("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"), _can_transpose),
}
