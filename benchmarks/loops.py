"""Loops over the rows of a matrix: how their time grows, and how it compares with stock's where that is right."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
import tensorflow as tf

from .common import export, interleaved, print_table, runner

WIDTH = 16


def counting(x: Any) -> Any:
    total = x[0]
    for i in tf.range(len(x)):
        total = total * 0.5 + tf.gather(x, i)
    return total


def appending(x: Any) -> Any:
    rows = tf.TensorArray(x.dtype, 0, dynamic_size=True)
    for i in tf.range(len(x)):
        rows = rows.write(rows.size(), tf.gather(x, i) * 2)
    return rows.stack()


def leaving_early(x: Any) -> Any:
    rows = tf.TensorArray(x.dtype, len(x))
    for i in tf.range(len(x)):
        rows = rows.write(i, tf.gather(x, i) * 2)
        if tf.reduce_sum(tf.gather(x, i)) > 99:
            break
    return rows.stack()


def in_both_arms(x: Any) -> Any:
    rows = tf.TensorArray(x.dtype, len(x))
    for i in tf.range(len(x)):
        rows = rows.write(i, tf.gather(x, i)) if i % 2 == 0 else rows.write(i, -tf.gather(x, i))
    return rows.stack()


def filtering(x: Any) -> Any:
    rows = tf.TensorArray(x.dtype, 0, dynamic_size=True)
    for row in x:
        if row[0] > 0:
            rows = rows.write(rows.size(), row)
    return rows.stack()


def filling_then_reading(x: Any) -> Any:
    rows, total = tf.TensorArray(x.dtype, len(x)), x[0]
    for i in tf.range(len(x)):
        rows = rows.write(i, tf.gather(x, i) * 2)
    for i in tf.range(len(x)):
        total = total * 0.5 + rows.read(i)
    return total


def recurrent(layer: Any) -> Any:
    layer.build((1, None, WIDTH))
    return lambda x: layer(x[None])


def measure(name: str, function: Any, width: int | None) -> list[Any]:
    traced, specs = tf.function(function), [tf.TensorSpec([None, width], name="x")]
    inputs = {rows: np.random.default_rng(0).normal(size=(rows, WIDTH)).astype(np.float32) for rows in (1000, 10_000)}
    ours, expected = export(traced, specs), traced(inputs[1000])
    calls = {str(rows): runner(ours, {"x": x}) for rows, x in inputs.items()}
    np.testing.assert_allclose(calls["1000"]()[0], expected, atol=1e-4)
    try:
        stock = runner(export(traced, specs, stock=True), {"x": inputs[1000]})
        np.testing.assert_allclose(stock()[0], expected, atol=1e-4)
        calls["stock"] = stock
    except Exception:  # it fails in many ways, and is then no contender
        pass
    times = interleaved(calls, 9)
    ratio = times["1000"] / times["stock"] if "stock" in times else "fails"
    return [name, times["1000"] * 1e3, f"{times['10000'] / times['1000']:.1f}", ratio]


def main() -> None:
    logging.disable(logging.ERROR)
    layers, plain = tf.keras.layers, (counting, appending, leaving_early, in_both_arms, filtering, filling_then_reading)
    cases = [
        *((function.__name__.replace("_", " "), function, WIDTH) for function in plain),
        ("filling then reading, open width", filling_then_reading, None),
        ("map_fn", lambda x: tf.map_fn(tf.tanh, x), None),
        ("SimpleRNN", recurrent(layers.SimpleRNN(32)), WIDTH),
        ("GRU", recurrent(layers.GRU(32, return_sequences=True)), WIDTH),
        ("GRU, two-way", recurrent(layers.Bidirectional(layers.GRU(32, return_sequences=True))), WIDTH),
    ]
    header = ["", "1,000 rows, ms", "10,000 rows over 1,000", "over stock"]
    print_table("Loops", header, (measure(*case) for case in cases))
