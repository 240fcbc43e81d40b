"""Recognises a Div that the graph already turns into a floor, by the steps of our recipes and without names."""

from __future__ import annotations

from ._graph import Node, Value
from ._recipes import Interval


def is_corrected(div: Node, divisor: Interval) -> bool:
    """Whether nothing reads this Div's quotient or remainder but their correction."""
    (a, b), quotient = div.inputs, div.outputs[0]
    product = _user(quotient, "Mul", quotient, b)
    if product is None:
        return False
    remainder = _user(product, "Sub", a, product)
    comparison, flag = _sign_test(a, b, product, remainder, divisor)
    step = flag and _user(flag, "Cast", flag)
    if step is None:
        return False
    offset = _user(step, "Mul", step, b)
    allowed = {product, remainder, comparison, _user(step, "Sub", quotient, step)}
    if remainder and offset:
        allowed.add(_user(offset, "Add", remainder, offset))
    for two in b.operands("Add")[1:]:  # the guard against MIN / -1 owes the quotient a sign
        sign = _user(two, "Sub", 1, two)
        signed = sign and _user(sign, "Mul", quotient, sign)
        if signed and not signed.is_output and len(signed.consumers) == 1 and _user(step, "Sub", signed, step):
            allowed.add(signed)
    raw = [value for value in (quotient, product, remainder) if value]
    return not any(v.is_output for v in raw) and all(user.outputs[0] in allowed for v in raw for user in v.consumers)


def _sign_test(
    a: Value, b: Value, product: Value, remainder: Value | None, divisor: Interval
) -> tuple[Value | None, Value | None]:
    """The comparison that reads the remainder, and the flag that says its sign is opposite to b's."""
    if divisor.low >= 0 or divisor.high <= 0:
        compare = "Less" if divisor.low >= 0 else "Greater"
        comparison = _user(product, compare, a, product) or (remainder and _user(remainder, compare, remainder, 0))
        return comparison, comparison
    for user in remainder.consumers if remainder else ():
        if user.op_type == "Less" and user.inputs[0] is remainder:
            for negative in user.inputs[1].operands("Cast"):
                positive = _user(negative, "Equal", negative, 0)
                if positive and _is(negative, "Less", b, 0):
                    return user.outputs[0], _user(user.outputs[0], "Equal", user.outputs[0], positive)
    return None, None


def _user(value: Value, op_type: str, *operands: Value | int) -> Value | None:
    return next((user.outputs[0] for user in value.consumers if _is(user.outputs[0], op_type, *operands)), None)


def _is(value: Value, op_type: str, *expected: Value | int) -> bool:
    operands = value.operands(op_type)
    return len(operands) == len(expected) and all(
        x.same_as(y) if isinstance(y, Value) else x.array is not None and bool((x.array == y).all())
        for x, y in zip(operands, expected)
    )
