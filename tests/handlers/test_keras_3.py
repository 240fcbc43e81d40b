"""Keras 3's ways in: from_keras, and its own export."""

from collections import OrderedDict, namedtuple
from types import MappingProxyType

import keras
import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import run, run_each
from helpers import python

from tf2onnx_floordiv import Error, verify

pytestmark = pytest.mark.skipif(keras.__version__ < "3", reason="this stack has Keras 2")
layers = keras.layers
IMAGES = np.random.default_rng(0).uniform(size=(8, 4, 4, 3)).astype(np.float32)
SPEC = tf.TensorSpec([None, 4, 4, 3], name="images")


def stacked(*steps):
    return keras.Sequential([keras.Input(SPEC.shape[1:], name="images"), *steps])


def with_two_ends(pack):
    a, b = keras.Input(SPEC.shape[1:], name="b"), keras.Input([3], name="a")
    shared = layers.Dense(2, name="scores")
    return keras.Model(pack(a, b), [shared(a), layers.Dense(1, name="box")(b), shared(b)])


class Subclassed(keras.Model):
    def __init__(self):
        super().__init__()
        self.steps = layers.Normalization(mean=[1.0, 2, 3], variance=[1.0, 4, 9]), layers.RandomFlip()
        self.steps[0].build(SPEC.shape)

    def call(self, x, training=None):
        return {"plain": self.steps[0](x), "flipped": self.steps[1](x, training=training)}


def names(model):
    return [[value.name for value in values] for values in (model.graph.input, model.graph.output)]


def assert_predicts(model, exported, x, feeds=None):
    expected = keras.tree.flatten(model.predict(x, verbose=0))
    for got, wanted in zip(run(exported, feeds or [x]), expected, strict=True):
        assert got.dtype == wanted.dtype
        np.testing.assert_allclose(got, wanted, atol=2e-3 if got.dtype == np.float16 else 1e-5)


@pytest.mark.parametrize("signature", [None, [SPEC], (SPEC,)], ids=repr)
def test_from_keras_takes_a_sequential_model(signature, tmp_path):
    model = stacked(layers.Conv2D(2, 2), layers.BatchNormalization(), layers.Dropout(0.5, name="last"))
    exported, _ = tf2onnx.convert.from_keras(model, signature, 13, output_path=str(tmp_path / "model.onnx"))
    assert names(exported) == [["images"], ["last"]]
    assert onnx.load(tmp_path / "model.onnx").opset_import[0].version == 13
    assert_predicts(model, exported, IMAGES)
    assert verify(model, exported)


@pytest.mark.parametrize("pack", [lambda *x: list(x), lambda b, a: {"b": b, "a": a}], ids=["list", "dict"])
def test_several_inputs_and_outputs_keep_their_names_and_order(pack):
    model, feeds = with_two_ends(pack), {"b": IMAGES, "a": IMAGES[:, 0, 0]}
    exported, _ = tf2onnx.convert.from_keras(model)
    assert names(exported)[1] == ["scores", "box", "scores_1"]
    assert_predicts(model, exported, pack(*feeds.values()), feeds)


def test_an_output_gets_no_inputs_name():
    exported, _ = tf2onnx.convert.from_keras(stacked(layers.Dense(2, name="x")), [tf.TensorSpec(SPEC.shape, name="x")])
    assert names(exported) == [["x"], ["x_1"]]


