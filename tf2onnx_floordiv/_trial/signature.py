"""The inputs of a model, and how the names of its two forms pair up."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Optional

import numpy as np
import onnx
from onnx import TensorProto, helper

from .._about import Error

Array = np.ndarray[Any, Any]
Inputs = dict[str, Array]
Axis = tuple[str, int]  # an input's name, and a position in its shape
Shape = tuple[Optional[int], ...]


@dataclass(frozen=True)
class Spec:
    """One input of a model."""

    name: str
    dtype: np.dtype[Any]  # object for strings
    shape: Shape | None  # None for an unknown rank
    is_bfloat16: bool = False  # in TensorFlow. It is held in a float32

    def admits(self, shape: Shape) -> bool:
        if self.shape is None:
            return True
        return len(shape) == len(self.shape) and all(None in (x, y) or x == y for x, y in zip(shape, self.shape))


def as_held(array: Array, spec: Spec) -> Array:
    """The values that the input can hold, so that both sides get the same."""
    if not spec.is_bfloat16:
        return array
    bits = array.view(np.uint32).astype(np.uint64)
    rounded = (bits + np.uint64(0x7FFF) + (bits >> np.uint64(16) & np.uint64(1))) & np.uint64(0xFFFF0000)  # to even
    return np.asarray(rounded, np.uint32).view(np.float32)


def show_shape(shape: Shape | None) -> str:
    return f"[{', '.join('?' if size is None else str(size) for size in shape or ())}]"


def is_supported(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuO" or dtype.name in ("float16", "float32", "float64")


def onnx_inputs(graph: onnx.GraphProto) -> list[Spec]:
    """The inputs that must be fed."""
    defaults = {tensor.name for tensor in graph.initializer}
    specs = []
    for value in graph.input:
        if value.name in defaults:
            continue
        tensor = value.type.tensor_type
        if not 0 < tensor.elem_type <= TensorProto.UINT64:
            raise Error(f"input {value.name!r} has an unsupported type: only plain real tensors and strings are")
        sizes = tuple(d.dim_value if d.HasField("dim_value") and d.dim_value >= 0 else None for d in tensor.shape.dim)
        dtype = np.dtype(helper.tensor_dtype_to_np_dtype(tensor.elem_type))
        specs.append(Spec(value.name, dtype, sizes if tensor.HasField("shape") else None))
    return specs


def pair_up(what: str, spellings: list[list[str]], onnx_names: list[str], by_position: bool) -> list[int]:
    """For each of TensorFlow's tensors, its position in the ONNX model.

    `spellings` holds the ways in which tf2onnx may have named them, the usual one first.
    """
    for names in spellings:
        if sorted(names) == sorted(onnx_names) and len(set(names)) == len(names):
            return [onnx_names.index(name) for name in names]
    if by_position and len(spellings[0]) == len(onnx_names):
        return list(range(len(onnx_names)))
    raise Error(f"the {what} do not pair up: TensorFlow has {spellings[0]}, and the ONNX model has {onnx_names}")


def merge(tensorflow: Spec, exported: Spec) -> Spec:
    """What both accept, since an export may fix sizes that TensorFlow leaves open."""
    if tensorflow.dtype != exported.dtype or not tensorflow.admits(exported.shape or tensorflow.shape or ()):
        sides = (f"{spec.name!r} {spec.dtype}{show_shape(spec.shape)}" for spec in (tensorflow, exported))
        raise Error("the inputs do not pair up: TensorFlow has {}, and the ONNX model has {}".format(*sides))
    if tensorflow.shape is None:
        return replace(tensorflow, shape=exported.shape or None)
    shape = tuple(y if x is None else x for x, y in zip(tensorflow.shape, exported.shape or tensorflow.shape))
    return replace(tensorflow, shape=shape)
