"""Batch norm in training mode, which normalizes by the batch's own statistics."""

from typing import Any

import numpy as np
from tf2onnx.graph_builder import GraphBuilder

from ..corrections import Convert, fix
from ..flow.bodies import add, add_constant, results_of, set_results

_FACTOR = "exponential_avg_factor"


def _needs_statistics(ctx: Any, node: Any) -> bool:
    """tf2onnx computes them only if they wholly replace the moving averages, and gives none of them out."""
    is_read = any(map(ctx.find_output_consumers, node.output[1:]))
    return bool(node.get_attr_value("is_training", 1)) and (is_read or node.get_attr_value(_FACTOR, 1.0) != 1)


@fix("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", when=_needs_statistics)
def _with_the_batchs_statistics(ctx: Any, node: Any, convert: Convert) -> None:
    (x, scale, _, *averages), factor = node.input, node.get_attr_value(_FACTOR, 1.0)
    (code, rank), builder = (ctx.get_dtype(scale), len(node.get_attr_str("data_format"))), GraphBuilder(ctx)
    axes = [axis for axis, letter in enumerate(node.get_attr_str("data_format")) if letter != "C"]
    results = results_of(node)
    set_results(node, {node.output[0]: results[node.output[0]]})

    def step(op_type: str, *inputs: Any) -> str:
        names = [x if isinstance(x, str) else add_constant(ctx, np.float32(x)) for x in inputs]
        return str(ctx.make_node(op_type, names).output[0])

    wide = add(ctx, "Cast", [x], code, ctx.get_shape(x) or [-1] * rank, to=int(code))
    center = builder.make_reduce_mean({"data": wide, "axes": axes, "keepdims": True})
    mean, offsets = builder.make_squeeze({"data": center, "axes": axes}), step("Sub", wide, center)
    variance = builder.make_reduce_mean({"data": step("Mul", offsets, offsets), "axes": axes, "keepdims": False})
    count = step("Div", *(add(ctx, "Cast", [step("Size", y)], code, [], to=int(code)) for y in (x, scale)))
    statistics = [mean, step("Mul", variance, step("Div", count, step("Max", step("Sub", count, 1), 1)))]
    if factor != 1:
        statistics = [
            step("Add", step("Mul", new, factor), step("Mul", old, 1 - factor))
            for new, old in zip(statistics, averages)
        ]
    for name, value in zip(list(results)[1:], [*statistics, mean, variance, mean]):
        ctx.make_node("Identity", [value], outputs=[name], shapes=[ctx.get_shape(scale)], dtypes=[code])
    for name in (mean, variance):
        ctx.copy_shape(scale, name)
    node.set_attr("is_training", 0)
    ctx.replace_inputs(node, [*node.input[:3], mean, variance])
    convert()
