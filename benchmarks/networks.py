"""Networks with open sizes, and the divisions and other mended operations that such networks have.

Their weights are random.
"""

from __future__ import annotations

import numpy as np
import tensorflow as tf

WIDTH, HEADS, WINDOW = 96, 4, 7
_random = np.random.default_rng(0)


def weights(*shape: int) -> tf.Tensor:
    return tf.constant(np.random.normal(size=shape) / np.sqrt(np.prod(shape[:-1])), tf.float32)


def dense(x: tf.Tensor, inputs: int, outputs: int) -> tf.Tensor:
    return tf.matmul(x, weights(inputs, outputs))


def normalize(x: tf.Tensor) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    return (x - mean) * tf.math.rsqrt(variance + 1e-5)


def feed_forward(x: tf.Tensor) -> tf.Tensor:
    hidden = dense(normalize(x), WIDTH, 4 * WIDTH)
    return dense(hidden * tf.sigmoid(hidden), 4 * WIDTH, WIDTH)


def attention(x: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
    shape = [tf.shape(x)[0], tf.shape(x)[1], HEADS, WIDTH // HEADS]
    normal = normalize(x)
    q, k, v = (tf.transpose(tf.reshape(dense(normal, WIDTH, WIDTH), shape), [0, 2, 1, 3]) for _ in range(3))
    mixed = tf.nn.softmax(tf.matmul(q, k, transpose_b=True) / 5 + bias) @ v
    return dense(tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [*shape[:2], WIDTH]), WIDTH, WIDTH)


def conformer(x: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Two strided convolutions, padding to whole chunks, then four blocks with chunked attention."""
    np.random.seed(0)  # the same weights in every trace
    for channels in (80, WIDTH):
        x = tf.nn.relu(tf.nn.conv1d(x, weights(3, channels, WIDTH), 2, "SAME"))
        lengths = -(-lengths // 2)
    x = tf.pad(x, [[0, 0], [0, -tf.shape(x)[1] % 16], [0, 0]])
    chunk = tf.range(tf.shape(x)[1]) // 16
    visible = (chunk[:, None] >= chunk) & tf.sequence_mask(lengths, tf.shape(x)[1])[:, None, None]
    bias = (tf.cast(visible, tf.float32) - 1) * 1e4
    for _ in range(4):
        x += feed_forward(x) / 2
        x += attention(x, bias)
        gated = dense(normalize(x), WIDTH, WIDTH) * tf.sigmoid(dense(x, WIDTH, WIDTH))
        x += tf.nn.depthwise_conv2d(gated[:, None], weights(1, 15, WIDTH, 1), [1] * 4, "SAME")[:, 0]
        x = normalize(x + feed_forward(x) / 2)
    return x, lengths


def windowed_attention(image: tf.Tensor) -> tf.Tensor:
    """Pads to whole windows, attends within each, and crops again; twice."""
    np.random.seed(0)
    batch, height, width = (tf.shape(image)[axis] for axis in range(3))
    for _ in range(2):
        x = tf.pad(image, [[0, 0], [0, -height % WINDOW], [0, -width % WINDOW], [0, 0]])
        rows, columns = tf.shape(x)[1] // WINDOW, tf.shape(x)[2] // WINDOW
        x = tf.transpose(tf.reshape(x, [batch, rows, WINDOW, columns, WINDOW, WIDTH]), [0, 1, 3, 2, 4, 5])
        x = attention(tf.reshape(x, [-1, WINDOW**2, WIDTH]), weights(HEADS, WINDOW**2, WINDOW**2))
        x = tf.transpose(tf.reshape(x, [batch, rows, columns, WINDOW, WINDOW, WIDTH]), [0, 1, 3, 2, 4, 5])
        image += tf.reshape(x, [batch, rows * WINDOW, columns * WINDOW, WIDTH])[:, :height, :width]
        image += feed_forward(image)
    return image


def elu_layers(x: tf.Tensor) -> tf.Tensor:
    """Dense(256) and ELU(0.5), twice, as Keras writes them."""
    np.random.seed(0)
    for _ in range(2):
        x = dense(x, 256, 256) + weights(256)
        x = tf.where(x > 0, tf.nn.elu(x), 0.5 * tf.nn.elu(x))
    return x


def gated_layers(x: tf.Tensor) -> tf.Tensor:
    """Each layer picks from two others, by the sign of a third."""
    np.random.seed(0)
    for _ in range(2):
        x = tf.where(dense(x, 256, 256) > 0, dense(x, 256, 256), x)
    return x


def leaky_convolutions(x: tf.Tensor) -> tf.Tensor:
    np.random.seed(0)
    for channels in (3, 32, 32, 32):
        x = tf.nn.bias_add(tf.nn.conv2d(x, weights(3, 3, channels, 32), 1, "SAME"), weights(32))
        x = tf.where(x > 0, x, 0.1 * x)
    return x


def feature_pyramid(x: tf.Tensor) -> tf.Tensor:
    """Three levels down, and up again by nearest resizes to each level's open size."""
    np.random.seed(0)
    levels = [x]
    for channels in (3, 64, 64):
        levels.append(tf.nn.relu(tf.nn.conv2d(levels[-1], weights(3, 3, channels, 64), 2, "SAME")))
    x = levels.pop()
    for level in levels[:0:-1]:
        x = tf.nn.conv2d(level + tf.image.resize(x, tf.shape(level)[1:3], "nearest"), weights(3, 3, 64, 64), 1, "SAME")
    return x


def ranker(ids: tf.Tensor, rows: tf.Tensor, times: tf.Tensor) -> tf.Tensor:
    """The mean embedding of each row's items, a one-hot hour, and two layers."""
    np.random.seed(0)
    items = tf.math.segment_mean(tf.gather(weights(10000, 64), ids), rows)
    x = tf.concat([items, tf.one_hot(times // 3600 % 24, 24)], 1)
    return dense(tf.nn.relu(dense(x, 88, 256)), 256, 1)


def masked_attention(x: tf.Tensor) -> tf.Tensor:
    """Eight causal heads, masked as keras.ops.dot_product_attention does."""
    heads, places = tf.transpose(tf.reshape(x, [2, -1, 8, 64]), [0, 2, 1, 3]), tf.range(tf.shape(x)[1])
    scores = tf.matmul(heads, heads, transpose_b=True) / 8
    return tf.nn.softmax(tf.where(places[:, None] >= places, scores, -2e38)) @ heads


def graph_attention(x: tf.Tensor) -> tf.Tensor:
    """8,000 edges between 1,000 nodes, with a softmax over the edges of each."""
    np.random.seed(0)
    sources, targets = tf.unstack(np.random.randint(1000, size=(2, 8000), dtype=np.int32) % tf.shape(x)[0])
    x = dense(x, 32, 32)
    scores = tf.reduce_sum(tf.gather(x, sources) * weights(32) + tf.gather(x, targets) * weights(32), 1)
    shares = tf.exp(scores - tf.gather(tf.math.unsorted_segment_max(scores, targets, 1000), targets))
    shares /= tf.gather(tf.math.unsorted_segment_sum(shares, targets, 1000), targets)
    return tf.math.unsorted_segment_sum(shares[:, None] * tf.gather(x, sources), targets, 1000)


def _floats(*shape: int) -> tuple[list[tf.TensorSpec], dict[str, np.ndarray]]:
    spec = tf.TensorSpec([None] * (len(shape) - 1) + [shape[-1]], name="x")
    return [spec], {"x": _random.normal(size=shape).astype(np.float32)}


# The sizes are round, so that stock's export is right too and both do the same work.
NETWORKS = {
    "conformer": (
        conformer,
        [tf.TensorSpec([None, None, 80], name="x"), tf.TensorSpec([None], tf.int32, "lengths")],
        {"x": _random.normal(size=(2, 512, 80)).astype(np.float32), "lengths": np.array([512, 384], np.int32)},
    ),
    "windowed attention": (windowed_attention, *_floats(1, 28, 42, WIDTH)),
    "dense layers with ELU": (elu_layers, *_floats(256, 256)),
    "dense layers with a gate": (gated_layers, *_floats(256, 256)),
    "convolutions with tf.where": (leaky_convolutions, *_floats(1, 64, 64, 3)),
    "masked attention": (masked_attention, *_floats(2, 256, 512)),
    "graph attention": (graph_attention, *_floats(1000, 32)),
    "feature pyramid": (feature_pyramid, *_floats(1, 128, 128, 3)),
    "ranker": (
        ranker,
        [tf.TensorSpec([None], tf.int32, name) for name in ("ids", "rows", "times")],
        {
            "ids": _random.integers(10000, size=5120, dtype=np.int32),
            "rows": np.sort(_random.integers(256, size=5120, dtype=np.int32)),
            "times": _random.integers(10**6, size=256, dtype=np.int32),
        },
    ),
}