def test_a_subclassed_model_needs_a_signature():
    model = Subclassed()
    with pytest.raises(Error, match="needs an input_signature"):
        tf2onnx.convert.from_keras(model)
    exported, _ = tf2onnx.convert.from_keras(model, input_signature=[SPEC])
    assert names(exported) == [["images"], ["plain", "flipped"]]  # in stock's order
    for got, wanted in zip(run(exported, [IMAGES]), model(IMAGES, training=False).values(), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_from_keras_keeps_its_options_and_its_refusals():
    model = stacked(layers.Conv2D(2, 2))
    model.output_names = ["output"]  # as scripts do, to get by without the plugin
    exported, _ = tf2onnx.convert.from_keras(model, inputs_as_nchw=["images"], optimizers={})
    assert names(exported)[1] == ["output"]
    assert_predicts(model, exported, IMAGES, [IMAGES.transpose(0, 3, 1, 2)])
    with pytest.raises(Error, match="Lgamma"):
        tf2onnx.convert.from_keras(stacked(layers.Lambda(tf.math.lgamma, output_shape=lambda shape: shape)))


@pytest.mark.slow
def test_from_keras_may_be_imported_before_the_plugin():
    script = "from tf2onnx.convert import from_keras; import keras, tf2onnx_floordiv"
    result = python("-c", f"{script}; from_keras(keras.Sequential([keras.Input([2]), keras.layers.Dense(1)]))")
    assert result.returncode == 0, result.stderr


def through_export(model, path):
    model(IMAGES)
    model.export(path / "model.onnx", format="onnx", verbose=False)
    return onnx.load(path / "model.onnx")


@pytest.mark.parametrize("way", [through_export, lambda model, _: tf2onnx.convert.from_keras(model)[0]])
def test_augmentation_is_off_as_in_predict(way, tmp_path):
    kin = layers.RandomFlip(), layers.RandomRotation(0.2), layers.RandomZoom(0.2), layers.RandomContrast(0.5)
    model = stacked(keras.Sequential(kin), layers.RandomCrop(3, 3), layers.GaussianNoise(1.0), layers.Dense(2))
    assert_predicts(model, way(model, tmp_path), IMAGES)


@pytest.mark.parametrize(
    "sample",
    [
        lambda x: layers.Dropout(0.5)(x, training=True),
        lambda x: layers.Lambda(lambda x: x + keras.random.normal([3]), output_shape=lambda shape: shape)(x),
    ],
)
def test_sampling_gives_fresh_noise(sample, tmp_path):
    x = keras.Input(SPEC.shape[1:])
    first, second = run_each(through_export(keras.Model(x, sample(x)), tmp_path), [[IMAGES]] * 2)
    assert not np.array_equal(first, second)


def test_upsampling_in_mixed_precision(tmp_path):
    model = stacked(*(layers.UpSampling2D(interpolation=x, dtype="mixed_float16") for x in ("bilinear", "nearest")))
    assert_predicts(model, through_export(model, tmp_path), IMAGES)


def named_outputs(model, *arrays):
    return dict(zip((output.name for output in model.graph.output), (x.item(0) for x in run(model, arrays))))


Found = namedtuple("Found", ["scores", "boxes"])
ONE, ROW = np.ones((1, 1), np.float32), tf.TensorSpec([None, 1])
NESTINGS = {
    "ordered": (lambda a, b, c: OrderedDict(scores=a, boxes=b), {"scores": 1, "boxes": 2}),
    "plain": (lambda a, b, c: {"scores": a, "boxes": b}, {"scores": 1, "boxes": 2}),
    "read-only": (lambda a, b, c: MappingProxyType({"scores": a, "boxes": b}), {"scores": 1, "boxes": 2}),
    "tuple": (lambda a, b, c: Found(a, b), {"scores": 1, "boxes": 2}),
    "nested": (lambda a, b, c: {"logits": a, "hidden": [b, c]}, {"logits": 1, "hidden_0": 2, "hidden_1": 3}),
    "with a None": (lambda a, b, c: {"logits": a, "cache": None, "loss": c}, {"logits": 1, "loss": 3}),
}


@pytest.mark.parametrize("name", NESTINGS)
def test_each_output_of_a_subclass_carries_its_key(name):
    nest, expected = NESTINGS[name]

    class Nested(keras.Model):
        def call(self, x):
            return nest(x * 1, x * 2, x * 3)

    assert named_outputs(tf2onnx.convert.from_keras(Nested(), [ROW])[0], ONE) == expected


@pytest.mark.parametrize("name", ["ordered", "plain", "nested", "with a None"])
def test_each_output_of_a_function_carries_its_key(name):
    nest, expected = NESTINGS[name]
    model, _ = tf2onnx.convert.from_function(tf.function(lambda x: nest(x * 1, x * 2, x * 3)), [ROW])
    assert named_outputs(model, ONE) == expected


@pytest.mark.parametrize("name", ["ordered", "plain", "nested"])
def test_each_output_of_a_functional_model_carries_its_own_name(name):
    x, (nest, by_key) = keras.Input([1]), NESTINGS[name]
    results = (layers.Rescaling(factor, name=f"times_{factor}")(x) for factor in (1, 2, 3))
    found = named_outputs(tf2onnx.convert.from_keras(keras.Model(x, nest(*results)))[0], ONE)
    assert found in (by_key, {f"times_{factor}": factor for factor in by_key.values()})


class OfTwo(keras.Model):
    def __init__(self):
        super().__init__()
        self.flip = layers.RandomFlip()

    def call(self, a, b, training=None):
        return self.flip(a) - b if training is False else a * 0


def test_a_call_of_several_arguments_is_exported_as_predict_calls_it(tmp_path):
    model, specs = OfTwo(), [SPEC, tf.TensorSpec(SPEC.shape, name="other")]
    model(IMAGES, IMAGES)
    model.export(tmp_path / "m.onnx", "onnx", verbose=False, input_signature=specs)
    for exported in (tmp_path / "m.onnx", tf2onnx.convert.from_keras(model, specs)[0]):
        np.testing.assert_array_equal(run(exported, [IMAGES, IMAGES * 2])[0], -IMAGES)


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_an_rnn_is_exported_alike_beside_a_gpu(kind, monkeypatch, tmp_path):
    from keras.src.backend.tensorflow import rnn

    def build(**options):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.Input([4, 3]), getattr(layers, kind)(2, **options)])
        return model, tf.function(lambda x: model(x), [tf.TensorSpec([None, 4, 3])])

    (model, function), steps = build(), IMAGES[0]
    expected = model(steps).numpy()
    monkeypatch.setattr(rnn, "_is_gpu_available", lambda: True)
    traced = function.get_concrete_function()
    assert "CudnnRNNV3" in str(traced.graph.as_graph_def())
    model.export(tmp_path / "m.onnx", "onnx", verbose=False)
    by_function = tf2onnx.convert.from_function(function, function.input_signature)[0]
    for exported in (onnx.load(tmp_path / "m.onnx"), tf2onnx.convert.from_keras(model)[0], by_function):
        assert kind in {node.op_type for node in exported.graph.node}
        np.testing.assert_allclose(run(exported, [steps])[0], expected, atol=1e-6)
    assert rnn._is_gpu_available()
    with pytest.raises(Error, match="use_cudnn=False"):
        tf2onnx.convert.from_function(tf.function(lambda x: traced(x)), function.input_signature)
    _, plain = build(use_cudnn=False)
    cured = plain.get_concrete_function()
    exported = tf2onnx.convert.from_function(tf.function(lambda x: cured(x)), function.input_signature)[0]
    np.testing.assert_allclose(run(exported, [steps])[0], expected, atol=1e-6)
