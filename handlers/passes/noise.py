"""Makes the draws without a seed independent of each other.

ONNX Runtime seeds each by its place in its own graph. So two in different bodies repeat each other, and neighbours
begin with nearly the same number. Each is therefore made of u = frac(prime * a + b), where a and b are uniform, with a
prime and a seed for b of its own: a differs between processes, and b between draws.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import TensorProto, helper
from tf2onnx.graph_builder import GraphBuilder

from ..._emit.registry import USUAL_LEAST_OPSET
from ..corrections import admits, model_pass
from ..flow.bodies import add, add_constant, add_like, forward
from ..nodes import add_mark, nodes_of
from ..ops.draws import DRAW, ONNX_OPS, seed_from

_PRIMES = [
    n for n in range(101, 2048) if all(n % d for d in range(2, 46))
]  # each leaves 13 bits of a float32's fraction


def _unseeded(graphs: list[Any]) -> Iterator[list[Any]]:
    """One may stay as it is: a Multinomial, if there is one, since that costs the most."""
    draws = [node for node in nodes_of(graphs, *ONNX_OPS) if DRAW in node.attr and "seed" not in node.attr]
    if others := sorted(draws, key=lambda node: node.type != "Multinomial")[1:]:
        yield others


@model_pass(finds=_unseeded)
def set_apart(draws: list[Any]) -> None:
    numbers = itertools.count()
    for node in draws:
        g, code = node.graph, node.get_attr_value("dtype", TensorProto.FLOAT)
        if node.type.startswith("RandomUniform"):
            result = _scaled(g, _uniform(node, node.input, next(numbers)), node, "low", "high")
        elif node.type.startswith("RandomNormal"):  # by Box and Muller's method
            radius, turn = (_uniform(node, node.input, next(numbers)) for _ in range(2))
            radius = _step(g, "Sqrt", _step(g, "Mul", _step(g, "Log", _step(g, "Sub", 1, radius)), -2))
            normal = _step(g, "Mul", radius, _step(g, "Sin", _step(g, "Mul", turn, math.tau)))
            result = _scaled(g, normal, node, "mean", "scale")
        elif admits("Multinomial", g, node, USUAL_LEAST_OPSET):
            result = add(g, "Cast", [_chosen(node, next(numbers))], code, node.output_shapes[0], to=code)
        else:
            continue
        forward(g, node, result)


def _uniform(node: Any, like: list[str], number: int) -> str:
    g = node.graph
    code = TensorProto.FLOAT if node.type == "Multinomial" else node.get_attr_value("dtype", TensorProto.FLOAT)
    op_type, sizes = ("RandomUniformLike", {}) if like else ("RandomUniform", {"shape": node.get_attr_value("shape")})
    own = {"high": float(_PRIMES[number % len(_PRIMES)])}, {"seed": seed_from(number)}
    a, b = (add(g, op_type, like, code, node.output_shapes[0], dtype=code, **sizes, **x, **{DRAW: number}) for x in own)
    return _fraction(g, _step(g, "Add", _fraction(g, a), b))


def _fraction(g: Any, x: str) -> str:
    """ONNX Runtime 1.18 has no Floor of a float64, and x is small and not negative."""
    if g.get_dtype(x) != TensorProto.DOUBLE:
        return _step(g, "Sub", x, _step(g, "Floor", x))
    whole = add(g, "Cast", [x], TensorProto.INT32, g.get_shape(x), to=TensorProto.INT32)
    return _step(g, "Sub", x, add(g, "Cast", [whole], TensorProto.DOUBLE, g.get_shape(x), to=TensorProto.DOUBLE))


def _scaled(g: Any, x: str, node: Any, start: str, extent: str) -> str:
    offset, factor = node.get_attr_value(start, 0), node.get_attr_value(extent, 1)
    factor -= offset * (extent == "high")
    return x if (offset, factor) == (0, 1) else _step(g, "Add", _step(g, "Mul", x, factor), offset)


def _chosen(node: Any, number: int) -> str:
    """The class at which the running sum of the probabilities passes a uniform share of their total."""
    g, builder = node.graph, GraphBuilder(node.graph)
    logits = add(g, "Cast", node.input, TensorProto.FLOAT, g.get_shape(node.input[0]), to=TensorProto.FLOAT)
    sums = add_like(g, "CumSum", [_step(g, "Softmax", logits), add_constant(g, 1)], logits)
    total = _step(g, "Mul", builder.make_reduce_max({"data": sums, "axes": [1], "keepdims": True}), 1 - 2**-23)
    like = g.make_node("Expand", [total, add_constant(g, [node.get_attr_value("sample_size")])]).output
    shares = _step(g, "Mul", _uniform(node, like, number), total)
    chosen = add_mark(g, "ExactUpperBound", node, [sums, shares], node.output_shapes[0], codes=[TensorProto.INT32])
    return str(chosen.output[0])


def _step(g: Any, op_type: str, *operands: str | float) -> str:
    like = next(x for x in operands if isinstance(x, str))
    dtype = helper.tensor_dtype_to_np_dtype(g.get_dtype(like))
    names = [x if isinstance(x, str) else add_constant(g, np.array(x, dtype)) for x in operands]
    return add_like(g, op_type, names, like)
