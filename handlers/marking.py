"""The replacement handlers. Each node is decided once, when tf2onnx reaches it.

A handler only marks its node as an exact operation. The recipe is written when the finished graph is saved, so
tf2onnx's optimizers, which are slow on large graphs and break some broadcasts, never see it.
"""

from __future__ import annotations

from typing import Any, Callable

from onnx import TensorProto, helper

from .._about import Error
from .._emit.registry import Operation
from .._lower.marks import TRANSPOSED, describing
from .._ops import OPERATIONS
from .._warning import warn
from . import idioms, lookups, loops, touch_ups, workaround
from .bfloat16 import compute_in_float32, is_bfloat16
from .conversion import Conversion, conversion_of
from .differences import DIFFERENCES
from .optimizers import flag_if_lossy
from .ranks import of_guessed_rank

_ROWS: dict[tuple[str, int], Operation] = {
    (op_type, helper.np_dtype_to_tensor_dtype(dtype)): row
    for row in OPERATIONS
    for op_type in row.tf_ops
    for dtype in row.types
}
_TYPED_BY = {op_type: row.typed_by for (op_type, _), row in _ROWS.items()}
_DIVISIONS = {op_type for (op_type, _), row in _ROWS.items() if row.divides}
# Of tf2onnx's modules, these hold what the user asked for: the wrapper of custom handlers, and other domains.
_USERS_CHOICE = ("tf2onnx.tfonnx", "tf2onnx.custom_opsets.ms", "tf2onnx.custom_opsets.string_ops")


