"""The recipes of ops that pick one of two values, which tf2onnx does by arithmetic or by wrapping indices."""

import functools

import numpy as np

from .._emit.intervals import Interval, hull
from .._emit.registry import NodeContext, recipe
from .._emit.shaping import along_axis, concat, count_up_to, reshape, size_of, sizes, widened
from .._emit.tape import Tape
from .._emit.terms import ANY_TYPE, BOOL, INDICES, INT32, INT64, NUMBERS, STRING, Term

_GATHER_ELEMENTS_OPSET = 11
_MASKED = -1e4  # a score that a softmax makes 0


_select = functools.partial(recipe, typed_by=1, least_opset=9, bounds=(lambda mask, *branches: hull(*branches),))


@_select("SelectV2", types=tuple(dtype for dtype in NUMBERS if dtype not in INDICES))
def select_v2(op: Tape, context: NodeContext, condition: Term, if_true: Term, if_false: Term) -> Term:
    """One branch for each element. Nothing of the other reaches the result."""
    shapes = context.hints.shapes
    is_full_mask = bool(shapes and shapes[0]) and all(shape in (shapes[0], []) for shape in shapes)
    # A mask of attention has long runs, on which Where is the faster.
    numbers = [x.array.item() for x in (if_true, if_false) if x.array is not None and x.array.size == 1]
    is_attention = if_true.dtype.kind == "f" and any(number <= _MASKED for number in numbers)
    if is_full_mask and not is_attention and op.opset >= _GATHER_ELEMENTS_OPSET and not _are_finite(if_true, if_false):
        return _gathered(op, context, condition, if_true, if_false)
    return _picked(op, condition, if_true, if_false)


@_select("Select", types=ANY_TYPE)
def select(op: Tape, context: NodeContext, condition: Term, if_true: Term, if_false: Term) -> Term:
    """As SelectV2, but a vector of conditions picks whole rows. With all axes reversed, it broadcasts that way."""
    condition_rank, *branch_ranks = context.ranks
    rank = next((r for r in branch_ranks if r is not None), None)
    if condition_rank not in (1, None) or rank in (0, 1):
        return select_v2(op, context, condition, if_true, if_false)
    if rank is None:
        return op("Transpose", _picked(op, *(op("Transpose", x) for x in (condition, if_true, if_false))))
    if condition_rank == 1:
        return _picked(op, along_axis(op, condition, 0, if_true, rank), if_true, if_false)
    condition = op("Transpose", op("Expand", op("Transpose", condition), sizes(op, [1] * rank)))
    return _picked(op, condition, if_true, if_false)


def _are_finite(*branches: Term) -> bool:
    """Whether they are known to be, so that 0 times the branch not taken is 0."""
    if branches[0].dtype.kind != "f":
        return branches[0].dtype != STRING
    return all(x.known if x.array is None else np.isfinite(x.array).all() for x in branches)


def _picked(op: Tape, condition: Term, if_true: Term, if_false: Term) -> Term:
    """By arithmetic where that is right, since Where is a slow kernel."""
    if not _are_finite(if_true, if_false):
        return op("Where", condition, if_true, if_false)
    taken, left = widened(op, if_true), widened(op, if_false)
    share = op.cast(condition, taken.dtype)
    rest = op("Sub", op.constant(1, taken.dtype), share)
    return op.cast(op("Add", op("Mul", share, taken), op("Mul", rest, left)), if_true.dtype)


def _gathered(op: Tape, context: NodeContext, *operands: Term) -> Term:
    """The condition as an index into the two stacked branches. On a mask without runs, Where takes thrice as long."""
    # ONNX Runtime cannot move a convolution's Transpose past this, but it can cancel it against another.
    permutation = list(context.hints.permutation)
    if is_turned := bool(permutation) and set(context.ranks) <= {0, len(permutation)}:
        back = np.argsort(permutation).tolist()
        operands = tuple(op("Transpose", x, perm=back) if rank else x for x, rank in zip(operands, context.ranks))
    condition, *branches = operands
    differ = [not is_same for is_same in context.same_shape[1:]]
    may_grow = [x for x, differs, rank in zip(branches, differ, context.ranks[1:]) if differs and rank != 0]
    for branch in may_grow:
        condition = op("Expand", condition, op("Shape", branch))
    full = (op("Expand", x, op("Shape", condition)) if own or may_grow else x for x, own in zip(branches, differ))
    if_true, if_false, index = (op.along("Unsqueeze", x, 0) for x in (*full, op.cast(condition, INT32)))
    result = op.along("Squeeze", op("GatherElements", concat(op, if_false, if_true), index, axis=0), 0)
    return op("Transpose", result, perm=permutation) if is_turned else result


@recipe("MatrixBandPart", types=(*NUMBERS, BOOL), bounds=(lambda x, *_: hull(x, Interval(0, 0)),))
def band_part(op: Tape, context: NodeContext, x: Term, lower: Term, upper: Term) -> Term:
    """x[i, j] where i - j <= lower and j - i <= upper, and 0 elsewhere. A negative limit is none."""
    i, j = reshape(op, count_up_to(op, size_of(op, x, -2)), [-1, 1]), count_up_to(op, size_of(op, x, -1))
    outside = (
        op("And", op("Greater", distance, limit), op("Greater", limit, sizes(op, -1)))
        for distance, limit in ((op("Sub", i, j), op.cast(lower, INT64)), (op("Sub", j, i), op.cast(upper, INT64)))
    )
    return _picked(op, op("Or", *outside), op.constant(0, x.dtype), x)
