"""Writes the golden SavedModels, each with its inputs and TensorFlow's answers in cases.json.

Run it on the oldest supported TensorFlow, whose files every later one loads: `nox -s golden [-- NAME...]`.
"""

from __future__ import annotations

import json
import shutil
import sys
from pathlib import Path
from typing import Any, Callable

import numpy as np
import tensorflow as tf

HERE = Path(__file__).parent
Function = Callable[..., Any]
MODELS: dict[str, tuple[Function, list[tf.TensorSpec], list[list[Any]], dict[str, Any]]] = {}


def golden(
    specs: list[tf.TensorSpec], cases: list[list[Any]], wrong_on_stock: bool, **facts: bool
) -> Callable[[Function], None]:
    facts = {"wrong_on_stock": wrong_on_stock, **facts}
    return lambda function: MODELS.update({function.__name__: (function, specs, cases, facts)})


def ints(*shape: int | None) -> tf.TensorSpec:
    return tf.TensorSpec(shape, tf.int32)


def floats(*shape: int | None) -> tf.TensorSpec:
    return tf.TensorSpec(shape, tf.float32)


def ramp(*shape: int) -> list[Any]:
    return (np.arange(np.prod(shape)).reshape(shape) % 11 / 4 - 1).tolist()


@golden([ints(None), ints()], [[[3, 7, 10], 3], [[-3, -7, 0, 9], -4]], wrong_on_stock=True)
def ceildiv(a: tf.Tensor, b: tf.Tensor) -> Any:
    return -tf.math.floordiv(-a, b)


