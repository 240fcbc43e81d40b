"""Waits for tf2onnx to be imported, and then hooks it. Standard library only."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType

from ._about import Error, missing, unsupported
from ._plain_errors import plain_errors
from ._switch import enabled

_WATCHED = ("tf2onnx", "tf2onnx.tfonnx", "tf2onnx.convert")


def activate() -> None:
    sys.meta_path.insert(0, _ImportWatcher())
    for name in _WATCHED:
        if module := sys.modules.get(name):
            _after_import(module)


def _after_import(module: ModuleType) -> None:
    from .handlers import patches

    with plain_errors():
        try:
            if module.__name__ != "tf2onnx":
                patches.install()
            elif not find_spec("tf2onnx.tfonnx"):
                raise unsupported("tf2onnx.tfonnx")
        except Error:
            if enabled():
                raise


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
            if module.__name__ == name:  # a zip file's loader serves other modules too
                _after_import(module)

        spec.loader.exec_module = execute_then_hook  # type: ignore[method-assign]
        return spec
