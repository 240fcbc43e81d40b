"""Keras 3's ways in: tf2onnx's from_keras, and Keras' own export. Both trace a model as `predict` calls it."""

import inspect
import sys
import traceback
from typing import Any, Callable

import tensorflow as tf

from ..._about import Error


def from_keras(stock: Callable[..., Any], model: Any, *args: Any, **kwargs: Any) -> Any:
    if not _is_keras_3(model):
        return stock(model, *args, **kwargs)
    convert = sys.modules["tf2onnx.convert"]
    options = inspect.signature(stock).bind(model, *args, **kwargs).arguments
    del options["model"]
    function = _as_predicted(model).get_concrete_function(*_signature(model, options.pop("input_signature", None)))
    captured = {tensor.name for tensor in function.graph.internal_captures}
    inputs = [tensor.name for tensor in function.inputs if tensor.name not in captured]
    outputs = [tensor.name for tensor in function.outputs]
    names = convert.tensor_names_from_structed(function, inputs, outputs)
    if declared := _output_names(model, len(outputs)):
        names |= zip(outputs, _unique(declared, [names.get(name, name) for name in inputs]))
    elif isinstance(function.structured_outputs, dict):
        outputs = [tensor.name for tensor in function.structured_outputs.values()]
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
        function = _as_predicted(model).get_concrete_function(*_signature(model, None))
        inputs, outputs = ([tensor.name for tensor in side] for side in (function.inputs, function.outputs))
        return sys.modules["tf2onnx.tf_loader"].from_function(function, inputs, outputs), inputs, outputs


def from_function(stock: Callable[..., Any], function: Any, *args: Any, **kwargs: Any) -> Any:
    """Keras' export does not say `training=False`, and RandomFlip and its kin train unless they are told that."""
    callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    model = getattr(getattr(function, "python_function", None), "__self__", None)
    if _is_keras_3(model) and "keras.src.export.onnx" in callers and _trains_by_default(model):
        function = _as_predicted(model)
    return stock(function, *args, **kwargs)


def _is_keras_3(model: Any) -> bool:
    keras = sys.modules.get("keras")
    return keras is not None and hasattr(keras, "KerasTensor") and isinstance(model, keras.Model)


def _trains_by_default(model: Any) -> bool:
    parameters = (inspect.signature(layer.call).parameters.get("training") for layer in model._flatten_layers())
    return any(parameter and parameter.default is True for parameter in parameters)


def _as_predicted(model: Any) -> Any:
    options = {"training": False} if "training" in inspect.signature(model.call).parameters else {}
    return tf.function(lambda *args: model(args[0] if len(args) == 1 else list(args), **options))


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


def _unique(names: list[str], taken: list[str]) -> list[str]:
    found = list(taken)
    for name in names:
        choices = (name, *(f"{name}_{number + 1}" for number in range(len(found))))
        found.append(next(choice for choice in choices if choice not in found))
    return found[len(taken) :]