@golden([floats(None, None, 2), ints(None)], [[ramp(3, 17, 2), [17, 10, 3]]], wrong_on_stock=True)
def conv_lengths(features: tf.Tensor, lengths: tf.Tensor) -> Any:
    for _ in range(2):
        features = tf.nn.conv1d(features, ramp(3, 2, 2), stride=2, padding="SAME")
        lengths = -(-lengths // 2)
    mask = tf.sequence_mask(lengths, tf.shape(features)[1])
    return {"frames": features * tf.cast(mask, tf.float32)[..., None], "frame_counts": lengths, "mask": mask}


@golden([floats(None)], [[ramp(10)], [ramp(12)]], wrong_on_stock=True)
def frame_pad_end(samples: tf.Tensor) -> Any:
    return tf.signal.frame(samples, 4, 3, pad_end=True)


@golden([floats(None)], [[ramp(11)], [ramp(16)]], wrong_on_stock=True)
def pad_to_multiple(x: tf.Tensor) -> Any:
    return tf.pad(x, [[0, -tf.shape(x)[0] % 8]])


@golden([tf.TensorSpec([None], tf.int64)], [[[-(2**62) - 12345, 2**63 - 1, -(2**63), 7]]], wrong_on_stock=True)
def hash_buckets(hashes: tf.Tensor) -> Any:
    return hashes % 1000003


@golden([ints(None), ints()], [[[-1001, 1001, -8], 3]], wrong_on_stock=True)
def loop_with_cond(x: tf.Tensor, n: tf.Tensor) -> Any:
    def step(i: tf.Tensor, value: tf.Tensor) -> Any:
        return i + 1, tf.cond(i % 2 == 0, lambda: value // n - 40, lambda: value % 17 - value)

    return tf.while_loop(lambda i, _: i < 4, step, (0, x))[1]


@golden([ints(), ints(None, None)], [[-7, [[2, -2, 9], [-9, 7, -1]]], [5, [[-3]]]], wrong_on_stock=True)
def broadcast(scalar: tf.Tensor, tensor: tf.Tensor) -> Any:
    other = -tensor  # so that no two outputs share a Div, which would leave a stock export ambiguous to repair
    return {
        "scalar_div_tensor": scalar // tensor,
        "tensor_div_scalar": tensor // scalar,
        "scalar_mod_tensor": scalar % other,
        "tensor_mod_scalar": other % scalar,
    }


@golden([floats(None)], [[ramp(12)]], wrong_on_stock=False)
def reshape_by_size(x: tf.Tensor) -> Any:
    return tf.reshape(x, [tf.shape(x)[0] // 4, 4])


@golden([floats(None, None)], [[ramp(3, 6)]], wrong_on_stock=False)
def sine_position_embedding(x: tf.Tensor) -> Any:
    length, width = tf.shape(x)[0], tf.shape(x)[1]
    exponent = tf.cast(2 * (tf.range(width) // 2), tf.float32) / tf.cast(width, tf.float32)
    angles = tf.cast(tf.range(length), tf.float32)[:, None] / 10000.0**exponent
    return x + tf.where(tf.range(width) % 2 == 0, tf.sin(angles), tf.cos(angles))


@golden([ints(None), ints(None)], [[[9, -9, 9, -9], [4, 4, -4, -4]]], wrong_on_stock=False)
def true_division(a: tf.Tensor, b: tf.Tensor) -> Any:
    return a / b


@golden([ints(None), ints(None)], [[[9, -9, 9, -9], [4, 4, -4, -4]]], wrong_on_stock=False)
def truncatediv(a: tf.Tensor, b: tf.Tensor) -> Any:
    return tf.truncatediv(a, b)


@golden([floats(None)], [[[-2.25, -0.5, 0.0, 0.75, 3.5]]], wrong_on_stock=False)
def float_model(x: tf.Tensor) -> Any:
    return {"gelu": tf.nn.gelu(x), "quotient": x // 0.5, "remainder": x % 0.5}


@golden([floats(None)], [[[-1.0, 4.0, 0.0, 2.25]]], wrong_on_stock=True, by_division=False)
def guarded_sqrt(x: tf.Tensor) -> Any:
    return tf.where(x > 0, tf.sqrt(x), 0.0)


@golden(
    [tf.TensorSpec([None], tf.int64), tf.TensorSpec([], tf.int64)],
    [[[1700000060, 1700000001, 1700000030], 1700000010]],
    wrong_on_stock=True,
    by_division=False,
)
def timestamp_ranking(times: tf.Tensor, since: tf.Tensor) -> Any:
    return {"newest_first": tf.argsort(times, direction="DESCENDING"), "is_fresh": times > since}


@golden([floats(None, 3), ints(None)], [[ramp(3, 3), [2, -1, 0]]], wrong_on_stock=True, by_division=False)
def padded_labels(logits: tf.Tensor, labels: tf.Tensor) -> Any:
    return -tf.reduce_sum(tf.one_hot(labels, 3) * tf.nn.log_softmax(logits), -1)


@golden([floats(None)], [[[-1.0, 7.0, 123456.0, 1.7e9]]], wrong_on_stock=True, by_division=False)
def phase_wrap(phase: tf.Tensor) -> Any:
    return phase % (2 * np.pi)


def subsampled(features: tf.Tensor, lengths: tf.Tensor, divide: Function) -> Any:
    """A strided convolution and then a pool, with their lengths computed as RETURNN computes them."""
    features = tf.nn.conv1d(features, ramp(3, 2, 2), stride=2, padding="SAME")
    features = tf.nn.max_pool1d(features, 3, 3, "SAME")
    return {"frames": features, "frame_counts": -divide(divide(-lengths, 2), 3)}


@golden([floats(None, None, 2), ints(None)], [[ramp(3, 18, 2), [18, 12, 7]]], wrong_on_stock=True)
def workaround_lengths(features: tf.Tensor, lengths: tf.Tensor) -> Any:
    # The remainder's `!= 0` is True in a TensorFlow 1 graph, which leaves a 1.
    return subsampled(features, lengths, lambda a, b: tf.where(a * b >= 0, a // b, -abs(a) // abs(b) - 1))


# Where TensorFlow is not the specification: what a model stands for, which gives its stored answers.
MEANT = {"workaround_lengths": lambda features, lengths: subsampled(features, lengths, tf.math.floordiv)}


def as_lists(tensors: dict[str, tf.Tensor]) -> dict[str, Any]:
    return {name: tensor.numpy().tolist() for name, tensor in sorted(tensors.items())}


def write(name: str) -> None:
    function, specs, cases, facts = MODELS[name]
    module = tf.Module()
    module.__call__ = tf.function(function, input_signature=specs)
    shutil.rmtree(HERE / name, ignore_errors=True)
    tf.saved_model.save(module, str(HERE / name), signatures=module.__call__)
    loaded = tf.saved_model.load(str(HERE / name))
    records = []
    for case in cases:
        inputs = {n: tf.constant(v, spec.dtype) for n, v, spec in zip(function.__code__.co_varnames, case, specs)}
        outputs = MEANT.get(name, loaded.signatures["serving_default"])(**inputs)
        records.append({"inputs": as_lists(inputs), "outputs": as_lists(outputs)})
    facts = facts | {"has_workaround": True} if name in MEANT else facts
    (HERE / name / "cases.json").write_text(json.dumps({**facts, "cases": records}) + "\n")


if __name__ == "__main__":
    for model_name in sys.argv[1:] or MODELS:
        write(model_name)
