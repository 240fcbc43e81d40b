"""Audit against every graph that the recipes can emit, with no name to go by."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import INTEGERS, assert_exact, export, operand_pairs, operators, save, unnamed
from sampling import sampled

from tf2onnx_floordiv import audit

USES = {"//": lambda x, y: x // y, "%": lambda x, y: x % y, "both": lambda x, y: (x // y, x % y)}


@pytest.mark.parametrize("opset", [11, 15])
def test_the_length_of_a_convolution_is_clean(opset, tmp_path):
    def function(x):
        return tf.nn.max_pool1d(x, 3, 2, "VALID") * tf.ones([1, (tf.shape(x)[1] - 3) // 2 + 1, 1])

    model = assert_exact(function, np.ones((1, 8, 1), np.float32), opset=opset)
    assert operators(model)["Min"] == 1
    assert audit(save(unnamed(model), tmp_path / "model.onnx"))


@pytest.mark.parametrize("opset", sampled([7, 9, 12, 15], 15))
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("use", USES)
def test_a_plugin_export_is_clean(use, dtype, opset, tmp_path):
    a = np.ones(3, dtype)
    model = export(
        lambda *x: [USES[use](*pair) for pair in operand_pairs(*x)], a, a, np.ones((3, 3), np.float32), opset=opset
    )
    assert audit(save(model, tmp_path / "named.onnx"))
    report = audit(save(unnamed(model), tmp_path / "unnamed.onnx"))
    assert len(report.findings) > 8
    assert [finding for finding in report.findings if finding.status != "safe"] == []
