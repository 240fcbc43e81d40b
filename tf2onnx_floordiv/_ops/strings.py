"""The recipes of ops that move strings. Runtimes move numbers rightly, so these move the strings' places."""

from __future__ import annotations

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import concat, count_up_to, reshape, reshape_exactly, sizes
from .._emit.tape import Tape
from .._emit.terms import INT64, STRING, Term


# No op of TensorFlow's: see handlers/passes/string_rows.py.
@recipe("GatherStrings", types=(STRING,), attributes=("axis",))
def gather_strings(op: Tape, context: NodeContext, x: Term, indices: Term) -> Term:
    """ONNX's Gather."""
    return gather(op, x, indices, context.attributes["axis"])


def gather(op: Tape, x: Term, indices: Term, axis: int) -> Term:
    """A Gather of any type. Of a row of strings, ONNX Runtime's copies only the first."""
    if x.dtype != STRING:
        return op("Gather", x, indices, axis=axis)
    if axis == 0:  # in time that does not grow with x, which a loop may read row by row
        return op("GatherND", x, op.along("Unsqueeze", op.cast(indices, INT64), -1))
    return op("Gather", reshape(op, x, [-1]), op("Gather", _places(op, x), indices, axis=axis))


@recipe("Pad", "PadV2", types=(STRING,))
def pad(op: Tape, context: NodeContext, x: Term, paddings: Term, fill: Term | None = None) -> Term:
    """Pads the places with -1, which is that of the fill. tf2onnx casts the strings to floats and back."""
    ends = reshape(op, op("Transpose", op.cast(paddings, INT64), perm=[1, 0]), [-1])
    listed = concat(op, reshape(op, x, [-1]), op.constant([b""], STRING) if fill is None else reshape(op, fill, [1]))
    return op("Gather", listed, op("Pad", _places(op, x), ends, sizes(op, -1)))


def _places(op: Tape, x: Term) -> Term:
    """0, 1, 2 and so on, in the shape of x."""
    return reshape_exactly(op, count_up_to(op, op("Size", x)), op("Shape", x))
