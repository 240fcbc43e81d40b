"""The named families of values at which arithmetic goes wrong."""

import itertools

import numpy as np


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "bf":
        return np.array([False, True]) if dtype.kind == "b" else _float_edges(dtype)
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    families = {
        "small": range(-9, 10),
        "extremes": [end + step for end in (low, high, low // 2, high // 2, high // 3) for step in range(-2, 3)],
        "powers of two": [
            s * 2**p + d for s in (1, -1) for p in (7, 8, 15, 16, 24, 31, 32, 53, 62) for d in (-1, 0, 1)
        ],
        "random": np.random.default_rng(0).integers(low, high, 12, dtype).tolist(),
    }
    values = range(low, high + 1) if high < 256 else itertools.chain(*families.values())
    return np.array(sorted({value for value in values if low <= value <= high}), dtype)


def _float_edges(dtype):
    """No subnormals, which TensorFlow flushes to zero."""
    largest = float(np.finfo(dtype).max)
    magnitudes = [0, 0.1, 0.5, 0.7, 1, 1.5, 2.5, 3, 7, 60, 2047, 1.7e9, largest, np.inf]
    magnitudes += [2.0**p + d for p in (11, 24, 31, 53) for d in (-1, 0, 1, 2)]
    magnitudes += np.exp(np.random.default_rng(0).uniform(-3, 9, 20)).tolist()
    return np.array([sign * x for x in magnitudes if not largest < x < np.inf for sign in (1, -1)] + [np.nan], dtype)
