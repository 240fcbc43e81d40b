"""The rows that version 2 adds to the table."""

from __future__ import annotations

import functools
from typing import Any

from ..intervals import first, rounded, unbounded
from ..operation import FLOATS, INTEGERS, BoundsRule, Operation, Recipe
from ..tape import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, STRING, UINT32, UINT64, DType
from . import (
    bits,
    casts,
    decoding,
    floats,
    functions,
    images,
    layers,
    ordering,
    scatters,
    segments,
    selecting,
    shifts,
    spectra,
)

_INDICES = (INT32, INT64)
_WIDE = (*_INDICES, UINT32, UINT64)  # a narrower integer is a float32 too
_ANY = (*INTEGERS, *FLOATS, BOOL, STRING)
_NARROW = tuple(dtype for dtype in INTEGERS if dtype not in _WIDE)
_PIXELS = (*FLOATS, *_INDICES, *_NARROW)


def _row(
    tf_op: str, types: tuple[DType, ...], recipe: Recipe, least_opset: int, *bounds: BoundsRule, **options: Any
) -> Operation:
    return Operation(options.pop("name", tf_op), (tf_op,), types, recipe, bounds, least_opset, version=2, **options)


def _scatter(tf_op: str, recipe: Recipe, least_opset: int, **options: Any) -> Operation:
    options.setdefault("stock_is_right", scatters.cannot_race)
    return _row(tf_op, (FLOAT32, FLOAT64, *INTEGERS), recipe, least_opset, unbounded, **options)


_bitwise = functools.partial(_row, stock_is_right=bits.is_native)
_resize = functools.partial(_row, attributes=("align_corners", "half_pixel_centers"))
_rfft = functools.partial(_row, attributes=("fft_length",))
_select = functools.partial(_row, typed_by=1)
VERSION_2 = (
    _select("Select", _ANY, selecting.select, 9, selecting.either_branch, stock_is_right=selecting.stock_picks_rows),
    _select(
        "SelectV2",
        FLOATS,
        selecting.select_v2,
        9,
        selecting.either_branch,
        stock_is_right=selecting.branches_are_finite,
    ),
    _row("Less", _WIDE, ordering.less, 9, unbounded, stock_is_right=ordering.one_side_is_small),
    _row("Greater", _WIDE, ordering.greater, 9, unbounded, stock_is_right=ordering.one_side_is_small),
    _row("LessEqual", _WIDE, ordering.less_equal, 9, unbounded, stock_is_right=ordering.or_equal_is_native),
    _row("GreaterEqual", _WIDE, ordering.greater_equal, 9, unbounded, stock_is_right=ordering.or_equal_is_native),
    _row(
        "TopKV2", (*_WIDE, FLOAT64), ordering.top_k, 11, first, ordering.position, stock_is_right=ordering.fits_float32
    ),
    _row(
        "OneHot",
        _ANY,
        selecting.one_hot,
        9,
        selecting.on_or_off,
        stock_is_right=selecting.indices_are_inside,
        typed_by=2,
        attributes=("axis",),
    ),
    _row("FloorMod", FLOATS, floats.floor_mod, 10, unbounded, name="FloatFloorMod"),
    _row("FloorDiv", (FLOAT16,), floats.floor_div, 7, unbounded, name="FloatFloorDiv"),
    _row("Range", (FLOAT32, FLOAT64), floats.arange, 11, unbounded),
    _row("LeftShift", INTEGERS, shifts.left_shift, 11, unbounded, stock_is_right=shifts.left_is_right_in_stock),
    _row(
        "RightShift",
        INTEGERS,
        shifts.right_shift,
        11,
        shifts.toward_zero,
        stock_is_right=shifts.right_is_right_in_stock,
    ),
    _row("Cast", (*INTEGERS, *FLOATS), casts.cast, 7, rounded, stock_is_right=casts.nothing_is_lost),
    _row("MatrixBandPart", FLOATS, selecting.band_part, 11, unbounded, stock_is_right=selecting.matrix_is_finite),
    _scatter("ScatterNd", scatters.scatter_nd, 16, stock_is_right=scatters.indices_are_distinct, typed_by=1),
    _scatter("TensorScatterAdd", scatters.add, 11),
    _scatter("TensorScatterSub", scatters.subtract, 11),
    _scatter("TensorScatterMax", scatters.maximum, 16),
    _scatter("TensorScatterMin", scatters.minimum, 16),
    _row("SparseSoftmaxCrossEntropyWithLogits", FLOATS, layers.sparse_cross_entropy, 11, unbounded, unbounded),
    _row("AdjustSaturation", (FLOAT32,), layers.adjust_saturation, 11, unbounded),
    _row("Erfc", (FLOAT16, FLOAT32), functions.erfc, 9, unbounded),
    _row("Log1p", FLOATS, functions.log1p, 12, unbounded),
    _row("Expm1", FLOATS, functions.expm1, 12, unbounded),
    _row("Bucketize", (FLOAT32, FLOAT64, *_INDICES), functions.bucketize, 11, unbounded, attributes=("boundaries",)),
    _row("BroadcastArgs", _INDICES, functions.broadcast_args, 12, unbounded),
    _bitwise("BitwiseAnd", INTEGERS, bits.bitwise_and, 11, unbounded),
    _bitwise("BitwiseOr", INTEGERS, bits.bitwise_or, 11, unbounded),
    _bitwise("BitwiseXor", INTEGERS, bits.bitwise_xor, 11, unbounded),
    _bitwise("Invert", INTEGERS, bits.invert, 11, unbounded),
    _resize("ResizeNearestNeighbor", _PIXELS, images.nearest, 11, first, stock_is_right=images.scale_is_exact),
    _resize("ResizeBicubic", _PIXELS, images.bicubic, 11, unbounded),
    _row("CropAndResize", _PIXELS, images.crop_and_resize, 11, unbounded, attributes=("method", "extrapolation_value")),
    _row(
        "CTCGreedyDecoder",
        (FLOAT32, FLOAT64),
        decoding.ctc_greedy,
        11,
        *[unbounded] * 4,
        attributes=("blank_index", "merge_repeated"),
    ),
    # These are no ops of TensorFlow's: handlers/version_2/idioms.py makes each out of several.
    _row("SignBit", (FLOAT32,), functions.sign_bit, 7, unbounded),
    _rfft("RfftReal", (FLOAT32, FLOAT64), spectra.real, 11, unbounded),
    _rfft("RfftImag", (FLOAT32, FLOAT64), spectra.imaginary, 11, unbounded),
    _rfft("RfftAbs", (FLOAT32, FLOAT64), spectra.magnitude, 11, unbounded),
    *(
        _row(
            kind.tf_op,
            (*FLOATS, *_INDICES, *(_NARROW if kind.reduction in ("Max", "Min") else ())),
            kind.recipe,
            11,
            unbounded,
        )
        for kind in segments.SEGMENT_OPS
    ),
)
