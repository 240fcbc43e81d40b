"""Models of a dozen layers and more, with a place for a fault in the middle."""

import numpy as np
import tensorflow as tf

WIDTH = 8


def weights(seed, *shape):
    return tf.constant(np.random.default_rng(seed).normal(size=shape) / np.sqrt(np.prod(shape[:-1])), tf.float32)


def layers(x, scope, count=6):
    for i in range(count):
        with tf.name_scope(f"{scope}_{i}"):
            x = x + tf.tanh(tf.nn.bias_add(x @ weights(i, WIDTH, WIDTH), weights(i, WIDTH)))
    return x


def around(function):
    """`function` of the further inputs joins a network halfway."""

    def network(x, *inputs):
        hidden = layers(x, "before")
        with tf.name_scope("middle"):
            result = function(*inputs)
        return layers(hidden[:1] + tf.reshape(tf.cast(result, tf.float32), [-1, 1]), "after")

    return network


def vision(x):
    """Fused and transposed by tf2onnx."""
    for i in range(4):
        with tf.name_scope(f"block_{i}"):
            y = tf.nn.conv2d(tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]), weights(i, 3, 3, 4, 4), 1, "VALID")
            y = tf.nn.bias_add(y, weights(i, 4))
            y = tf.compat.v1.nn.fused_batch_norm(y, [2.0] * 4, [0.1] * 4, [0.2] * 4, [3.0] * 4, is_training=False)[0]
            x = tf.nn.max_pool2d(tf.nn.relu(y) + x, 2, 1, "SAME") * tf.sigmoid(y)
    pooled = tf.reduce_mean(x, [1, 2])
    hidden = layers(tf.concat([pooled, pooled * pooled], 1), "head", 2)
    return tf.nn.softmax(tf.math.rsqrt(tf.math.squared_difference(hidden, 0.3) + 1))
