"""Calls the functions of one module on request. It is a script of its own, so that a crash ends only this process.

A request is a function's name and its arguments. The reply is its result, or the two parts of what it raised.
"""

import glob
import importlib
import os
import pickle
import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

_SECONDS_BETWEEN_LOOKS = 0.5


def _serve(module: Any, replies: Any) -> None:
    while sys.stdin.buffer.peek():  # type: ignore[union-attr]
        pickle.dump(_reply(module, *pickle.load(sys.stdin.buffer)), replies, pickle.HIGHEST_PROTOCOL)
        replies.flush()


def _reply(module: Any, name: str, arguments: Any) -> tuple[Any, Any]:
    try:
        return getattr(module, name)(*arguments), None
    except Exception as error:
        return None, module.place_and_cause(error)


def _leave(scratch_prefix: str) -> NoReturn:
    """The parent has ended, and if it was killed, it has left its copies of a model."""
    for folder in glob.glob(f"{glob.escape(scratch_prefix)}*"):
        shutil.rmtree(folder, ignore_errors=True)
    os._exit(0)


def _leave_with(parent: int, scratch_prefix: str) -> None:
    while os.getppid() == parent:
        time.sleep(_SECONDS_BETWEEN_LOOKS)
    _leave(scratch_prefix)


if __name__ == "__main__":
    module_name, prefix = sys.argv[1:]
    threading.Thread(target=_leave_with, args=(os.getppid(), prefix), daemon=True).start()
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")  # Linux then spares the parent when memory runs out
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the runtimes print to standard output at times
    with suppress(BrokenPipeError):
        _serve(importlib.import_module(module_name), pipe)
    _leave(prefix)
