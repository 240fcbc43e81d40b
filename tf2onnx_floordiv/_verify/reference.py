"""What verify asks of the TensorFlow side, whichever source it comes from."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from .._about import Error, missing, summary
from .._trial.child import Died, RuntimeFailure
from .._trial.difference import Mismatch
from .._trial.search import Rejected, Unfinished
from .._trial.signature import Array, Spec, is_supported

if TYPE_CHECKING:
    from .frozen import Frozen

TENSORFLOW = f"{__package__}.in_tensorflow"


class LacksAnOp(Error):
    """The source cannot be run on any input."""


class NoOrigin(Exception):
    """Why no operation can be named."""


class Reference(ABC):
    """The side that is taken to be right."""

    inputs: list[Spec]
    # The ways in which tf2onnx may have named them, the usual one first.
    input_spellings: list[list[str]]
    output_spellings: list[list[str]]
    pairs_by_position = True  # where the names do not match
    is_quantized = False
    ranges: Mapping[str, tuple[float, float]] = MappingProxyType({})  # of the inputs that are quantized
    has_fixed_shapes = False  # by the user's wish, at export

    @abstractmethod
    def run(self, arrays: Sequence[Array], seconds: float | None) -> list[Array]:
        """The outputs. Raises Rejected, also after `seconds`, because a made-up input can keep a loop from ending."""

    @abstractmethod
    def frozen(self) -> Frozen:
        """The graph whose inner tensors can be read. Raises NoOrigin if there is none."""

    def within_own_spread(self, arrays: Sequence[Array], position: int, mismatch: Mismatch, is_decided: bool) -> Array:
        """Marks the elements of a quantized output that lie within the spread of this side's own answers."""
        return np.array(False)


@contextmanager
def failure_as_rejection() -> Iterator[None]:
    try:
        yield
    except RuntimeFailure as failure:
        kind = Unfinished if isinstance(failure, Died) else Rejected
        raise kind(str(failure).removeprefix("TensorFlow failed: ")) from None


def import_tensorflow() -> Any:
    try:
        import tensorflow
    except ModuleNotFoundError as error:
        raise Error(missing("tensorflow") if error.name == "tensorflow" else summary(error)) from None
    return tensorflow


def spec_of(name: str, tensor: Any) -> Spec:
    dtype = import_tensorflow().float32 if tensor.dtype.name == "bfloat16" else tensor.dtype  # as an export holds it
    if not dtype.is_numpy_compatible or not is_supported(np.dtype(dtype.as_numpy_dtype)):
        raise Error(f"input {name!r} has the unsupported type {tensor.dtype.name}")
    shape = None if tensor.shape.rank is None else tuple(tensor.shape.as_list())
    return Spec(name, np.dtype(dtype.as_numpy_dtype), shape, dtype != tensor.dtype)
