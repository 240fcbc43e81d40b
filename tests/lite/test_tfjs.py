"""TF.js graph models, as its converters have written them."""

import base64
import gzip
import json

import numpy as np
import onnx
import pytest
import tensorflow as tf
from child import run
from helpers import assert_refused, cli, operators
from planting import planted, verdict_of

f32, FLOAT = np.float32, {"type": "DT_FLOAT"}
X = np.random.default_rng(0).normal(size=(1, 3, 3, 2)).astype(f32)
WEIGHTS = {"kernel": X[0, :2, :2, :, None] * f32([1, -2]), "bias": f32([10, -20]), "slope": f32([0.5, 0.25])}
WEIGHTS["thin"] = WEIGHTS["kernel"][..., :1]


def text(word):
    return base64.b64encode(word.encode()).decode()


def node(name, op, *inputs, **attributes):
    return {"name": name, "op": op, "input": list(inputs), "attr": {"T": FLOAT, **attributes}}


def fused(op, steps, *inputs, **attributes):
    window = {
        "strides": {"list": {"i": ["1"] * 4}},
        "padding": {"s": list(b"SAME")},
        "num_args": {"i": len(inputs) - 1},
    }
    return node("y", op, "x", *inputs, fused_ops={"list": {"s": list(map(text, steps))}}, **window, **attributes)


def written(folder, *nodes, pack=bytes):
    shape = {"shape": {"dim": [{"size": str(size)} for size in (-1, 3, 3, 2)]}}
    given = [{"name": "x", "op": "Placeholder", "attr": {"dtype": FLOAT, "shape": shape}}]
    used = {name: array for name, array in WEIGHTS.items() if any(name in x["input"] for x in nodes)}
    given += [{"name": name, "op": "Const", "attr": {"dtype": FLOAT, "value": {"tensor": {}}}} for name in used]
    groups = [
        {"paths": [f"{name}.bin"], "weights": [{"name": name, "shape": x.shape, "dtype": "float32"}]}
        for name, x in used.items()
    ]
    signature = {"inputs": {"image": {"name": "x:0"}}, "outputs": {"result": {"name": "y:0"}}}
    model = {"modelTopology": {"node": [*given, *nodes]}, "weightsManifest": groups, "signature": signature}
    for name, array in used.items():
        (folder / f"{name}.bin").write_bytes(pack(array.tobytes()))
    (folder / "model.json").write_bytes(pack(json.dumps(model).encode()))
    return "convert", "--tfjs", folder / "model.json", "--output", folder / "model.onnx"


CONVOLVED = tf.nn.conv2d(X, WEIGHTS["kernel"], 1, "SAME").numpy() + WEIGHTS["bias"]
DEPTHWISE = tf.nn.depthwise_conv2d(X, WEIGHTS["thin"], [1] * 4, "SAME").numpy()
CASES = {
    "depthwise": (fused("FusedDepthwiseConv2dNative", ["BiasAdd"], "thin", "bias"), DEPTHWISE + WEIGHTS["bias"]),
    "without a bias": (fused("FusedDepthwiseConv2dNative", ["NoOp", "Relu"], "thin"), DEPTHWISE.clip(0)),
    "leaky": (
        fused("_FusedConv2D", ["BiasAdd", "LeakyRelu"], "kernel", "bias", leakyrelu_alpha={"f": 0.1}),
        np.maximum(CONVOLVED, CONVOLVED / 10),
    ),
    "with slopes": (
        fused("_FusedConv2D", ["BiasAdd", "Prelu"], "kernel", "bias", "slope"),
        np.maximum(CONVOLVED, CONVOLVED * WEIGHTS["slope"]),
    ),
    "slopes alone": (node("y", "Prelu", "x", "slope"), np.maximum(X, X * WEIGHTS["slope"])),
}


@pytest.mark.parametrize("name", CASES)
def test_a_fused_op(name, tmp_path):
    assert cli(*written(tmp_path, CASES[name][0]))[0] == 0
    model = onnx.load(str(tmp_path / "model.onnx"))
    np.testing.assert_allclose(run(model, {"image": X})[0], CASES[name][1], atol=1e-5)
    assert (model.graph.output[0].name, operators(model)["PRelu"]) == ("result", "slopes" in name)


def test_an_attribute_that_is_left_out_gets_its_default(tmp_path):
    nodes = node("shape", "Shape", "x"), node("top", "Max", "slope", "axis"), node("y", "Fill", "shape", "top")
    axis = node("axis", "Sub", "rank", "rank", T={"type": "DT_INT32"})
    assert cli(*written(tmp_path, node("rank", "Size", "slope"), axis, *nodes, pack=gzip.compress))[0] == 0
    np.testing.assert_array_equal(run(tmp_path / "model.onnx", [X])[0], np.full(X.shape, 0.5))


def test_it_is_tried_and_verified(tmp_path, monkeypatch):
    monkeypatch.delenv("TF2ONNX_FLOORDIV_TRIAL")
    command = written(tmp_path, CASES["leaky"][0])
    assert cli(*command, "--verify", "--trials", 4)[0] == 0
    assert verdict_of(tmp_path / "model.onnx").startswith("tried: it agrees")
    with planted("LeakyRelu", "dropped"):
        assert "values differ" in cli(*command)[2]


def test_a_bad_file(tmp_path):
    command = written(tmp_path, CASES["leaky"][0])
    for content, cause in ((b"\0", "not a whole TF.js graph model"), (None, "cannot read")):
        (tmp_path / "bias.bin").write_bytes(content) if content else (tmp_path / "bias.bin").unlink()
        code, _, err = cli(*command)
        assert_refused((code, "", err.splitlines()[-1]), cause)
