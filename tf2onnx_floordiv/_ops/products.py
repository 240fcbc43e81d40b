"""The recipes of matrix products and convolutions whose shapes tf2onnx must know, and does not."""

import functools

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import narrowed, size_of, sizes, swapped, widened
from .._emit.tape import Tape
from .._emit.terms import FLOATS, INT64, NUMBERS, Term

_convolution = functools.partial(
    recipe,
    types=FLOATS,
    typed_by=1,
    attributes=("strides", "dilations", "padding", "explicit_paddings", "data_format"),
)


@recipe(
    *("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3"),
    types=NUMBERS,
    attributes=("transpose_a", "transpose_b", "adj_x", "adj_y"),
)
def matmul(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a @ b, where either may first have its last two axes swapped."""
    given = context.attributes
    a = swapped(op, a) if given["transpose_a"] or given["adj_x"] else a
    b = swapped(op, b) if given["transpose_b"] or given["adj_y"] else b
    dtype = context.result_types[0]
    return narrowed(op, context, op("MatMul", *(widened(op, op.cast(x, dtype)) for x in (a, b))), dtype)


@_convolution("Conv2DBackpropInput", "Conv3DBackpropInputV2", name="ConvTranspose")
def transposed_convolution(op: Tape, context: NodeContext, shape: Term, kernel: Term, x: Term) -> Term:
    """The whole result without any padding, of which the part that was asked for is cut out.

    The kernel, x and the result are laid out as ONNX's are: see handlers/passes/layouts.py.
    """
    given = context.attributes
    rank, is_last = len(given["strides"]), not given["data_format"].startswith(b"NC")
    spatial = list(range(1, rank - 1) if is_last else range(2, rank))
    strides, dilations = ([(given[name] or [1] * rank)[i] for i in spatial] for name in ("strides", "dilations"))
    axes = list(range(2, rank))
    spare = [stride - 1 for stride in strides]  # up to so many places at the end lay under no window
    whole = op("ConvTranspose", x, kernel, strides=strides, dilations=dilations, output_padding=spare)
    wanted = op("Gather", op.cast(shape, INT64), sizes(op, spatial))
    starts = sizes(op, [(given["explicit_paddings"] or [0] * 2 * rank)[2 * axis] for axis in spatial])
    if given["padding"] == b"SAME":
        padding = op("Sub", op("Sub", size_of(op, whole, axes), sizes(op, spare)), wanted)
        starts = op("Div", op("Where", op("Less", padding, starts), starts, padding), sizes(op, 2))
    return op("Slice", whole, starts, op("Add", starts, wanted), sizes(op, axes))
