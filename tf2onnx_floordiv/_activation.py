"""Switches the plugin on and off, and waits for tf2onnx to be imported. Standard library only."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from ._about import Error, missing

_ENVIRONMENT = "TF2ONNX_FLOORDIV"
_WATCHED = ("tf2onnx", "tf2onnx.tfonnx")
_disabled = ContextVar("tf2onnx_floordiv_disabled", default=False)


@contextmanager
def disabled() -> Iterator[None]:
    """Convert as stock tf2onnx does inside this block, on this thread."""
    token = _disabled.set(True)
    try:
        yield
    finally:
        _disabled.reset(token)


def enabled() -> bool:
    setting = os.environ.get(_ENVIRONMENT, "").strip().lower()
    if setting in ("0", "false", "no", "off"):
        return False
    if setting not in ("", "1", "true", "yes", "on"):
        raise Error(f"{_ENVIRONMENT} must be 1 or 0, not {setting!r}")
    return not _disabled.get()


@contextmanager
def plain_errors(kind: type[Exception] = Error) -> Iterator[None]:
    """An error raised here can be caught as usual; if it ends the program, it shows as one line."""
    try:
        yield
    except kind as error:
        ours, previous = error, sys.excepthook

        def show(error_type: type[BaseException], uncaught: BaseException, traceback: Any) -> None:
            if uncaught is ours:
                print(f"tf2onnx-floordiv: error: {ours}", file=sys.stderr)
            else:
                previous(error_type, uncaught, traceback)

        sys.excepthook = show
        raise


def activate() -> None:
    sys.meta_path.insert(0, _ImportWatcher())
    for name in _WATCHED:
        if module := sys.modules.get(name):
            _after_import(module)


def _after_import(module: ModuleType) -> None:
    from .handlers import _hooks

    with plain_errors():
        try:
            if module.__name__ == "tf2onnx.tfonnx":
                _hooks.install(module)
            elif module.__name__ == "tf2onnx" and not find_spec("tf2onnx.tfonnx"):
                raise _hooks.unsupported("tf2onnx.tfonnx")
        except Error:
            if enabled():
                raise


class _ImportWatcher:
    """Hooks tf2onnx once it has loaded, so that the order of the user's imports does not matter."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _WATCHED:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, _ImportWatcher))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_hook(module: ModuleType) -> None:
            try:
                execute(module)
            except ModuleNotFoundError as error:
                if error.name != "tensorflow":
                    raise
                with plain_errors(ModuleNotFoundError):
                    raise ModuleNotFoundError(missing("tensorflow"), name="tensorflow") from None
            if module.__name__ == name:  # a zip file's loader serves other modules too
                _after_import(module)

        spec.loader.exec_module = execute_then_hook  # type: ignore[method-assign]
        return spec
