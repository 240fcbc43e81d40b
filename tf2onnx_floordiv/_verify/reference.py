"""The TensorFlow side of verify: a SavedModel, tf.function or Keras model as one flat function."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import Any

import numpy as np

from .._about import Error, missing, summary
from .._trial.signature import Array, Inputs, Spec, is_supported


class Rejected(Exception):
    """TensorFlow does not accept an input."""


class Renamed(str):
    """The path of a SavedModel whose export was given other input or output names."""


def import_tensorflow() -> Any:
    try:
        import tensorflow
    except ModuleNotFoundError as error:
        raise Error(missing("tensorflow") if error.name == "tensorflow" else summary(error)) from None
    return tensorflow


class Reference:
    def __init__(self, model: Any, exported: list[Spec], signature_def: str | None, tag: str | None) -> None:
        is_saved = isinstance(model, (str, os.PathLike))
        self.pairs_by_position = not is_saved or isinstance(model, Renamed)  # where the names do not match
        if is_saved and not any(Path(model, f"saved_model.{kind}").is_file() for kind in ("pb", "pbtxt")):
            raise Error(f"{model} is not a SavedModel: that is a folder which holds saved_model.pb")
        self._tf = tf = import_tensorflow()
        try:
            self._function = self._load(model, signature_def, tag) if is_saved else self._trace(model, exported)
        except Error:
            raise
        except Exception as error:  # TensorFlow has no common class for a bad file or a failed trace
            cause = str(error).rpartition("Error: ")[2] or error  # a failed trace begins with its stack
            raise Error(f"TensorFlow cannot load {model}: {summary(cause)}") from None
        function = self._function
        tensors = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
        declared = [s for s in tf.nest.flatten(function.structured_input_signature) if isinstance(s, tf.TypeSpec)]
        if len(declared) != len(tensors) or not all(isinstance(spec, tf.TensorSpec) for spec in declared):
            raise Error("a ragged or sparse input is an unsupported type")
        self.inputs = [_spec(spec.name or tensor.op.name, tensor) for spec, tensor in zip(declared, tensors)]
        self.input_spellings = [[spec.name for spec in self.inputs], [tensor.name for tensor in tensors]]
        results = function.structured_outputs
        graph_names = [tensor.name for tensor in function.outputs]
        is_named = isinstance(results, dict) and len(results) == len(graph_names)
        self.output_spellings = [sorted(results), graph_names] if is_named else [graph_names]

    def run(self, inputs: Inputs, seconds: float | None) -> list[Array]:
        """Gives up after `seconds`, because a made-up input can keep a loop from ending."""
        from tensorflow.python.eager.cancellation import CancellationManager

        tf, signature = self._tf, self._function.structured_input_signature
        tensors = (tf.constant(inputs[spec.name]) for spec in self.inputs)
        leaves = [next(tensors) if isinstance(leaf, tf.TensorSpec) else leaf for leaf in tf.nest.flatten(signature)]
        args, kwargs = tf.nest.pack_sequence_as(signature, leaves)
        manager = CancellationManager()
        watchdog = threading.Timer(seconds or threading.TIMEOUT_MAX, manager.start_cancel)
        watchdog.start()
        try:
            results = manager.get_cancelable_function(self._function)(*args, **kwargs)
        except tf.errors.CancelledError:
            raise Rejected(f"no answer in {seconds:.0f} seconds") from None
        except tf.errors.OpError as error:
            raise Rejected(summary(_cause(error.message))) from None
        finally:
            watchdog.cancel()
        return [_array(t.numpy()) for t in tf.nest.flatten(results, expand_composites=True) if t is not None]

    def _load(self, path: Any, signature_def: str | None, tag: str | None) -> Any:
        tags: list[Any] = ["serve"] if tag is None else [tag] if tag else [[]]
        self._owner = self._tf.saved_model.load(os.fspath(path), tags=tags)  # it keeps the variables alive
        names = [name for name in self._owner.signatures if not name.startswith("_")]
        if not names or (signature_def and signature_def not in names):
            raise Error(f"{path} has no signature {signature_def or 'to call'!r}: it has {names}")
        return self._owner.signatures[signature_def or names[0]]

    def _trace(self, model: Any, exported: list[Spec]) -> Any:
        tf = self._tf
        if hasattr(model, "structured_input_signature"):
            return model
        if getattr(model, "input_signature", None) is not None and hasattr(model, "get_concrete_function"):
            return model.get_concrete_function()
        specs = [tf.TensorSpec(s.shape, tf.as_dtype(s.dtype), s.name.replace(":", "_")) for s in exported]
        if hasattr(model, "get_concrete_function"):
            return model.get_concrete_function(*specs)
        if not hasattr(model, "layers"):
            raise Error(f"expected a SavedModel's path, a tf.function or a Keras model, not {type(model).__name__}")
        order = [tensor.name for tensor in getattr(model, "inputs", None) or ()]
        if sorted(order) == sorted(spec.name for spec in specs):
            specs.sort(key=lambda spec: order.index(spec.name))
        nesting = getattr(model, "input", None) if len(order) == len(specs) else None
        if not isinstance(nesting, dict):
            nesting = specs if len(specs) > 1 else specs[0]
        call = tf.function(lambda *x: model(tf.nest.pack_sequence_as(nesting, x), training=False))
        self._owner = call
        return call.get_concrete_function(*specs)


def _spec(name: str, tensor: Any) -> Spec:
    if not tensor.dtype.is_numpy_compatible or not is_supported(np.dtype(tensor.dtype.as_numpy_dtype)):
        raise Error(f"input {name!r} has the unsupported type {tensor.dtype.name}")
    shape = None if tensor.shape.rank is None else tuple(tensor.shape.as_list())
    return Spec(name, np.dtype(tensor.dtype.as_numpy_dtype), shape)


def _array(value: Any) -> Array:
    array = np.asarray(value)
    return np.char.decode(array.astype(bytes), "utf-8", "replace") if array.dtype.kind in "OS" else array


def _cause(message: str) -> str:
    """TensorFlow's message is a Python stack, then the cause, then the node."""
    lines = [line for line in message.partition("[[")[0].splitlines() if line.strip()]
    return lines[-1] if lines else message
