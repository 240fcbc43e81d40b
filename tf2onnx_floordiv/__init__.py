"""Exact integer division for tf2onnx. Importing this package switches it on."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from . import _about, _activation
from ._about import Error
from ._activation import disabled

__all__ = ["OPSET", "Error", "disabled"]
__version__ = _about.VERSION

_activation.activate()

if TYPE_CHECKING:
    from .handlers._hooks import OPSET
else:
    # These load on first use: the import may run at interpreter start-up, and must stay light.
    _LAZY = {"OPSET": ".handlers._hooks"}

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_LAZY[name], __name__), name)
