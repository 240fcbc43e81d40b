"""The exact operations, one row each. The handlers, the lowering, the bounds and the proofs all read this table."""

from __future__ import annotations

from . import division, floats, indices, intervals
from .intervals import unbounded
from .operation import FLOATS, INTEGERS, Operation
from .tape import INT32, INT64
from .version_2.table import VERSION_2

_INDICES = (INT32, INT64)

FLOOR_DIV = Operation(
    "FloorDiv", ("FloorDiv",), INTEGERS, division.floor_div, (intervals.floor_quotient,), 7, divides="quotient"
)
FLOOR_MOD = Operation(
    "FloorMod", ("FloorMod",), INTEGERS, division.floor_mod, (intervals.floor_remainder,), 7, divides="remainder"
)
TRUNCATE_DIV = Operation(
    "TruncateDiv",
    ("TruncateDiv", "Div"),
    INTEGERS,
    division.truncate_div,
    (intervals.any_quotient,),
    7,
    divides="quotient",
)
TRUNCATE_MOD = Operation(
    "TruncateMod",
    ("TruncateMod", "Mod"),
    INTEGERS,
    division.truncate_mod,
    (intervals.any_remainder,),
    7,
    divides="remainder",
)
FLOAT_TRUNCATE_DIV = Operation("FloatTruncateDiv", ("TruncateDiv",), FLOATS, floats.truncate_div, (unbounded,), 7)

_VERSION_1 = (
    FLOOR_DIV,
    FLOOR_MOD,
    TRUNCATE_DIV,
    TRUNCATE_MOD,
    FLOAT_TRUNCATE_DIV,
    Operation("FloatTruncateMod", ("TruncateMod", "Mod"), FLOATS, floats.truncate_mod, (unbounded,), 10),
    Operation("RaggedRange", ("RaggedRange",), _INDICES, indices.ragged_range, (unbounded, unbounded), 11),
    Operation("UnravelIndex", ("UnravelIndex",), _INDICES, indices.unravel_index, (unbounded,), 11),
)
OPERATIONS = (*_VERSION_1, *VERSION_2)
BY_MARK = {operation.mark: operation for operation in OPERATIONS}
CASTS = ("Cast", *(operation.mark for operation in OPERATIONS if "Cast" in operation.tf_ops))
