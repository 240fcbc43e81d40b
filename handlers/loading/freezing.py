"""Freezes a function: its calls are inlined, and what it captures becomes constants and tables.

What this finds travels inside the GraphDef, so it reaches the conversion of that graph and of no other.
"""

from __future__ import annotations

import json
from collections import Counter
from typing import Any, Callable

import tensorflow as tf
from google.protobuf.message import DecodeError
from tensorflow.python.grappler import tf_optimizer
from tf2onnx import tf_loader

from ..._about import NAME
from ..checks.faults import Fault
from ..conversion import current
from ..corrections import guard
from . import state, variables, weights
from .scopes import BRANCHES, CALLS, LOOPS, Scope, node_of

_NOTE, _FINDINGS = f"{NAME}/findings", f"_{NAME}"  # a node for the faults, and an attribute of that and of each table
_LOWER = "_lower_using_switch_merge"
_KEEP_AS_CALL = ("_XlaMustCompile", "_noinline")  # Keras 2 sets these on a grouped convolution


def from_function(stock: Any, func: Any, input_names: list[str], output_names: list[str], *_: Any, **__: Any) -> Any:
    captured = dict(zip((x.op.name for x in reversed(func.inputs)), reversed(func.captured_inputs)))
    input_names[:] = [x for x in input_names if x.partition(":")[0] not in captured]  # the caller keeps this list
    graph_def = _inlined(weights.held_aside(func.graph.as_graph_def()), [x.name for x in (*func.inputs, *func.outputs)])
    main = Scope.of(graph_def)
    _freeze(graph_def, main, output_names, variables.of_function(main, func, captured))
    _attach_tables(main, captured)
    return tf_loader.tf_optimize(input_names, output_names, graph_def)


def from_session(stock: Any, session: Any, graph_def: Any, kept: list[str]) -> Any:
    """tf2onnx lists the outputs, then all variables, and then the inputs."""
    listed = Counter(variable.op.name for variable in tf.compat.v1.global_variables())
    kept = list(Counter(kept) - listed)
    main = Scope.of(graph_def := tf.compat.v1.graph_util.extract_sub_graph(weights.held_aside(graph_def), kept))
    _freeze(graph_def, main, kept, variables.of_session(main, session))
    return graph_def if current().entry_point else weights.put_back(graph_def)


def _freeze(graph_def: Any, main: Scope, outputs: list[str], constants: dict[str, Any]) -> None:
    faults = list(state.settle(main, outputs, constants))
    variables.make_constants(main, constants)
    if faults:
        graph_def.node.add(name=_NOTE, op="NoOp").attr[_FINDINGS].s = json.dumps(faults).encode()


def from_trackable(
    stock: Any, trackable: Any, concrete_func: Any, inputs: list[str], outputs: list[str], large_model: bool
) -> Any:
    graph_def = tf_loader.from_function(concrete_func, inputs, outputs)
    noted = (node for node in graph_def.node if node.name != _NOTE and _FINDINGS in node.attr)
    return graph_def, {node.attr["shared_name"].s: _entries(node.attr[_FINDINGS].list.s) for node in noted}


def from_graph_def(stock: Callable[..., Any], graph_def: Any, *args: Any, **kwargs: Any) -> Any:
    return stock(weights.held_aside(graph_def), *args, **kwargs)


def from_graph_def_file(
    stock: Callable[..., Any], model_path: str, input_names: list[str], output_names: list[str]
) -> Any:
    """A frozen graph needs no session, through which tf2onnx would copy it several times."""
    try:
        with tf.io.gfile.GFile(model_path, "rb") as file:
            graph_def = weights.held_aside(tf.compat.v1.GraphDef.FromString(file.read()))
    except DecodeError:  # it may be a SavedModel's
        return stock(model_path, input_names, output_names)
    types = (node.attr["dtype"].type for node in graph_def.node if node.op == "Placeholder")
    if tf.resource.as_datatype_enum in types or any(node.op in variables.OF_SESSIONS for node in graph_def.node):
        return stock(model_path, input_names, output_names)
    graph_def = tf.compat.v1.graph_util.extract_sub_graph(graph_def, list(map(node_of, [*output_names, *input_names])))
    for node in graph_def.node:
        node.device = ""
    _freeze(graph_def, Scope.of(graph_def), output_names, {})
    input_names = tf_loader.remove_redundant_inputs(graph_def, input_names)
    return tf_loader.tf_optimize(input_names, output_names, graph_def), input_names, output_names


