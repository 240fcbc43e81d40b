"""An export is refused where it is known to be wrong, with the node, a cure, and the way through."""

import re

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from helpers import cli, export, frozen, ints, operators, python

from tf2onnx_floordiv import Error, disabled

f32 = np.float32
X, BOXES = f32([1, 2]), f32([[0, 0, 1, 1], [0, 0, 1, 0.7]])
COUNTER = tf.Variable([1.0, 1.0])
TABLE = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)


def assigned(x):
    COUNTER.assign(x)
    return COUNTER * 2


def inserted(ids):
    TABLE.insert(ids, ids * 2)
    return TABLE.lookup(ids + 1)


def softly(boxes, scores):
    return tf.image.non_max_suppression_with_scores(boxes, scores, 2, 0.3, soft_nms_sigma=0.5)


def lying(ctx, node, name, args):
    node.type = "Shape"


def doubling(ctx, node, name, args):
    node.type = "Concat"
    node.set_attr("axis", 0)
    ctx.replace_inputs(node, node.input[:1] * 2)


def mistyped(ctx, node, name, args):
    node.type = "Not"


# The function, its inputs, the options of its export, and what the refusal says.
REFUSED = {
    "a left op": (lambda x: tf.math.lgamma(x, name="layer"), [X], {}, "Lgamma at 'layer': tf2onnx has no ONNX form"),
    "one in a branch": (lambda x: tf.cond(x[0] > 0, lambda: tf.math.lgamma(x), lambda: x), [X], {}, "Lgamma at"),
    "hashing": (
        lambda s: tf.strings.to_hash_bucket_fast(s, 9),
        [tf.TensorSpec([None], tf.string)],
        {},
        "hash outside the model",
    ),
    "a handler that raises": (lambda x, i: tf.reverse(x, i), [X, ints(0)], {}, "ReverseV2 at 'ReverseV2': its handler"),
    "an opset too low": (lambda x: tf.math.log1p(x), [X], {"opset": 10}, "cure: export with --opset 11"),
    "invalid types": (lambda x: tf.math.lgamma(x), [X], {"custom_op_handlers": {"Lgamma": (mistyped, [])}}, "invalid"),
    "another type": (lambda x: tf.math.lgamma(x), [X], {"custom_op_handlers": {"Lgamma": (lying, [])}}, "type int64"),
    "another size": (
        lambda x: x * x + 1,
        [tf.TensorSpec([3], tf.int32)],
        {"custom_op_handlers": {"AddV2": (doubling, [])}},
        "shape [6], and TensorFlow's is [3]",
    ),
    "a constant of the wrong type": (
        lambda i, x: tf.raw_ops.SparseToDense(sparse_indices=i, output_shape=[5], sparse_values=x, default_value=0.0),
        [ints([0], [2]), X],
        {},
        "SparseToDense at 'SparseToDense': its ONNX form is invalid",
    ),
    "an assigned variable": (assigned, [X], {}, "AssignVariableOp at"),
    "an inserted key": (inserted, [np.int64([1])], {}, "LookupTableInsertV2 at"),
    "soft suppression": (softly, [BOXES, X], {}, "soft_nms_sigma to 0"),
    "a far axis of time": (lambda x: tf.reverse_sequence(x, [1], 2), [np.ones((1, 1, 2), f32)], {}, "first two axes"),
    "an invalid shape": (
        lambda x, kernel: tf.nn.depthwise_conv2d(x, kernel, [1] * 4, "VALID"),
        [np.ones((1, 1, 1, 1), f32)] * 2,
        {},
        "DepthwiseConv2dNative at 'depthwise': its",
    ),
    "complex numbers": (lambda x: tf.cast(x, tf.complex64) * 2j, [X], {}, "the real and the imaginary part"),
    "words": (lambda s: tf.strings.split(s).flat_values, [tf.TensorSpec([None], tf.string)], {}, "feed the ids"),
    "a picture's file": (lambda s: tf.io.decode_png(s), [tf.TensorSpec([], tf.string)], {}, "feed its pixels"),
    "a factorization": (lambda x: tf.linalg.cholesky(x), [BOXES], {}, "NumPy"),
    "a complex one": (lambda x: abs(tf.linalg.eigvals(x)), [BOXES], {}, "NumPy"),
    "a draw from a seed": (lambda x: tf.random.stateless_normal(tf.shape(x), [1, 2]), [X], {}, "samples from a seed"),
    "a sparse 3D pool": (lambda x: tf.nn.avg_pool3d(x, 1, 4, "SAME"), [np.ones([1] * 5, f32)], {}, "VALID padding"),
    "four bits": (lambda x: tf.quantization.quantize_and_dequantize_v2(x, 0, 1, num_bits=4), [X], {}, "QuantizeAnd"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_and_the_printed_setting_lets_it_through(name, tmp_path, monkeypatch):
    function, inputs, options, words = REFUSED[name]
    with pytest.raises(Error) as refusal:
        export(function, *inputs, output_path=str(tmp_path / "model.onnx"), **options)
    assert words in str(refusal.value)
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv(*str(refusal.value).split()[-1].split("="))
    export(function, *inputs, output_path=str(tmp_path / "model.onnx"), **options)
    assert onnx.load(tmp_path / "model.onnx").graph.output


def test_one_error_lists_all_faults_and_equal_ones_stand_together():
    def function(x, boxes):
        for _ in range(5):
            x = tf.math.lgamma(x)
        return tf.math.digamma(x), softly(boxes, x)

    with disabled("SelectV2"), pytest.raises(Error) as refusal:
        export(function, X, BOXES)
    lines = str(refusal.value).splitlines()
    assert [line.split()[0] for line in lines[1:-1:2]] == ["Digamma", "Lgamma", "NonMaxSuppressionV5"]
    assert lines[3].startswith("  Lgamma at 'Lgamma', 'Lgamma_1', 'Lgamma_2' and 2 more:")
    assert lines[-1].endswith(" TF2ONNX_FLOORDIV_SKIP=Digamma,Lgamma,NonMaxSuppressionV5,SelectV2")


def test_a_stateful_rnn_is_refused_by_its_layer():
    layer = tf.keras.layers.GRU(2, stateful=True, name="memory")
    layer(np.ones((1, 2, 2), f32))
    with pytest.raises(Error, match=r"AssignVariableOp at '.*memory.*a file cannot keep"):
        export(lambda x: layer(x), tf.TensorSpec([1, 2, 2]))


def test_the_user_may_ask_for_an_op_to_stay():
    def function(x):
        return tf.math.lgamma(x)

    assert "Lgamma" in operators(export(function, X, custom_ops={"Lgamma": "com.example"}))
    assert "Lgamma" in operators(export(function, X, extra_opset=[onnx.helper.make_opsetid("com.example", 1)]))
    graph, names = frozen(function, tf.TensorSpec([None]))
    assert "Lgamma" in operators(tf2onnx.tfonnx.process_tf_graph(graph, True, **names).make_model(""))
    for convert in (
        lambda: tf2onnx.tfonnx.process_tf_graph(graph, **names).make_model(""),
        lambda: tf2onnx.convert.from_graph_def(graph.as_graph_def(), **names),
    ):
        with pytest.raises(Error, match="Lgamma at"):
            convert()


def test_the_reader_of_a_failed_node_is_not_blamed():
    with pytest.raises(Error, match=r"TF2ONNX_FLOORDIV_SKIP=ZerosLike$"):
        export(lambda s: tf.zeros_like(s), tf.TensorSpec([None], tf.string))


@pytest.mark.slow
def test_both_commands_keep_the_old_output(tmp_path):
    module, output = tf.Module(), tmp_path / "model.onnx"
    module.serve = tf.function(lambda x: tf.math.lgamma(x), [tf.TensorSpec([None])])
    tf.saved_model.save(module, str(tmp_path / "saved"), module.serve)
    flags = ["--saved-model", tmp_path / "saved", "--output", output]
    output.write_text("old")
    code, _, message = cli("convert", *flags)
    stock_command = python("-m", "tf2onnx.convert", *flags, TF2ONNX_FLOORDIV_STRICT="1")
    assert (code, stock_command.returncode, output.read_text()) == (2, 1, "old")
    assert all(re.search(r"error: the export is refused.*\n  Lgamma at", x) for x in (message, stock_command.stderr))
    assert "Traceback" not in stock_command.stderr
    assert cli("convert", *flags, "--continue_on_error")[0] == 0
    assert "Lgamma" in operators(onnx.load(output))


def test_a_model_with_its_weights_outside_is_checked_too():
    def function(x):
        return tf.math.lgamma(x @ np.ones((600, 600), f32))

    with pytest.raises(Error, match="Lgamma at 'Lgamma': its ONNX form is invalid"):
        export(function, tf.TensorSpec([None, 600]), large_model=True, custom_op_handlers={"Lgamma": (mistyped, [])})
