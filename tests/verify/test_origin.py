import json
import re

import numpy as np
import onnx
import pytest
import tensorflow as tf
from cases import ROWS
from deep import WIDTH, around, layers, vision
from helpers import FLOOR_IS_BROKEN, SAVED, cli, export, golden_export, ints, unnamed
from sampling import sampled

from tf2onnx_floordiv import Error, disabled, verify
from tf2onnx_floordiv._graph.defaults import index_of
from tf2onnx_floordiv._graph.index import foreign_operators

HIDDEN = tf.TensorSpec([None, WIDTH])
VECTOR = tf.TensorSpec([None], tf.int32)
IMAGE = tf.TensorSpec([None, None, None, 4])


def difference(function, *specs, model=None, **options):
    model = model or export(function, *specs, stock=True)
    return verify(tf.function(function, autograph=False), model, **options).difference


@pytest.mark.slow
def test_a_length_that_feeds_a_mask():
    def encoder(x, lengths):
        x = layers(x, "before")
        with tf.name_scope("encoder"):
            frames = -(-lengths // 2)
        return layers(x * tf.sequence_mask(frames, WIDTH, tf.float32), "after")

    found = difference(encoder, HIDDEN, VECTOR, inputs={"a": np.ones((1, WIDTH)), "b": [5]})
    assert str(found.origin).splitlines() == [
        "origin: FloorDiv 'encoder/floordiv': for the operands (-5, 2), TensorFlow gives -3 and ONNX Runtime gives -2",
        "cure: export with the plugin",
    ]
    assert difference(encoder, HIDDEN, VECTOR).origin.node == "encoder/floordiv"


def test_the_remainder_of_an_id():
    origin = difference(around(lambda ids: tf.gather(tf.range(9.0), ids % 7)), HIDDEN, VECTOR).origin
    assert (origin.op, origin.node, origin.exact) == ("FloorMod", "middle/mod", True)
    assert origin.tensorflow == origin.inputs[0] % 7 == origin.onnx + 7


# Where stock's fault, or TensorFlow's op, needs a size that is not made up.
SHAPES = {
    "bicubic": [(1, 1, 2, 1)],
    "saturation": [(None, None, 3)],
    "nearest": [(None, None, 14, 1)],
    "crop": [(None, 2, 2, 1), (None, 4)],
}


@pytest.mark.parametrize("place", sampled(["alone", "in a network"], "alone"))
@pytest.mark.parametrize("row", sampled(ROWS, *list(ROWS)[::5]))
@pytest.mark.slow
def test_each_operation_is_found_unaided_and_named(row, place):
    op, function, inputs, _ = ROWS[row]
    if FLOOR_IS_BROKEN and row == "half floordiv":
        pytest.skip("verify first finds the runtime's own Floor wrong")
    network, specs = (lambda *x: function(*x), inputs) if place == "alone" else (around(function), [HIDDEN, *inputs])
    shapes = dict(zip("abc"[len(specs) - len(inputs) :], SHAPES.get(row, ())))
    stock = export(network, *specs, stock=True)
    if foreign := foreign_operators(index_of(stock)):
        with pytest.raises(Error, match=f"does not load: ONNX has no operator {foreign[0]}"):
            difference(network, model=stock)
        if place != "alone":
            return  # there is no origin to find
    else:
        found = difference(network, model=stock, shapes=shapes)
        assert found.origin, found
        assert (found.origin.op, found.origin.cure) == (op, "export with the plugin")
    # Among huge values, TensorFlow turns a red grey: see docs/operations.md.
    ranges = dict.fromkeys(shapes, (0, 255)) if row == "saturation" else None
    ours = export(network, *specs)
    assert difference(network, model=ours, shapes=shapes, ranges=ranges) is None


@pytest.mark.parametrize(
    ("function", "spec", "op"),
    [
        (lambda x: tf.where(tf.not_equal(x, 0), 1 / x, 0.0), tf.TensorSpec([None]), "SelectV2"),
        (lambda x: x % 60.0, tf.TensorSpec([1]), "FloorMod"),
        (lambda t: t > 1234567890, tf.TensorSpec([None], tf.int64), "Greater"),
        (lambda x: tf.argsort(x), tf.TensorSpec([None], tf.float64), "TopKV2"),
    ],
)
@pytest.mark.slow
def test_faults_that_only_some_values_reach(function, spec, op):
    assert difference(function, spec).origin.op == op


@pytest.mark.parametrize("seed", range(3))
def test_a_range_whose_three_operands_are_fed(seed):
    assert difference(lambda *x: tf.range(*x), *[tf.TensorSpec([])] * 3, seed=seed).origin.op == "Range"


SWAPS = {"Relu": "Tanh", "Sigmoid": "Tanh", "Tanh": "Sigmoid", "Add": "Sub", "Mul": "Add", "Sqrt": "Abs"}
SWAPS |= {"MaxPool": "AveragePool", "Softmax": "LogSoftmax", "Reciprocal": "Neg"}
SWAPS |= {"GlobalAveragePool": "GlobalMaxPool"}


@pytest.mark.slow
def test_any_one_node_that_is_swapped_is_named():
    original, function = export(vision, IMAGE), tf.function(vision, autograph=False)
    image = np.random.default_rng(0).normal(size=(2, 4, 4, 4))
    assert verify(function, original, trials=10)
    by_kind = {
        (node.op_type, node.name.startswith("block_1")): i
        for i, node in enumerate(original.graph.node)
        if node.op_type in SWAPS
    }
    assert {op_type for op_type, _ in by_kind} == set(SWAPS)
    for position in by_kind.values():
        model = onnx.ModelProto.FromString(original.SerializeToString())
        node = model.graph.node[position]
        node.op_type = SWAPS[node.op_type]
        origin = verify(function, model, inputs={"a": image}).difference.origin
        assert origin.node == re.sub(r"(_raw_output_)?__\d+$", "", node.name)
        assert origin.cure is None


def test_a_changed_weight_names_its_convolution():
    model = export(vision, IMAGE)
    convolution = [node for node in model.graph.node if node.op_type == "Conv"][2]
    (kernel,) = (tensor for tensor in model.graph.initializer if tensor.name == convolution.input[1])
    kernel.raw_data = (-onnx.numpy_helper.to_array(kernel)).tobytes()
    assert difference(vision, model=model).origin.node.startswith("block_2/")


def test_operations_that_lost_their_names_are_found_by_value():
    def function(a):
        return (a * 3 + 1) // 4 * 5 - a

    model = unnamed(export(function, VECTOR, stock=True))
    assert difference(function, model=model, inputs={"a": [-9, 5, -2]}).origin.op == "FloorDiv"


def test_a_fault_inside_a_loop_lies_at_or_before_it():
    def function(a):
        return tf.while_loop(lambda i, a: i < tf.size(a), lambda i, a: (i + 1, a // 2), (0, a + 1))[1] * 3

    origin = difference(function, VECTOR).origin
    assert (origin.op, origin.exact, origin.cure) == ("StatelessWhile", False, None)
    assert "at or before" in str(origin)


@pytest.mark.slow
def test_where_the_runtime_fails_or_dies():
    def padded(x):
        return tf.reshape(tf.pad(x, [[0, -tf.size(x) // 8 * -8 - tf.size(x)]]), [-(-tf.size(x) // 8), 8]) + 1

    def grouped(x):
        return tf.reshape(tf.concat([x, [0.0]], 0), [-(-tf.size(x) // 2), 2]) + 1

    assert difference(padded, tf.TensorSpec([None])).origin.op == "FloorDiv"
    failed = difference(grouped, tf.TensorSpec([None]), inputs={"a": [1, 2, 3]})
    assert (failed.output, failed.origin.op) == (None, "FloorDiv")
    crashed = difference(lambda a, b: a // b + 1, VECTOR, VECTOR, inputs={"a": ints(-(2**31)), "b": ints(-1)})
    assert (crashed.origin.op, crashed.origin.onnx) == ("FloorDiv", None)


def test_the_optimizer_is_named_as_the_suspect():
    found = difference(lambda n: 1 % n, VECTOR, inputs={"a": [2, 5]})
    assert found.origin is None
    assert "optimizer is the suspect" in found.origin_reason


@pytest.mark.slow
def test_noise_that_grows_is_no_origin():
    def chaotic(ids):
        x = tf.gather(tf.sin(tf.range(99.0)), ids)
        for _ in range(40):
            x = tf.sin(tf.tanh(x) * 9)
        return x

    found = difference(chaotic, VECTOR, inputs={"a": np.arange(99)})
    assert found.origin is None
    assert "rounding noise" in found.origin_reason


def test_a_saved_model_with_a_lookup_table(tmp_path):
    module = tf.Module()
    module.table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], np.int64([-7, 7])), 0)
    serve = tf.function(lambda word: module.table.lookup(word) // 2, [tf.TensorSpec([None], tf.string, "word")])
    tf.saved_model.save(module, str(tmp_path), serve)
    with disabled():
        assert cli("convert", "--saved-model", tmp_path, "--output", tmp_path / "model.onnx")[0] == 0
    assert verify(tmp_path, tmp_path / "model.onnx", inputs={"word": ["b", "a"]}).difference.origin.inputs == (-7, 2)


def test_the_json_has_the_origin():
    _, out, _ = cli("verify", "--saved-model", SAVED / "guarded_sqrt", golden_export("guarded_sqrt", True), "--json")
    origin = json.loads(out)["difference"]["origin"]
    assert (origin["op"], origin["onnx"], origin["exact"]) == ("SelectV2", "nan", True)
