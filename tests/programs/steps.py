"""The steps that a generated program is made of.

Each takes a float32 matrix `x` and an int32 matrix `n`, both of shape (rows, 8), and returns two more. Floats that
feed a decision are multiples of a quarter, so that rounding noise cannot flip it.
"""

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

WIDTH = 8
_WEIGHTS = np.random.default_rng(0).integers(-2, 3, (WIDTH, WIDTH)).astype(np.float32) / 4
_KERNEL = np.random.default_rng(1).integers(-2, 3, (3, 3, 2, 2)).astype(np.float32) / 4


def real(n):
    return tf.cast(n, tf.float32)


def whole(x):
    return tf.cast(x, tf.int32)


def settled(x):
    """Inexact floats as multiples of a quarter. The odd offset keeps exact ones off the boundaries."""
    return tf.floor(tf.clip_by_value(x, -99.0, 99.0) * 4 + 0.3712) / 4


def rows(x):
    return tf.shape(x)[0]


def ids(n, count):
    return tf.abs(n[:, 0]) % count


def as_image(x):
    return tf.reshape(x, [1, -1, 4, 2])


def as_matrix(image, like):
    return tf.reshape(image[:, : rows(like), :4], [-1, WIDTH])


def nearest(x, n):
    return as_matrix(tf.image.resize(as_image(x), [rows(x) * 3 // 2 + 1, 6], "nearest"), x), n


def doubled(x, n):
    first = tf.reshape(x[0], [1, 2, 2, 2])
    return x + tf.reshape(tf.image.resize(first, [4, 4], "nearest"), [4, WIDTH])[1], n


def bicubic(x, n):
    return settled(as_matrix(tf.image.resize(as_image(x), [rows(x) * 2, 8], "bicubic"), x)), n


def cropped(x, n):
    return settled(as_matrix(tf.image.crop_and_resize(as_image(x), [[0.1, 0.2, 0.9, 0.7]], [0], [rows(x), 4]), x)), n


def convolved(x, n):
    y = tf.nn.conv2d(as_image(x), _KERNEL, 1, "SAME")
    return settled(as_matrix(tf.nn.conv2d(tf.where(y > 0, y, 0.5 * y), _KERNEL, 1, "SAME"), x)), n


def in_layers(x, n):
    y = tf.nn.conv2d(tf.pad(as_image(x), [[0, 0], [1, 1], [1, 1], [0, 0]]), _KERNEL, 1, "SAME") + np.float32([[0.5]])
    y = tf.nn.conv2d_transpose(tf.nn.bias_add(y, [1.0, -1.0]), _KERNEL, tf.shape(y) * [1, 2, 2, 1], 2)
    return settled(as_matrix(tf.transpose(y * [2.0, 0.5], [0, 1, 3, 2])[..., :4], x)), n


def spectrum(x, n):
    return settled(tf.abs(tf.signal.stft(tf.concat([x, x], 1), 16, 8))[:, 0, :WIDTH]), n


def padded(x, n):
    blocks = tf.reshape(tf.pad(x, [[0, -rows(x) % 4], [0, 0]]), [-1, 4, WIDTH])
    return x + tf.reduce_max(blocks, [0, 1]), n + tf.shape(blocks)[0]


def sign_bit(x, n):
    return x, n + whole(tf.bitwise.bitwise_and(tf.bitcast(x + 0.125, tf.int32), tf.int32.min) < 0)


def ragged(x, n):
    ranges = tf.ragged.range(n[:, 0] % 5, n[:, 1] % 7, 2)
    return x, n + tf.reduce_sum(tf.pad(ranges.flat_values, [[0, 1]])) + whole(ranges.row_lengths())[:, None]


def filtered(x, n):
    spectra = tf.signal.rfft(x, [WIDTH])
    spectra = tf.cond(
        n[0, 0] > 0, lambda: spectra * tf.cast(n[:, :5] % 3, spectra.dtype), lambda: tf.math.conj(spectra)
    )
    return settled(tf.signal.irfft(spectra[::-1] / (1 + 2j), [WIDTH])), n


def cached(x, n):
    block = xla.dynamic_slice(n, n[0, :2], [1, 3])
    return xla.dynamic_update_slice(x, real(tf.reshape(block, [1, 3])), n[-1, :2]), n


def remembered(x, n):
    array = tf.TensorArray(x.dtype, rows(x), clear_after_read=False).write(0, x[0])
    for i in tf.range(1, rows(x)):
        array = array.write(i, tf.maximum(array.read(i - 1), x[i]))
    return array.stack(), n


def weighted(x, n):
    weights = tf.constant(np.tile(_WEIGHTS, (8, 8)))
    return tf.scan(lambda y, row: settled((tf.tile(y + row, [8])[None] @ weights)[0, :WIDTH] / 8), x), n


def patches(x, n):
    found = tf.image.extract_patches(as_image(x), [1, 2, 2, 1], [1, 1, 4, 1], [1, 1, 2, 1], "SAME")
    return tf.reshape(found, [-1, WIDTH]), n


def lanczos(x, n):
    return settled(as_matrix(tf.image.resize(as_image(x), [rows(x) * 2, 5], "lanczos3", antialias=True), x)), n


STEPS = {
    **{step.__name__: step for step in (filtered, cached, remembered, weighted, patches, lanczos)},
    **{
        step.__name__: step
        for step in (nearest, doubled, bicubic, cropped, convolved, in_layers, spectrum, padded, sign_bit, ragged)
    },
    "floordiv": lambda x, n: (x, n // 3),
    "ceildiv": lambda x, n: (x, -(-n // (n % 3 + 1))),
    "floormod": lambda x, n: (x + real(n % -4), n % 7 - 2),
    "by a size": lambda x, n: (x, n // rows(x) + (rows(x) - 5) // 2),
    "truncated": lambda x, n: (x, tf.truncatediv(n, 2) + tf.truncatemod(n, 3)),
    "int64": lambda x, n: (x, whole(tf.cast(n, tf.int64) * 2**33 // (2**33 + 1))),
    "int8": lambda x, n: (x, whole(tf.cast(n * 50, tf.int8) // -3)),
    "float mod": lambda x, n: (x % 1.5, n),
    "guarded sqrt": lambda x, n: (settled(tf.where(x > 0, tf.sqrt(x), 0.0)), n),
    "leaky": lambda x, n: (tf.where(x > 0, x, 2 * x), n),
    "masked": lambda x, n: (tf.where(n[:1] > 0, x, -3.0), tf.where(x > 0, n, -n)),
    "rows picked": lambda x, n: (tf.compat.v1.where(n[:, 0] > 0, x, -x), tf.compat.v1.where(x > 0, n, n + 1)),
    "compared": lambda x, n: (x + real(n < n[:, ::-1]), n + whole(n >= 1) - whole(x <= 0.5)),
    "timestamps": lambda x, n: (x, n + whole(n + 1700000000 > 1700000001)),
    "sorted": lambda x, n: (tf.sort(x, 1), tf.sort(n, 0) + tf.argsort(n, stable=True)),
    "top k": lambda x, n: (x, n + tf.math.top_k(whole(x > 0), 2).values[:, 1:]),
    "one hot": lambda x, n: (x + tf.one_hot(n[:, 0], WIDTH), n + tf.one_hot(ids(n, 3), WIDTH, 0, 1)),
    "one hot of a scalar": lambda x, n: (x + tf.one_hot(tf.argmax(x[0] + tf.range(8.0) / 64), WIDTH), n),
    "shifted": lambda x, n: (x, tf.bitwise.right_shift(n, 1) + tf.bitwise.left_shift(n % 4, n % 3)),
    "bits": lambda x, n: (x, tf.bitwise.bitwise_xor(tf.bitwise.bitwise_and(n, 13), tf.bitwise.invert(n))),
    "casts": lambda x, n: (real(tf.cast(whole(x), tf.bool)) + x, whole(tf.cast(real(n), tf.float16))),
    "band": lambda x, n: (tf.linalg.band_part(x, -1, 1), tf.linalg.band_part(n, 1, ids(n, 3)[0] - 1)),
    "scatter": lambda x, n: (x + tf.scatter_nd(ids(n, rows(x))[:, None], x, tf.shape(x)), n),
    "scatter add": lambda x, n: (x, tf.tensor_scatter_nd_add(n, ids(n, rows(x))[:, None], n)),
    "scatter max": lambda x, n: (tf.tensor_scatter_nd_max(x, ids(n, rows(x))[:, None], -x), n),
    "scatter where": lambda x, n: (tf.scatter_nd(tf.where(n > 0), tf.boolean_mask(x, n > 0), tf.shape(x, tf.int64)), n),
    "segment sum": lambda x, n: (tf.math.unsorted_segment_sum(x, ids(n, rows(x)), rows(x)), n),
    "segment max": lambda x, n: (x + tf.math.segment_max(x, tf.range(rows(x)) // 2)[-1], n),
    "buckets": lambda x, n: (x, n + tf.raw_ops.Bucketize(input=x, boundaries=[-1, 0, 0.5, 2])),
    "gelu": lambda x, n: (settled(x * tf.math.erfc(-x / 2**0.5) / 2), n),
    "log1p": lambda x, n: (settled(tf.math.log1p(tf.abs(x)) + tf.math.expm1(-tf.abs(x))), n),
    "range": lambda x, n: (x + tf.range(0.0, real(rows(x)) / 2, 0.5)[:, None], n),
    "cross entropy": lambda x, n: (
        settled(x + tf.nn.sparse_softmax_cross_entropy_with_logits(ids(n, 8), x)[:, None]),
        n,
    ),
    "searched": lambda x, n: (x, tf.searchsorted(tf.sort(n), n[:, ::-1]) + tf.searchsorted(tf.sort(x), -x, "right")),
    "multiplied": lambda x, n: (tf.math.cumprod(tf.sign(x), -1), tf.math.cumprod(n % 3 - 1, 0, True, True)),
    "unravel": lambda x, n: (x, n + tf.unravel_index(ids(n, 12), [3, 4])[1][:, None]),
    # These are stock's ops and layouts, which its rewriters and optimizers move and merge.
    "dense": lambda x, n: (settled(tf.nn.relu(tf.matmul(x, _WEIGHTS) + 1) - 1), n),
    "transposed": lambda x, n: (tf.transpose(tf.transpose(x) - real(n[:, 0])), tf.transpose(tf.transpose(n) // -2)),
    "squeezed": lambda x, n: (real(tf.cast(tf.squeeze(whole(x)[None], 0), tf.bool)) - x, n),
    "mixed": lambda x, n: (x + real(n), n - whole(x)),
    "summed": lambda x, n: (x - tf.reduce_max(x, 0), tf.cumsum(n, 1) % 19 - 9),
    "cut": lambda x, n: (x + tf.reduce_sum(tf.slice(x, [0, ids(n, 8)[0]], [-1, -1]), 1, True), n[..., :, -1::-1]),
    "two splits": lambda x, n: (tf.concat([tf.split(x, 2, 1)[1], *tf.split(x, 4, 1)[:2]], 1), n),
    "reshaped": lambda x, n: (tf.reshape(tf.reshape(x, [rows(n), -1, 2]), [rows(x), -1]), tf.reshape(n, [rows(x), -1])),
    "threshold": lambda x, n: (x * real(tf.greater(0.5, x)), n * whole(n > 0)),
    "squared": lambda x, n: (settled(tf.transpose(tf.square(tf.transpose(x[None], [2, 0, 1])), [1, 2, 0])[0]), n),
    "diagonal": lambda x, n: (tf.reduce_max(tf.linalg.diag(x), 1), tf.maximum(n + 1700000001, 0) - 1700000000),
    "bilinear": lambda x, n: (settled(as_matrix(tf.image.resize(as_image(x), [rows(x) * 3, 7]), x)), n),
    "pooled": lambda x, n: (x + tf.reduce_max(tf.nn.max_pool2d(as_image(x), 1, 4, "SAME")), n),
    "scanned": lambda x, n: (tf.scan(tf.maximum, x, x[0], reverse=True), n),
}
