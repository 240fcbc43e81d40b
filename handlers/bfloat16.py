"""Tells bfloat16 from float16, for which tf2onnx takes it."""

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
