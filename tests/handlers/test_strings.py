"""Strings leave an export as they leave TensorFlow. These look like numbers, so a cast to floats fails silently."""

import numpy as np
import pytest
import tensorflow as tf
from child import run
from helpers import ORT_VERSION, export, in_tensorflow, operators
from sampling import sampled

from tf2onnx_floordiv import Error, disabled

TEXTS = np.array([f"0{number}.5{'0' * 20 * (number % 2)}" for number in range(24)], object).reshape(2, 3, 4)


def rewritten(s):
    rows = tf.TensorArray(s.dtype, 2).write(1, s[0]).write(0, s[1])
    return rows.read(1), rows.gather([1, 0, 1])


MOVES = {
    "rows": lambda s: (tf.gather(s, [1, 0, 1]), tf.gather(s, tf.shape(s)[0] - 1), tf.gather(s, [[0], [1]])),
    "inner rows": lambda s: (tf.gather(s, [2, 0], axis=1), tf.gather(s, 1, axis=-2)),
    "no rows": lambda s: [tf.gather(s, tf.range(tf.shape(s)[0] - 2), axis=axis) for axis in (0, 1)],
    "rows by batch": lambda s: tf.gather(s, [[2], [0]], batch_dims=1),
    "repeated": lambda s: tf.repeat(s, [2, 1], 0),
    "masked": lambda s: tf.boolean_mask(s, s[:, 0, 0] != "0"),
    "sliced": lambda s: (s[1], s[:, -1], s[1, ..., -9::-1], s[-2::-1, 1], s[..., None, 1, :, :]),
    "padded": lambda s: (tf.pad(s, [[1, 0], [0, 0], [0, 2]]), tf.pad(s[:, :0], [[0, 1]] * 3, constant_values="a")),
    "in a branch": lambda s: tf.cond(s[0, 0, 0] == "", lambda: s, lambda: tf.gather(s, [1, 0])),
    "in a loop": lambda s: tf.map_fn(lambda row: row[::-1], s),
    "in an array": rewritten,
    "stitched": lambda s: tf.dynamic_stitch([[1, 0]], [s]),
    "partitioned": lambda s: tf.dynamic_partition(s, [1, 0], 2),
    "turned": lambda s: (tf.reverse(s, [0]), tf.reverse(s, [1, 2]), tf.roll(s, 1, 1), *tf.unstack(s, 3, 1)),
    "chosen": lambda s: (tf.where(s[..., :1] == "00.5", s, s[::-1]), tf.compat.v1.where([True, False], s, s[::-1])),
}


def as_bytes(arrays):
    return [np.asarray(x, object).astype(bytes).tolist() for x in arrays]


@pytest.mark.parametrize("opset", sampled([12, 15, 18], 15))
@pytest.mark.parametrize("name", MOVES)
def test_they_are_moved_whole(name, opset):
    if {"in a loop": (1, 18), "in an array": (1, 14), "repeated": (1, 14)}.get(name, ()) >= ORT_VERSION:
        pytest.skip("a stated limit of this runtime")
    model = export(MOVES[name], TEXTS, opset=opset)
    assert as_bytes(run(model, [TEXTS])) == as_bytes(in_tensorflow(tf.function(MOVES[name]), TEXTS))


def test_stock_loses_them_and_skipping_gives_stock():
    with disabled("GatherV2"):
        skipped = export(MOVES["rows"], TEXTS)
    assert operators(skipped) == operators(export(MOVES["rows"], TEXTS, stock=True))
    assert as_bytes(run(skipped, [TEXTS])) != as_bytes(in_tensorflow(MOVES["rows"], TEXTS))


def test_a_vocabulary_keeps_its_one_gather():
    assert operators(export(lambda ids: tf.gather(["a", "b"], ids), np.int32([[1]]), opset=9)) == {"Gather": 1}


def test_only_ascii_changes_its_case():
    def function(s):
        return tf.strings.lower(s), tf.strings.upper(s)

    texts = np.array([["Émile Zola", ""], ["straße", "A-z ♠"]], object)
    actual = run(export(function, texts), [texts])
    assert [np.char.encode(x.astype(str)).tolist() for x in actual] == as_bytes(in_tensorflow(function, texts))


def test_integers_are_written_out():
    numbers = np.int64([0, -7, 2**63 - 1])
    assert as_bytes(run(export(lambda a: tf.as_string(a), numbers), [numbers])) == as_bytes(
        [tf.as_string(numbers).numpy()]
    )


@pytest.mark.parametrize(
    ("op", "function", "example", "opset"),
    [
        ("AsString", lambda x: tf.as_string(x), np.float32([1]), 15),
        ("AsString", lambda x: tf.as_string(x > 0), np.float32([1]), 15),
        ("AsString", lambda a: tf.as_string(a, width=4, fill="0"), np.int32([1]), 15),
        ("MirrorPad", lambda s: tf.pad(s, [[1, 0]] * 3, "REFLECT"), TEXTS, 15),
        ("DenseToDenseSetOperation", lambda s: tf.sets.union(s, s).values, TEXTS[0], 15),
        ("GatherV2", lambda s: tf.gather(s, [1]), TEXTS, 10),
    ],
)
def test_what_would_come_out_differently_is_refused(op, function, example, opset):
    with pytest.raises(Error, match=f"{op} at "):
        export(function, example, opset=opset)
