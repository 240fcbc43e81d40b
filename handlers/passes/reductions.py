"""Notes TensorFlow's integer sums, products and powers, and its means of open length, for _lower/overflow.py.

They stay ONNX's own operators until then, since most need nothing more, and tf2onnx's optimizers know those.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from onnx import TensorProto

from ..._emit.registry import MIN_OPSET, USUAL_LEAST_OPSET
from ..._graph.index import Node
from ..._lower.overflow import Reduction
from ..conversion import current
from ..corrections import admits
from ..nodes import constant, graphs_in_use, has_sure_shapes, nodes_of

_TOLD = "tf2onnx_floordiv_reduction"  # an attribute outlives renaming, and tf2onnx saves none that ONNX lacks
_TF_OPS = {"ReduceSum": "Sum", "ReduceProd": "Prod", "Pow": "Pow", "ReduceMean": "Mean"}
_INTEGERS = (TensorProto.INT32, TensorProto.INT64)
_FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
_IMAGE_RANK = 4


def note(graphs: list[Any]) -> None:
    for node in nodes_of(graphs, *_TF_OPS.values()):
        g, is_mean = node.graph, node.type == "Mean"
        if not current().is_ours(node.type) or g.get_dtype(node.output[0]) not in (_FLOATS if is_mean else _INTEGERS):
            continue
        shape, axes = g.get_shape(node.input[0]), constant(node, 1)
        if node.type == "Pow":
            node.set_attr(_TOLD, [0, 0])
        elif shape and axes is not None:
            lengths = [shape[axis] for axis in {axis % len(shape) for axis in np.ravel(axes).tolist()}]
            count = math.prod(lengths) if min(lengths, default=0) >= 0 and (is_mean or has_sure_shapes(g, node)) else -1
            is_of_pixels = len(shape) >= _IMAGE_RANK and len(lengths) == len(shape) - 2  # runtimes pool those
            if not is_mean or (count <= 0 and not is_of_pixels):
                node.set_attr(_TOLD, [len(shape), count])


def noted(main: Any) -> dict[str, Reduction]:
    nodes = (node for g in graphs_in_use(main) for node in g.get_nodes() if _TOLD in node.attr)
    return {node.name: Reduction(*node.get_attr_value(_TOLD)) for node in nodes}


def admit(main: Any, node: Node) -> bool:
    return admits(_TF_OPS[node.op_type], main, node, MIN_OPSET if node.op_type == "ReduceMean" else USUAL_LEAST_OPSET)
