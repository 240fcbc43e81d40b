"""Recognises a truncating Div that the nodes around it correct to a floor, in any exporter's way, by computing them."""

from __future__ import annotations

import numpy as np

from .._graph.index import Node, Value
from .._lower.evaluation import evaluate, steps_between

_DIVIDENDS, _DIVISORS = np.arange(-9, 10), np.array([-7, -3, -2, -1, 1, 2, 3, 7])
_MOST_ELEMENTS, _MOST_READERS = 64, 32


def is_floored(div: Node) -> bool:
    """Whether the division is exact, or each of its uses ends in a // b or a % b."""
    dividend, divisor = div.inputs
    minuend, remainder = dividend.operands("Sub") or (None, None)
    if remainder and (parts := remainder.operands("Mod")) and parts[0] is minuend and parts[1].same_as(divisor):
        return True
    if any(x.array is not None and not 0 < x.array.size <= _MOST_ELEMENTS for x in div.inputs):
        return False
    b = np.unique(_DIVISORS if divisor.array is None else divisor.array).astype(np.int64)
    near = np.concatenate([_DIVIDENDS, *(multiple * b + step for multiple in (-2, -1, 1) for step in (-1, 0, 1))])
    a, b = (x if value.array is None else value.array.astype(np.int64) for x, value in zip((near, b), div.inputs))
    if dividend.array is None:
        a = a.reshape(-1, *[1] * b.ndim)
    elif divisor.array is None:
        b = b.reshape(-1, *[1] * a.ndim)
    pending, seen = [div.outputs[0]], set[Value]()
    while pending and len(seen) < _MOST_READERS and b.all():
        seen.add(value := pending.pop())
        if not (steps := steps_between(value, div.inputs)):
            return False
        try:
            result = evaluate(steps, {dividend: a, divisor: b}, div_floors=False)
        except ValueError:  # a constant of another shape
            return False
        if value is div.outputs[0] or not any(np.array_equal(result, right) for right in (a // b, a % b)):
            if value.is_output or not value.consumers:
                return False
            pending += [x for reader in value.consumers for x in reader.outputs if x not in seen]
    return not pending
