"""The recipes of float division."""

from ..._emit.registry import NodeContext, recipe
from ..._emit.shaping import clip, widened
from ..._emit.tape import Tape
from ..._emit.terms import FLOAT16, FLOAT64, FLOATS, Term

_ALL_WHOLE = 2**23  # no float32 from here up has a fraction


@recipe("FloorDiv", name="FloatFloorDiv", types=(FLOAT16,), least_opset=7)
def floor_div(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """floor(a / b), where the quotient is first rounded to a's type: 7 and 0.7 give 10 in float16."""
    return op.cast(floor(op, rounded(op, "Div", a, b)), a.dtype)


@recipe("FloorMod", name="FloatFloorMod", types=FLOATS, least_opset=10)
def floor_mod(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's fmod(a, b), which is exact, plus b where the two have opposite signs."""
    remainder, zero = truncate_mod(op, context, a, b), op.constant(0, a.dtype)
    is_positive = b.array is not None and bool((b.array > 0).all())
    opposes = op("Less", remainder if is_positive else op("Mul", remainder, op("Sign", b)), zero)
    return op("Where", opposes, op("Add", remainder, b), remainder)


@recipe("TruncateDiv", name="FloatTruncateDiv", types=FLOATS, least_opset=7)
def truncate_div(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's trunc(a / b), with infinities, NaN and signed zeros: the floor of the magnitude, given its sign back."""
    quotient = widened(op, rounded(op, "Div", a, b))
    negative = op.cast(op("Less", quotient, op.constant(0, quotient.dtype)), quotient.dtype)
    sign = op("Sub", op.constant(1, quotient.dtype), op("Add", negative, negative))
    return op.cast(op("Mul", floor(op, op("Mul", quotient, sign)), sign), a.dtype)


@recipe("TruncateMod", "Mod", name="FloatTruncateMod", types=FLOATS, least_opset=10)
def truncate_mod(op: Tape, context: NodeContext, a: Term, b: Term) -> Term:
    """C's fmod(a, b)."""
    return op("Mod", a, b, fmod=1)


def floor(op: Tape, x: Term) -> Term:
    """x less its fraction. ONNX Runtime 1.14's float32 Floor is wrong for NaN and from 2**31 up, so it sees neither."""
    if (x := widened(op, x)).dtype == FLOAT64:
        return op("Floor", x)
    small = clip(op, x, -_ALL_WHOLE, _ALL_WHOLE)
    return op("Sub", x, op("Abs", op("Sub", small, op("Floor", small))))  # Abs keeps the sign of a zero


def rounded(op: Tape, op_type: str, a: Term, b: Term) -> Term:
    """One step of arithmetic, rounded to its type. ONNX Runtime would carry a float16 on as a float32."""
    result = op.cast(op(op_type, widened(op, a), widened(op, b)), a.dtype)
    return op.keep_cast(result) if a.dtype == FLOAT16 else result
