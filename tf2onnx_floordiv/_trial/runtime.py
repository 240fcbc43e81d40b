"""ONNX Runtime in a child process, and what all runs of one comparison share."""

from __future__ import annotations

import functools
import tempfile
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from .._about import Error, missing
from .._graph.index import Index, foreign_operators
from .child import Child, Limits, RuntimeFailure, scratch_prefix
from .signature import Array, Inputs

ONNX_RUNTIME = f"{__package__}.in_onnxruntime"


class Runtime(ExitStack):
    """Runs models in the child. It is a context manager, and `scratch` is a folder that lasts as long."""

    def __init__(self, limits: Limits | None = None) -> None:
        super().__init__()
        if not find_spec("onnxruntime"):
            raise Error(missing("onnxruntime"))
        self.limits, self.child = limits or Limits(), functools.cache(self._child)
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix=scratch_prefix())))
        self._own = self.child("ONNX Runtime", ONNX_RUNTIME)

    def load(self, model: Path, optimize: bool = True) -> None:
        self._own.load("load", str(model.absolute()), optimize)

    def check_loads(self, model: Path, index: Index) -> None:
        """Loads the model, or raises an Error that names all the operators which ONNX lacks."""
        try:
            self.load(model)
        except RuntimeFailure as failure:
            foreign = ", ".join(foreign_operators(index))
            lacking = f"ONNX has no operator {foreign} at opset {index.opset}. " if foreign else ""
            raise Error(f"the model does not load: {lacking}{failure}") from None

    def run(self, model: Path, feeds: Inputs, seconds: float, optimize: bool = True) -> list[Array]:
        """The model's outputs. It is known by its path, so a changed one needs a new path."""
        self.load(model, optimize)
        return list(self._own.ask("run", str(model.absolute()), optimize, feeds, seconds=seconds))

    def _child(self, name: str, module: str) -> Child:
        child = Child(name, module, self.limits)
        self.callback(child.close)
        return child
