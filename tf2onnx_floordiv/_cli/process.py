"""Runs a command, and ends well whatever happens: with an exit code, one line for an error, and no scratch files."""

from __future__ import annotations

import io
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._trial import progress
from . import as_json
from .arguments import parse
from .commands import COMMANDS
from .output import complain, discard_output, say

_KILLED_BY = 128  # plus the signal's number, as a shell reports it


def main(argv: list[str] | None = None) -> int:
    """Runs one command. Exit 0: all is well; 1: a difference or a finding; 2: it could not do its work."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    args = parse(sys.argv[1:] if argv is None else argv)
    is_json = getattr(args, "json", False)
    try:
        with _unwinding_on_sigterm(), progress.shown(not is_json):
            return COMMANDS[args.command](args)
    except KeyboardInterrupt:
        return _KILLED_BY + signal.SIGINT
    except BrokenPipeError:  # the reader left, as `head` does
        discard_output()
        return 141
    except Exception as error:  # Python's own exit code would be 1, which means a finding
        if "--debug" in args.tf2onnx_flags:
            traceback.print_exc()
        message = complain(error)
        if is_json:
            with suppress(Exception):  # the error may be that nothing can be written
                say(as_json.document(ok=False, error=message, **{"exit_code": 2} if args.command != "verify" else {}))
        return 2


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """Turns SIGTERM and SIGHUP into an exit that unwinds. Python would die at once, and leave folders and a process."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    numbers = [x for x in signal.Signals if x.name in ("SIGTERM", "SIGHUP") and signal.getsignal(x) != signal.SIG_IGN]
    previous = {x: signal.signal(x, lambda number, _: sys.exit(_KILLED_BY + number)) for x in numbers}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
