"""Makes TFLite files: through TFLite's converter, and by hand for what the converter no longer writes."""

import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

KINDS = ("float", "dynamic", "int8", "sparse")


def converted(function, examples, path, kind="float", specs=None):
    traced = tf.function(function).get_concrete_function(
        *(specs or (tf.TensorSpec(x.shape, x.dtype) for x in examples))
    )
    converter = tf.lite.TFLiteConverter.from_concrete_functions([traced], tf.Module())
    optimize = tf.lite.Optimize
    converter.optimizations = {"float": [], "sparse": [optimize.EXPERIMENTAL_SPARSITY]}.get(kind, [optimize.DEFAULT])
    if kind == "int8":
        converter.representative_dataset = lambda: [list(examples)]
    path.write_bytes(converter.convert())
    return str(path)


def interpreted(path, arrays):
    interpreter = tf.lite.Interpreter(path)
    for details, array in zip(interpreter.get_input_details(), arrays):
        interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    for details, array in zip(interpreter.get_input_details(), arrays):
        interpreter.set_tensor(details["index"], array)
    interpreter.invoke()
    return [interpreter.get_tensor(details["index"]) for details in interpreter.get_output_details()]


def operators_in(path):
    names = {number: name for name, number in vars(schema.BuiltinOperator).items()}
    codes = flatbuffer_utils.read_model(path).operatorCodes
    return {names[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in codes}


def edited(path, edit):
    edit(model := flatbuffer_utils.read_model(path))
    flatbuffer_utils.write_model(model, path)
    return path


def of_custom_op(name, options, fed, constants, result_shapes, path):
    """One custom operator on float32 tensors, of which the first are fed."""
    model, graph, code, op = schema.ModelT(), schema.SubGraphT(), schema.OperatorCodeT(), schema.OperatorT()
    model.version, model.subgraphs, model.operatorCodes, model.buffers = 3, [graph], [code], [schema.BufferT()]
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
    code.customCode, graph.operators, graph.tensors, op.customOptions = name, [op], [], list(options)
    for number, shape in enumerate([*(x.shape for x in (*fed, *constants)), *result_shapes]):
        graph.tensors.append(tensor := schema.TensorT())
        tensor.name, tensor.shape = f"tensor_{number}", list(shape)
    for tensor, array in zip(graph.tensors[len(fed) :], constants):
        tensor.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT())
        model.buffers[-1].data = np.frombuffer(array.tobytes(), np.uint8)
    places, count = list(range(len(graph.tensors))), len(fed) + len(constants)
    graph.inputs, op.inputs, graph.outputs, op.outputs = (
        places[: len(fed)],
        places[:count],
        places[count:],
        places[count:],
    )
    flatbuffer_utils.write_model(model, str(path))
    return str(path)
