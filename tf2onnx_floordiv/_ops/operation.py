"""What a row of the table holds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Callable, Literal, Optional, Union

import numpy as np

from .intervals import Interval
from .tape import FLOAT16, FLOAT32, FLOAT64, DType, NodeContext, Tape, Term

MIN_OPSET = 7
INTEGERS = tuple(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = (FLOAT16, FLOAT32, FLOAT64)

Recipe = Callable[..., Union[Term, Sequence[Term]]]  # (tape, context, *operands) -> the result, or all of them
BoundsRule = Callable[..., Optional[Interval]]  # the operands' intervals, None for an unknown float -> a result's


@dataclass(frozen=True, eq=False)
class Operation:
    """A TensorFlow op that the plugin converts itself, for some types."""

    name: str
    tf_ops: tuple[str, ...]
    types: tuple[DType, ...]  # of the operand at `typed_by`
    recipe: Recipe
    bounds: tuple[BoundsRule, ...]  # one for each result
    least_opset: int
    version: int = 1  # the first that has it
    stock_is_right: Callable[..., bool] | None = None  # called as the recipe is; where true, tf2onnx's nodes stay
    typed_by: int = 0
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

    def results(self, op: Tape, context: NodeContext, operands: Sequence[Term]) -> Sequence[Term]:
        results = self.recipe(op, context, *operands)
        return [results] if isinstance(results, Term) else results
