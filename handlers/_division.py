"""The replacement handlers.

A handler only marks its node as an exact division. The recipe is written when the finished graph is saved, so
tf2onnx's optimizers, which are slow on large graphs and break some broadcasts, never see it.
"""

from __future__ import annotations

from typing import Any

from .._graph import INTEGERS
from .._recipes import Kind

_KINDS = {
    "FloorDiv": Kind.FLOOR_DIV,
    "FloorMod": Kind.FLOOR_MOD,
    "TruncateDiv": Kind.TRUNCATE_DIV,
    "Div": Kind.TRUNCATE_DIV,
    "Mod": Kind.TRUNCATE_MOD,
    "TruncateMod": Kind.TRUNCATE_MOD,
}
_STOCK_FOR_FLOATS = ("FloorDiv", "FloorMod", "Div")


def with_exact_handlers(mapping: dict[str, Any]) -> dict[str, Any]:
    """tf2onnx's table of handlers, with ours in place of its own. A handler that the user gave stays."""
    exact = dict(mapping)
    for op_type in _KINDS:
        entry = mapping.get(op_type)
        if entry is None or getattr(entry[0], "__module__", "").startswith("tf2onnx.onnx_opset."):
            exact[op_type] = (_convert, {"stock": entry})
    return exact


def _convert(ctx: Any, node: Any, stock: Any, **kwargs: Any) -> None:
    dtype = ctx.get_dtype(node.input[0]) or ctx.get_dtype(node.output[0])
    if dtype not in INTEGERS and node.type in _STOCK_FOR_FLOATS:
        handler, options = stock
        node.type = options.get("onnx_op", node.type)
        handler(ctx, node, **options, **kwargs)
        return
    node.type = _KINDS[node.type].value
    node.attr.clear()
    node.set_attr("dtype", dtype)
    node.set_attr("hide_dividend", int(_open_to_transposes(ctx, node)))


def _open_to_transposes(ctx: Any, node: Any) -> bool:
    """tf2onnx breaks `transpose(x) - y` where y has the higher rank, if the saved model is optimized again."""
    dividend, divisor = map(ctx.get_rank, node.input)
    outranked = dividend is not None and dividend > 1 and (divisor is None or divisor > dividend)
    return outranked and any(other.type == "Transpose" for other in ctx.get_nodes())
