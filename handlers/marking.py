"""The replacement handlers. Each node is decided once, when tf2onnx reaches it.

A handler only marks its node as an exact operation. The recipe is written when the finished graph is saved, so
tf2onnx's optimizers, which are slow on large graphs and break some broadcasts, never see it.
"""

from __future__ import annotations

import functools
from typing import Any, Callable

from onnx import helper

from .._about import summary
from .._emit.registry import Operation
from .._lower.marks import TRANSPOSED, describing
from .._ops import OPERATIONS
from .._warning import warn
from . import bfloat16, complex_parts, lists, lookups, loops, sign_bits, strings, workaround
from .conversion import Conversion, conversion_of
from .differences import known_differences
from .faults import Fault
from .ranks import is_function, of_guessed_rank
from .suiting import SUITS_STOCK
from .touch_ups import TOUCH_UPS

_ROWS: dict[tuple[str, int], Operation] = {
    (op_type, helper.np_dtype_to_tensor_dtype(dtype)): row
    for row in OPERATIONS
    for op_type in row.tf_ops
    for dtype in row.types
}
_TYPED_BY = {op_type: row.typed_by for (op_type, _), row in _ROWS.items()}
_DIVISIONS = {op_type for (op_type, _), row in _ROWS.items() if row.divides}
_STRING_OPS = "tf2onnx.custom_opsets.string_ops"  # of these handlers, only those that change case need no extra opset
# Of tf2onnx's modules, these hold what the user asked for: the wrapper of custom handlers, and other domains.
_USERS_CHOICE = ("tf2onnx.tfonnx", "tf2onnx.custom_opsets.ms", _STRING_OPS)


