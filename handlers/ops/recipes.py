"""The fix of each op that has a recipe. It only marks the node, and the recipe is written when the model is saved.

So tf2onnx's optimizers, which are slow on large graphs and break some broadcasts, never see a recipe.
"""

import functools
from typing import Any

from onnx import helper

from ..._emit.registry import Operation
from ..._lower.marks import TRANSPOSED
from ..._ops import OPERATIONS
from ..conversion import current
from ..corrections import Convert, fix
from ..nodes import make_mark
from .suiting import SUITS_STOCK

DIVISIONS = {op for row in OPERATIONS if row.divides for op in row.tf_ops}


def operand_types(ctx: Any, node: Any) -> list[int]:
    return [ctx.get_dtype(name) or ctx.get_dtype(node.output[0]) for name in node.input]


def is_integer_division(ctx: Any, node: Any) -> bool:
    return any(row.divides and node.type in row.tf_ops and _has_its_type(row, ctx, node) for row in OPERATIONS)


def _has_its_type(row: Operation, ctx: Any, node: Any) -> bool:
    return operand_types(ctx, node)[row.typed_by] in [int(helper.np_dtype_to_tensor_dtype(x)) for x in row.types]


def _needs(row: Operation, ctx: Any, node: Any) -> bool:
    if not _has_its_type(row, ctx, node):
        return False
    dtype = helper.tensor_dtype_to_np_dtype(operand_types(ctx, node)[row.typed_by])
    is_served = row.stock_serves(ctx.opset, dtype, _attributes(node, row))
    suits_stock = is_served or (node.type in SUITS_STOCK and SUITS_STOCK[node.type](ctx, node))
    return not (suits_stock and node.type in current().stock_ops)


def _mark(row: Operation, ctx: Any, node: Any, convert: Convert) -> None:
    given = _attributes(node, row) | ({TRANSPOSED: int(_open_to_transposes(ctx, node))} if row.divides else {})
    make_mark(ctx, node, row.mark, operand_types(ctx, node), **given)


def _attributes(node: Any, row: Operation) -> dict[str, Any]:
    given = {name: node.get_attr_value(name) for name in row.attributes}
    return {name: value for name, value in given.items() if value not in (None, [])}  # ONNX cannot type these


def _open_to_transposes(ctx: Any, node: Any) -> bool:
    """Whether this may be `transpose(x) - y` with y of higher rank, which a second run of the optimizer breaks."""
    dividend, divisor = map(ctx.get_rank, node.input)
    outranked = dividend is not None and dividend > 1 and (divisor is None or divisor > dividend)
    return outranked and any(other.type == "Transpose" for other in ctx.get_nodes())


for _row in OPERATIONS:
    if _row.name != "Cast":  # it stays a Cast, so that tf2onnx can fold it: see guards/optimizers.py
        _declare = fix(*_row.tf_ops, when=functools.partial(_needs, _row), least_opset=_row.least_opset)
        _declare(functools.partial(_mark, _row))
