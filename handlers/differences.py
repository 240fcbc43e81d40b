"""The ops that have no recipe, and are known to differ from TensorFlow on ordinary values."""

from __future__ import annotations

from typing import Any, Callable, Optional

from onnx import TensorProto

from . import loops
from .bfloat16 import is_bfloat16
from .nodes import constant

Difference = Callable[[Any, Any], Optional[str]]  # (Graph, node) -> how its export differs, or None if it does not


def _always(difference: str) -> Difference:
    return lambda ctx, node: difference


def _in_float32(*codes: int) -> Difference:
    difference = "computes in float32, and so merges values that are close"
    return lambda ctx, node: difference if ctx.get_dtype(node.input[0]) in codes else None


def _soft_suppression(ctx: Any, node: Any) -> str | None:
    return None if constant(node, 5) == 0 else "ignores soft_nms_sigma, and so drops boxes that should lose score"


def _combined_suppression(ctx: Any, node: Any) -> str | None:
    threshold = constant(node, 5)
    return None if threshold is not None and threshold >= 0 else "loses the negative scores that this threshold admits"


def _rounding_cast(ctx: Any, node: Any) -> str | None:
    return "has float16 for bfloat16, and so rounds otherwise" if is_bfloat16(node.output_dtypes[0]) else None


def _wide_stride(ctx: Any, node: Any) -> str | None:
    """With a stride above the kernel and an open size, ONNX Runtime lets SAME padding go negative."""
    pool, strides = node.get_attr_value("ksize"), node.get_attr_value("strides")
    if node.type == "MaxPoolV2":
        pool, strides = constant(node, 1), constant(node, 2)
    if node.get_attr_value("padding") != b"SAME" or not strides:
        return None
    spatial = slice(2, None) if node.get_attr_value("data_format", b"").startswith(b"NC") else slice(1, -1)
    strides, shape = strides[spatial], ctx.get_shape(node.input[0])
    window = pool[spatial] if pool else ctx.get_shape(node.input[1]) or ()
    is_open = shape is None or -1 in shape[spatial]
    slack = 0 if pool else 1  # a convolution's pad of -1 falls at the end, where it does no harm
    is_shifted = any(stride > max(size, 1) + slack for stride, size in zip(strides, window))
    return "shifts its windows or fails, since the stride is above the kernel" if is_open and is_shifted else None


def _pool(ctx: Any, node: Any) -> str | None:
    return _wide_stride(ctx, node) or _in_float32(TensorProto.INT32, TensorProto.INT64)(ctx, node)


_FAKE_QUANTS = (f"FakeQuantWithMinMax{kind}" for kind in ("Args", "Vars", "VarsPerChannel"))
DIFFERENCES: dict[str, Difference] = {
    "ResizeArea": _always("picks the nearest pixel in place of the mean"),
    **dict.fromkeys(_FAKE_QUANTS, _always("rounds a half to even, in a value and in the zero point, so by one step")),
    "NonMaxSuppressionV5": _soft_suppression,
    "CombinedNonMaxSuppression": _combined_suppression,
    **dict.fromkeys(("While", "StatelessWhile"), loops.difference),
    **dict.fromkeys(("Conv2D", "Conv3D", "DepthwiseConv2dNative", "AvgPool", "AvgPool3D"), _wide_stride),
    "MaxPoolWithArgmax": _wide_stride,
    **dict.fromkeys(("MaxPool", "MaxPoolV2", "MaxPool3D"), _pool),
    **dict.fromkeys(("Unique", "UniqueWithCounts"), _in_float32(TensorProto.DOUBLE)),
    "Cast": _rounding_cast,
}
