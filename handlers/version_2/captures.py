"""Has from_function treat what a function captures as the SavedModel loader does: as constants and tables."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType
from typing import Any, Callable, NamedTuple

from ..._captures import restoring_captures
from ..._switch import plain_errors

Tables = dict[bytes, Any]  # the keys and values of each, by shared name


class _Call(NamedTuple):
    """The from_function that is under way."""

    version: int
    tables: Tables | None  # None while they are being read


_call: ContextVar[_Call | None] = ContextVar("call", default=None)


def captured_tables() -> Tables:
    call = _call.get()
    return (call and call.tables) or {}


@contextmanager
def _within(call: _Call) -> Iterator[None]:
    token = _call.set(call)
    try:
        yield
    finally:
        _call.reset(token)


def install(convert: ModuleType, tf_loader: ModuleType, version_for: Callable[[Any], int]) -> None:
    """Hooks from_function. `version_for` gives the version to convert with, from the call's extra opsets."""
    from_function, freeze = convert.from_function, tf_loader.from_function

    @functools.wraps(from_function)
    @plain_errors()
    def from_function_with_captures(*args: Any, **kwargs: Any) -> Any:
        extra_opset = inspect.signature(from_function).bind(*args, **kwargs).arguments.get("extra_opset")
        with _within(_Call(version_for(extra_opset), {})):
            return from_function(*args, **kwargs)

    @functools.wraps(freeze)
    def freeze_with_captures(
        func: Any, input_names: list[str], output_names: list[str], large_model: bool = False
    ) -> Any:
        # There is no call if the script took from_function by name before the plugin was imported.
        version, tables = _call.get() or _Call(version_for(None), None)
        if version >= 2:
            captured = {tensor.name for tensor in func.graph.internal_captures}
            input_names[:] = [name for name in input_names if name not in captured]  # the caller goes on with this list
        if version < 2 or tables is None:
            return freeze(func, input_names, output_names, large_model)
        with _within(_Call(version, None)), restoring_captures(func):  # from_trackable comes back here
            graph_def, found = tf_loader.from_trackable(None, func, input_names, output_names, large_model)
        tables.update(found)
        return graph_def

    vars(convert)["from_function"], vars(tf_loader)["from_function"] = from_function_with_captures, freeze_with_captures
