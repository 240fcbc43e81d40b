"""Backs the section on accelerators in docs/runtimes.md. `nox -s webgpu` runs it."""

import numpy as np
import pytest
import tensorflow as tf
from child import in_child, run
from differential import agrees
from helpers import export, ints
from onnx import TensorProto
from recipes import CASES, DIVISION_CASES, exports
from tensorrt_parser import refusals, types_in
from webgpu import run_on_webgpu

SORTING = (
    "TopKV2 int32",
    "TopKV2 int64",
    *(f"ScatterNd {dtype}" for dtype in ("int32", "int64", "float16", "float32")),
)


def on_webgpu(model, feeds):
    return in_child(run_on_webgpu, model.SerializeToString(), feeds)


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return request.param, *(exports(request.param) or pytest.skip("TensorFlow has no such kernel"))


def test_webgpu_gives_tensorflows_answer(case):
    name, stock, ours, feeds, expected = case
    if name.startswith(("ConvTranspose-Conv3D", "StridedSlice")):
        pytest.skip("the provider has no 3D convolution, and begins each backward slice at the end, in stock's too")
    outputs, placed = on_webgpu(ours, feeds)
    assert all(agrees(x, y, 1e-4) for x, y in zip(outputs, expected)), (outputs, expected)
    if name in DIVISION_CASES and name.endswith("int32") and "CPU" in placed:  # as sizes are
        assert "CPU" in on_webgpu(stock, feeds)[1], placed


@pytest.mark.parametrize("opset", [7, 11, 15])
def test_int32_division_stays_wholly_on_webgpu(opset):
    def function(a, b):
        return a // b, b % a, 1 % b, tf.truncatediv(a, b), a // 3, a % -3, a // [3, -1]

    feeds = {"a": ints(-(2**31), 7), "b": ints(-1, -2)}
    model = export(function, *feeds.values(), opset=opset)
    outputs, placed = on_webgpu(model, feeds)
    assert list(placed) == ["WebGpu"]
    assert all(map(np.array_equal, outputs, run(model, feeds)))


def test_no_float64_is_added_since_the_webs_build_has_no_kernels_for_it(case):
    name, stock, ours, *_ = case
    added = set(types_in(ours).values()) - set(types_in(stock).values() if stock else ())
    assert (TensorProto.DOUBLE in added) == (name in ("UnderWindows int32", "UnderWindows int64"))  # a MaxPool


def test_tensorrt_parses_ours_where_it_parses_stocks(case):
    name, stock, ours, *_ = case
    assert not stock or refusals(stock) or refusals(ours) == ({"TopK of integers"} if name in SORTING else set())


def test_the_reading_of_the_parser_refuses_something():
    assert refusals(export(lambda a: tf.bitwise.left_shift(a, 1), ints(1))) == {"BitShift", "UINT64"}
