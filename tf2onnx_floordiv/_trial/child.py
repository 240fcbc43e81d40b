"""A runtime in a child process. One that dies is started again, and one that is idle waits for the next caller."""

from __future__ import annotations

import atexit
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._about import NAME, summary
from . import memory

_SECONDS_BETWEEN_LOOKS = 0.02
_SECONDS_TO_LOAD, _SECONDS_TO_FORGET = 600, 5
_MOST_KEPT_IDLE = 2**30  # bytes. A process rarely gives back what a large model took
_ENVIRONMENT = {"ORT_DISABLE_TELEMETRY": "1", "CUDA_VISIBLE_DEVICES": "-1", "OPENBLAS_NUM_THREADS": "1"}
_TOKEN = uuid.uuid4().hex[:8]
_idle: dict[tuple[int, str], subprocess.Popen[bytes]] = {}  # by the parent too, since a fork inherits this


class RuntimeFailure(Exception):
    """A runtime raised, crashed or hung."""


class Died(RuntimeFailure):
    """Its process has ended."""


class TooCostly(Died):
    """A run was stopped for its time or its memory."""


class TooLarge(TooCostly):
    """It was its memory."""


class OutOfTime(Exception):
    """The deadline of all runs has passed."""


@dataclass
class Limits:
    """What holds for each run of one comparison, in either runtime."""

    deadline: float = math.inf  # on time.monotonic
    memory: float = field(default_factory=lambda: memory.available() / 2)  # bytes by which one run may grow
    growth: int = 0  # the most by which one did, since this was last cleared
    is_private: bool = False  # the inputs are real, and a runtime's message may quote them


class Child:
    """Calls the functions of `module` in worker.py."""

    def __init__(self, name: str, module: str, limits: Limits) -> None:
        self._name, self._module, self._limits = name, module, limits
        self._process = _start(module) if (waiting := _idle.pop((os.getpid(), module), None)) is None else waiting
        self._was_asked = False

    def load(self, function: str, *arguments: Any) -> Any:
        """Asks what involves no input, and so is no measure of one."""
        return self._ask(function, arguments, _SECONDS_TO_LOAD, Limits(self._limits.deadline))

    def ask(self, function: str, *arguments: Any, seconds: float) -> Any:
        return self._ask(function, arguments, seconds, self._limits)

    def close(self) -> None:
        with suppress(RuntimeFailure):
            if self._was_asked and self._process.poll() is None:
                self._ask("forget", (), _SECONDS_TO_FORGET, Limits())
        is_fit = self._process.poll() is None and memory.held_by(self._process.pid) < _MOST_KEPT_IDLE
        if not is_fit or _idle.setdefault((os.getpid(), self._module), self._process) is not self._process:
            _stop(self._process)

    def _ask(self, function: str, arguments: Any, seconds: float, limits: Limits) -> Any:
        if time.monotonic() > limits.deadline:
            raise OutOfTime
        if self._process.poll() is not None:
            _stop(self._process)
            self._process = _start(self._module)
        process, self._was_asked = self._process, True
        assert process.stdin
        assert process.stdout
        watch = _Watch(process, self._name, seconds, limits)
        try:
            pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            result, raised = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            code = process.wait()
            raise watch.reason or self._crash(code) from None
        except BaseException:  # such as Ctrl-C, after which the pipe holds half a reply
            _stop(process)
            raise
        finally:
            watch.end()
        if raised:
            place, cause = raised
            told = f" in {place}" * bool(place) if limits.is_private else f": {summary(cause)}"
            raise RuntimeFailure(f"{self._name} failed{told}")
        return result

    def _crash(self, code: int) -> RuntimeFailure:
        how = signal.strsignal(-code) if code < 0 else code
        return (TooLarge if how == "Killed" else Died)(f"{self._name} crashed ({how})")


class _Watch:
    """Kills a process whose one run passes a limit."""

    def __init__(self, process: subprocess.Popen[bytes], name: str, seconds: float, limits: Limits) -> None:
        self.reason: Exception | None = None
        self._process, self._name, self._seconds, self._limits = process, name, seconds, limits
        self._ended, self._started, self._before = threading.Event(), time.monotonic(), memory.held_by(process.pid)
        self._thread = threading.Thread(target=self._watch, daemon=True)
        self._thread.start()

    def end(self) -> None:
        self._ended.set()
        self._thread.join()
        self._growth()  # a runtime keeps most of what it took, so this shows a peak between two looks
        if self.reason:
            self._process.wait()

    def _growth(self) -> int:
        growth = memory.held_by(self._process.pid) - self._before
        self._limits.growth = max(self._limits.growth, growth)
        return growth

    def _watch(self) -> None:
        limits = self._limits
        while not (self.reason or self._ended.wait(_SECONDS_BETWEEN_LOOKS)):
            now, growth = time.monotonic(), self._growth()
            if now > limits.deadline:
                self.reason = OutOfTime()
            elif now > self._started + self._seconds:
                self.reason = TooCostly(f"{self._name} gave no answer in {self._seconds:.0f} seconds")
            elif growth > limits.memory:
                self.reason = TooLarge(f"{self._name} needs too much memory")
        if self.reason:
            self._process.kill()


def start_early(module: str) -> None:
    """Lets a runtime load while this process does other work."""
    with suppress(OSError):  # the one who needs it will say so
        Child("", module, Limits()).close()


def scratch_prefix() -> str:
    """A child removes the folders that begin so, if its parent is killed."""
    return os.path.join(tempfile.gettempdir(), f"{NAME}-{_TOKEN}-{os.getpid()}-")


def _start(module: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, str(Path(__file__).with_name("worker.py")), module, scratch_prefix()],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
    )


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError), process:
        pass  # which closes its pipes, and waits for it


@atexit.register
def _stop_idle() -> None:
    for key in [key for key in _idle if key[0] == os.getpid()]:
        _stop(_idle.pop(key))
