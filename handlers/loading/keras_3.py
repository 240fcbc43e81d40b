"""Keras 3's ways in: tf2onnx's from_keras, and Keras' own export. Both trace a model as `predict` calls it."""

from __future__ import annotations

import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Callable

import tensorflow as tf

from ..._about import Error
from ..conversion import is_running
from . import naming

_RNNS = "keras.src.backend.tensorflow.rnn"


def from_keras(stock: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    if not _is_keras_3(model):
        return stock(model, *args, **kwargs)
    convert = sys.modules["tf2onnx.convert"]
    options = inspect.signature(stock).bind(model, *args, **kwargs).arguments
    del options["model"]
    function, declared = _traced(model, options.pop("input_signature", None))
    captured = {tensor.name for tensor in function.graph.internal_captures}
    inputs = [tensor.name for tensor in function.inputs if tensor.name not in captured]
    outputs = [tensor.name for tensor in function.outputs]
    names = convert.tensor_names_from_structed(function, inputs, outputs)
    if len(declared) == len(outputs):
        names |= zip(outputs, naming.unique(declared, [names.get(name, name) for name in inputs]))
    options |= {"input_names": inputs, "output_names": outputs, "tensors_to_rename": names, "continue_on_error": True}
    with tf.device("/cpu:0"):
        frozen, tables = convert.tf_loader.from_trackable(model, function, inputs, outputs, options.get("large_model"))
        return convert._convert_common(frozen, model.name, initialized_tables=tables, **options)


def from_file(stock: Callable[..., Any], model_path: str, *args: Any) -> Any:
    """For --keras. tf2onnx would call the first input args_0, and fail on a second."""
    if not hasattr(tf.keras, "KerasTensor"):
        return stock(model_path, *args)
    with tf.device("/cpu:0"):
        model = tf.keras.models.load_model(model_path, compile=False)
        function, _ = _traced(model, None)
        inputs, outputs = ([tensor.name for tensor in side] for side in (function.inputs, function.outputs))
        return sys.modules["tf2onnx.tf_loader"].from_function(function, inputs, outputs), inputs, outputs


def from_function(stock: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
    """Keras' export does not say `training=False`, and RandomFlip and its kin train unless they are told that."""
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    model: Any = getattr(getattr(function, "python_function", None), "__self__", None)
    if _is_keras_3(model) and "keras.src.export.onnx" in callers:
        function = tf.function(lambda *args, **kwargs: model(*args, **_as_in_predict(model, len(args)) | kwargs))
    elif _cudnn() and hasattr(function, "python_function"):  # an earlier call may have traced it for the GPU
        function = tf.function(function.python_function, function.input_signature, autograph=function._autograph)
    with _without_cudnn():
        return stock(function, *args, **kwargs)


def _is_keras_3(model: Any) -> bool:
    keras = sys.modules.get("keras")
    return keras is not None and hasattr(keras, "KerasTensor") and isinstance(model, keras.Model)


def _traced(model: Any, given: Any) -> tuple[Any, list[str]]:
    """A function with a flat list of results, and their names if they have any."""
    names: list[str] = []
    parameters = inspect.signature(model.call).parameters.values()
    needed = sum(x.default is x.empty and x.kind is x.POSITIONAL_OR_KEYWORD for x in parameters if x.name != "training")

    def predict(*args: Any) -> list[Any]:
        arguments = args if len(args) == 1 or needed > 1 else [list(args)]
        results = model(*arguments, **_as_in_predict(model, len(arguments)))
        # Keras lists its names in its own order of flattening, which is not TensorFlow's.
        flat = [x for x in sys.modules["keras"].tree.flatten(results) if x is not None]
        if declared := _output_names(model, len(flat)):
            names[:] = declared
            return flat
        found = list(naming.leaves(results))
        names[:] = [path for path, _ in found] * naming.has_keys(results)
        return [tensor for _, tensor in found]

    with _without_cudnn():
        return tf.function(predict).get_concrete_function(*_signature(model, given)), names


def _as_in_predict(model: Any, positional: int) -> dict[str, bool]:
    return {"training": False} if "training" in list(inspect.signature(model.call).parameters)[positional:] else {}


def _cudnn() -> bool:
    return bool(getattr(sys.modules.get(_RNNS), "_is_gpu_available", bool)())


@contextmanager
def _without_cudnn() -> Iterator[None]:
    """Where Keras sees a GPU, it traces an LSTM or a GRU as an op that only a GPU has."""
    if not _cudnn():
        yield
        return
    rnns: Any = sys.modules[_RNNS]
    sees_a_gpu, rnns._is_gpu_available = rnns._is_gpu_available, lambda: not is_running()
    try:
        yield
    finally:
        rnns._is_gpu_available = sees_a_gpu


def _signature(model: Any, given: Any) -> list[Any]:
    if given is not None:
        return list(given) if isinstance(given, (list, tuple)) else [given]
    keras = sys.modules["keras"]
    if not getattr(_functional(model), "inputs", None):
        raise Error(f"the model {model.name!r} declares no inputs, so it needs an input_signature")
    return [keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype, x.name), _functional(model).input)]


def _functional(model: Any) -> Any:
    """The model that a Sequential stands for."""
    return getattr(model, "_functional", None) or model


def _output_names(model: Any, count: int) -> list[str]:
    """The names of the last layers. A subclassed model has none, unless the user has set them."""
    declared = (getattr(owner, "output_names", None) or () for owner in (model, _functional(model)))
    return next((list(names) for names in declared if len(names) == count), [])
