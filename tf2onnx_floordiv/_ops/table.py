"""The exact operations, one row each. The handlers, the lowering, the bounds and the proofs all read this table."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Callable, Literal, Optional, Union

import numpy as np

from . import casts, division, floats, indices, intervals, layers, ordering, segments, selecting, shifts
from .intervals import Interval, first, rounded, unbounded
from .tape import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, STRING, UINT32, UINT64, DType, Term

MIN_OPSET = 7
INTEGERS = tuple(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = (FLOAT16, FLOAT32, FLOAT64)
_INDICES = (INT32, INT64)
_WIDE = (*_INDICES, UINT32, UINT64)  # a narrower integer is a float32 too
_NARROW = tuple(dtype for dtype in INTEGERS if dtype not in _WIDE)

Recipe = Callable[..., Union[Term, Sequence[Term]]]  # (tape, use, *operands) -> the result, or all of them
BoundsRule = Callable[..., Optional[Interval]]  # the operands' intervals, None for an unknown float -> a result's


@dataclass(frozen=True, eq=False)
class Operation:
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


def _in_version_2(
    tf_op: str, types: tuple[DType, ...], recipe: Recipe, least_opset: int, *bounds: BoundsRule, **options: Any
) -> Operation:
    name = f"Float{tf_op}" if any(tf_op == operation.name for operation in _VERSION_1) else tf_op
    return Operation(name, (tf_op,), types, recipe, bounds, least_opset, version=2, **options)


_select = functools.partial(_in_version_2, typed_by=1, stock_is_right=selecting.branches_are_finite)
_VERSION_2 = (
    _select("Select", FLOATS, selecting.select, 9, selecting.either_branch),
    _select("SelectV2", FLOATS, selecting.select_v2, 9, selecting.either_branch),
    _in_version_2("Less", _WIDE, ordering.less, 9, unbounded, stock_is_right=ordering.one_side_is_small),
    _in_version_2("Greater", _WIDE, ordering.greater, 9, unbounded, stock_is_right=ordering.one_side_is_small),
    _in_version_2("LessEqual", _WIDE, ordering.less_equal, 9, unbounded, stock_is_right=ordering.or_equal_is_native),
    _in_version_2(
        "GreaterEqual", _WIDE, ordering.greater_equal, 9, unbounded, stock_is_right=ordering.or_equal_is_native
    ),
    _in_version_2(
        "TopKV2", (*_WIDE, FLOAT64), ordering.top_k, 11, first, ordering.position, stock_is_right=ordering.fits_float32
    ),
    _in_version_2(
        "OneHot",
        (*INTEGERS, *FLOATS, BOOL, STRING),
        selecting.one_hot,
        9,
        selecting.on_or_off,
        stock_is_right=selecting.indices_are_inside,
        typed_by=2,
        attributes=("axis",),
    ),
    _in_version_2("FloorMod", FLOATS, floats.floor_mod, 10, unbounded),
    _in_version_2("FloorDiv", (FLOAT16,), floats.floor_div, 7, unbounded),
    _in_version_2("Range", (FLOAT32, FLOAT64), floats.arange, 11, unbounded),
    _in_version_2(
        "LeftShift", INTEGERS, shifts.left_shift, 11, unbounded, stock_is_right=shifts.left_is_right_in_stock
    ),
    _in_version_2(
        "RightShift",
        INTEGERS,
        shifts.right_shift,
        11,
        shifts.toward_zero,
        stock_is_right=shifts.right_is_right_in_stock,
    ),
    _in_version_2("Cast", (*INTEGERS, *FLOATS), casts.cast, 7, rounded, stock_is_right=casts.nothing_is_lost),
    _in_version_2(
        "MatrixBandPart", FLOATS, selecting.band_part, 11, unbounded, stock_is_right=selecting.matrix_is_finite
    ),
    _in_version_2(
        "ScatterNd",
        (FLOAT32, FLOAT64, *INTEGERS),
        layers.scatter_nd,
        16,
        unbounded,
        stock_is_right=layers.indices_are_distinct,
        typed_by=1,
    ),
    _in_version_2("SparseSoftmaxCrossEntropyWithLogits", FLOATS, layers.sparse_cross_entropy, 11, unbounded, unbounded),
    _in_version_2("AdjustSaturation", (FLOAT32,), layers.adjust_saturation, 11, unbounded),
    *(
        _in_version_2(
            kind.tf_op,
            (*FLOATS, *_INDICES, *(_NARROW if kind.reduction in ("Max", "Min") else ())),
            kind.recipe,
            11,
            unbounded,
        )
        for kind in segments.SEGMENT_OPS
    ),
)
OPERATIONS = (*_VERSION_1, *_VERSION_2)
BY_MARK = {operation.mark: operation for operation in OPERATIONS}
CASTS = ("Cast", *(operation.mark for operation in OPERATIONS if "Cast" in operation.tf_ops))
