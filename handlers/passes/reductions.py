"""Notes TensorFlow's integer sums, means, products and powers, and float means of open length, for _lower/overflow.py.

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
from ..flow.bodies import add_constant
from ..nodes import constant, graphs_in_use, has_sure_shapes, nodes_of

_TOLD = "tf2onnx_floordiv_reduction"  # an attribute outlives renaming, and tf2onnx saves none that ONNX lacks
_TF_OPS = {"ReduceSum": "Sum", "ReduceProd": "Prod", "Pow": "Pow", "ReduceMean": "Mean"}
_INTEGERS = (TensorProto.INT32, TensorProto.INT64)
_FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.DOUBLE)
_IMAGE_RANK = 4


def note(graphs: list[Any]) -> None:
    for node in nodes_of(graphs, "Einsum"):
        if current().is_ours("Einsum") and node.output_dtypes[0] in _INTEGERS:
            _sum_first(node)
    for node in nodes_of(graphs, *_TF_OPS.values()):
        g, code = node.graph, node.output_dtypes[0]
        is_float_mean = node.type == "Mean" and code in _FLOATS
        if not (current().is_ours(node.type) and (is_float_mean or code in _INTEGERS)):
            continue
        shape, axes = g.get_shape(node.input[0]), constant(node, 1)
        if node.type == "Pow":
            node.set_attr(_TOLD, [0, 0])
        elif shape and axes is not None:
            lengths = [shape[axis] for axis in {axis % len(shape) for axis in np.ravel(axes).tolist()}]
            is_known = min(lengths, default=0) >= 0 and (is_float_mean or has_sure_shapes(g, node))
            count = math.prod(lengths) if is_known else -1
            is_of_pixels = len(shape) >= _IMAGE_RANK and len(lengths) == len(shape) - 2  # runtimes pool those
            if not is_float_mean or (count <= 0 and not is_of_pixels):
                node.set_attr(_TOLD, [len(shape), count])


def _sum_first(einsum: Any) -> None:
    """An axis whose letter stands nowhere else is summed by a Sum of its own."""
    g, equation = einsum.graph, einsum.get_attr_str("equation").replace("...", ".")
    lone = [letter for letter in equation if letter.isalpha() and equation.count(letter) == 1]
    for position, letters in enumerate(equation.partition("->")[0].split(",")):
        axes = [i - len(letters) * ("." in letters[:i]) for i, letter in enumerate(letters) if letter in lone]
        if axes and (shape := g.get_shape(einsum.input[position])):
            kept = [size for i, size in enumerate(shape) if i not in axes and i - len(shape) not in axes]
            options = {"shapes": [kept], "dtypes": einsum.output_dtypes, "skip_conversion": False}
            total = g.make_node("Sum", [einsum.input[position], add_constant(g, axes)], {"keep_dims": 0}, **options)
            g.replace_input(einsum, einsum.input[position], total.output[0], position)
            equation = "".join(letter for letter in equation if not (letter in lone and letter in letters))
    einsum.set_attr("equation", equation.replace(".", "..."))


def noted(main: Any) -> dict[str, Reduction]:
    nodes = (node for g in graphs_in_use(main) for node in g.get_nodes() if _TOLD in node.attr)
    return {node.name: Reduction(*node.get_attr_value(_TOLD)) for node in nodes}


def admit(main: Any, node: Node) -> bool:
    return admits(
        _TF_OPS[node.op_type], main, node, MIN_OPSET if node.inputs[0].dtype in _FLOATS else USUAL_LEAST_OPSET
    )
