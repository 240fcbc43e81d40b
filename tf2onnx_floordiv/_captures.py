"""Undoes what tf2onnx does to a function whose lookup tables it freezes. Standard library only."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def restoring_captures(function: Any) -> Iterator[None]:
    """Puts its captured tables back, which tf2onnx does only on TensorFlow 2.12 and older."""
    captures: Any = getattr(function.graph, "function_captures", None)
    held = [captures.by_val_internal, captures.by_val_external] if hasattr(captures, "by_val_internal") else []
    before, inputs = [dict(entries) for entries in held], list(function._captured_inputs)
    try:
        yield
    finally:
        function._captured_inputs = inputs
        for entries, saved in zip(held, before):
            entries.clear()
            entries.update(saved)
