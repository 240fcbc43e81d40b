"""Audit against every graph that the recipes can emit, with no name to go by."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import INTEGERS, export, save, unnamed

from tf2onnx_floordiv import audit


def floors(a, b):
    """One division for each branch of the recipes, each on operands of its own."""
    dtype = a.dtype.as_numpy_dtype
    divisors = [b, tf.cast(tf.size(b), dtype), tf.cast(tf.size(b) % 5 + 1, dtype), 7, np.iinfo(dtype).max, [1, 2, 9]]
    if not a.dtype.is_unsigned:
        divisors += [-7, -1, [-1, -2, -9], [-3, 2, 1], [-1, 1, 3], -tf.cast(tf.size(b) % 5 + 1, dtype)]
    pairs = [(tf.gather(a, [i] * 3), divisor) for i, divisor in enumerate(divisors)] + [(1, b), (100, b)]
    return [(x // y, x % y, (x + a) // y, (x - a) % y) for x, y in pairs]


@pytest.mark.parametrize("opset", [7, 9, 15])
@pytest.mark.parametrize("dtype", INTEGERS)
def test_a_plugin_export_is_clean(dtype, opset, tmp_path):
    a = np.ones(3, dtype)
    model = export(floors, a, a, opset=opset)
    assert audit(save(model, tmp_path / "named.onnx"))
    report = audit(save(unnamed(model), tmp_path / "unnamed.onnx"))
    assert len(report.findings) > 10
    assert [finding for finding in report.findings if finding.status != "safe"] == []
