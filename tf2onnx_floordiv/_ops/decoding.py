"""The recipe of CTC's greedy decoder. tf2onnx's ignores blank_index, and gives a wrong shape if all is blank."""

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import concat, count_up_to, cut, filled, places_of, reduce, reshape, size_of, sizes
from .._emit.tape import Tape
from .._emit.terms import FLOAT32, FLOAT64, INT64, Term


@recipe("CTCGreedyDecoder", types=(FLOAT32, FLOAT64), attributes=("blank_index", "merge_repeated"))
def ctc_greedy(op: Tape, context: NodeContext, logits: Term, lengths: Term) -> tuple[Term, Term, Term, Term]:
    """Each frame's best class, less blanks and repeats: a sparse tensor's indices, values and shape, and a score."""
    frames, batch, classes = (size_of(op, logits, [axis]) for axis in range(3))
    labels = op("Transpose", op("ArgMax", logits, axis=2, keepdims=0), perm=[1, 0])
    is_inside = op("Less", count_up_to(op, size_of(op, logits, 0)), op.along("Unsqueeze", op.cast(lengths, INT64), 1))

    blank_index = -1 if context.attributes["blank_index"] is None else context.attributes["blank_index"]
    blank = op("Add", classes, sizes(op, blank_index)) if blank_index < 0 else sizes(op, blank_index)
    is_dropped = op("Equal", labels, blank)
    if context.attributes["merge_repeated"]:
        delayed = concat(op, filled(op, concat(op, batch, sizes(op, [1])), -1, INT64), labels, axis=1)
        is_dropped = op("Or", is_dropped, op("Equal", labels, cut(op, delayed, end=frames, axis=1)))
    kept = op.cast(op("And", is_inside, op("Not", is_dropped)), INT64)
    places = places_of(op, reshape(op, kept, [-1]))

    def where_kept(matrix: Term) -> Term:
        return op("Gather", reshape(op, matrix, [-1]), places)

    rows = op("Expand", op.along("Unsqueeze", count_up_to(op, size_of(op, logits, 1)), 1), op("Shape", labels))
    columns = op("CumSum", kept, sizes(op, 1), exclusive=1)
    indices = concat(op, *(op.along("Unsqueeze", where_kept(x), 1) for x in (rows, columns)), axis=1)
    longest = reduce(op, "ReduceMax", reduce(op, "ReduceSum", kept, 1), 0, keepdims=True)

    best = op("Transpose", reduce(op, "ReduceMax", logits, 2), perm=[1, 0])
    total = reduce(op, "ReduceSum", op("Where", is_inside, best, op.constant(0, best.dtype)), 1, keepdims=True)
    return indices, where_kept(labels), concat(op, batch, longest), op("Neg", total)
