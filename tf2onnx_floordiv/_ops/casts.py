"""The recipe of a Cast that another Cast follows, which tf2onnx's optimizer drops even if it loses something."""

from __future__ import annotations

import numpy as np

from .intervals import Interval
from .tape import DType, Tape, Term, Use


def cast(op: Tape, use: Use, x: Term) -> Term:
    """The Cast itself, set apart from the next one, since older ONNX Runtimes merge the two as well."""
    result = op.cast(x, use.result_types[0])
    return op.keep_cast(result) if use.cast_follows else result


def nothing_is_lost(op: Tape, use: Use, x: Term) -> bool:
    target = use.result_types[0]
    return not use.cast_follows or target.kind not in "iuf" or is_lossless(x, target)


def is_lossless(x: Term, target: DType) -> bool:
    if x.dtype.kind == "f":
        return target.kind == "f" and target.itemsize >= x.dtype.itemsize
    whole = 2 ** (np.finfo(target).nmant + 1) if target.kind == "f" else None
    return (Interval(-whole, whole) if whole else Interval.of_type(target)).holds(*x.bounds)
