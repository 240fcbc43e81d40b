"""What the child process that holds TensorFlow can be asked. A graph is known by the path of its pickle."""

from __future__ import annotations

import functools
import importlib
import pickle
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from .results import as_array, cause_of, place_of

sys.modules["keras"] = None  # type: ignore[assignment]  # TensorFlow would import it, which takes a third of its time
tf: Any = importlib.import_module("tensorflow")
del sys.modules["keras"]

_SESSIONS_KEPT = 2
_HARMLESS = ("Assert", "NoOp", "Assign", "Resource", "Lookup", "Initialize", "ControlTrigger")


def load(graph: str, is_pinned: bool) -> None:
    _session(graph, is_pinned)


def read(graph: str, is_pinned: bool, names: list[str], feeds: dict[str, Any], seconds: float, what: str) -> Any:
    """The `values` of these tensors, their `shapes`, or whether each has a `nan`. None if the time runs out."""
    session = _session(graph, is_pinned)
    fetched = names if what == "values" else [_measure(session.graph, name, what) for name in names]
    options = tf.compat.v1.RunOptions(timeout_in_ms=int(1000 * seconds))
    try:
        return list(map(as_array, session.run(fetched, {name: _encoded(x) for name, x in feeds.items()}, options)))
    except tf.errors.DeadlineExceededError:
        return None


def interpret(model: str, arrays: list[Any], kernels: str) -> list[Any]:
    """The outputs of a TFLite model. The interpreter is new, since one keeps its state and its last failure."""
    interpreter = _interpreter(model, kernels)
    for details, array in zip(interpreter.get_input_details(), arrays):
        interpreter.resize_tensor_input(details["index"], array.shape)
    try:
        interpreter.allocate_tensors()
    except RuntimeError as error:
        if kernels == "AUTO" or "unresolved custom op" not in str(error):
            raise
        return interpret(model, arrays, "AUTO")  # XNNPACK has some of MediaPipe's
    for details, array in zip(interpreter.get_input_details(), arrays):
        interpreter.set_tensor(details["index"], _encoded(array))
    for details in interpreter.get_output_details() if _detects(model) else ():
        interpreter.tensor(details["index"])().fill(0)
    interpreter.invoke()
    return [  # an empty tensor has no buffer to read
        np.empty(x["shape"], x["dtype"]) if 0 in x["shape"] else as_array(interpreter.get_tensor(x["index"]))
        for x in interpreter.get_output_details()
    ]


def describe(model: str, kernels: str) -> list[Any]:
    """The inputs, the outputs and all tensors of a TFLite model."""
    interpreter = _interpreter(model, kernels)
    return [interpreter.get_input_details(), interpreter.get_output_details(), interpreter.get_tensor_details()]


def forget() -> None:
    _session.cache_clear()
    _measure.cache_clear()
    _detects.cache_clear()


def place_and_cause(error: Exception) -> tuple[str, str]:
    return (place_of(error), cause_of(error)) if isinstance(error, tf.errors.OpError) else ("", str(error))


def _encoded(array: Any) -> Any:
    return np.asarray(np.char.encode(array, "utf-8"), bytes) if array.dtype.kind == "U" else array


def _interpreter(model: str, kernels: str) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that it is moving to another package
        resolver, keeps = tf.lite.experimental.OpResolverType[kernels], _detects(model)
        return tf.lite.Interpreter(model, None, None, None, resolver, experimental_preserve_all_tensors=keeps)


@functools.cache
def _detects(model: str) -> bool:
    """Whether it has the operator that leaves unused rows of its results as it finds them in memory."""
    return b"TFLite_Detection_PostProcess" in Path(model).read_bytes()


@functools.lru_cache(_SESSIONS_KEPT)
def _session(path: str, is_pinned: bool) -> Any:
    serialized, tables, libraries = pickle.loads(Path(path).read_bytes())
    for name in libraries:
        importlib.import_module(name)
    graph_def = tf.compat.v1.GraphDef.FromString(serialized)
    for node in [*graph_def.node, *(node for function in graph_def.library.function for node in function.node_def)]:
        node.device = ""
        if _is_only_an_effect(node):
            node.CopyFrom(type(node)(name=node.name, op="NoOp"))
        elif is_pinned:
            importlib.import_module(".stand_ins", __package__).pin(node, graph_def.library)
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # it would run again for every question
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        session = tf.compat.v1.Session(config=config)
        session.run([_fill_table(name, *entries) for name, entries in tables.items()])
    return session


def _is_only_an_effect(node: Any) -> bool:
    """Whether it gives nothing and acts outside the graph, as by printing, or by writing a file."""
    if "PyFunc" in node.op:
        return not node.attr["Tout"].list.type
    return not (node.op.startswith(_HARMLESS) or _has_results(node.op))


@functools.cache
def _has_results(op: str) -> bool:
    definition = importlib.import_module("tensorflow.python.framework.op_def_registry").get(op)
    return definition is None or bool(definition.output_arg)


def _fill_table(shared_name: bytes, keys: Any, values: Any) -> Any:
    keys, values = tf.constant(keys), tf.constant(values)
    table = tf.raw_ops.HashTableV2(key_dtype=keys.dtype, value_dtype=values.dtype, shared_name=shared_name)
    return tf.raw_ops.LookupTableImportV2(table_handle=table, keys=keys, values=values)


@functools.cache
def _measure(graph: Any, name: str, what: str) -> Any:
    with graph.as_default():
        tensor = graph.get_tensor_by_name(name)
        return tf.raw_ops.Shape(input=tensor) if what == "shapes" else tf.reduce_any(tf.math.is_nan(tensor))
