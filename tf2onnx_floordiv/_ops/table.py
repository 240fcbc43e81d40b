"""The exact operations, one row each. The handlers, the lowering, the bounds and the proofs all read this table."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable, Literal, Optional, Union

import numpy as np

from . import division, floats, intervals
from .intervals import Interval
from .tape import FLOAT16, FLOAT32, FLOAT64, DType, Term

MIN_OPSET = 7
INTEGERS = tuple(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = (FLOAT16, FLOAT32, FLOAT64)

Recipe = Callable[..., Union[Term, Sequence[Term]]]  # (tape, use, *operands) -> the result, or all of them
BoundsRule = Callable[..., Optional[Interval]]  # the operands' intervals, None for an unknown float -> a result's


@dataclass(frozen=True, eq=False)
class Operation:
    name: str
    tf_ops: tuple[str, ...]
    types: tuple[DType, ...]  # of the op's first operand
    recipe: Recipe
    bounds: tuple[BoundsRule, ...]  # one for each result
    least_opset: int
    attributes: tuple[str, ...] = ()  # those of the op that the recipe reads
    divides: Literal["quotient", "remainder", ""] = ""  # if it is an integer division, which of its results

    def __post_init__(self) -> None:
        parts = {
            "TensorFlow ops": self.tf_ops,
            "types": self.types,
            "a recipe": callable(self.recipe),
            "a rule for its bounds": self.bounds and all(map(callable, self.bounds)),
            "a least opset": (self.least_opset or 0) >= MIN_OPSET,
        }
        if lacking := [part for part, given in parts.items() if not given]:
            raise TypeError(f"operation {self.name} lacks {' and '.join(lacking)}")

    @property
    def mark(self) -> str:
        """The type of the node that stands for this operation until it is lowered."""
        return f"Exact{self.name}"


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

OPERATIONS = (
    FLOOR_DIV,
    FLOOR_MOD,
    TRUNCATE_DIV,
    TRUNCATE_MOD,
    Operation("FloatTruncateDiv", ("TruncateDiv",), FLOATS, floats.truncate_div, (intervals.unbounded,), 7),
    Operation("FloatTruncateMod", ("TruncateMod", "Mod"), FLOATS, floats.truncate_mod, (intervals.unbounded,), 10),
)
BY_MARK = {operation.mark: operation for operation in OPERATIONS}
