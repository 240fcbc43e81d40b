"""A TFLite model, run by TFLite's own interpreter."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from .._about import summary
from .._trial.search import Rejected
from .._trial.signature import Array, Spec
from .reference import NoOrigin, Reference, as_array, import_tensorflow


class Lite(Reference):
    def __init__(self, path: str) -> None:
        self._path = path
        interpreter = self._interpreter()
        self._inputs, self._outputs = interpreter.get_input_details(), interpreter.get_output_details()
        self.inputs = [_spec(details) for details in self._inputs]
        self.input_spellings = [[spec.name for spec in self.inputs]]
        self.output_spellings = [[details["name"] for details in self._outputs]]

    def run(self, arrays: Sequence[Array], seconds: float | None) -> list[Array]:
        """In a new interpreter, since one keeps its state and its last failure. It cannot be given a time limit."""
        interpreter = self._interpreter()
        try:
            for details, array in zip(self._inputs, arrays):
                interpreter.resize_tensor_input(details["index"], array.shape)
            interpreter.allocate_tensors()
            for details, array in zip(self._inputs, arrays):
                interpreter.set_tensor(details["index"], array)
            interpreter.invoke()
            return [_result(interpreter, details) for details in interpreter.get_output_details()]
        except (RuntimeError, ValueError) as error:
            raise Rejected(summary(error)) from None

    def freeze(self) -> NoReturn:
        raise NoOrigin("a TFLite model has no TensorFlow graph to match against")

    def _interpreter(self) -> Any:
        lite = import_tensorflow().lite
        plain_kernels = lite.experimental.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # that it is moving to another package
            return lite.Interpreter(self._path, experimental_op_resolver_type=plain_kernels)


def _spec(details: dict[str, Any]) -> Spec:
    dtype = np.dtype(object if details["dtype"] is np.bytes_ else details["dtype"])
    return Spec(details["name"], dtype, tuple(int(n) if n >= 0 else None for n in details["shape_signature"]))


def _result(interpreter: Any, details: dict[str, Any]) -> Array:
    if 0 in details["shape"]:  # an empty tensor has no buffer to read
        return np.empty(details["shape"], details["dtype"])
    return as_array(interpreter.get_tensor(details["index"]))
