"""The recipes of integer division."""

import enum
import functools

from ..._emit import intervals
from ..._emit.intervals import Interval
from ..._emit.registry import MIN_OPSET, DivisionContext, NodeContext, recipe
from ..._emit.tape import Tape
from ..._emit.terms import INT32, INTEGERS, DType, Term
from .correcting import as_number, by_xor, choose_rule, floor_by_correcting, signed, truncate
from .lifting import Divided, floor_by_lifting, floor_by_min_shift, never_negative

_division = functools.partial(recipe, types=INTEGERS, least_opset=MIN_OPSET)


class Hazard(enum.Flag):
    """Why a bare Div may not give TensorFlow's answer."""

    NONE = 0
    ROUNDING = enum.auto()  # it truncates a negative quotient
    OVERFLOW = enum.auto()  # MIN / -1
    FUSION = enum.auto()  # ONNX Runtime turns 1 / n * k into k / n


@_division("FloorDiv", divides="quotient", bounds=(intervals.floor_quotient,))
def floor_div(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a // b: -7 and 3 give -3."""
    return _divide(op, context, a, b, floors=True).quotient


@_division("FloorMod", divides="remainder", bounds=(intervals.floor_remainder,))
def floor_mod(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """a % b, which has b's sign: -7 and 3 give 2."""
    return _divide(op, context, a, b, floors=True).remainder


@_division("TruncateDiv", "Div", divides="quotient", bounds=(intervals.any_quotient,))
def truncate_div(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's quotient: -7 and 3 give -2."""
    return _divide(op, context, a, b, floors=False).quotient


@_division("TruncateMod", "Mod", divides="remainder", bounds=(intervals.any_remainder,))
def truncate_mod(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's remainder, which has a's sign: -7 and 3 give -1."""
    return _divide(op, context, a, b, floors=False).remainder


def hazards(a: Term, b: Term, floors: bool, may_fuse: bool) -> Hazard:
    """What may go wrong in a bare Div of these operands. The recipes and audit both ask here."""
    found = Hazard.FUSION if may_fuse else Hazard.NONE
    if floors and not floor_is_truncation(a, b):
        found |= Hazard.ROUNDING
    return found | Hazard.OVERFLOW if may_overflow(a, b) else found


def floor_is_truncation(a: Term, b: Term) -> bool:
    """Whether a / b is never a negative fraction."""
    both_negative = a.bounds.high <= 0 and b.bounds.high <= 0
    return (a.bounds.low >= 0 and b.bounds.low >= 0) or never_negative(a, b) or both_negative or b.bounds.magnitude <= 1


def may_overflow(a: Term, b: Term) -> bool:
    """Whether MIN / -1 can occur, which kills the process in ONNX Runtime."""
    return a.bounds.holds(Interval.of_type(a.dtype).low) and b.bounds.holds(-1)


def _divide(op: Tape, context: NodeContext, a: Term, b: Term, floors: bool) -> Divided:
    """Both results. 8- and 16-bit types go through int32: their arithmetic needs opset 14 and ONNX Runtime 1.21."""
    if a.dtype.itemsize >= INT32.itemsize:
        return _divide_wide(op, context.division, a, b, floors)
    quotient, remainder = _divide_wide(op, context.division, op.cast(a, INT32), op.cast(b, INT32), floors)
    if context.cast_follows and may_overflow(a, b):
        quotient = _wrapped(op, quotient, a.dtype)
    return Divided(op.cast(quotient, a.dtype), op.cast(remainder, a.dtype))


def _divide_wide(op: Tape, context: DivisionContext, a: Term, b: Term, floors: bool) -> Divided:
    found = hazards(a, b, floors, context.may_fuse)
    must_round_down = Hazard.ROUNDING in found
    if must_round_down and context.is_strided_length and (lifted := floor_by_min_shift(op, a, b)):
        return lifted
    # A lifted dividend is a sum, which DivMulFusion leaves alone. But a sum of constants may be folded to 1.
    may_lift = must_round_down and not (context.transposed or context.of_constants)
    if may_lift and (lifted := floor_by_lifting(op, a, b)):
        return lifted

    rule = choose_rule(op.opset, b, a.bounds, b.bounds, context.of_sizes) if must_round_down else None
    divisor, sign = b.bounds, None
    if Hazard.OVERFLOW in found:
        b, sign = _without_minus_one(op, b, by_cast=rule is by_xor)
    if Hazard.FUSION in found or context.transposed:
        a, sign = _hidden(op, context, a, b) if sign is None else op("Mul", a, sign), None

    if rule:
        return floor_by_correcting(op, rule, a, b, divisor, sign)
    quotient, remainder = truncate(op, a, b)
    return Divided(signed(op, quotient, sign), remainder)


def _without_minus_one(op: Tape, b: Term, by_cast: bool = False) -> tuple[Term, Term]:
    """The divisor with 1 in place of -1, and the sign that the quotient is then owed. A zero stays zero."""
    flag = op("Equal", b, op.constant(-1, b.dtype))
    is_minus_one = op.cast(flag, b.dtype) if by_cast else as_number(op, flag, b.dtype)
    two = op("Add", is_minus_one, is_minus_one)
    return op("Add", b, two), op("Sub", op.constant(1, b.dtype), two)


def _hidden(op: Tape, context: DivisionContext, a: Term, b: Term) -> Term:
    """a plus a zero that is made from b. To an optimizer that is neither a constant nor a Transpose."""
    if context.of_sizes:  # onnxslim does algebra on sizes, and would see through b - b
        zero = op.unfolded(b)
        for _ in range(b.dtype.itemsize // 2):  # two bytes at a time, since tract cannot divide a size by 2**32
            zero = op("Div", zero, op.constant(2**16, b.dtype))
    else:
        zero = op("Sub", op.unfolded(b), b)
    # tf2onnx's optimizer breaks an Add as it does a Sub.
    return op("Mul", a, op("Add", zero, op.constant(1, b.dtype))) if context.transposed else op("Add", a, zero)


def _wrapped(op: Tape, quotient: Term, narrow: DType) -> Term:
    """Turn the 128 of a widened int8 -128 // -1 into -128."""
    limit = -Interval.of_type(narrow).low
    overflowed = op.cast(op("Equal", quotient, op.constant(limit, INT32)), INT32)
    return op("Sub", quotient, op("Mul", overflowed, op.constant(2 * limit, INT32)))
