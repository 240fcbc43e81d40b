"""Writes reports and errors."""

import os
import sys

from .._about import FLAGS, Error, Refusal, summary, worded
from .render import printable


def say(text: object) -> None:
    """Prints part of a report at once, so that a failed write is an Error and not a lost report."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        discard_output()
        raise Error(f"cannot write the report: {error.strerror}") from None


def discard_output(descriptor: int = 1) -> None:
    """Keeps Python from trying again at exit, and failing with a code of its own."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def complain(error: Exception) -> str:
    """Prints an error, and returns its message."""
    kind = type(error).__name__
    message = worded(error, FLAGS) if isinstance(error, Error) else f"unexpected {kind}: {summary(error)}"
    lines = message.split("\n") if isinstance(error, Refusal) else [message]
    try:
        print("tf2onnx-floordiv: error:", "\n".join(map(printable, lines)), file=sys.stderr, flush=True)
    except OSError:  # it shares a full disk with the report
        discard_output(2)
    return message
