"""The replacement handlers.

A handler only marks its node as an exact operation. The recipe is written when the finished graph is saved, so
tf2onnx's optimizers, which are slow on large graphs and break some broadcasts, never see it.
"""

from __future__ import annotations

import functools
from typing import Any

import onnx
from onnx import TensorProto, helper

from .._about import Error
from .._lower.lowering import right_in_stock
from .._lower.marks import SHAPE, TRANSPOSED, describing
from .._ops.operation import Operation
from .._ops.table import OPERATIONS
from .._warning import warn
from ._guesses import compute_in_float32, is_bfloat16, of_made_up_rank
from ._outline import outline
from .version_2.lookups import LOOKUP, convert_lookup

# Of tf2onnx's modules, these hold what the user asked for: the wrapper of custom handlers, and other domains.
_USERS_CHOICE = ("tf2onnx.tfonnx", "tf2onnx.custom_opsets.ms", "tf2onnx.custom_opsets.string_ops")


class Handlers(dict[str, Any]):
    """tf2onnx's table of handlers for one Graph, with ours in place of its own. A handler that the user gave stays."""

    def __init__(self, ctx: Any, stock: dict[str, Any], version: int) -> None:
        super().__init__(stock.stock if isinstance(stock, Handlers) else stock)  # a body is handed its parent's
        self.stock: dict[str, Any] = dict(self)
        self._rows = [operation for operation in OPERATIONS if operation.version <= version]
        self._deferred: list[tuple[Any, Operation, dict[str, Any]]] = []
        self._of_made_up_rank = of_made_up_rank(ctx)
        for op_type in {op_type for operation in self._rows for op_type in operation.tf_ops}:
            if op_type not in self or _is_stock(self[op_type][0]):
                self[op_type] = self._convert, {}
        if version >= 2 and LOOKUP in self and _is_stock(self[LOOKUP][0]):
            self[LOOKUP] = functools.partial(convert_lookup, self._convert_as_stock), {}

    def warn_of_divisions_left(self, ctx: Any) -> None:
        """Name the integer divisions that will not reach our handler, or that it cannot know for such."""
        dividing = {op_type: row for row in self._rows if row.divides for op_type in row.tf_ops}
        for node in (node for node in ctx.get_nodes() if node.type in dividing and not node.need_skip()):
            code, handler = _operand_types(ctx, node)[0], self[node.type][0]
            left = f"{node.type} node {node.name!r} is left to a handler that is not ours, and may be wrong"
            if not code:
                warn(f"{left}: its type is unknown")
            elif code in _codes(dividing[node.type]) and handler != self._convert:
                warn(f"{left}: the handler comes from {_module_of(handler)}")

    def convert_deferred(self, ctx: Any) -> list[Exception]:
        """Decide the nodes that had to wait for the whole graph. Returns what tf2onnx's own handlers raised."""
        failures = []
        # Casts come last, since tf2onnx's handlers add Casts that may follow them.
        for is_cast in (False, True):
            deferred = [entry for entry in self._deferred if (entry[1].tf_ops == ("Cast",)) == is_cast]
            marks = {node.name: self._as_mark(ctx, node, operation) for node, operation, _ in deferred}
            has_doubt = any(operation.stock_is_right for _, operation, _ in deferred)
            right = right_in_stock(outline(ctx, {} if is_cast else marks), marks) if has_doubt else set()
            for node, operation, kwargs in deferred:
                stays = node.name in right and node.type in self.stock
                if not stays and self._can_write(ctx, node, operation):
                    _become(node, marks[node.name])
                    continue
                try:
                    self._convert_as_stock(ctx, node, **kwargs)
                except Exception as failure:
                    failures.append(failure)
        return failures

    def _convert(self, ctx: Any, node: Any, **kwargs: Any) -> None:
        codes = [TensorProto.FLOAT if is_bfloat16(code) else code for code in _operand_types(ctx, node)]
        rows = (row for row in self._rows if node.type in row.tf_ops)
        operation = next((row for row in rows if codes[row.typed_by] in _codes(row)), None)
        if operation is None or (node.type == "Cast" and is_bfloat16(node.output_dtypes[0])):
            self._convert_as_stock(ctx, node, **kwargs)
            return
        compute_in_float32(ctx, node)
        if operation.stock_is_right or ctx.opset < operation.least_opset:
            self._deferred.append((node, operation, kwargs))
        else:
            _become(node, self._as_mark(ctx, node, operation))

    def _can_write(self, ctx: Any, node: Any, operation: Operation) -> bool:
        if ctx.opset >= operation.least_opset:
            return True
        needs = f"an exact {node.type} of this type needs opset {operation.least_opset} or newer, not {ctx.opset}"
        if operation.version == 1:  # tf2onnx has no handler there either
            raise Error(f"node {node.name!r}: {needs}")
        outcome = "is left as tf2onnx converts it, and may be wrong" if node.type in self.stock else "is not converted"
        warn(f"node {node.name!r} {outcome}: {needs}")
        return False

    def _as_mark(self, ctx: Any, node: Any, operation: Operation) -> onnx.NodeProto:
        attributes: dict[str, Any] = {name: node.get_attr_value(name) for name in operation.attributes}
        attributes = {name: value for name, value in attributes.items() if value != []}  # ONNX cannot type it
        doubted = self._of_made_up_rank.get(node.name, ())
        ranks = [None if position in doubted else ctx.get_rank(name) for position, name in enumerate(node.input)]
        attributes |= describing(_operand_types(ctx, node), node.output_dtypes, ranks)
        if ranks[0]:
            attributes[SHAPE] = ctx.get_shape(node.input[0])
        if operation.divides:
            attributes[TRANSPOSED] = int(_open_to_transposes(ctx, node))
        return helper.make_node(operation.mark, node.input, node.output, node.name, **attributes)

    def _convert_as_stock(self, ctx: Any, node: Any, **kwargs: Any) -> None:
        if node.type not in self.stock:
            return
        handler, options = self.stock[node.type]
        if "onnx_op" in options:
            options, node.type = {**options, "tf_op": node.type}, options["onnx_op"]
        handler(ctx, node, **options, **kwargs)


def _codes(operation: Operation) -> list[int]:
    return [helper.np_dtype_to_tensor_dtype(dtype) for dtype in operation.types]


def _operand_types(ctx: Any, node: Any) -> list[int]:
    return [ctx.get_dtype(name) or ctx.get_dtype(node.output[0]) for name in node.input]


def _module_of(handler: Any) -> str:
    return str(getattr(handler, "__module__", None))


def _is_stock(handler: Any) -> bool:
    return _module_of(handler).startswith("tf2onnx.") and not _module_of(handler).startswith(_USERS_CHOICE)


def _become(node: Any, mark: onnx.NodeProto) -> None:
    node.type = mark.op_type
    node.attr.clear()
    for attribute in mark.attribute:
        node.set_attr_onnx(attribute)


def _open_to_transposes(ctx: Any, node: Any) -> bool:
    """Whether this may be `transpose(x) - y` with y of higher rank, which a second run of the optimizer breaks."""
    dividend, divisor = map(ctx.get_rank, node.input)
    outranked = dividend is not None and dividend > 1 and (divisor is None or divisor > dividend)
    return outranked and any(other.type == "Transpose" for other in ctx.get_nodes())
