"""Whether the plugin is on for a conversion, and how its errors show. Standard library only."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import TracebackType

from ._about import Error

_ENVIRONMENT = "TF2ONNX_FLOORDIV"
STRICT = f"{_ENVIRONMENT}_STRICT"
_SETTINGS = dict.fromkeys(("0", "false", "no", "off"), 0) | dict.fromkeys(("1", "true", "yes", "on"), 1) | {"2": 2}
_PLAIN = "_tf2onnx_floordiv_plain"  # set on an error that shows as one line
_disabled = ContextVar("tf2onnx_floordiv_disabled", default=False)
_imported_version = 1


@contextmanager
def disabled() -> Iterator[None]:
    """Convert as tf2onnx does without the plugin, inside this block and on this thread. It takes no parameters.

    Example:
        with tf2onnx_floordiv.disabled():
            stock_model, _ = tf2onnx.convert.from_keras(model)
    """
    token = _disabled.set(True)
    try:
        yield
    finally:
        _disabled.reset(token)


def import_version(version: int) -> None:
    global _imported_version
    _imported_version = version


def active_version(named: int | None = None) -> int:
    """The version to convert with, or 0 for off.

    A version named for one conversion wins over the environment, and that over an import.
    """
    setting = os.environ.get(_ENVIRONMENT, "").strip().lower()
    if setting and setting not in _SETTINGS:
        raise Error(f"{_ENVIRONMENT} must be 1 or 0, or 2 for version 2, not {setting!r}")
    if _SETTINGS.get(setting) == 0 or _disabled.get():
        return 0
    return named or _SETTINGS.get(setting, _imported_version)


def is_strict() -> bool:
    setting = os.environ.get(STRICT, "").strip().lower() or "0"
    if _SETTINGS.get(setting) not in (0, 1):
        raise Error(f"{STRICT} must be 1 or 0, not {setting!r}")
    return bool(_SETTINGS[setting])


def enabled() -> bool:
    return active_version() > 0


@contextmanager
def plain_errors(kind: type[Exception] = Error) -> Iterator[None]:
    """Makes an error raised here show as one line if it ends the program. It can be caught as usual."""
    try:
        yield
    except kind as error:
        setattr(error, _PLAIN, True)
        if not isinstance(sys.excepthook, _PlainHook):
            sys.excepthook = _PlainHook()
        raise


class _PlainHook:
    """An excepthook that shows our errors as one line."""

    def __init__(self) -> None:
        self._previous = sys.excepthook

    def __call__(self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if hasattr(error, _PLAIN):
            print(f"tf2onnx-floordiv: error: {error}", file=sys.stderr)
        else:
            self._previous(kind, error, traceback)
