"""The arithmetic of exact division, once, over a tiny emitter. docs/recipes.md says why each step holds."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from ._about import Error

V = TypeVar("V")
MIN_OPSET = 7
_FLOAT = np.dtype(np.float32)


class Kind(Enum):
    """The four divisions. Each value is the type of the node that stands for one until it is lowered."""

    FLOOR_DIV = "ExactFloorDiv"
    FLOOR_MOD = "ExactFloorMod"
    TRUNCATE_DIV = "ExactTruncateDiv"
    TRUNCATE_MOD = "ExactTruncateMod"

    @property
    def floors(self) -> bool:
        return self in (Kind.FLOOR_DIV, Kind.FLOOR_MOD)

    @property
    def is_remainder(self) -> bool:
        return self in (Kind.FLOOR_MOD, Kind.TRUNCATE_MOD)


KINDS = {kind.value: kind for kind in Kind}


class Interval(NamedTuple):
    """Every element lies in low..high, both included."""

    low: int
    high: int

    @classmethod
    def of_type(cls, dtype: np.dtype[Any]) -> Interval:
        return cls(int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    def holds(self, *values: int) -> bool:
        return all(self.low <= value <= self.high for value in values)


def floor_is_truncation(a: Interval, b: Interval) -> bool:
    """Whether a / b is never a negative fraction."""
    return (a.low >= 0 and b.low >= 0) or (a.high <= 0 and b.high <= 0) or b.magnitude <= 1


class Emitter(Protocol[V]):
    """Builds expressions. What the result does not depend on is never emitted."""

    def __call__(self, op_type: str, *inputs: V, **attributes: int) -> V: ...
    def constant(self, value: int, dtype: np.dtype[Any]) -> V: ...
    def cast(self, value: V, dtype: np.dtype[Any]) -> V: ...
    def unfolded(self, value: V) -> V: ...


@dataclass
class IntegerDivision(Generic[V]):
    """Emits the cheapest exact form of one division, given what is known of its operands."""

    op: Emitter[V]
    dtype: np.dtype[Any]
    opset: int
    dividend: Interval
    divisor: Interval
    hide_dividend: bool = False  # from optimizers that would rewrite it wrongly
    cast_follows: bool = False  # so the Cast back to a narrow type may be dropped: see keep_cast

    def emit(self, kind: Kind, a: V, b: V) -> V:
        a, b = self.op.cast(a, self._work), self.op.cast(b, self._work)
        a, b, sign = self._make_safe(a, b)
        if not kind.floors or floor_is_truncation(self.dividend, self.divisor):
            quotient, remainder = self._truncate(a, b)
            quotient = self._signed(quotient, sign)
        elif self._work != self.dtype and not self.divisor.holds(0):
            quotient, remainder = self._floor_by_shifting(a, b)
        else:
            quotient, remainder = self._floor_by_correcting(a, b, sign)
        return self.op.cast(remainder if kind.is_remainder else self._wrapped(quotient), self.dtype)

    @property
    def _work(self) -> np.dtype[Any]:
        # 8- and 16-bit arithmetic needs opset 14 and ONNX Runtime 1.21.
        return np.dtype(np.int32) if self.dtype.itemsize < 4 else self.dtype

    def _number(self, value: int) -> V:
        return self.op.constant(value, self._work)

    def _signed(self, quotient: V, sign: V | None) -> V:
        return quotient if sign is None else self.op("Mul", quotient, sign)

    def _may_overflow(self, dtype: np.dtype[Any]) -> bool:
        return self.dividend.holds(Interval.of_type(dtype).low) and self.divisor.holds(-1)

    def _wrapped(self, quotient: V) -> V:
        """Turn the 128 of a widened int8 -128 // -1 into -128."""
        if not (self.cast_follows and self._work != self.dtype and self._may_overflow(self.dtype)):
            return quotient
        op, limit = self.op, -Interval.of_type(self.dtype).low
        overflowed = op.cast(op("Equal", quotient, self._number(limit)), self._work)
        return op("Sub", quotient, op("Mul", overflowed, self._number(2 * limit)))

    def _make_safe(self, a: V, b: V) -> tuple[V, V, V | None]:
        """Operands that Div survives, and the sign, if any, that the quotient is still owed.

        MIN / -1 kills the process, so a divisor of -1 becomes 1. A zero divisor stays zero.
        """
        op, sign = self.op, None
        if self._may_overflow(self._work):
            is_minus_one = op.cast(op("Equal", b, self._number(-1)), self._work)
            two = op("Add", is_minus_one, is_minus_one)
            b, sign = op("Add", b, two), op("Sub", self._number(1), two)
        if self.hide_dividend:
            # A product with something of b's shape is neither a constant nor a Transpose.
            factor = op.cast(op("Equal", op.unfolded(b), b), self._work) if sign is None else sign
            a, sign = op("Mul", a, factor), None
        return a, b, sign

    def _truncate(self, a: V, b: V) -> tuple[V, V]:
        """C's quotient and remainder: -7, 3 gives -2, -1."""
        quotient = self.op("Div", a, b)
        return quotient, self.op("Sub", a, self.op("Mul", quotient, b))

    def _floor_by_shifting(self, a: V, b: V) -> tuple[V, V]:
        """a // b = (a + k*b) / b - k, with k so large that nothing negative is rounded. Needs spare bits."""
        op = self.op
        smallest_divisor = min(abs(self.divisor.low), abs(self.divisor.high))
        k = self._number(self.dividend.magnitude // smallest_divisor + 1)
        quotient, remainder = self._truncate(op("Add", a, op("Mul", k, b)), b)
        return op("Sub", quotient, k), remainder

    def _floor_by_correcting(self, a: V, b: V, sign: V | None) -> tuple[V, V]:
        """Step down by one where the remainder's sign is opposite to b's: -7, 3 gives -2 - 1, -1 + 3."""
        op = self.op
        quotient, remainder = self._truncate(a, b)
        step = op.cast(self._opposes_divisor(remainder, a, b, op("Mul", quotient, b)), self._work)
        return op("Sub", self._signed(quotient, sign), step), op("Add", remainder, op("Mul", step, b))

    def _opposes_divisor(self, remainder: V, a: V, b: V, product: V) -> V:
        op = self.op
        # Less takes no integers before opset 9. A float keeps a value's order against 0 and 1.
        ordered = self._work if self.opset >= 9 else _FLOAT
        remainder, zero = op.cast(remainder, ordered), op.constant(0, ordered)
        if self.divisor.low >= 0 or self.divisor.high <= 0:
            compare = "Less" if self.divisor.low >= 0 else "Greater"
            return op(compare, a, product) if self.opset >= 9 else op(compare, remainder, zero)
        # r < 0 for a positive b, and not r < 1 for a negative one. Boolean steps cost almost nothing.
        negative = op("Less", op.cast(b, ordered), zero)
        positive = op("Equal", negative, op.constant(0, np.dtype(bool)))
        return op("Equal", op("Less", remainder, op.cast(negative, ordered)), positive)


def truncate_floats(op: Emitter[V], kind: Kind, a: V, b: V, dtype: np.dtype[Any], opset: int) -> V:
    """C's trunc(a / b) and fmod(a, b), with infinities, NaN and signed zeros."""
    if kind.is_remainder:
        if opset < 10:
            raise Error(f"an exact float remainder needs ONNX's Mod: export with opset 10 or newer, not {opset}")
        return op("Mod", a, b, fmod=1)
    if dtype == np.float16:  # ONNX Runtime computes halves as floats, and would not round the quotient
        quotient = keep_cast(op, op.cast(op("Div", op.cast(a, _FLOAT), op.cast(b, _FLOAT)), dtype))
    else:
        quotient = op("Div", a, b)
    wide = np.dtype(np.float64)  # ONNX Runtime 1.14's float32 Floor is wrong from 2**31 up
    negative = op.cast(op("Less", quotient, op.constant(0, dtype)), wide)
    sign = op("Sub", op.constant(1, wide), op("Add", negative, negative))
    return op.cast(op("Mul", op("Floor", op("Mul", op.cast(quotient, wide), sign)), sign), dtype)


def keep_cast(op: Emitter[V], value: V) -> V:
    """ONNX Runtime 1.14 drops a narrowing Cast that another Cast follows. A Reshape between them keeps it."""
    return op("Reshape", value, op("Shape", value))
