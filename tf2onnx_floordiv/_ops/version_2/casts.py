"""The recipe of a Cast that another Cast follows, which tf2onnx's optimizer drops even if it loses something."""

from __future__ import annotations

import numpy as np

from ..intervals import Interval
from ..tape import DType, NodeContext, Tape, Term


def cast(op: Tape, context: NodeContext, x: Term) -> Term:
    """The Cast itself, set apart from the next one, since older ONNX Runtimes merge the two as well."""
    result = op.cast(x, context.result_types[0])
    return op.keep_cast(result) if context.cast_follows else result


def nothing_is_lost(op: Tape, context: NodeContext, x: Term) -> bool:
    target = context.result_types[0]
    return not context.cast_follows or target.kind not in "iuf" or is_lossless(x, target)


def is_lossless(x: Term, target: DType) -> bool:
    if x.dtype.kind == "f":
        return target.kind == "f" and target.itemsize >= x.dtype.itemsize
    whole = 2 ** (np.finfo(target).nmant + 1) if target.kind == "f" else None
    return (Interval(-whole, whole) if whole else Interval.of_type(target)).holds(*x.bounds)
