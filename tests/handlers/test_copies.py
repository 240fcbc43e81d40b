import gc

import numpy as np
import pytest
import tensorflow as tf
from helpers import export
from tf2onnx.graph import Graph

from tf2onnx_floordiv.handlers import copies

WEIGHTS = np.ones((32, 32), np.float32)


def graphs_in_memory():
    return sum(type(x) is Graph for x in gc.get_objects())


@pytest.mark.parametrize(("most_elements", "is_freed"), [(4 * WEIGHTS.size, True), (copies.MOST_ELEMENTS, False)])
def test_copies_of_a_model_are_freed_once_they_are_large(most_elements, is_freed, monkeypatch):
    monkeypatch.setattr(copies, "MOST_ELEMENTS", most_elements)
    gc.collect()
    gc.disable()
    try:
        before = graphs_in_memory()
        export(lambda x: tf.matmul(x, WEIGHTS), WEIGHTS)
        assert (graphs_in_memory() - before < 10) == is_freed
    finally:
        gc.enable()