def optimize(stock: Callable[..., Any], input_names: list[str], output_names: list[str], graph_def: Any) -> Any:
    """TensorFlow's optimizer. A script that calls it gets the weights back."""
    graph_def = weights.held_aside(graph_def)
    if any(node.attr[_LOWER].b for _, node in Scope.each_once(graph_def) if _LOWER in node.attr):
        graph_def = _with_whole_loops(weights.copy_of(graph_def))
    notes = [node for node in graph_def.node if node.name == _NOTE]
    if any(_is_compiled_call(None, node) for _, node in Scope.of(graph_def).walk() if node.op in CALLS):
        graph_def = _inlined(graph_def, [*input_names, *output_names])
    with tf.Graph().as_default():  # it reads the collections of the default graph
        optimized = stock(input_names, output_names, graph_def)
    optimized.node.extend(notes if all(node.name != _NOTE for node in optimized.node) else ())
    return optimized if current().entry_point else weights.put_back(optimized)


def take_findings(g: Any, given_tables: dict[bytes, Any]) -> None:
    """Moves the faults and the tables from tf2onnx's Graph to the conversion."""
    conversion = current()
    for node in (node for node in g.get_nodes() if _FINDINGS in node.attr):
        found = node.attr.pop(_FINDINGS)
        if node.type == "NoOp":
            conversion.faults += (Fault(*fault) for fault in json.loads(found.s))
        else:
            conversion.tables[node.get_attr_value("shared_name")] = _entries(found.strings)
    conversion.tables |= given_tables


@guard("PartitionedCall")
def _is_compiled_call(_: None, node: Any) -> bool:
    """TensorFlow does not inline a function that is compiled with XLA, and tf2onnx cannot convert a call."""
    return _KEEP_AS_CALL[0] in node.attr and node.attr[_KEEP_AS_CALL[0]].b and current().is_ours(node.op)


def _inlined(graph_def: Any, kept: list[str]) -> Any:
    """A copy without calls, whose loops and branches are still single nodes."""
    request = tf.compat.v1.MetaGraphDef(graph_def=graph_def)
    request.collection_def["train_op"].node_list.value.extend(kept)
    for function in request.graph_def.library.function:
        function.attr.pop("api_implements", None)  # or an LSTM of Keras 2 stays a call
    for scope, node in Scope.of(_with_whole_loops(request.graph_def)).walk():
        if node.op in CALLS and _is_compiled_call(None, node):
            for name in _KEEP_AS_CALL:
                node.attr.pop(name, None)
                scope.called[node.name][0].function.attr.pop(name, None)
    config = tf.compat.v1.ConfigProto()
    options = config.graph_options.rewrite_options
    options.optimizers.append("function")
    options.min_graph_nodes, options.function_optimization = -1, options.AGGRESSIVE
    return tf_optimizer.OptimizeGraph(config, request)


def _with_whole_loops(graph_def: Any) -> Any:
    """Keeps TensorFlow's optimizer from taking loops and branches apart."""
    for _, node in Scope.each_once(graph_def):
        if node.op in (*LOOPS, *BRANCHES):
            node.attr[_LOWER].b = False
    return graph_def


def _attach_tables(main: Scope, captured: dict[str, Any]) -> None:
    """Gives each table that is looked up its keys and values."""
    for scope, lookup in (found for found in main.walk() if found.node.op == "LookupTableFindV2"):
        table, key, value = scope.origin(lookup.input[0]), lookup.attr["Tin"], lookup.attr["Tout"]
        if _FINDINGS in table.attr:
            continue
        if table.name in captured:
            handle, name = captured[table.name], tf.compat.v1.AttrValue(s=table.name.encode())
            main.become(table, "HashTableV2", [], key_dtype=key, value_dtype=value, shared_name=name)
        elif table.op == "HashTableV2" and (shared_name := table.attr["shared_name"].s):  # as TensorFlow 1 saved it
            handle = tf.raw_ops.HashTableV2(key_dtype=key.type, value_dtype=value.type, shared_name=shared_name)
        else:
            continue
        try:
            entries = tf.raw_ops.LookupTableExportV2(table_handle=handle, Tkeys=key.type, Tvalues=value.type)
        except tf.errors.OpError:  # it was never filled, and its handler will say so
            continue
        table.attr[_FINDINGS].list.s.extend(tf.io.serialize_tensor(tensor).numpy() for tensor in entries)


def _entries(serialized: Any) -> tuple[Any, ...]:
    return tuple(tf.make_ndarray(type(tf.make_tensor_proto(0)).FromString(tensor)) for tensor in serialized)
