"""The fixes, by family. Those of one op are tried in the order of their declaration, and so its recipe first."""

from . import recipes  # isort: skip
from . import batch_norm, draws, images, lookups, quantizing, strings, tensors, windows

__all__ = ["batch_norm", "draws", "images", "lookups", "quantizing", "recipes", "strings", "tensors", "windows"]