def map_nodes(stock: Callable[..., Any], g: Any, table: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    if not (conversion := conversion_of(g)):
        return stock(g, table, *args, **kwargs)
    table = table.stock if isinstance(table, _Watched) else table  # a body is handed its parent's
    if kwargs.get("is_tflite"):  # a first pass, to TensorFlow's operators
        return stock(g, _Watched(g, table, conversion), *args, **kwargs)
    is_ours = functools.partial(_is_ours, table, conversion)
    graphs, conversion.graphs = conversion.graphs, []
    conversion.replaced.update(lists.hold_as_tensors(graphs, is_ours))
    bfloat16.round_results(g)
    faults = complex_parts.split(g, conversion, is_ours)
    handlers = _Handlers(g, table, conversion, is_ours)
    handlers.faults += faults
    loops.summarize(g, conversion)
    handlers.review(g)
    outcome = stock(g, handlers, *args, **kwargs)
    for warning in handlers.warnings:
        warn(warning)
    if not handlers.faults:
        workaround.replace(g)
        if g.parent_graph is None and not is_function(g):  # by now it holds the bodies
            handlers.faults += strings.mend_gathers(g, conversion)
    return outcome


class _Watched(dict[str, Any]):
    """A table of handlers for one Graph, which notes what they raise: tf2onnx's Python API swallows that."""

    def __init__(self, ctx: Any, table: dict[str, Any], conversion: Conversion) -> None:
        super().__init__(table)
        self.stock: dict[str, Any] = dict(self)
        self._conversion = conversion
        while ctx.parent_graph is not None and not is_function(ctx):
            ctx = ctx.parent_graph
        self.faults = conversion.faults[ctx.graph_name]

    def get(self, op_type: str, default: Any = None) -> Any:
        if op_type not in self:
            return default
        handler, options = self[op_type]
        return functools.partial(self._watch, op_type, handler), options

    def _watch(self, op_type: str, handler: Callable[..., None], ctx: Any, node: Any, **kwargs: Any) -> None:
        called = (attribute.s.decode(errors="replace") for attribute in node.attr.values() if attribute.s)
        self.faults += (fault for function in called for fault in self._conversion.faults.get(function, ()))
        try:
            handler(ctx, node, **kwargs)
        except Exception as error:
            if self._conversion.allows_left_ops or op_type in self._conversion.skipped:
                raise
            if self.faults and None in node.inputs:  # a handler that failed before has removed its operand
                self._conversion.blameless.add(node.name)
                return
            cure = "write this step with other ops or constant parameters, or try a later --opset"
            self.faults.append(Fault(op_type, node.name, f"its handler failed ({summary(error)})", cure))


class _Handlers(_Watched):
    """tf2onnx's table, with our handlers in place of its own. A handler that the user gave stays."""

    def __init__(self, ctx: Any, table: dict[str, Any], conversion: Conversion, is_ours: Callable[[str], bool]) -> None:
        super().__init__(ctx, table, conversion)
        self.warnings: list[str] = []  # they wait, since a strict export raises them
        self._is_ours, self._guessed = is_ours, of_guessed_rank(ctx)
        self._sign_bits = sign_bits.find(ctx, is_ours)
        absorbed = [node for steps in self._sign_bits.values() for node in steps]
        self._absorbed = {node.name for node in absorbed}
        ours = (*_TYPED_BY, *TOUCH_UPS, lookups.LOOKUP, *(node.type for node in absorbed))
        self.update({op_type: (self._convert, {}) for op_type in ours if self._is_ours(op_type)})

    def review(self, ctx: Any) -> None:
        """Notes the nodes that no recipe will mend, and that are wrong or may be."""
        for node in (node for node in ctx.get_nodes() if not node.need_skip()):
            if self._is_ours(node.type):
                self.faults += (*known_differences(ctx, node), *strings.known_differences(ctx, node))
            else:
                self._conversion.users_ops.add(node.type)
            if node.type in _DIVISIONS and node.type not in self._conversion.skipped:
                left = f"{node.type} node {node.name!r} is left to a handler that is not ours, and may be wrong"
                if not _operand_types(ctx, node)[0]:
                    warn(f"{left}: its type is unknown")
                elif not self._is_ours(node.type) and (row := _row_for(ctx, node)) and row.divides:
                    warn(f"{left}: the handler comes from {_module_of(self[node.type][0])}")

    def _convert(self, ctx: Any, node: Any, **kwargs: Any) -> None:
        op_type = node.type
        if node.name in self._sign_bits:
            bitcast, _ = self._sign_bits[node.name]
            ctx.replace_inputs(node, bitcast.input[:1])
            self._mark(ctx, node, sign_bits.ROW)
        elif node.name in self._absorbed:
            return  # nothing will read it
        elif row := self._row_to_write(ctx, node):
            self._mark(ctx, node, row)
        elif not (op_type == lookups.LOOKUP and lookups.convert(ctx, node, kwargs["initialized_tables"])):
            self._convert_as_stock(ctx, node, **kwargs)
            return
        self._conversion.replaced[op_type] += 1

    def _row_to_write(self, ctx: Any, node: Any) -> Operation | None:
        if node.type == "Cast" or not (row := _row_for(ctx, node)):
            return None
        dtype = helper.tensor_dtype_to_np_dtype(_operand_types(ctx, node)[row.typed_by])
        is_served = row.stock_serves(ctx.opset, dtype, _attributes(node, row))
        if node.type in self.stock and (is_served or (node.type in SUITS_STOCK and SUITS_STOCK[node.type](ctx, node))):
            return None
        if ctx.opset >= row.least_opset:
            return row
        needs = f"an exact {node.type} of this type needs opset {row.least_opset} or newer, not {ctx.opset}"
        if node.type in self.stock:
            self.warnings.append(f"node {node.name!r} is left as tf2onnx converts it, and may be wrong: {needs}")
        else:
            self.faults.append(Fault(node.type, node.name, needs, f"export with --opset {row.least_opset}"))
        return None

    def _mark(self, ctx: Any, node: Any, row: Operation) -> None:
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
        op_type, (handler, options) = node.type, self.stock[node.type]

        def convert() -> None:
            node.type = options.get("onnx_op", node.type)
            handler(ctx, node, **options | ({"tf_op": op_type} if "onnx_op" in options else {}), **kwargs)

        if op_type in TOUCH_UPS:
            TOUCH_UPS[op_type](ctx, node, convert)
        else:
            convert()


def _is_ours(table: dict[str, Any], conversion: Conversion, op_type: str) -> bool:
    module = _module_of(table[op_type][0]) if op_type in table else "tf2onnx."
    is_chosen = module.startswith(_USERS_CHOICE) and not (module == _STRING_OPS and op_type in strings.CASE_OPS)
    is_stock = module.startswith("tf2onnx.") and not is_chosen
    return is_stock and op_type not in conversion.skipped


def _row_for(ctx: Any, node: Any) -> Operation | None:
    return _ROWS.get((node.type, _operand_types(ctx, node)[_TYPED_BY[node.type]])) if node.type in _TYPED_BY else None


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
