"""The recipe of a Cast that loses something, where another Cast follows."""

import numpy as np

from .._emit.intervals import Interval, rounded
from .._emit.registry import NodeContext, recipe
from .._emit.tape import Tape
from .._emit.terms import NUMBERS, DType, Term


@recipe("Cast", types=NUMBERS, least_opset=7, bounds=(rounded,))
def cast(op: Tape, context: NodeContext, x: Term) -> Term:
    """The Cast itself, set apart from the next one, since older ONNX Runtimes merge the two."""
    return op.keep_cast(op.cast(x, context.result_types[0]))


def may_lose(x: Term, target: DType) -> bool:
    """Whether a Cast between two types of number may round or wrap."""
    if x.dtype not in NUMBERS or target not in NUMBERS:
        return False
    if x.dtype.kind == "f":
        return target.kind != "f" or target.itemsize < x.dtype.itemsize
    whole = 2 ** (np.finfo(target).nmant + 1) if target.kind == "f" else None
    return not (Interval(-whole, whole) if whole else Interval.of_type(target)).holds(*x.bounds)
