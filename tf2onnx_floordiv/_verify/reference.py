"""What verify asks of the TensorFlow side, whichever source it comes from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._about import Error, missing, summary
from .._trial.difference import Mismatch
from .._trial.signature import Array, Spec, is_supported


class NoOrigin(Exception):
    """Why no operation can be named."""


class Reference(ABC):
    """The side that is taken to be right."""

    inputs: list[Spec]
    # The ways in which tf2onnx may have named them, the usual one first.
    input_spellings: list[list[str]]
    output_spellings: list[list[str]]
    pairs_by_position = True  # where the names do not match
    takes_empty_inputs = True
    is_quantized = False
    has_fixed_shapes = False  # by the user's wish, at export

    @abstractmethod
    def run(self, arrays: Sequence[Array], seconds: float | None) -> list[Array]:
        """The outputs. Raises Rejected, also after `seconds`, because a made-up input can keep a loop from ending."""

    def within_own_spread(self, arrays: Sequence[Array], position: int, mismatch: Mismatch) -> Array:
        """Marks the elements of a quantized output that lie within the spread of this side's own answers."""
        return np.array(False)


def import_tensorflow() -> Any:
    try:
        import tensorflow
    except ModuleNotFoundError as error:
        raise Error(missing("tensorflow") if error.name == "tensorflow" else summary(error)) from None
    return tensorflow


def spec_of(name: str, tensor: Any) -> Spec:
    if not tensor.dtype.is_numpy_compatible or not is_supported(np.dtype(tensor.dtype.as_numpy_dtype)):
        raise Error(f"input {name!r} has the unsupported type {tensor.dtype.name}")
    shape = None if tensor.shape.rank is None else tuple(tensor.shape.as_list())
    return Spec(name, np.dtype(tensor.dtype.as_numpy_dtype), shape)


def as_array(value: Any) -> Array:
    array = np.asarray(value)
    return np.char.decode(array.astype(bytes), "utf-8", "replace") if array.dtype.kind in "OS" else array


def cause_of(error: Any) -> str:
    """The cause in an OpError's message, which has a Python stack before it and the node after it."""
    lines = [line for line in error.message.partition("[[")[0].splitlines() if line.strip()]
    return summary(lines[-1] if lines else error.message)
