"""Shows an error that the user can mend as one line, if it ends the program. Standard library only."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

from ._about import Error

_PLAIN = "_tf2onnx_floordiv_plain"  # set on an error that shows as one line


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
