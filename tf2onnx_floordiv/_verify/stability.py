"""Asks whether TensorFlow's own answer moves as far as ONNX Runtime's lies from it, when the input barely does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from .._trial.difference import magnitude, mismatches, tolerances
from .._trial.search import Rejected
from .._trial.signature import Array, Inputs
from .._trial.values import WHOLE_FLOAT32
from .pair import Mismatch, Pair

_NUDGE = 2.0**-17  # 64 roundings of a float32
_DRAWS = 2  # each is tried in both directions, so that a near tie is crossed
_MARGIN = 8  # a few draws see only part of the spread


def is_unstable(both: Pair, mismatch: Mismatch) -> bool:
    expected, actual = mismatch.expected, mismatch.actual
    if mismatch.position is None or expected is None or actual is None or expected.dtype != actual.dtype:
        return False
    is_float = expected.dtype.kind in "fc"
    for nudged in _nudged(mismatch.difference.inputs, with_integers=is_float):
        with suppress(Rejected):
            moved = both.expected(nudged)[mismatch.position]
            if moved.shape != expected.shape:
                return True
            if actual.shape != expected.shape:
                continue
            if _explains(expected, moved, actual) if is_float else (moved != expected).any():
                return True
    return False


def _explains(expected: Array, moved: Array, actual: Array) -> bool:
    """A tolerance that the user tightened is no reason to excuse more, so the default one decides what has moved."""
    if not mismatches(expected, moved).any():
        return False
    rtol, atol = tolerances(expected)
    distance = np.where(mismatches(expected, actual, rtol, atol), _distance(expected, actual), 0)
    return bool(distance.max() <= _MARGIN * _distance(expected, moved).max())


def _distance(expected: Array, other: Array) -> Array:
    """To become NaN or infinite counts as a move by the whole magnitude of the output."""
    with np.errstate(all="ignore"):
        distance = np.abs(other.astype(np.result_type(other, np.float64)) - expected)
    is_same = (other == expected) | (np.isnan(other) & np.isnan(expected))
    return np.where(is_same, 0, np.where(np.isfinite(distance), distance, max(magnitude(expected), 1)))


def _nudged(inputs: Inputs, with_integers: bool) -> Iterator[Inputs]:
    """Zeros stay zeros. Integers too large for a float32 move as one, which keeps their order."""
    floats = [name for name, array in inputs.items() if array.dtype.kind == "f"]
    large = [name for name, x in inputs.items() if with_integers and x.dtype.kind in "iu" and _is_large(x).any()]
    step = int(_NUDGE * max((magnitude(inputs[name].astype(float)) for name in large), default=0))
    random = np.random.default_rng(0)
    for _ in range(_DRAWS if floats else bool(large)):
        noise = {name: random.choice([-1, -0.5, 0.5, 1], inputs[name].shape) for name in floats}
        for sign in (1, -1):
            nudged = dict(inputs)
            for name in floats:
                size = max(_NUDGE, 2 * float(np.finfo(inputs[name].dtype).eps))
                nudged[name] = np.asarray(inputs[name] * (1 + sign * size * noise[name]), inputs[name].dtype)
            for name in large:
                array = inputs[name]
                nudged[name] = np.where(_is_large(array), array + np.array(sign * step).astype(array.dtype), array)
            yield nudged


def _is_large(array: Array) -> Array:
    return np.asarray(np.abs(array.astype(float)) > WHOLE_FLOAT32)
