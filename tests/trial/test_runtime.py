"""The child process that runs ONNX Runtime."""

import numpy as np
import onnx.parser
import pytest

from tf2onnx_floordiv import Error
from tf2onnx_floordiv._graph.defaults import index_of
from tf2onnx_floordiv._trial.child import RuntimeFailure
from tf2onnx_floordiv._trial.probes import Probes
from tf2onnx_floordiv._trial.runtime import Runtime
from tf2onnx_floordiv._trial.values import Hints

DIVIDING = "g (int32[n] a, int32[n] b) => (int32[n] y) { q = Div(a, b) y = Add(q, a) }"
COUNTING = """g (int64 n, int64 a) => (int64 y) <bool yes = {1}> {
    y = Loop(n, yes, a) <body = b (int64 i, bool c, int64 x) => (bool d, int64 z) { d = Identity(c) z = Add(x, i) }>
}"""


@pytest.fixture(scope="module")
def runtime():
    with Runtime() as started:
        yield started
    assert not started.scratch.exists()


def written(text, folder):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 15]> {text}')
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return model, folder / "m.onnx"


def test_it_survives_a_crash_and_an_error(runtime, tmp_path):
    _, path = written(DIVIDING, tmp_path)
    with pytest.raises(RuntimeFailure, match=r"crashed \(Floating"):
        runtime.run(path, {"a": np.int32([-(2**31)]), "b": np.int32([-1])}, 60)
    with pytest.raises(RuntimeFailure, match="failed"):
        runtime.run(path, {"a": np.int32([1, 2]), "b": np.int32([1, 2, 3])}, 60)
    assert runtime.run(path, {"b": np.int32([2]), "a": np.int32([7])}, 60) == [[10]]


def test_a_watchdog_ends_a_run_that_hangs(runtime, tmp_path):
    _, path = written(COUNTING, tmp_path)
    with pytest.raises(RuntimeFailure, match="gave no answer"):
        runtime.run(path, {"n": np.array(10**7), "a": np.array(0)}, 0.2)
    assert runtime.run(path, {"n": np.array(4), "a": np.array(0)}, 60) == [6]


def test_a_model_that_does_not_load_has_its_operators_named(runtime, tmp_path):
    model, path = written("g (float[n] a) => (float[n] y) { b = Erfc(a) y = BitwiseNot(b) }", tmp_path)
    with pytest.raises(Error, match="no operator BitwiseNot, Erfc at opset 15"):
        runtime.check_loads(path, index_of(model))


def test_an_inner_tensor_is_read_without_what_follows_it(runtime, tmp_path):
    model, _ = written(DIVIDING.replace("Add(q, a)", "Div(a, q)"), tmp_path)
    index = index_of(model)
    quotient = index.nodes[0].outputs[0]
    assert Probes(model, index, runtime).read([quotient], {"a": np.int32([1]), "b": np.int32([2])}, 60) == {
        quotient: [0]
    }


def test_hints(tmp_path):
    text = """g (int64[1] a, int64[n] b, int64[n] c) => (float[m] x, int64[1] y, bool[n] z) <int64 t = {99999999}> {
        s = Shape(c) u = Add(a, s) x = ConstantOfShape(u) y = ReduceSum(b) z = Less(c, t)
    }"""
    assert Hints.of(index_of(written(text, tmp_path)[0]), {name.upper(): name for name in "abc"}) == Hints(
        {"A"}, {"B"}, {"A": [], "B": [], "C": [(True, 99999999, False, True)]}, words=[], sizes=[]
    )
