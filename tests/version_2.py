"""Version 2's operations as users write them, with everyday inputs that stock gets wrong."""

import numpy as np
import onnx
import tensorflow as tf

V2 = {"extra_opset": [onnx.helper.make_opsetid("tf2onnx_floordiv", 2)]}
f32, i32 = np.float32, np.int32
TIMES = [1700000060, 1700000001, 1700000030]

# The op at fault, the function, its inputs, and the right answer.
ROWS = {
    "guarded sqrt": ("SelectV2", lambda x: tf.where(x > 0, tf.sqrt(x), 0.0), [f32([-1, 4])], [0, 2]),
    "greater": ("Greater", lambda a, b: a > b, [np.int64(TIMES[:1]), np.int64([1700000000])], [True]),
    "less": ("Less", lambda a, b: a < b, [i32([1700000000]), i32(TIMES[:1])], [True]),
    "argsort": ("TopKV2", lambda a: tf.argsort(a), [i32(TIMES)], [1, 2, 0]),
    "one_hot": ("OneHot", lambda i: tf.one_hot(i, 3), [i32([-1])], [[0, 0, 0]]),
    "float mod": ("FloorMod", lambda x: x % 60.0, [f32([1.7e9])], [20]),
    "half floordiv": ("FloorDiv", lambda a, b: a // b, [np.float16([7]), np.float16([0.7])], [10]),
    "range": (
        "Range",
        lambda d: tf.range(0.0, 1.0, d),
        [np.array(0.02, f32)],
        (np.arange(50, dtype=f32) * f32(0.02)).tolist(),
    ),
    "segment_mean": (
        "SegmentMean",
        lambda x, s: tf.math.segment_mean(x, s),
        [f32([1, 2, 3]), i32([0, 0, 2])],
        [1.5, 0, 3],
    ),
    "unsorted sum": (
        "UnsortedSegmentSum",
        lambda x, s: tf.math.unsorted_segment_sum(x, s, 2),
        [f32([1, 2]), i32([0, -1])],
        [1, 0],
    ),
    "right_shift": (
        "RightShift",
        lambda a, b: tf.bitwise.right_shift(a, b),
        [np.int8([-1, -9]), np.int8([1, 2])],
        [-1, -3],
    ),
    "left_shift": ("LeftShift", lambda a, b: tf.bitwise.left_shift(a, b), [i32([5, 5]), i32([-1, 1])], [5, 10]),
    "casts": ("Cast", lambda x: tf.cast(tf.cast(x, tf.int32), tf.bool), [f32([0.5])], [False]),
}
