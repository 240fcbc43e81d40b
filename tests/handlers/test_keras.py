"""What Keras 3's own export needs of the plugin."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from cases import f32
from child import run
from helpers import as_lists, assert_same, export, in_tensorflow, ints, python
from sampling import sampled

from tf2onnx_floordiv import verify

RANDOM = np.random.default_rng(0)
ORDINARY = [
    "gelu",
    "celu",
    "argmax",
    "argmin",
    "log1p",
    "linspace",
    "Normalization",
    "Discretization",
    "SimpleRNN",
    "LSTM",
]
ORDINARY += ["IntegerLookup with buckets", "MelSpectrogram", "Resizing bicubic", "Conv2DTranspose with output padding"]
ORDINARY += ["IntegerLookup to multi-hot"]


@pytest.mark.skipif(tf2onnx.__version__ < "1.17", reason="Keras 3 exports through tf2onnx 1.17")
@pytest.mark.parametrize("name", sampled(ORDINARY, *list(ORDINARY)[::3]))
def test_ordinary_keras_models_pass_a_strict_export(name, monkeypatch):
    import keras_sweep

    monkeypatch.setenv("TF2ONNX_FLOORDIV_STRICT", "1")
    make, choices = next(case[2:] for case in keras_sweep.cases() if case[1] == name)
    assert keras_sweep.verdicts(make, choices, [True]) == [keras_sweep.RIGHT]


def test_a_captured_tensor_is_a_constant():
    mean = tf.constant(np.arange(999, dtype=f32))
    assert len(export(lambda x: x - mean, f32([1]), stock=True).graph.input) == 2
    model = export(lambda x: x - mean, f32([1]))
    assert [value.name for value in model.graph.input] == ["a"]
    assert_same(run(model, [f32([1])]), [1 - mean.numpy()])


WORDS = np.array(["b", "é", "absent"], object)


@pytest.mark.parametrize(
    ("keys", "values", "default", "asked"),
    [
        (np.int64([2**40, -1]), np.int64([7, 8]), -1, np.int64([[-1, 5, 2**40]])),
        (ints(3, 4), ints(7, 8), 0, ints(4, 5)),
        (np.int64([3, 4]), f32([0.5, 2]), 9.0, np.int64([4, 5])),
        (WORDS[:2], np.int64([7, 8]), -1, WORDS),
        (WORDS[:2], ints(7, 8), -1, WORDS),
    ],
    ids=["int64", "int32", "to floats", "strings", "strings to int32"],
)
def test_a_captured_table(keys, values, default, asked):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)
    specs = [tf.TensorSpec([None] * asked.ndim, tf.constant(asked).dtype, "a")]
    function = tf.function(lambda x: table.lookup(x) * 2, specs)
    model, _ = tf2onnx.convert.from_function(function, specs)
    assert_same(run(model, [asked]), in_tensorflow(function, asked))  # and the function still works
    assert verify(function, model, inputs={"a": asked})


@pytest.mark.skipif(tf.__version__.startswith("2.12."), reason="a stated limit")
def test_one_function_with_a_table_on_four_threads():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([5, 1]), np.int64([1, 2])), 0)
    specs, asked = [tf.TensorSpec([None], tf.int64, "a")], np.int64([1, 5, 7])
    function = tf.function(lambda x: table.lookup(x) * 2, specs)
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda _: tf2onnx.convert.from_function(function, specs)[0], range(12)))
    assert [as_lists(run(model, [asked])) for model in models] == [[[4, 2, 0]]] * 12
    assert function(asked).numpy().tolist() == [4, 2, 0]


def test_a_lookup_has_the_shape_of_its_keys():
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([5, 1]), np.int64([1, 2])), 0)
    specs = [tf.TensorSpec([None, 2], tf.int64, "a")]
    model, _ = tf2onnx.convert.from_function(tf.function(lambda x: table.lookup(table.lookup(x)), specs), specs)
    assert [size.dim_value for size in model.graph.output[0].type.tensor_type.shape.dim] == [0, 2]


@pytest.mark.slow
def test_also_on_the_command_line(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(np.int64([5]), np.int64([1])), 0)
    lookup = tf.function(module.table.lookup).get_concrete_function(tf.TensorSpec([None, 2], tf.int64, "a"))
    tf.saved_model.save(module, str(tmp_path), lookup)
    flags = ["--saved-model", tmp_path, "--output", tmp_path / "m.onnx", "--extra_opset", "tf2onnx_floordiv:1"]
    assert python("-m", "tf2onnx.convert", *flags).returncode == 0
    assert len(onnx.load(tmp_path / "m.onnx").graph.output[0].type.tensor_type.shape.dim) == 2


@pytest.mark.parametrize("is_fixed", [True, False])
@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_transposed_convolutions(padding, is_fixed):
    x = f32(RANDOM.integers(9, size=(1, 3, 4, 2)))
    for size, stride in ((1, 2), (2, 5), (3, 2)):
        kernel = f32(RANDOM.integers(9, size=(size, size, 1, 2)))

        def function(x, kernel=kernel, size=size, stride=stride):
            """Each length that the forward convolution would take to the input's."""
            _, h, w, _ = x.shape if is_fixed else tf.unstack(tf.shape(x))
            least = 1 if padding == "SAME" else size
            shapes = ([1, (h - 1) * stride + least + extra, (w - 1) * stride + least, 1] for extra in range(stride))
            return [tf.nn.conv2d_transpose(x, kernel, shape, stride, padding) for shape in shapes]

        model = export(lambda x: function(x), tf.TensorSpec(x.shape if is_fixed else [1, None, None, 2]))
        assert_same(run(model, [x]), in_tensorflow(function, x))


@pytest.mark.slow
def test_a_one_channel_image_gets_no_extra_axis():
    x, spec = np.ones((1, 4, 5, 1), f32), tf.TensorSpec([None, None, None, 1])
    for _ in range(30):  # the slip depends on the order of a set
        assert run(export(lambda x: tf.nn.avg_pool(x, 3, 2, "SAME"), spec), [x])[0].shape == (1, 2, 3, 1)
