"""The recipes of a TensorArray in its general form. TensorFlow has no such ops: see handlers/flow/.

Two tables have a line for each write, padded with zeros. *Cells* holds the row's elements, and *notes* its place plus
1, its rank and its sizes. So rows may have any shapes, and a line of zeros is no write. Once they are *settled*, the
tables have one line for each place.
"""

import functools

from .._emit.registry import NodeContext, recipe
from .._emit.shaping import (
    concat,
    count_up_to,
    cut,
    filled,
    places_of,
    product,
    reduce,
    reshape,
    reshape_exactly,
    size_of,
    sizes,
)
from .._emit.tape import Tape
from .._emit.terms import ANY_TYPE, INT32, INT64, Term
from .combining import pairwise
from .strings import gather

_SIZES_AT = 2  # in a note


@recipe("ListRows", types=ANY_TYPE)
def as_tables(op: Tape, context: NodeContext, rows: Term, *given: Term) -> list[Term]:
    """The tables of these rows, at the given places or else in order."""
    places = op.cast(given[0], INT64) if given else count_up_to(op, size_of(op, rows, 0))
    return [op("Flatten", rows, axis=1), _notes(op, places, cut(op, op("Shape", rows), 1))]


@recipe("ListRow", types=ANY_TYPE)
def as_lines(op: Tape, context: NodeContext, row: Term, place: Term) -> list[Term]:
    """The tables of one row."""
    following, shape = op("Add", op.cast(place, INT64), sizes(op, [1])), op("Shape", row)
    lines = reshape(op, row, [-1]), concat(op, following, op("Shape", shape), shape)
    return [op.along("Unsqueeze", line, 0) for line in lines]


@recipe("ListZeros", types=ANY_TYPE, attributes=("told",))
def zeros(op: Tape, context: NodeContext, zero: Term, count: Term) -> Term:
    """`count` rows of zeros, stacked."""
    return filled(op, concat(op, reshape(op, count, [1]), sizes(op, context.attributes["told"][1:])), 0, zero.dtype)


@recipe("ListParts", types=ANY_TYPE)
def parts(op: Tape, context: NodeContext, x: Term, lengths: Term) -> list[Term]:
    """The tables of x, split along its first axis."""
    rest = cut(op, op("Shape", x), 1)
    counts = op("Mul", lengths, product(op, rest))
    starts = op.along("Unsqueeze", op("Sub", op("CumSum", counts, sizes(op, 0)), counts), 1)
    columns = count_up_to(op, _largest(op, counts))
    is_within = op("Less", columns, op.along("Unsqueeze", counts, 1))
    sources = op("Where", is_within, op("Add", starts, columns), sizes(op, -1))
    cells = op("Gather", concat(op, reshape(op, x, [-1]), filled(op, sizes(op, [1]), 0, x.dtype)), sources)
    notes = _notes(op, count_up_to(op, size_of(op, lengths, 0)), op("Shape", x))
    before, after = cut(op, notes, end=_SIZES_AT, axis=1), cut(op, notes, _SIZES_AT + 1, axis=1)
    return [cells, concat(op, before, op.along("Unsqueeze", lengths, 1), after, axis=1)]


@recipe("ListJoined", types=ANY_TYPE)
def joined(op: Tape, context: NodeContext, *pairs: Term) -> list[Term]:
    """Several pairs of tables, one below the other."""

    def below(tables: tuple[Term, ...]) -> Term:
        width = functools.reduce(functools.partial(_larger, op), (size_of(op, table, [1]) for table in tables))
        return concat(op, *(_padded(op, table, width, 1) for table in tables))

    return [below(pairs[::2]), below(pairs[1::2])]


@recipe("ListLength", types=ANY_TYPE)
def length_after(op: Tape, context: NodeContext, notes: Term, length: Term) -> Term:
    """A list grows to hold each write."""
    return reduce(op, "ReduceMax", concat(op, _column(op, notes, 0), reshape(op, length, [1])), 0)


@recipe("ListSettled", types=ANY_TYPE)
def settled(op: Tape, context: NodeContext, cells: Term, notes: Term, length: Term) -> list[Term]:
    """For each place below the length, the last line that was written there, or zeros."""
    places = _column(op, notes, 0)
    places = op("Mul", places, op.cast(op("Not", op("Greater", places, length)), INT64))
    nowhere = filled(op, op("Add", length, sizes(op, [1])), -1, INT64)
    lines = count_up_to(op, size_of(op, places, 0))
    last = cut(op, op("ScatterElements", nowhere, places, lines), 1)  # it goes in order
    return [gather(op, _with_blank_line(op, table), last, 0) for table in (cells, notes)]


