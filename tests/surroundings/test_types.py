"""Each op that has a row, in every type for which TensorFlow has a kernel, and not only in the row's."""

import contextlib

import numpy as np
import onnx
import pytest
import tensorflow as tf
from calls import CLAIMS, calls_of
from child import run
from differential import agrees
from helpers import RUNNABLE, export, in_tensorflow
from limits import lacks_a_kernel
from sampling import sampled

from tf2onnx_floordiv._emit.terms import ANY_TYPE, INTEGERS

OPS = {op: row for row, op in CLAIMS.values()}


def typed_calls(op):
    """Each call, with TensorFlow's answers."""
    for call in calls_of(OPS[op], op):
        # An idiom is one only in its own types, and ONNX cannot join the strings at a repeated index.
        dtypes = OPS[op].types if call.idiom or op == "ScatterNd" else ANY_TYPE
        dtypes = [dtype for dtype in dtypes if not lacks_a_kernel(op, dtype)]
        for dtype in (dtype for dtype in dtypes if dtype not in INTEGERS or dtype.name in RUNNABLE):
            typed = call.in_type(dtype)
            with contextlib.suppress(tf.errors.OpError, TypeError, ValueError):
                yield typed, in_tensorflow(typed, *typed.operands.values())


@pytest.mark.parametrize("opset", sampled([11, 13, 16, 18], 11))
@pytest.mark.parametrize("op", sampled(OPS, *list(OPS)[::8]))
def test_every_type_is_right_and_valid(op, opset):
    calls, answers = zip(*typed_calls(op))
    arrays = [x for call in calls for name, x in call.operands.items() if name not in call.literals]

    def function(*tensors):
        fed = iter(tensors)
        return [
            call(*(x if name in call.literals else next(fed) for name, x in call.operands.items())) for call in calls
        ]

    model = export(function, *arrays, opset=opset)
    for output in model.graph.output:  # the checker wants a rank, which TensorFlow does not always know
        output.type.tensor_type.shape.SetInParent()
    onnx.checker.check_model(model)
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
    expected = [np.asarray(x, object if isinstance(x, bytes) else None) for answer in answers for x in answer]
    wrong = [(x, y) for x, y in zip(run(model, arrays), expected) if not agrees(x, y, 0)]
    assert not wrong
