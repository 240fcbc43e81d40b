"""What TensorRT 8.5's parser refuses, as read in onnx-tensorrt's branch 8.5-GA. It was not run."""

import onnx
from onnx import TensorProto as T

# Those with an importer in builtin_op_importers.cpp that stock or a recipe writes here.
_IMPORTED = """
    Abs Add And ArgMax ArgMin AveragePool Cast Ceil Clip Concat ConstantOfShape Conv ConvTranspose Cos CumSum Div Equal
    Erf Exp Expand EyeLike Flatten Floor Gather GatherElements GatherND Greater GreaterOrEqual Identity If IsNaN Less
    LessOrEqual Log LogSoftmax Loop MatMul Max Min Mod Mul Neg NonZero Not OneHot Or Pad Pow Range Reciprocal
    ReduceMax ReduceMin ReduceProd ReduceSum Relu Reshape Resize Round ScatterElements ScatterND Shape Sign Sin Size
    Slice Softmax Split Sqrt Squeeze Sub Sum Tanh Tile TopK Transpose Unsqueeze Where Xor
"""
_TYPES = {T.DOUBLE, T.FLOAT, T.FLOAT16, T.INT8, T.UINT8, T.INT32, T.INT64, T.BOOL}  # convertDtype
_FOR_FLOATS = ("TopK", "Pow", "Sign", "Floor", "Ceil", "Round", "Exp", "Log", "Sqrt")  # unaryHelper and others
_CONSTANT_INPUT = {"TopK": 1, "CumSum": 1, "Squeeze": 1, "Unsqueeze": 1, "OneHot": 1}


def types_in(model):
    graph = onnx.shape_inference.infer_shapes(model).graph
    declared = {
        value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)
    }
    return declared | {tensor.name: tensor.data_type for tensor in graph.initializer}


def refusals(model):
    types, constants = types_in(model), {tensor.name for tensor in model.graph.initializer}
    found = {T.DataType.Name(code) for code in set(types.values()) - _TYPES - {T.UNDEFINED}}
    for node in model.graph.node:
        position = _CONSTANT_INPUT.get(node.op_type, len(node.input))
        if node.op_type not in _IMPORTED.split():
            found.add(node.op_type)
        elif node.op_type in _FOR_FLOATS and types.get(node.input[0]) in (T.INT32, T.INT64):
            found.add(f"{node.op_type} of integers")
        elif not constants.issuperset(node.input[position : position + 1]):
            found.add(f"{node.op_type} with a computed parameter")
    return found
