"""A SavedModel, tf.function or Keras model as one flat function."""

from __future__ import annotations

import functools
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from .._about import Error, summary
from .._trial.runtime import Runtime
from .._trial.search import Rejected, Unfinished
from .._trial.signature import Array, Spec
from .frozen import Frozen
from .reference import NoOrigin, Reference, import_tensorflow, spec_of
from .results import as_array, cause_of, place_of


class Function(Reference):
    """A concrete function, run eagerly."""

    def __init__(self, runtime: Runtime, function: Any, owner: Any = None) -> None:
        """Wraps the function, whose `owner` holds the variables and tables."""
        tf = import_tensorflow()
        self._runtime, self._function, self._owner = runtime, function, owner
        self._tensors = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
        declared = [s for s in tf.nest.flatten(function.structured_input_signature) if isinstance(s, tf.TypeSpec)]
        if len(declared) != len(self._tensors) or not all(isinstance(spec, tf.TensorSpec) for spec in declared):
            raise Error("a ragged or sparse input is an unsupported type")
        self.inputs = [spec_of(spec.name or tensor.op.name, tensor) for spec, tensor in zip(declared, self._tensors)]
        self.input_spellings = [[spec.name for spec in self.inputs], [tensor.name for tensor in self._tensors]]
        results = function.structured_outputs
        graph_names = [tensor.name for tensor in function.outputs]
        is_named = isinstance(results, dict) and len(results) == len(graph_names)
        self.output_spellings = [sorted(results), graph_names] if is_named else [graph_names]

    def run(self, arrays: Sequence[Array], seconds: float | None) -> list[Array]:
        """The frozen graph goes first, in its child: an abort there spares this process."""
        if isinstance(frozen := self._frozen_or_reason, Frozen):
            try:
                answer = frozen.run(arrays, seconds)
                if frozen.is_pinned:
                    return answer
            except Rejected as rejection:
                if frozen.is_pinned or isinstance(rejection, Unfinished):
                    raise
        return self._call(arrays, seconds)

    def frozen(self) -> Frozen:
        if isinstance(self._frozen_or_reason, str):
            raise NoOrigin(self._frozen_or_reason)
        return self._frozen_or_reason

    def _call(self, arrays: Sequence[Array], seconds: float | None) -> list[Array]:
        from tensorflow.python.eager.cancellation import CancellationManager

        tf, signature = import_tensorflow(), self._function.structured_input_signature
        tensors = (tf.cast(x, tf.bfloat16) if s.is_bfloat16 else tf.constant(x) for x, s in zip(arrays, self.inputs))
        leaves = [next(tensors) if isinstance(leaf, tf.TensorSpec) else leaf for leaf in tf.nest.flatten(signature)]
        args, kwargs = tf.nest.pack_sequence_as(signature, leaves)
        manager = CancellationManager()
        watchdog = threading.Timer(seconds or threading.TIMEOUT_MAX, manager.start_cancel)
        watchdog.daemon = True  # a signal may arrive before it can be cancelled
        watchdog.start()
        try:
            results = manager.get_cancelable_function(self._function)(*args, **kwargs)
        except tf.errors.CancelledError:
            raise Unfinished(f"no answer in {seconds:.0f} seconds") from None
        except tf.errors.OpError as error:
            place = f"it failed in {place_of(error) or type(error).__name__}"
            raise Rejected(place if self._runtime.limits.is_private else cause_of(error)) from None
        finally:
            watchdog.cancel()
        return [as_array(t.numpy()) for t in tf.nest.flatten(results, expand_composites=True) if t is not None]

    @functools.cached_property
    def _frozen_or_reason(self) -> Frozen | str:
        """The graph that tf2onnx converts."""
        from tf2onnx import tf_loader

        inputs, outputs = self.input_spellings[-1], self.output_spellings[-1]
        try:
            graph_def, tables = tf_loader.from_trackable(self._owner, self._function, inputs, outputs, False)
            (frozen := Frozen(self._runtime, graph_def, inputs, outputs, tables)).load()
        except Exception as error:  # tf2onnx has no common class for a graph that it cannot freeze
            return f"TensorFlow's graph cannot be frozen ({summary(error)})"
        if any("PyFunc" in node.op and node.attr["Tout"].list.type for node in frozen.nodes):
            return "TensorFlow's graph calls Python"
        return frozen


def load_saved_model(runtime: Runtime, path: str, signature_def: str | None, tag: str | None) -> Function:
    tags: list[Any] = ["serve"] if tag is None else [tag] if tag else [[]]
    owner = import_tensorflow().saved_model.load(path, tags=tags)
    names = [name for name in owner.signatures if not name.startswith("_")]
    if not names or (signature_def and signature_def not in names):
        raise Error(f"{path} has no signature {signature_def or 'to call'!r}: it has {names}")
    return Function(runtime, owner.signatures[signature_def or names[0]], owner)


def trace(runtime: Runtime, model: Any, exported: list[Spec]) -> Function:
    tf = import_tensorflow()
    if hasattr(model, "structured_input_signature"):
        return Function(runtime, model)
    if getattr(model, "input_signature", None) is not None and hasattr(model, "get_concrete_function"):
        return Function(runtime, model.get_concrete_function())
    specs = [tf.TensorSpec(s.shape, tf.as_dtype(s.dtype), s.name.replace(":", "_")) for s in exported]
    if hasattr(model, "get_concrete_function"):
        return Function(runtime, model.get_concrete_function(*specs))
    if not hasattr(model, "layers"):
        raise Error(f"expected a model's path, a tf.function or a Keras model, not {type(model).__name__}")
    order = [tensor.name for tensor in getattr(model, "inputs", None) or ()]
    if sorted(order) == sorted(spec.name for spec in specs):
        specs.sort(key=lambda spec: order.index(spec.name))
    nesting = getattr(model, "input", None) if len(order) == len(specs) else None
    if not isinstance(nesting, dict):
        nesting = specs if len(specs) > 1 else specs[0]
    call = tf.function(lambda *x: model(tf.nest.pack_sequence_as(nesting, x), training=False))
    traced = Function(runtime, call.get_concrete_function(*specs), model)
    if len(order) == len(specs):  # the model may leave open what the export has fixed
        traced.inputs = [replace(spec, shape=tuple(x.shape)) for spec, x in zip(traced.inputs, model.inputs)]
    return traced
