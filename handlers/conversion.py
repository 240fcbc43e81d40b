"""One conversion: what the Graphs of a model share, and the line that it logs."""

from __future__ import annotations

import inspect
import logging
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Callable

from .._about import NAME, Error
from .._emit.registry import MIN_OPSET
from .._plain_errors import plain_errors
from .._switch import enabled, is_strict, skipped_ops
from .captures import take_tables

_ATTRIBUTE = "_tf2onnx_floordiv"
_logger = logging.getLogger(NAME)
_logger.setLevel(_logger.level or logging.INFO)


@dataclass
class Conversion:
    """The user's choices are read once, so that they hold when the Graph is optimized and saved later."""

    skipped: frozenset[str]
    replaced: Counter[str] = field(default_factory=Counter)
    loop_bodies: dict[str, Any] = field(default_factory=dict)  # by function: see loops.py

    def __deepcopy__(self, memo: object) -> Conversion:
        return self  # tf2onnx copies the Graph before each optimizer


def conversion_of(ctx: Any) -> Conversion | None:
    """None for a Graph that was converted with the plugin off."""
    while ctx is not None and not hasattr(ctx, _ATTRIBUTE):
        ctx = ctx.parent_graph
    return getattr(ctx, _ATTRIBUTE, None)


@plain_errors()
def convert(stock: Callable[..., Any], main: Any, functions: list[Any], *args: Any, **kwargs: Any) -> Any:
    tables = take_tables()
    if not enabled():
        return stock(main, functions, *args, **kwargs)
    is_strict()  # a mistyped setting must not wait for the first warning
    if main.opset < MIN_OPSET:
        raise Error(f"{NAME} needs opset {MIN_OPSET} or newer, not {main.opset}")
    conversion = Conversion(skipped_ops())
    for graph in (main, *functions):
        setattr(graph, _ATTRIBUTE, conversion)
    if tables:
        call = inspect.signature(stock).bind(main, functions, *args, **kwargs)
        call.arguments["initialized_tables"] = tables | (call.arguments["initialized_tables"] or {})
        args, kwargs = call.args[2:], call.kwargs
    converted = stock(main, functions, *args, **kwargs)
    _log(conversion)
    return converted


def _log(conversion: Conversion) -> None:
    total = sum(conversion.replaced.values())
    listed = ", ".join(f"{count} {tf_op}" for tf_op, count in sorted(conversion.replaced.items()))
    line = f"{NAME}: replaced {total} operation{'s' * (total != 1)}{listed and ': '}{listed}"
    if conversion.skipped:
        line += f"; skipped {', '.join(sorted(conversion.skipped))}"
    # A script that never set up logging shows only warnings.
    _logger.log(logging.INFO if _logger.hasHandlers() else logging.WARNING, "%s", line)
