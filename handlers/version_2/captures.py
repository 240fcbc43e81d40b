"""Has from_function treat what a function captures as the SavedModel loader does: as constants and tables."""

from __future__ import annotations

import functools
import inspect
from contextvars import ContextVar
from types import ModuleType
from typing import Any, Callable

from ..._captures import restoring_captures
from ..._switch import plain_errors

Tables = dict[bytes, Any]  # the keys and values of each, by shared name
_tables: ContextVar[Tables | None] = ContextVar("tables", default=None)  # set within from_function, in version 2


def captured_tables() -> Tables:
    return _tables.get() or {}


def install(convert: ModuleType, tf_loader: ModuleType, version_for: Callable[[Any], int]) -> None:
    """`version_for` gives the version to convert with, from the call's extra opsets."""
    from_function, freeze = convert.from_function, tf_loader.from_function

    @functools.wraps(from_function)
    @plain_errors()
    def from_function_with_captures(*args: Any, **kwargs: Any) -> Any:
        extra_opset = inspect.signature(from_function).bind(*args, **kwargs).arguments.get("extra_opset")
        token = _tables.set({} if version_for(extra_opset) >= 2 else None)
        try:
            return from_function(*args, **kwargs)
        finally:
            _tables.reset(token)

    @functools.wraps(freeze)
    def freeze_with_captures(
        func: Any, input_names: list[str], output_names: list[str], large_model: bool = False
    ) -> Any:
        if (tables := _tables.get()) is None:
            return freeze(func, input_names, output_names, large_model)
        captured = {tensor.name for tensor in func.graph.internal_captures}
        input_names[:] = [name for name in input_names if name not in captured]  # from_function goes on with this list
        token = _tables.set(None)  # from_trackable comes back here
        try:
            with restoring_captures(func):
                graph_def, found = tf_loader.from_trackable(None, func, input_names, output_names, large_model)
        finally:
            _tables.reset(token)
        tables.update(found)
        return graph_def

    vars(convert)["from_function"], vars(tf_loader)["from_function"] = from_function_with_captures, freeze_with_captures
