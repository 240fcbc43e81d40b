"""The replacement handlers.

A handler only marks its node as an exact operation. The recipe is written when the finished graph is saved, so
tf2onnx's optimizers, which are slow on large graphs and break some broadcasts, never see it.
"""

from __future__ import annotations

from typing import Any

from onnx import helper

from .._about import Error
from .._lower.marks import TRANSPOSED, type_attributes
from .._ops.table import OPERATIONS, Operation


class Marker:
    """Marks the nodes of one Graph."""

    def __init__(self, stock: dict[str, Any]) -> None:
        self._stock = stock
        self.refusals: list[Error] = []  # tf2onnx's Python API swallows what a handler raises

    def handlers(self) -> dict[str, Any]:
        """tf2onnx's table of handlers, with ours in place of its own. A handler that the user gave stays."""
        ours = {op_type for operation in OPERATIONS for op_type in operation.tf_ops}
        return self._stock | {op_type: (self._convert, {}) for op_type in ours if not self._is_the_users(op_type)}

    def _is_the_users(self, op_type: str) -> bool:
        entry = self._stock.get(op_type)
        return entry is not None and not getattr(entry[0], "__module__", "").startswith("tf2onnx.onnx_opset.")

    def _convert(self, ctx: Any, node: Any, **kwargs: Any) -> None:
        operation = _operation_for(ctx, node)
        if operation is None:
            self._convert_as_stock(ctx, node, **kwargs)
        elif ctx.opset < operation.least_opset:
            needs = f"export with opset {operation.least_opset} or newer, not {ctx.opset}"
            self.refusals.append(
                Error(f"node {node.name!r}: an exact {node.type} of this type cannot be written: {needs}")
            )
        else:
            _mark(ctx, node, operation)

    def _convert_as_stock(self, ctx: Any, node: Any, **kwargs: Any) -> None:
        if node.type not in self._stock:
            return
        handler, options = self._stock[node.type]
        if "onnx_op" in options:
            options, node.type = {**options, "tf_op": node.type}, options["onnx_op"]
        handler(ctx, node, **options, **kwargs)


def _operation_for(ctx: Any, node: Any) -> Operation | None:
    code = _operand_types(ctx, node)[0]
    rows = (operation for operation in OPERATIONS if node.type in operation.tf_ops)
    return next((row for row in rows if code in [helper.np_dtype_to_tensor_dtype(t) for t in row.types]), None)


def _operand_types(ctx: Any, node: Any) -> list[int]:
    return [ctx.get_dtype(name) or ctx.get_dtype(node.output[0]) for name in node.input]


def _mark(ctx: Any, node: Any, operation: Operation) -> None:
    attributes: dict[str, Any] = {name: node.get_attr_value(name) for name in operation.attributes}
    attributes |= type_attributes(_operand_types(ctx, node), node.output_dtypes)
    if operation.divides:
        attributes[TRANSPOSED] = int(_open_to_transposes(ctx, node))
    node.type = operation.mark
    node.attr.clear()
    for name, value in attributes.items():
        node.set_attr(name, value)


def _open_to_transposes(ctx: Any, node: Any) -> bool:
    """tf2onnx breaks `transpose(x) - y` where y has the higher rank, if the saved model is optimized again."""
    dividend, divisor = map(ctx.get_rank, node.input)
    outranked = dividend is not None and dividend > 1 and (divisor is None or divisor > dividend)
    return outranked and any(other.type == "Transpose" for other in ctx.get_nodes())
