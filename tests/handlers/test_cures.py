"""Following the cure that a refusal prints gives a right model."""

import re

import numpy as np
import pytest
import tensorflow as tf
from helpers import export

from tf2onnx_floordiv import Error, verify

f32, S = np.float32, tf.TensorSpec
X, OPEN, CUBE = S([None]), S([None]), S([2, 3, 4])
TEXTS, IMAGE = S([3], tf.string), S([1, None, None, 1])
BOXES = f32([[0, 0, 1, 1], [0, 0, 1, 0.7]])
TOTAL, MATRIX = tf.Variable(0.0), f32([[4, 1], [1, 3]])


def places(padding):
    return lambda x: tf.nn.max_pool_with_argmax(x, 1, 3, padding, include_batch_in_index=True)[1]


def suppressed(sigma):
    return lambda x: tf.image.non_max_suppression_with_scores(BOXES, x, 2, 0.3, soft_nms_sigma=sigma)


def common(x):
    return tf.sets.intersection(x[None], x[None, :2]).values


# The words of the cure, the refused function and its input, and then the cured ones.
CURES = [
    (
        "transpose the batch and the time to the front",
        lambda x: tf.reverse_sequence(x, [1, 3], 2),
        CUBE,
        lambda x: tf.transpose(tf.reverse_sequence(tf.transpose(x, [0, 2, 1]), [1, 3], 1), [0, 2, 1]),
        CUBE,
    ),
    ("fix the height and the width", places("SAME"), IMAGE, places("SAME"), S([1, 7, 4, 1])),
    ("use VALID padding", places("SAME"), IMAGE, places("VALID"), IMAGE),
    (
        "use VALID padding",
        lambda x: tf.nn.avg_pool3d(x, 1, 4, "SAME"),
        S([1, 4, 4, 4, 1]),
        lambda x: tf.nn.avg_pool3d(x, 1, 4, "VALID"),
        S([1, 4, 4, 4, 1]),
    ),
    ("set soft_nms_sigma to 0", suppressed(0.5), S([2]), suppressed(0.0), S([2])),
    (
        "join slices with tf.concat",
        lambda s: tf.pad(s, [[1, 0]], "REFLECT"),
        TEXTS,
        lambda s: tf.concat([s[1:2], s], 0),
        TEXTS,
    ),
    ("look up their ids first", common, TEXTS, common, S([3], tf.int64)),
    ("cast to an integer first", tf.as_string, X, lambda x: tf.as_string(tf.cast(x, tf.int32)), S([3], tf.int8)),
    (
        "make the result a constant",
        lambda x: x @ tf.linalg.cholesky(MATRIX + 0 * x[0, 0]),
        S([1, 2]),
        lambda x: x @ np.linalg.cholesky(MATRIX),
        S([1, 2]),
    ),
    (
        "draw with tf.random.normal",
        lambda x: tf.random.stateless_normal(tf.shape(x), [1, 2]),
        X,
        lambda x: tf.random.normal(tf.shape(x)),
        X,
    ),
    (
        "the real and the imaginary part",
        lambda x: tf.complex(x, x) * 2j,
        X,
        lambda x: [part(tf.complex(x, x) * 2j) for part in (tf.math.real, tf.math.imag)],
        X,
    ),
    ("constant parameters", lambda x: tf.reverse(x, [tf.rank(tf.squeeze(x)) - 1]), X, lambda x: tf.reverse(x, [0]), X),
    (
        "other ops or types",
        lambda x: tf.nn.conv1d(x, np.ones((1, 4, 1), np.int32), 1, "SAME"),
        S([2, 3, 4], tf.int32),
        lambda x: tf.nn.conv1d(x, np.ones((1, 4, 1), f32), 1, "SAME"),
        CUBE,
    ),
    ("give the model's inputs a shape", lambda x: tf.roll(x, 1, -1), S(None), lambda x: tf.roll(x, 1, -1), X),
    ("the state", lambda x: TOTAL.assign_add(x), S([]), lambda x: x[0] + x[1], S([2])),
]


@pytest.mark.parametrize(("words", "refused", "spec", "cured", "cured_spec"), CURES, ids=[row[0] for row in CURES])
def test_a_change_of_the_model(words, refused, spec, cured, cured_spec):
    with pytest.raises(Error, match=f"cure: .*{words}"):
        export(lambda x: refused(x), spec)
    function = tf.function(lambda x: cured(x), [cured_spec], autograph=False)
    assert verify(function, export(function, cured_spec), trials=6)


@pytest.mark.parametrize(
    ("function", "spec"),
    [
        (lambda x: tf.math.log1p(tf.abs(x)), X),
        (lambda x: tf.einsum("ijk,ilk->jl", x, x), CUBE),
        (lambda x: tf.gather(x, tf.argmax(x[..., 0, :2], 1), axis=1, batch_dims=1), CUBE),
        (lambda x: tf.abs(tf.signal.fft(tf.complex(x, x))), OPEN),
    ],
)
def test_a_later_opset(function, spec):
    with pytest.raises(Error, match="cure: export with --opset") as refusal:
        export(function, spec, opset=10 + (spec is OPEN))
    opset = max(map(int, re.findall(r"--opset (\d+)", str(refusal.value))))
    assert verify(tf.function(function, autograph=False), export(function, spec, opset=opset), trials=4)


def test_a_handler_of_ones_own():
    def as_copy(ctx, node, name, args):
        node.type = "Identity"

    function = tf.function(lambda x: tf.raw_ops.GuaranteeConst(input=x) + 1, [X], autograph=False)
    with pytest.raises(Error, match="give a handler in custom_op_handlers"):
        export(function, X)
    assert verify(function, export(function, X, custom_op_handlers={"GuaranteeConst": (as_copy, [])}), trials=4)


def test_a_text_of_an_integer_as_an_output():
    function = tf.function(lambda a: tf.as_string(a), [S([None], tf.int64)], autograph=False)
    assert verify(function, export(function, *function.input_signature), trials=4)
