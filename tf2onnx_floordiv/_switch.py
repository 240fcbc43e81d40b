"""What the user has asked of a conversion: on or off, strict, tried, and which ops to skip. It loads nothing heavy."""

import difflib
import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ._about import Error
from ._plain_errors import plain_errors

STRICT, SKIP, TRIAL = "TF2ONNX_FLOORDIV_STRICT", "TF2ONNX_FLOORDIV_SKIP", "TF2ONNX_FLOORDIV_TRIAL"
_ON, _OFF = ("1", "true", "yes", "on"), ("0", "false", "no", "off")
_is_off = ContextVar("tf2onnx_floordiv_is_off", default=False)
_skipped = ContextVar("tf2onnx_floordiv_skipped", default=frozenset[str]())


@contextmanager
def disabled(*ops: str) -> Iterator[None]:
    """Convert as tf2onnx does without the plugin, inside this block and on this thread.

    Args:
        *ops: The TensorFlow ops to leave to tf2onnx, in any letter case. Without any, the whole plugin is off.

    Raises:
        Error: A name is no TensorFlow op.

    Example:
        with tf2onnx_floordiv.disabled("SelectV2", "ResizeBicubic"):
            model, _ = tf2onnx.convert.from_function(function, specs)
    """
    with plain_errors():
        named = {op for text in ops for op in _ops_in(text, "disabled()") or [_op_named(text, "disabled()")]}
    tokens = _is_off.set(_is_off.get() or not ops), _skipped.set(_skipped.get() | named)
    try:
        yield
    finally:
        _is_off.reset(tokens[0])
        _skipped.reset(tokens[1])


def enabled() -> bool:
    return _setting("TF2ONNX_FLOORDIV") not in _OFF and not _is_off.get()


def skipped_ops() -> frozenset[str]:
    return _skipped.get().union(_ops_in(os.environ.get(SKIP, ""), SKIP))


def is_strict() -> bool:
    return _flag(STRICT) in _ON


def is_tried() -> bool:
    return _flag(TRIAL) not in _OFF


def _flag(variable: str) -> str:
    if _setting(variable) not in ("", *_ON, *_OFF):
        raise Error(f"{variable} must be 1 or 0, not {_setting(variable)!r}")
    return _setting(variable)


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()


def _ops_in(text: str, source: str) -> list[str]:
    if not isinstance(text, str):
        raise Error(f"{source} takes the names of ops as separate strings, and not a {type(text).__name__}")
    return [_op_named(name, source) for name in text.replace(",", " ").split()]


def _op_named(name: str, source: str) -> str:
    """The op as TensorFlow spells it. TensorFlow is loaded only now, when a conversion is at hand."""
    if name.upper().startswith("TFL_"):  # one of TFLite's, which a refusal may name
        return name.upper()
    if importlib.import_module("tensorflow.python.framework.op_def_registry").get(name):  # a library's own, too
        return name
    ops = {op.lower(): op for op in dir(importlib.import_module("tensorflow").raw_ops) if op[0].isupper()}
    if name.lower() not in ops:
        hints = (f": did you mean {ops[close]}?" for close in difflib.get_close_matches(name.lower(), ops, 1))
        raise Error(f"{source} names {name!r}, which is no TensorFlow op{''.join(hints)}")
    return ops[name.lower()]
