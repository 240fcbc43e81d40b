"""One line on a terminal that says how far a long run has come."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_WIDTH = 50
_hidden = ContextVar("progress_hidden", default=False)


def show(text: str) -> None:
    if not _hidden.get() and sys.stderr and sys.stderr.isatty():
        print(f"\r{text:{_WIDTH}}\r", end="", file=sys.stderr, flush=True)


@contextmanager
def shown(visible: bool = True) -> Iterator[None]:
    """Clears the line at the end. Inside a block that hides it, it stays hidden."""
    token = _hidden.set(_hidden.get() or not visible)
    try:
        yield
    finally:
        show("")
        _hidden.reset(token)
