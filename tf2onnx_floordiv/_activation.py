"""Waits for tf2onnx to be imported, and then hooks it. Standard library only."""

from __future__ import annotations

import copy
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from ._about import Error, missing, summary, unsupported
from ._plain_errors import plain_errors
from ._switch import enabled

_WATCHED = ("tf2onnx", "tf2onnx.tfonnx", "tf2onnx.convert")


def activate() -> None:
    sys.meta_path.insert(0, _ImportWatcher())
    for name in _WATCHED:
        if module := sys.modules.get(name):
            _after_import(module)


def _after_import(module: ModuleType) -> None:
    with plain_errors():
        try:
            if module.__name__ != "tf2onnx":
                _install()
            elif not find_spec("tf2onnx.tfonnx"):
                raise unsupported("tf2onnx.tfonnx")
        except Error:
            if enabled():
                raise


def _install() -> None:
    try:
        from .handlers import patches
    except ImportError as error:
        raise unsupported(f"a module ({summary(error)})") from None
    patches.install()


class _ImportWatcher:
    """Hooks tf2onnx once it has loaded, so that the order of the user's imports does not matter."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in _WATCHED:
            return None
        others = (x for x in sys.meta_path if hasattr(x, "find_spec") and not isinstance(x, _ImportWatcher))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_then_hook(module: ModuleType) -> None:
            try:
                execute(module)
            except ModuleNotFoundError as error:
                if error.name != "tensorflow":
                    raise
                with plain_errors(ModuleNotFoundError):
                    raise ModuleNotFoundError(missing("tensorflow"), name="tensorflow") from None
            _after_import(module)

        loader: Any = copy.copy(spec.loader)  # a zip file's loader serves other modules too
        spec.loader, loader.exec_module = loader, execute_then_hook
        if name == "tf2onnx.convert":  # `python -m` would run a second copy of it, without our hooks
            loader.get_code = lambda _: compile(f"from {name} import main; main()", name, "exec")
        return spec