def map_nodes(stock: Callable[..., Any], g: Any, table: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    # A TFLite model takes a first pass to TensorFlow's operators, and then this one.
    if kwargs.get("is_tflite") or not (conversion := conversion_of(g)):
        return stock(g, table, *args, **kwargs)
    handlers = _Handlers(g, table, conversion)
    loops.summarize(g, conversion)
    handlers.warn_of_differences(g)
    outcome = stock(g, handlers, *args, **kwargs)
    for report in handlers.reports:
        if isinstance(report, Error):
            raise report
        warn(report)
    workaround.replace(g)
    return outcome


class _Handlers(dict[str, Any]):
    """tf2onnx's table of handlers for one Graph, with ours in place of its own. A handler that the user gave stays."""

    def __init__(self, ctx: Any, table: dict[str, Any], conversion: Conversion) -> None:
        super().__init__(table.stock if isinstance(table, _Handlers) else table)  # a body is handed its parent's
        self.stock: dict[str, Any] = dict(self)
        self.reports: list[str | Error] = []  # they wait, since tf2onnx swallows what a handler raises
        self._conversion = conversion
        self._guessed = of_guessed_rank(ctx)
        self._idioms = idioms.find(ctx, self._is_ours)
        absorbed = [node for idiom in self._idioms.values() for node in idiom.nodes]
        self._absorbed = {node.name for node in absorbed}
        ours = (*_TYPED_BY, *touch_ups.TRANSPOSED_CONVOLUTIONS, lookups.LOOKUP, *(node.type for node in absorbed))
        self.update({op_type: (self._convert, {}) for op_type in ours if self._is_ours(op_type)})

    def warn_of_differences(self, ctx: Any) -> None:
        """Names the nodes that no recipe will mend, and that may be wrong."""
        for node in (node for node in ctx.get_nodes() if not node.need_skip()):
            if node.type in _DIVISIONS and node.type not in self._conversion.skipped:
                left = f"{node.type} node {node.name!r} is left to a handler that is not ours, and may be wrong"
                if not _operand_types(ctx, node)[0]:
                    warn(f"{left}: its type is unknown")
                elif not self._is_ours(node.type) and (row := _row_for(ctx, node)) and row.divides:
                    warn(f"{left}: the handler comes from {_module_of(self[node.type][0])}")
            elif node.type in DIFFERENCES and self._is_ours(node.type) and (how := DIFFERENCES[node.type](ctx, node)):
                warn(f"{node.type} node {node.name!r} may differ from TensorFlow: its export {how}")

    def _is_ours(self, op_type: str) -> bool:
        module = _module_of(self.stock[op_type][0]) if op_type in self.stock else "tf2onnx."
        is_stock = module.startswith("tf2onnx.") and not module.startswith(_USERS_CHOICE)
        return is_stock and op_type not in self._conversion.skipped

    def _convert(self, ctx: Any, node: Any, **kwargs: Any) -> None:
        op_type = node.type
        if idiom := self._idioms.get(node.name):
            self._mark(ctx, node, idioms.absorb(ctx, node, idiom))
        elif node.name in self._absorbed:
            return  # nothing will read it
        elif row := self._row_to_write(ctx, node):
            self._mark(ctx, node, row)
        elif not (op_type == lookups.LOOKUP and lookups.convert(ctx, node, kwargs["initialized_tables"])):
            self._convert_as_stock(ctx, node, **kwargs)
            return
        self._conversion.replaced[op_type] += 1

    def _row_to_write(self, ctx: Any, node: Any) -> Operation | None:
        if node.type == "Cast":  # it stays one, so that tf2onnx can fold it. See _lower/export.py
            flag_if_lossy(ctx, node)
            return None
        if not (row := _row_for(ctx, node)) or touch_ups.suits_stocks_resize(ctx, node):
            return None
        dtype = helper.tensor_dtype_to_np_dtype(_operand_types(ctx, node)[row.typed_by])
        if node.type in self.stock and row.stock_serves(ctx.opset, dtype, _attributes(node, row)):
            return None
        if ctx.opset >= row.least_opset:
            return row
        needs = f"an exact {node.type} of this type needs opset {row.least_opset} or newer, not {ctx.opset}"
        left = f"node {node.name!r} is left as tf2onnx converts it, and may be wrong: {needs}"
        self.reports.append(left if node.type in self.stock else Error(f"node {node.name!r}: {needs}"))
        return None

    def _mark(self, ctx: Any, node: Any, row: Operation) -> None:
        compute_in_float32(ctx, node)
        guessed = self._guessed.get(node.name, ())
        shapes = [None if position in guessed else ctx.get_shape(name) for position, name in enumerate(node.input)]
        given = _attributes(node, row) | ({TRANSPOSED: int(_open_to_transposes(ctx, node))} if row.divides else {})
        described = describing(_operand_types(ctx, node), node.output_dtypes, shapes)
        node.type = row.mark
        node.attr.clear()
        for attribute in (*described, *(helper.make_attribute(*item) for item in given.items())):
            node.set_attr_onnx(attribute)

    def _convert_as_stock(self, ctx: Any, node: Any, **kwargs: Any) -> None:
        if node.type not in self.stock:
            return
        handler, options = self.stock[node.type]
        if "onnx_op" in options:
            options, node.type = {**options, "tf_op": node.type}, options["onnx_op"]
        handler(ctx, node, **options, **kwargs)
        touch_ups.mend_pads(node)


def _row_for(ctx: Any, node: Any) -> Operation | None:
    code = _operand_types(ctx, node)[_TYPED_BY[node.type]] if node.type in _TYPED_BY else 0
    return _ROWS.get((node.type, TensorProto.FLOAT if is_bfloat16(code) else code)) or _ROWS.get((node.type, code))


def _attributes(node: Any, row: Operation) -> dict[str, Any]:
    given = {name: node.get_attr_value(name) for name in row.attributes}
    return {name: value for name, value in given.items() if value not in (None, [])}  # ONNX cannot type these


def _operand_types(ctx: Any, node: Any) -> list[int]:
    return [ctx.get_dtype(name) or ctx.get_dtype(node.output[0]) for name in node.input]


def _module_of(handler: Any) -> str:
    """That of a method's class, since a user's handler may inherit from one of tf2onnx's."""
    return str(getattr(getattr(handler, "__self__", handler), "__module__", None))


def _open_to_transposes(ctx: Any, node: Any) -> bool:
    """Whether this may be `transpose(x) - y` with y of higher rank, which a second run of the optimizer breaks."""
    dividend, divisor = map(ctx.get_rank, node.input)
    outranked = dividend is not None and dividend > 1 and (divisor is None or divisor > dividend)
    return outranked and any(other.type == "Transpose" for other in ctx.get_nodes())
