"""tf2onnx's table of handlers, with our fixes in front of each. A handler that the user gave stays."""

from __future__ import annotations

import functools
import re
from typing import Any, Callable

from .._about import summary
from .checks import trial
from .checks.faults import Fault
from .conversion import current
from .corrections import FIXES, Fix, admits
from .ops import recipes, strings
from .tflite import operators as _lite_fixes  # noqa: F401

Table = dict[str, tuple[Callable[..., None], dict[str, Any]]]  # by op: its handler, and that handler's options
_STRING_OPS = "tf2onnx.custom_opsets.string_ops"  # but for those that we mend
# Of tf2onnx's modules, these hold what the user asked for: the wrapper of custom handlers, and other domains.
_USERS_CHOICE = ("tf2onnx.tfonnx", "tf2onnx.custom_opsets.ms", _STRING_OPS)
_OTHER_OPS = "write this step with other ops or constant parameters"
_NEEDED_OPSET = re.compile(r"opset\D{0,4}(\d+)", re.IGNORECASE)
_GIVE_A_RANK = "give the model's inputs a shape, with None or -1 for each open size"


def with_fixes(table: Table, only_its_ops: bool = False) -> Table:
    conversion = current()
    conversion.stock_ops = set(table)
    conversion.users_ops = {op: _module_of(handler) for op, (handler, _) in table.items() if _is_users(op, handler)}
    ours = (op for op in FIXES if conversion.is_ours(op) and (op in table or not only_its_ops))
    fixed: Table = {op: (functools.partial(_convert, table, FIXES[op]), {}) for op in ours}
    return {op: (functools.partial(_watch, op, handler), options) for op, (handler, options) in (table | fixed).items()}


def _watch(op: str, handler: Callable[..., None], ctx: Any, node: Any, **kwargs: Any) -> None:
    """Notes what a handler raises, since tf2onnx's Python API swallows that."""
    conversion, lacks_a_rank = current(), None in map(ctx.get_shape, node.input)
    conversion.handled.add(op)
    trial.note_trust(op, ctx, node)
    try:
        handler(ctx, node, **kwargs | {"initialized_tables": conversion.tables})
    except Exception as error:
        if conversion.allows_left_ops or op in conversion.skipped:
            raise
        if conversion.faults and None in node.inputs:  # a handler that failed before has removed its operand
            conversion.blameless.add(node.name)
            return
        cure = _GIVE_A_RANK if lacks_a_rank and conversion.has_shapeless_input else _OTHER_OPS
        if (needed := _NEEDED_OPSET.search(str(error))) and int(needed[1]) > ctx.opset:
            cure = f"export with --opset {needed[1]}"
        conversion.faults.append(Fault(op, node.name, f"its handler failed ({summary(error)})", cure))


def _convert(table: Table, fixes: list[Fix], ctx: Any, node: Any, **kwargs: Any) -> None:
    for position, (mend, when, least_opset) in enumerate(fixes):
        if when(ctx, node) and admits(node.type, ctx, node, least_opset):
            return mend(ctx, node, lambda later=fixes[position + 1 :]: _convert(table, later, ctx, node, **kwargs))  # type: ignore[misc]
    if (op := node.type) in table:
        handler, options = table[op]
        node.type = options.get("tf_op" if op.startswith("TFL_") and "onnx_op" not in options else "onnx_op", op)
        handler(ctx, node, **options | ({"tf_op": op} if "onnx_op" in options else {}), **kwargs)


def warn_of_left_divisions(ctx: Any) -> None:
    conversion = current()
    for node in ctx.get_nodes():
        if node.type in recipes.DIVISIONS and node.type not in conversion.skipped and not node.need_skip():
            left = f"{node.type} node {node.name!r} is left to a handler that is not ours, and may be wrong"
            if not recipes.operand_types(ctx, node)[0]:
                conversion.warnings.append(f"{left}: its type is unknown")
            elif node.type in conversion.users_ops and recipes.is_integer_division(ctx, node):
                conversion.warnings.append(f"{left}: the handler comes from {conversion.users_ops[node.type]}")


def _is_users(op: str, handler: Any) -> bool:
    module = _module_of(handler)
    is_chosen = module.startswith(_USERS_CHOICE) and not (module == _STRING_OPS and op in strings.MENDED_OPS)
    return is_chosen or not module.startswith("tf2onnx.")


def _module_of(handler: Any) -> str:
    """That of a method's class, since a user's handler may inherit from one of tf2onnx's."""
    return str(getattr(getattr(handler, "__self__", handler), "__module__", None))
