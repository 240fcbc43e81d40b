"""Holds bfloat16 in float32, and rounds each result. tf2onnx takes it for float16, which overflows at 65,504."""

from collections.abc import Iterator
from typing import Any, Callable

import numpy as np
import tensorflow as tf
from onnx import TensorProto

from ..._about import Refusal
from ..conversion import current
from ..corrections import model_pass
from ..nodes import CALLS, add_mark

_TF_BFLOAT16 = 14  # in TensorFlow's DataType
# These compute nothing, and tf2onnx looks for them beside their readers.
_UNROUNDED = ("Const", "Identity", "Placeholder", "TensorList", "Loop", *CALLS)


class _Bfloat16(int):
    """The code of a bfloat16 tensor. It equals float32's."""


def is_bfloat16(code: int) -> bool:
    return isinstance(code, _Bfloat16)


def map_type(stock: Callable[[Any], Any], dtype: Any) -> Any:
    try:
        code = stock(dtype)
    except KeyError:
        name = tf.as_dtype(dtype).name
        cure = ": export the model before you quantize it" * name.startswith("float8")
        raise Refusal(f"the export is refused, since tf2onnx lacks the type {name}{cure}") from None
    return _Bfloat16(TensorProto.FLOAT) if code == TensorProto.FLOAT16 and dtype == _TF_BFLOAT16 and _is_on() else code


def read_constant(stock: Callable[[Any], Any], tensor: Any) -> Any:
    array = stock(tensor)
    return array.astype(np.float32) if tensor.dtype == _TF_BFLOAT16 and _is_on() else array


def _unrounded(graphs: list[Any]) -> Iterator[list[Any]]:
    for node in [node for g in graphs for node in g.get_nodes() if not node.type.startswith(_UNROUNDED)]:
        if not node.need_skip() and any(map(is_bfloat16, node.output_dtypes)):
            yield [node]


@model_pass(finds=_unrounded, named="Cast")
def round_results(nodes: list[Any]) -> None:
    (node,), ctx = nodes, nodes[0].graph
    for name in (name for name in node.output if is_bfloat16(ctx.get_dtype(name))):
        readers = ctx.find_output_consumers(name)
        rounded = add_mark(ctx, "ExactBfloat16", node, [name], ctx.get_shape(name))
        ctx.replace_all_inputs(name, rounded.output[0], ops=readers)


def _is_on() -> bool:
    return "Cast" not in current().skipped
