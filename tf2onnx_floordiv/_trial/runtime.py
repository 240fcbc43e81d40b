"""ONNX Runtime in a child process, which is started again when it dies."""

from __future__ import annotations

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from .._about import Error, missing, summary
from .._graph.index import Index, foreign_operators
from .signature import Array, Inputs

_LOAD_SECONDS = 600


class RuntimeFailure(Exception):
    """ONNX Runtime raised, crashed or hung."""


class Runtime:
    """Runs models in the child. It is a context manager, and `scratch` is a folder that lasts as long."""

    def __enter__(self) -> Runtime:
        if not find_spec("onnxruntime"):
            raise Error(missing("onnxruntime"))
        self._folder = tempfile.TemporaryDirectory()
        self.scratch = Path(self._folder.name)
        self._start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._folder.cleanup()

    def check_loads(self, model: Path, index: Index) -> None:
        """Loads the model, or raises an Error that names all the operators which ONNX lacks."""
        try:
            self._ask([str(model), True, None], _LOAD_SECONDS)
        except RuntimeFailure as failure:
            foreign = ", ".join(foreign_operators(index))
            lacking = f"ONNX has no operator {foreign} at opset {index.opset}. " if foreign else ""
            raise Error(f"the model does not load: {lacking}{failure}") from None

    def run(self, model: Path, feeds: Inputs, seconds: float, optimize: bool = True) -> list[Array]:
        """The model's outputs. It is known by its path, so a changed one needs a new path."""
        self._ask([str(model), optimize, None], _LOAD_SECONDS)
        return self._ask([str(model), optimize, feeds], seconds)

    def _start(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, str(Path(__file__).with_name("worker.py"))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"ORT_DISABLE_TELEMETRY": "1", **os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        )

    def _stop(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _ask(self, request: list[object], seconds: float) -> list[Array]:
        if self._process.poll() is not None:
            self._stop()
            self._start()
        assert self._process.stdin
        assert self._process.stdout
        watchdog = threading.Timer(seconds, self._process.kill)
        watchdog.daemon = True  # a signal may arrive before it can be cancelled
        watchdog.start()
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            reply: list[Array] | str = pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            code = self._process.wait()
            if watchdog.finished.wait(0.1):
                raise RuntimeFailure(f"ONNX Runtime gave no answer in {seconds:.0f} seconds") from None
            raise RuntimeFailure(f"ONNX Runtime crashed ({signal.strsignal(-code) if code < 0 else code})") from None
        finally:
            watchdog.cancel()
        if isinstance(reply, str):
            raise RuntimeFailure(f"ONNX Runtime failed: {summary(reply)}")
        return reply
