"""Conversion time of a graph that is little but divisions."""

from __future__ import annotations

import itertools
from functools import partial

import tensorflow as tf

from .common import export, interleaved, print_table


def measure(count: int, divisor: str) -> list[object]:
    def chain(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        x = a
        for i in range(count):
            x = a - x // (b if divisor == "input" else 2 + i % 7)  # the sign stays unknown: no shortcut applies
        return x

    specs = [tf.TensorSpec([None], tf.int32, name) for name in "ab"]
    times = interleaved({"stock": partial(export, chain, specs, 0), "plugin": partial(export, chain, specs)}, 3)
    return [f"{count:,}", divisor, times["stock"], times["plugin"] / times["stock"]]


def main() -> None:
    rows = [measure(*case) for case in itertools.product((100, 1000), ("constant", "input"))]
    print_table("Converting many divisions", ["divisions", "divisor", "stock, seconds", "plugin over stock"], rows)
