"""Says how far a long run has come: in one line on a terminal, and elsewhere in a new line every so often."""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

SECONDS_BETWEEN_LINES = 30.0
_WIDTH = 50


class _Display:
    """The progress of one command or call."""

    def __init__(self, uses_terminal: bool, seconds: float | None, text: str) -> None:
        self.text, self._seconds = text, seconds or SECONDS_BETWEEN_LINES
        self._uses_terminal, self._ended = uses_terminal, threading.Event()
        self._is_terminal = bool(sys.stderr and sys.stderr.isatty()) and not seconds
        if sys.stderr and not self._is_terminal:  # on a thread, since one step may take minutes
            threading.Thread(target=self._print_lines, daemon=True).start()

    def show(self, text: str) -> None:
        self.text = text or self.text
        if self._is_terminal and self._uses_terminal:
            print(f"\r{text:{_WIDTH}}\r", end="", file=sys.stderr, flush=True)

    def end(self) -> None:
        self._ended.set()

    def _print_lines(self) -> None:
        started = time.monotonic()
        with suppress(OSError):  # a log that cannot be written is no reason to stop
            while not self._ended.wait(self._seconds):
                elapsed = time.monotonic() - started
                print(f"tf2onnx-floordiv: {self.text}, after {elapsed:.0f} s", file=sys.stderr, flush=True)


_display: ContextVar[_Display | None] = ContextVar("progress", default=None)


def show(text: str) -> None:
    if display := _display.get():
        display.show(text)


@contextmanager
def shown(uses_terminal: bool = True, seconds: float | None = None, text: str = "working") -> Iterator[None]:
    """Shows progress within this block, and clears the line at its end. An outer block's display goes on.

    With `seconds`, it prints a whole line that often, whatever an outer block does.
    """
    outer = None if seconds else _display.get()
    display = outer or _Display(uses_terminal, seconds, text)
    token = _display.set(display)
    try:
        yield
    finally:
        display.show("")
        _display.reset(token)
        if not outer:
            display.end()
