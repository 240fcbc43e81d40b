"""Lays a tensor of the ONNX model over TensorFlow's, allowing for the types and layouts that tf2onnx changes."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .._trial.difference import NOISE, RTOL, default_tolerance, magnitude, mismatches
from .._trial.signature import Array

_MAX_PERMUTED_RANK = 5
_LEAST_SCALE = 0.01  # an inner tensor is seen once, and may be all noise


class Aligned(NamedTuple):
    """A tensor of the ONNX model, and how well it matches TensorFlow's."""

    array: Array  # in TensorFlow's type and layout, as far as it can be brought there
    wrong: float  # the number of elements that differ; infinite if the shapes do


def align(expected: Array, actual: Array, noise: float = NOISE) -> Aligned:
    """The layout in which the two differ least."""
    if (expected.dtype.kind == "U") != (actual.dtype.kind == "U"):
        return Aligned(actual, np.inf)
    if actual.dtype.kind != "U":
        with np.errstate(all="ignore"):
            converted = actual.astype(expected.dtype)
        actual = converted if expected.dtype.kind in "fc" or np.array_equal(converted, actual) else actual
    best = Aligned(actual, np.inf)
    for layout in _layouts(actual, expected.shape):
        wrong = int(np.count_nonzero(wrong_elements(expected, layout, noise)))
        if wrong < best.wrong:
            best = Aligned(layout, wrong)
        if not wrong:
            break
    return best


def wrong_elements(expected: Array, actual: Array, noise: float = NOISE) -> Array:
    """Marks those that differ by more than noise.

    Rounding noise is in proportion to a tensor's largest values, which inside a model may be far above 1.
    """
    if expected.dtype.kind not in "fc":
        return np.asarray(expected != actual)
    rtol, atol = default_tolerance(expected.dtype, max(magnitude(expected), _LEAST_SCALE))
    return mismatches(expected, actual, (rtol, max(atol, noise * min(rtol / RTOL, 1) * magnitude(expected))))


def _layouts(actual: Array, shape: tuple[int, ...]) -> Iterator[Array]:
    """Each way to give a tensor this shape. Axes of length 1 may come and go, and the others change order."""
    wanted, squeezed = tuple(size for size in shape if size != 1), actual.squeeze()
    axes = range(squeezed.ndim)
    for order in itertools.permutations(axes) if squeezed.ndim <= _MAX_PERMUTED_RANK else [tuple(axes)]:
        if tuple(squeezed.shape[axis] for axis in order) == wanted:
            yield squeezed.transpose(order).reshape(shape)
