"""Spells a TensorFlow graph with ONNX's operators, for the recognisers that export and audit use too. It cannot run."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .._graph.index import Index
from .reference import import_tensorflow

_OPSET = 15
_MOST_READ = 4096  # elements of a constant
_ALIKE = "Abs Neg Sub Mul Cast Identity Less Greater Equal NotEqual Relu Floor Ceil Round Reshape Transpose OneHot"
_OPERATORS = {
    **{name: name for name in _ALIKE.split()},
    **{"Add": "Add", "AddV2": "Add", "FloorDiv": "Div", "RealDiv": "Div", "FloorMod": "Mod", "LogicalNot": "Not"},
    **{"GreaterEqual": "GreaterOrEqual", "LessEqual": "LessOrEqual", "Select": "Where", "SelectV2": "Where"},
    **{"Maximum": "Max", "Minimum": "Min", "ClipByValue": "Clip", "Max": "ReduceMax", "Min": "ReduceMin"},
    **{"Sum": "ReduceSum", "ExpandDims": "Unsqueeze", "Squeeze": "Squeeze", "Pack": "Concat", "ConcatV2": "Concat"},
    **{
        "StridedSlice": "Slice",
        "Slice": "Slice",
        "GatherV2": "Gather",
        "Unpack": "Split",
        "Shape": "Shape",
        "Size": "Size",
    },
}


def as_onnx(ops: Iterable[Any], inputs: Collection[str] = ()) -> Index:
    """The ops must come after those that they read. One without a counterpart keeps its name, in another domain."""
    graph = onnx.GraphProto()
    for op in ops:
        results = [x for x in op.outputs if (x.dtype.is_integer or x.dtype.is_bool or x.dtype.is_floating)]
        declared = {x.name: helper.make_tensor_value_info(x.name, _code(x.dtype), None) for x in results}
        if op.type == "Const" and results and _code(results[0].dtype) and math.prod(results[0].shape) <= _MOST_READ:
            array = import_tensorflow().make_ndarray(op.get_attr("value"))
            graph.initializer.append(numpy_helper.from_array(array, results[0].name))
        elif fed := [x.name for x in op.outputs if x.name in inputs]:
            graph.input.extend(declared.get(name) or onnx.ValueInfoProto(name=name) for name in fed)
        else:
            names = [x.name for x in op.inputs], [x.name for x in op.outputs]
            domain = "" if op.type in _OPERATORS and len(results) == len(op.outputs) else "tensorflow"
            graph.node.append(helper.make_node(_OPERATORS.get(op.type, op.type), *names, op.name, domain=domain))
            graph.value_info.extend(declared.values())
    return Index(graph, _OPSET, ())


def _code(dtype: Any) -> int:
    plain = np.dtype(dtype.as_numpy_dtype)
    return int(helper.np_dtype_to_tensor_dtype(plain)) if plain.char in "?bhilqBHILQefd" and plain.isbuiltin == 1 else 0
