"""The fixes, by family. Those of one op are tried in the order of their declaration, which begins with these two."""

from . import ranks, recipes  # isort: skip
from . import batch_norm, draws, images, lookups, quantizing, strings, tensors, windows

__all__ = [
    "batch_norm",
    "draws",
    "images",
    "lookups",
    "quantizing",
    "ranks",
    "recipes",
    "strings",
    "tensors",
    "windows",
]