@recipe("ListFitted", types=ANY_TYPE)
def fitted(op: Tape, context: NodeContext, cells: Term, notes: Term, room: Term) -> list[Term]:
    """Both tables cut or padded to `room` (lines, cells, notes), whether they fit it, and the room that they need."""
    needed = _larger(op, room, concat(op, op("Shape", cells), size_of(op, notes, [1])))
    lines, *widths = (cut(op, room, i, i + 1) for i in range(3))
    tables = (_fit(op, _fit(op, table, lines, 0), width, 1) for table, width in zip((cells, notes), widths))
    return [*tables, op("Equal", reduce(op, "ReduceMax", op("Sub", needed, room), 0), sizes(op, 0)), needed]


@recipe("ListUsualNote", types=ANY_TYPE)
def usual_note(op: Tape, context: NodeContext, notes: Term) -> Term:
    """The note that stands for an unwritten row. TensorFlow reads such a row only if the written ones are alike."""
    return reduce(op, "ReduceMax", _with_blank_line(op, notes), 0)


@recipe("ListRead", types=ANY_TYPE, attributes=("is_sure",))
def read(op: Tape, context: NodeContext, cells: Term, notes: Term, note: Term, *places: Term) -> Term:
    """The rows at these places, or all. `note` tells their shape if it is sure, or if none of them was written."""
    count = op("Shape", places[0]) if places else size_of(op, cells, [0])
    if places:
        cells, notes = (gather(op, table, reshape(op, places[0], [-1]), 0) for table in (cells, notes))
    if not context.attributes["is_sure"]:
        own = usual_note(op, context, notes)
        note = op("Where", op("Greater", cut(op, own, end=1), sizes(op, 0)), own, note)
    shape = sizes(op, note.array[_SIZES_AT:]) if note.array is not None else _sizes_in(op, note)
    return reshape_exactly(op, _fit(op, cells, product(op, shape), 1), concat(op, count, shape))


@recipe("ListConcat", types=ANY_TYPE, attributes=("told",))
def in_one(op: Tape, context: NodeContext, cells: Term, notes: Term, note: Term) -> list[Term]:
    """All rows, joined along their first axis, and the length of each."""
    told = context.attributes.get("told")
    rest = sizes(op, told[1:]) if told else cut(op, _sizes_in(op, note), 1)
    notes = op("Where", op("Greater", cut(op, notes, end=1, axis=1), sizes(op, 0)), notes, note)
    lengths = _column(op, _fit(op, notes, sizes(op, [_SIZES_AT + 1]), 1), _SIZES_AT)
    counts = op("Mul", lengths, product(op, rest))
    width = _largest(op, counts)
    is_used = op("Less", count_up_to(op, width), op.along("Unsqueeze", counts, 1))
    flat, used = (reshape(op, x, [-1]) for x in (_fit(op, cells, reshape(op, width, [1]), 1), op.cast(is_used, INT32)))
    total = cut(op, op("CumSum", concat(op, sizes(op, [0]), lengths), sizes(op, 0)), -1)
    return [reshape_exactly(op, op("Gather", flat, places_of(op, used)), concat(op, total, rest)), lengths]


def _notes(op: Tape, places: Term, shape: Term) -> Term:
    alike = op("Expand", concat(op, op("Shape", shape), shape), concat(op, op("Shape", places), sizes(op, [1])))
    return concat(op, op.along("Unsqueeze", op("Add", places, sizes(op, 1)), 1), alike, axis=1)


def _sizes_in(op: Tape, note: Term) -> Term:
    return cut(op, note, _SIZES_AT, op("Add", cut(op, note, 1, _SIZES_AT), sizes(op, _SIZES_AT)))


def _column(op: Tape, table: Term, position: int) -> Term:
    return op("Gather", table, sizes(op, position), axis=1)


def _larger(op: Tape, a: Term, b: Term) -> Term:
    return pairwise(op, "Max", a, b, INT64)


def _largest(op: Tape, counts: Term) -> Term:
    return reduce(op, "ReduceMax", concat(op, counts, sizes(op, [0])), 0)


def _padded(op: Tape, table: Term, size: Term, axis: int) -> Term:
    """A table with zeros added along one axis, up to a size that is no smaller than its own."""
    lacking, other = op("Sub", size, size_of(op, table, [axis])), size_of(op, table, [1 - axis])
    return concat(op, table, filled(op, concat(op, *(lacking, other)[:: 1 - 2 * axis]), 0, table.dtype), axis=axis)


def _fit(op: Tape, table: Term, size: Term, axis: int) -> Term:
    return _padded(op, cut(op, table, end=size, axis=axis), size, axis)


def _with_blank_line(op: Tape, table: Term) -> Term:
    return concat(op, table, filled(op, concat(op, sizes(op, [1]), size_of(op, table, [1])), 0, table.dtype))
