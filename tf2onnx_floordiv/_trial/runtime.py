"""The ONNX side of verify: a child process that is started again when it dies."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from .._about import Error, missing, summary
from .signature import Array, Inputs

_LOAD_SECONDS = 600


class RuntimeFailure(Exception):
    """ONNX Runtime raised, crashed or hung."""


class Runtime:
    def __init__(self, model: Path, scratch: Path) -> None:
        if not find_spec("onnxruntime"):
            raise Error(missing("onnxruntime"))
        self._exchange = scratch / "exchange.npz"
        self._command = [sys.executable, str(Path(__file__).with_name("worker.py")), str(model), str(self._exchange)]
        self._start()

    def run(self, feeds: Inputs, seconds: float) -> list[Array]:
        if self._process.poll() is not None:
            self.close()
            self._start()
        np.savez(self._exchange, *feeds.values())
        with suppress(BrokenPipeError):  # the missing reply reports it
            print(json.dumps(list(feeds)), file=self._process.stdin, flush=True)
        self._await_reply(seconds)
        with np.load(self._exchange, allow_pickle=False) as arrays:
            return list(arrays.values())

    def close(self) -> None:
        with suppress(BrokenPipeError), self._process:
            self._process.kill()

    def _start(self) -> None:
        self._process = subprocess.Popen(
            self._command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            env={"ORT_DISABLE_TELEMETRY": "1", **os.environ},
        )
        try:
            self._await_reply(_LOAD_SECONDS)
        except RuntimeFailure as failure:
            self.close()
            raise Error(f"the model does not load: {failure}") from None

    def _await_reply(self, seconds: float) -> None:
        assert self._process.stdout
        watchdog = threading.Timer(seconds, self._process.kill)
        watchdog.start()
        try:
            reply = self._process.stdout.readline()
            if not reply:
                code = self._process.wait()
                if watchdog.finished.wait(0.1):
                    raise RuntimeFailure(f"ONNX Runtime gave no answer in {seconds:.0f} seconds")
                raise RuntimeFailure(f"ONNX Runtime crashed ({signal.strsignal(-code) if code < 0 else code})")
        finally:
            watchdog.cancel()
        if (message := json.loads(reply)) is not None:
            raise RuntimeFailure(f"ONNX Runtime failed: {summary(message)}")
