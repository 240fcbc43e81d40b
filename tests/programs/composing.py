"""Draws a program of 3 to 8 steps, some of them inside or just before a branch, a loop or an RNN."""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf
from steps import STEPS, WIDTH, settled

ROUTES = ("function", "function", "SavedModel", "TFLite")
OPSETS = (11, 13, 15, 15, 16, 17, 18)
# TFLite lacks their ops, or has its own, which tf2onnx does not read.
_NOT_THROUGH_TFLITE = ("truncated", "gelu", "unravel", "sign_bit", "buckets", "scanned")
_NOT_THROUGH_TFLITE += ("filtered", "cached", "remembered", "weighted", "patches", "lanczos", "searched", "multiplied")
_OPEN = tf.TensorShape([None, WIDTH])


def plainly(steps, x, n):
    for step in steps:
        x, n = STEPS[step](x, n)
    return x, n


def in_a_branch(steps, x, n):
    if x[0, 0] > 0:
        x, n = plainly(steps, x, n)
    else:
        x, n = plainly(steps[:1], -x, n)
    return x, n


def before_a_branch(steps, x, n):
    y, m = plainly(steps, x, n)
    return tf.cond(n[0, 0] > 0, lambda: (y + y, m), lambda: (y, m + m))


def in_a_loop(steps, x, n):
    x, n = tf.ensure_shape(x, _OPEN), tf.ensure_shape(n, _OPEN)
    for _ in tf.range(n[0, 0] % 2 + 1):
        tf.autograph.experimental.set_loop_options(shape_invariants=[(x, _OPEN), (n, _OPEN)])
        y, m = plainly(steps, x, n)
        x, n = tf.reshape(settled(y), [-1, WIDTH]), tf.reshape(m % 101 - 50, [-1, WIDTH])
    return x, n


def in_a_growing_loop(steps, x, n):
    def body(i, x, n):
        y, m = plainly(steps, tf.concat([x, x[:1]], 0), tf.concat([n, n[:1]], 0))
        return i + 1, tf.reshape(settled(y), [-1, WIDTH]), tf.reshape(m % 101 - 50, [-1, WIDTH])

    start = 0, tf.ensure_shape(x, _OPEN), tf.ensure_shape(n, _OPEN)
    return tf.while_loop(lambda i, *_: i < 2, body, start, (tf.TensorShape([]), _OPEN, _OPEN))[1:]


def before_a_loop(steps, x, n):
    y, m = plainly(steps, x, n)
    total = tf.zeros([WIDTH])
    for i in tf.range(tf.shape(x)[0]):
        total += tf.reshape(y[i] - tf.cast(m[i], tf.float32), [WIDTH])
    return y + total, m


PLACES = {f.__name__: f for f in (plainly, in_a_branch, before_a_branch, in_a_loop, in_a_growing_loop, before_a_loop)}


@dataclass(frozen=True)
class Program:
    blocks: tuple  # each is a place and its steps
    rnn: str  # the Keras layer that reads the result, if any
    route: str
    opset: int
    rows: int
    is_fixed: bool

    def module(self):
        module = tf.Module()
        if self.rnn:
            seeded = {
                f"{name}_initializer": tf.keras.initializers.RandomUniform(-0.2, 0.2, seed)
                for seed, name in enumerate(("kernel", "recurrent"), 1)
            }
            # tf2onnx does not read the loop that TFLite makes of an RNN.
            module.rnn = getattr(tf.keras.layers, self.rnn)(4, unroll=self.route == "TFLite", **seeded)
            module.rnn.build((1, None, WIDTH))

        def compute(x, n):
            for place, steps in self.blocks:
                x, n = PLACES[place](steps, x, n)
            steps = tf.reshape(x[: self.rows], [1, self.rows, WIDTH]) if self.route == "TFLite" else x[None]
            return {"floats": module.rnn(steps) if self.rnn else x, "integers": n}

        shape = [self.rows if self.is_fixed or self.route == "TFLite" else None, WIDTH]
        module.compute = tf.function(compute, [tf.TensorSpec(shape, name="x"), tf.TensorSpec(shape, tf.int32, "n")])
        return module

    def inputs(self, random):
        """Values of both signs, and values that are not negative, on which stock is right more often."""
        for low in (-9, 0):
            x, n = random.integers(low, 10, (2, self.rows, WIDTH), np.int32)
            yield {"x": x.astype(np.float32) / 4, "n": n}


def draw(random):
    def pick(choices):
        return choices[random.integers(len(choices))]

    route = pick(ROUTES)
    usable = [name for name in STEPS if route != "TFLite" or name not in _NOT_THROUGH_TFLITE]
    steps = [pick(usable) for _ in range(random.integers(3, 9))]
    cuts = sorted({0, len(steps), *random.integers(1, len(steps), 2).tolist()})
    places = [*PLACES, "plainly", "plainly"]
    blocks = tuple((pick(places), tuple(steps[i:j])) for i, j in zip(cuts, cuts[1:]))
    rnn = pick(["GRU", "LSTM", "SimpleRNN", *[""] * 12])
    opset = max(pick(OPSETS), 12 * ("diagonal" in steps))  # from which tf2onnx has that
    return Program(blocks, rnn, route, opset, int(random.integers(1, 7)), not random.integers(3))
