"""A small model for each row of the table in each type that accelerators know, and for each branch of a division."""

import functools

import numpy as np
import tensorflow as tf
from calls import CLAIMS, calls_of
from helpers import export, in_tensorflow, operand_pairs

DEFAULT_OPSET = 15
_A, _B, _X = [-9, 9, -7], [7, -2, -1], np.ones((2, 3), np.float32)


def _of_row(row, op, dtype):
    call = calls_of(row, op)[0].in_type(dtype)
    fed = [name for name in call.operands if name not in call.literals]

    def function(*tensors):
        return call(*(call.operands | dict(zip(fed, tensors))).values())

    return function, [call.operands[name] for name in fed], DEFAULT_OPSET


def _of_division(divide, position, dtype):
    def function(a, b, x):
        return divide(*(tf.convert_to_tensor(operand, a.dtype) for operand in operand_pairs(a, b, x)[position])) + a

    return function, [np.array(_A, dtype), np.array(_B, dtype), _X], DEFAULT_OPSET


_PAIRS = len(operand_pairs(tf.constant(_A), tf.constant(_B), _X))
ROW_CASES = {
    f"{claim} {dtype}": functools.partial(_of_row, row, op, dtype)
    for claim, (row, op) in CLAIMS.items()
    for dtype in row.types
    if dtype.name in ("float16", "float32", "int32", "int64", "uint32")
}
DIVISION_CASES = {
    f"{divide.__name__} {position} {dtype}": functools.partial(_of_division, divide, position, dtype)
    for divide in (tf.math.floordiv, tf.math.floormod)
    for position in range(_PAIRS)
    for dtype in ("int32", "int64")
}
CASES = ROW_CASES | DIVISION_CASES


def exports(name):
    """Stock's export or None, ours, the feeds and TensorFlow's answers. None if TensorFlow has no such kernel."""
    function, inputs, opset = CASES[name]()
    try:
        expected = in_tensorflow(function, *inputs)
    except (tf.errors.OpError, TypeError):
        return None
    try:
        stock = export(function, *inputs, stock=True, opset=opset)
    except ValueError:  # its cross entropy has no gradient
        stock = None
    return stock, export(function, *inputs, opset=opset), dict(zip("abcdef", inputs)), expected
