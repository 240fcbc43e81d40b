"""Measures how far each element of TensorFlow's own answer moves, when the input barely does."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import numpy as np

from .._trial.difference import NOISE, RTOL, Mismatch, magnitude, mismatches
from .._trial.search import Rejected
from .._trial.signature import Array, Inputs
from .._trial.values import WHOLE_FLOAT32
from .frozen import Frozen
from .pair import Pair

_LEAST_RUNS, _DRAWS = 4, 6  # each draw is run in both directions, so that a near tie is crossed
_DRAWS_FOR_A_TIE = 32
_MARGIN = 8  # a few draws see only part of the spread


def unstable_elements(pair: Pair, position: int, mismatch: Mismatch) -> Array:
    """Marks those that move beyond the default tolerance, and about as far as ONNX Runtime's lie from them.

    For shapes that differ, it is whether a nudge gives TensorFlow's output the other shape.
    """
    expected, actual = mismatch.expected, mismatch.actual
    is_float = expected.dtype.kind in "fc"
    # A tolerance that the user tightened is no reason to excuse more.
    rtol, atol = pair.default_tolerance(position, expected) if is_float else (RTOL, 0)
    answers = _nudged_answers(pair, position, mismatch.inputs, NOISE * min(rtol / RTOL, 1), with_integers=is_float)
    if not mismatch.is_in_values:
        return np.array(actual.shape != expected.shape and any(moved.shape == actual.shape for moved in answers))
    least = atol + rtol * np.abs(np.nan_to_num(expected, posinf=0, neginf=0)) if is_float else 0
    needed, reach = distance(expected, actual), np.zeros(expected.shape)
    unstable = np.zeros(expected.shape, bool)
    for runs, moved in enumerate((moved for moved in answers if moved.shape == expected.shape), 1):
        reach = np.maximum(reach, _MARGIN * distance(expected, moved))
        unstable = np.asarray((reach > least) & (reach >= needed))
        if runs >= _LEAST_RUNS and unstable[mismatch.wrong].all():
            break
    return unstable


def tied_elements(
    frozen: Frozen, feeds: Mapping[str, Array], operands: list[str], output: str, mismatch: Mismatch
) -> Array:
    """Marks those that take ONNX Runtime's value when these computed operands of an op move by their last bits."""
    random, tied = np.random.default_rng(0), np.zeros_like(mismatch.wrong)
    with suppress(Rejected):
        floats = {name: x for name, x in frozen.read(operands, feeds).items() if x.dtype.kind == "f"}
        for _ in range(_DRAWS_FOR_A_TIE if floats else 0):
            steps = {x: 1 + random.integers(-2, 3, y.shape) * np.finfo(y.dtype).eps for x, y in floats.items()}
            nudged = {x: np.asarray(y * steps[x], y.dtype) for x, y in floats.items()}
            moved = frozen.read([output], {**feeds, **nudged})
            if moved[output].shape == mismatch.actual.shape:
                agrees = ~mismatches(moved[output], mismatch.actual, mismatch.tolerance)
                tied = tied | (agrees if mismatch.is_in_values else agrees.all())
            if tied[mismatch.wrong].all():
                break
    return np.asarray(tied & mismatch.wrong)


def distance(expected: Array, other: Array) -> Array:
    """The gap at each element. To become NaN or infinite, or another string, is a move by at least 1."""
    if expected.dtype.kind == "U":
        return np.asarray(expected != other, float)
    with np.errstate(all="ignore"):
        gap = np.abs(other.astype(np.result_type(other, np.float64)) - expected)
        whole = np.maximum(np.abs(np.nan_to_num(expected * 1.0, posinf=0, neginf=0)), 1)
    is_same = (other == expected) | (np.isnan(other) & np.isnan(expected))
    return np.where(is_same, 0, np.where(np.isfinite(gap), gap, whole))


def _nudged_answers(pair: Pair, position: int, inputs: Inputs, share: float, with_integers: bool) -> Iterator[Array]:
    """On inputs that differ by rounding noise.

    Zeros stay, as does a marker such as -1 that the model looks for. Integers too large for a float32 move as one.
    """
    floats = [name for name, array in inputs.items() if array.dtype.kind == "f"]
    large = [name for name, x in inputs.items() if with_integers and x.dtype.kind in "iu" and _is_large(x).any()]
    step = int(share * max((magnitude(inputs[name].astype(float)) for name in large), default=0))
    random = np.random.default_rng(0)
    for _ in range(_DRAWS if floats else bool(large)):
        noise = {x: random.choice([-1, 1], inputs[x].shape) * random.uniform(0.5, 1, inputs[x].shape) for x in floats}
        for sign in (1, -1):
            nudged = dict(inputs)
            for name in floats:
                size = max(share, 2 * float(np.finfo(inputs[name].dtype).eps))
                moves = ~np.isin(inputs[name], pair.exact_values.get(name, ()))
                nudged[name] = np.asarray(inputs[name] * (1 + sign * size * noise[name] * moves), inputs[name].dtype)
            for name in large:
                array = inputs[name]
                nudged[name] = np.where(_is_large(array), array + np.array(sign * step).astype(array.dtype), array)
            with suppress(Rejected):
                yield pair.expected(nudged)[position]


def _is_large(array: Array) -> Array:
    return np.asarray(np.abs(array.astype(float)) > WHOLE_FLOAT32)
