"""Brings TensorFlow's results and errors into the form in which they are compared and shown."""

import re
from typing import Any

import numpy as np

from .._about import summary

_PLACE = re.compile(r"\{\{node (\S*?)\}\}|Detected at node '?(\S*?)'? defined at")


def as_array(value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind in "OS":
        return np.asarray(np.char.decode(array.astype(bytes), "utf-8", "replace"), str)  # also if it is empty
    return array.astype(np.float32) if array.dtype.name == "bfloat16" else array  # as an export holds it


def place_of(error: Any) -> str:
    """The node that an OpError names, or nothing. Unlike the cause, it holds no value of an input."""
    places = _PLACE.findall(error.message)
    return f"node {''.join(places[-1])!r}" if places else ""


def cause_of(error: Any) -> str:
    """The cause in an OpError's message, which has a Python stack before it and the node after it."""
    lines = [line for line in error.message.partition("[[")[0].splitlines() if line.strip()]
    return summary(lines[-1] if lines else error.message)
