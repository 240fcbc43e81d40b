"""Pins the draws of a TensorFlow graph to the numbers that draws.py gives those of an ONNX model."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from .draws import NORMAL, UNIFORM


def _chosen(logits: Any, count: Any) -> Any:
    passed = tf.cumsum(tf.nn.softmax(tf.cast(logits, tf.float32)), 1) > UNIFORM
    return tf.repeat(tf.argmax(tf.cast(passed, tf.float32), 1)[:, None], count, 1)


def _between(shape: Any, low: Any, high: Any) -> Any:
    return tf.fill(shape, low + tf.cast((tf.cast(high, tf.float64) - tf.cast(low, tf.float64)) * UNIFORM, low.dtype))


# By draw: the attributes that give the types of its operands and of its result, and what stands in for it.
_STAND_INS: dict[str, tuple[tuple[str, ...], Any]] = {
    "RandomUniform": (("T", "dtype"), lambda shape: tf.fill(shape, np.float64(UNIFORM))),
    "RandomStandardNormal": (("T", "dtype"), lambda shape: tf.fill(shape, np.float64(NORMAL))),
    "RandomUniformInt": (("T", "Tout", "Tout", "Tout"), _between),
    "Multinomial": (("T", "", "output_dtype"), _chosen),
    "RandomShuffle": (("T", "T"), tf.identity),
}
_DEFAULT_TYPES = {"": tf.int32, "output_dtype": tf.int64}


def pin(node: Any, library: Any) -> None:
    """Makes a draw into a call of its stand-in. Any other node stays."""
    if node.op not in _STAND_INS:
        return
    attributes, stand_in = _STAND_INS[node.op]
    *operands, result = (tf.as_dtype(node.attr[x].type) if x in node.attr else _DEFAULT_TYPES[x] for x in attributes)
    traced = tf.function(lambda *x: tf.cast(stand_in(*x), result), autograph=False)
    function = traced.get_concrete_function(*(tf.TensorSpec(None, dtype) for dtype in operands)).function_def
    library.function.append(function)
    node.op = "PartitionedCall"
    node.ClearField("attr")
    node.attr["f"].func.name = function.signature.name
    node.attr["Tin"].list.type.extend(dtype.as_datatype_enum for dtype in operands)
    node.attr["Tout"].list.type.append(result.as_datatype_enum)
