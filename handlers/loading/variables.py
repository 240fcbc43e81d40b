"""Turns a function's variables into constants, and the ops that read them into ops on tensors."""

from typing import Any

import numpy as np
import tensorflow as tf

from .scopes import BRANCHES, CALLS, LOOPS, Scope
from .weights import AttrValue, Constant, set_constant

OF_SESSIONS = ("Variable", "VariableV2", "VarHandleOp")


def of_function(main: Scope, func: Any, captured: dict[str, Any]) -> dict[str, Constant]:
    """The values of the variables and the tensors that a function captures, by node."""
    types = {id(variable.handle): variable.dtype for variable in func.graph.variables}
    handles = {name: handle for name, handle in captured.items() if id(handle) in types}
    values = {name: tf.raw_ops.ReadVariableOp(resource=x, dtype=types[id(x)]) for name, x in handles.items()}
    values |= {name: tensor for name, tensor in captured.items() if tensor.dtype != tf.resource}
    if old_style := [name for name, node in main.nodes.items() if node.op == "VariableV2"]:  # of a TensorFlow 1 model
        with func.graph.as_default():
            reads = [tf.identity(func.graph.get_tensor_by_name(f"{name}:0")) for name in old_style]
        values.update(zip(old_style, func.prune([], reads)()))
    return {name: Constant.of(value) for name, value in values.items()}


def of_session(main: Scope, session: Any) -> dict[str, Constant]:
    reads = {}
    for node in (node for node in main.entries if node.op in OF_SESSIONS):
        read, dtype = session.graph.get_tensor_by_name(f"{node.name}:0"), node.attr["dtype"].type
        reads[node.name] = tf.raw_ops.ReadVariableOp(resource=read, dtype=dtype) if node.op == "VarHandleOp" else read
    values = session.run(reads) if reads else {}
    return {name: Constant(np.asarray(value), reads[name].dtype.base_dtype) for name, value in values.items()}


def make_constants(main: Scope, values: dict[str, Constant]) -> None:
    for scope, node in main.walk() if values else ():
        for position, handle in _handles_read_by(node):
            if (value := values.get(scope.origin(handle).name)) is not None:
                _read_as_tensor(scope, node, position, value)
    for name, value in values.items():
        set_constant(main, main.nodes[name], value)


def _handles_read_by(node: Any) -> list[tuple[int, str]]:
    """The position and the name of each input that is a handle."""
    if node.op in ("ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape"):
        return [(0, node.input[0])]
    types = _input_types(node)
    codes = [] if types is None else list(types.list.type) or [types.type]
    inputs = node.input[node.op in BRANCHES :]
    return [(position, inputs[position]) for position, code in enumerate(codes) if code == tf.resource.as_datatype_enum]


def _input_types(node: Any) -> Any:
    return node.attr.get("Tin" if node.op in (*BRANCHES, *CALLS) else "T")


def _read_as_tensor(scope: Scope, node: Any, position: int, value: Any) -> None:
    code, inputs = AttrValue(type=value.dtype.as_datatype_enum), [x for x in node.input if not x.startswith("^")]
    kept = {name: AttrValue.FromString(node.attr[name].SerializeToString()) for name in node.attr}
    if node.op == "ReadVariableOp":
        scope.become(node, "Identity", inputs, T=code)
    elif node.op == "VariableShape":
        scope.become(node, "Shape", inputs, T=code, out_type=kept.get("out_type", AttrValue(type=3)))
    elif node.op == "ResourceGatherNd":
        scope.become(node, "GatherNd", inputs, Tparams=code, Tindices=kept["Tindices"])
    elif node.op == "ResourceGather":
        axis, batch = scope.entries.add(name=f"{node.name}/axis"), kept.get("batch_dims", AttrValue(i=0))
        set_constant(scope, axis, Constant.of(np.int64(batch.i)))
        inputs.append(f"{axis.name}:output:0" if scope.function else axis.name)
        types = {"Tparams": code, "Tindices": kept["Tindices"], "Taxis": axis.attr["dtype"]}
        scope.become(node, "GatherV2", inputs, batch_dims=batch, **types)
    elif _input_types(node).list.type:
        _pass_on_as_tensor(scope, node, position, value)
    else:
        node.attr["T"].CopyFrom(code)
        node.attr.pop("_output_shapes", None)


def _pass_on_as_tensor(scope: Scope, node: Any, position: int, value: Any) -> None:
    """Changes the type of one operand of a loop or a branch, in the functions that it calls too."""
    code, shape = value.dtype.as_datatype_enum, tf.TensorShape(value.array.shape).as_proto()
    _input_types(node).list.type[position] = code
    node.attr.pop("_output_shapes", None)
    if node.op in LOOPS and node.attr["output_shapes"].list.shape:
        node.attr["output_shapes"].list.shape[position].CopyFrom(shape)
    for function in (inner.function for inner in scope.called.get(node.name, ())):
        is_body = node.op in LOOPS and function.signature.name == node.attr["body"].func.name
        for arguments in (function.signature.input_arg, function.signature.output_arg)[: 1 + is_body]:
            arguments[position].type = code
            arguments[position].ClearField("handle_data")
        function.arg_attr[position].attr.pop("_output_shapes", None)
        if "_input_shapes" in function.attr:
            function.attr["_input_shapes"].list.shape[position].CopyFrom(shape)
