"""tf2onnx takes bfloat16 for float16, whose range is far smaller. A recipe gets float32 in its place."""

from typing import Any, Callable

from onnx import TensorProto

_TF_BFLOAT16 = 14  # in TensorFlow's DataType


class _HalfForBfloat16(int):
    """The code of a bfloat16 tensor. It equals float16's, so that tf2onnx converts as before."""


def map_type(stock: Callable[[Any], Any], dtype: Any) -> Any:
    code = stock(dtype)
    return _HalfForBfloat16(code) if code == TensorProto.FLOAT16 and dtype == _TF_BFLOAT16 else code


def is_bfloat16(code: object) -> bool:
    return isinstance(code, _HalfForBfloat16)


def compute_in_float32(ctx: Any, node: Any) -> None:
    """Put Casts around a node's bfloat16 values. A half would overflow, and optimizers drop a Cast next to another."""
    for position, name in enumerate(list(node.input)):
        if is_bfloat16(ctx.get_dtype(name)):
            cast = ctx.insert_new_node_on_input(node, "Cast", name, input_index=position, to=TensorProto.FLOAT)
            ctx.set_dtype(cast.output[0], TensorProto.FLOAT)
            ctx.copy_shape(name, cast.output[0])
    for name in list(node.output):
        if is_bfloat16(code := ctx.get_dtype(name)):
            cast = ctx.insert_new_node_on_output("Cast", name, to=TensorProto.FLOAT16)
            ctx.set_dtype(cast.output[0], code)
            ctx.copy_shape(name, cast.output[0])
            ctx.set_dtype(name, TensorProto.FLOAT)
