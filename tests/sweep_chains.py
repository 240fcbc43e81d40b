"""Draws chains of ordinary ops, with drawn attributes, for tensors whose sizes may be 1.

A link takes the tensor `x`, its true shape `s`, which the export may not know, and `d`, from which it draws.
"""

import numpy as np
import tensorflow as tf

nn, raw = tf.nn, tf.raw_ops


class Draws:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def __call__(self, *choices):
        return choices[self.random.integers(len(choices))]

    def number(self, low, high):
        return int(self.random.integers(low, high + 1))

    def numbers(self, count, low, high):
        return self.random.integers(low, high + 1, count).tolist()

    def flag(self):
        return self(False, True)

    def axis(self, s):
        return self.number(-len(s), len(s) - 1)

    def axes(self, s):
        return [axis - self(0, len(s)) for axis in range(len(s)) if self.flag()]

    def weights(self, x, *shape):
        return tf.constant(self.random.integers(-2, 3, shape), x.dtype)

    def partner(self, x, s):
        """A constant that broadcasts against x, and may have a higher rank."""
        return self.weights(x, *[self(size, 1) for size in (2, *s)[self.number(self(0, 1, 1, 1), len(s) + 1) :]])

    def maybe_fed(self, values, x):
        """Integers, in a third of the draws hidden from every optimizer."""
        return values + tf.cast(tf.reduce_max(x) > 2**30, tf.int32) if self(0, 0, 1) else tf.constant(values)


def convolved(x, s, d):
    rank, groups = len(s) - 2, d(1, 1, s[-1])
    steps = {d("strides", "dilations"): d.numbers(rank, 1, 3)}
    kernel = d.weights(x, *d.numbers(rank, 1, 3), s[-1] // groups, groups * d(1, 2, 3))
    return nn.convolution(x, kernel, padding=d("SAME", "VALID"), **steps)


def explicitly_padded(x, s, d):
    padding = [[0, 0], d.numbers(2, 0, 1), d.numbers(2, 0, 1), [0, 0]]
    if d.flag():
        return nn.max_pool2d(x, 2, d(1, 2), padding)
    return d(nn.conv2d, nn.depthwise_conv2d)(x, d.weights(x, 2, 2, s[-1], 2), [1, *[d(1, 2)] * 2, 1], padding)


def depthwise(x, s, d):
    kernel, stride = d.weights(x, *d.numbers(2, 1, 3), s[-1], d(1, 2)), d(1, 1, 2, 3)
    dilations = d.numbers(2, 1, 2) if stride == 1 else None
    return nn.depthwise_conv2d(x, kernel, [1, stride, stride, 1], d("SAME", "VALID"), dilations=dilations)


def spread(x, s, d):
    windows, strides, padding = d.numbers(len(s) - 2, 1, 3), d.numbers(len(s) - 2, 1, 3), d("SAME", "VALID")
    sizes = d(s, tf.unstack(tf.shape(x), len(s)))
    ends = [d.number(1, n) + (padding == "VALID") * (window - 1) for n, window in zip(strides, windows)]
    shape = [sizes[0], *((size - 1) * n + end for size, n, end in zip(sizes[1:], strides, ends)), 2]
    return nn.conv_transpose(x, d.weights(x, *windows, 2, s[-1]), tf.stack(shape), strides, padding)


def pooled(x, s, d):
    return d(nn.max_pool, nn.avg_pool)(x, d.numbers(len(s) - 2, 1, 3), d.numbers(len(s) - 2, 1, 4), d("SAME", "VALID"))


def normalized(x, s, d):
    scale, offset, mean = (d.weights(x, s[-1]) for _ in range(3))
    given = {"mean": mean, "variance": abs(mean) + 1, "is_training": False} if d(0, 1, 1) else {}
    return tf.compat.v1.nn.fused_batch_norm(x, scale, offset, epsilon=d(0.5, 2.0), **given)[0]


def sliced(x, s, d):
    def end():
        return d(None, d.maybe_fed(d.number(-6, 6), x))

    def index(size):
        return d(slice(None), slice(end(), end(), d(1, 1, 2, -1, -2)), d.maybe_fed(d.number(-size, size - 1), x))

    parts, cut = list(map(index, s)), d.number(0, len(s))
    parts = d(parts, parts[:cut], [..., *parts[cut:]])
    parts.insert(d.number(0, len(parts)), None) if d.flag() else None
    return x[tuple(parts)]


def gathered(x, s, d):
    axis = d.number(0, len(s) - 1)
    batch = d(0, d.number(0, axis))
    indices = d.maybe_fed(d.numbers((*s[:batch], *d((), (2,), (1, 3))), 0, s[axis] - 1), x)
    return tf.gather(x, indices, axis=axis - d(0, len(s)), batch_dims=batch)


def gathered_nd(x, s, d):
    batch = d(0, 0, 1)
    depth = d.number(1, len(s) - batch)
    return tf.gather_nd(x, d.maybe_fed(d.numbers((*s[:batch], 2, depth), 0, min(s) - 1), x), batch)


def regrouped(x, s, d):
    sizes, cut = d(s, tf.unstack(tf.shape(x), len(s))), d.number(0, len(s))
    kept = [sizes[i] for i in d.random.permutation(len(s))] if d.flag() else sizes
    return tf.reshape(x, d([*kept[:cut], -1], [-1, *kept[cut:]], [*kept[:cut], 1, *kept[cut:]]))


def split(x, s, d):
    axis = d.axis(s)
    parts = d(lambda: tf.split(x, [1, -1], axis), lambda: tf.split(x, s[axis], axis), lambda: tf.split(x, 1, axis))()
    return tf.concat(parts[::-1], axis)


def multiplied(x, s, d):
    is_swapped = d.flag()
    right = d(x, d.weights(x, *d((), s[:-2]), 2, s[-2] if is_swapped else s[-1]))
    product = tf.matmul(x, right, transpose_a=is_swapped, transpose_b=right is not x or not is_swapped)
    return product * d(1, 2) + d.partner(x, product.shape.as_list()[-1:] if right is not x else ())


def resized(x, s, d):
    size, corners = d.maybe_fed(d.numbers(2, 1, 9), x), d.flag()
    resize = d(raw.ResizeBilinear, raw.ResizeNearestNeighbor, raw.ResizeBicubic)
    return resize(images=x, size=size, align_corners=corners, half_pixel_centers=not corners and d.flag())


def contracted(x, s, d):
    letters, axis = "abcdefgh"[: len(s)], d.axis(s)
    kept = "".join(d.random.permutation([*letters.replace(letters[axis], d("", letters[axis])), "Z"]))
    equation = d(f"{letters},{letters[axis]}Z->{kept}", f"...{letters[axis:]},{letters[axis]}Z->...Z")
    return tf.einsum(equation, x, d.weights(x, s[axis], 2))


def in_blocks(x, s, d):
    blocks = d.numbers(2, 1, 2)
    pads = [[before, -(before + size) % n] for before, size, n in zip(d.numbers(2, 0, 1), s[1:], blocks)]
    batched = tf.space_to_batch(x, blocks, d.maybe_fed(pads, x))
    return d(batched, tf.batch_to_space(batched + 1, blocks, d.maybe_fed(pads[::-1], x) // 2))


def binary(x, s, d):
    op = d(tf.add, tf.add, tf.multiply, tf.multiply, tf.subtract, tf.maximum, tf.minimum, tf.math.squared_difference)
    other = d(d.partner(x, s), d.partner(x, s), x, tf.reduce_max(x, d.axes(s), True))
    return op(*d((x, other), (other, x)))


def order(s, d):
    rank = len(s)
    return d(d.random.permutation(rank), [0, *range(2, rank), 1], [0, rank - 1, *range(1, rank - 1)])


def padded(x, s, d):
    mode = d("CONSTANT", "CONSTANT", "REFLECT", "SYMMETRIC")
    widths = [d.numbers(2, 0, min(2, size - (mode == "REFLECT")) * (0 < i < 3 or d.flag())) for i, size in enumerate(s)]
    return tf.pad(x, d.maybe_fed(widths, x), mode, d(0, 0, 3))


_ACTIVATIONS = nn.relu, nn.relu6, nn.elu, nn.selu, nn.softplus, nn.softsign, nn.silu, tf.tanh, tf.sigmoid, tf.square
_REDUCTIONS = tf.reduce_sum, tf.reduce_mean, tf.reduce_max, tf.reduce_min, tf.reduce_logsumexp
_PLAIN = convolved, explicitly_padded, depthwise, spread, pooled, normalized, sliced, gathered, gathered_nd, regrouped
# These turn rounding noise into a step, so that they only begin a chain.
DECISIONS = {
    "argmax": lambda x, s, d: tf.cast(d(tf.argmax, tf.argmin)(x, d.axis(s), d(tf.int32, tf.int64)), x.dtype),
    "sorted": lambda x, s, d: tf.cast(d(tf.sort, tf.argsort)(x, d.axis(s), d("ASCENDING", "DESCENDING")), x.dtype),
    "any": lambda x, s, d: tf.cast(d(tf.reduce_any, tf.reduce_all)(x > 0, d(None, d.axes(s)), d.flag()), x.dtype),
    "one hot": lambda x, s, d: tf.one_hot(tf.cast(x, tf.int32), 3, axis=d.number(-1, len(s)), dtype=x.dtype),
    "masked": lambda x, s, d: tf.boolean_mask(x, tf.reduce_max(x, list(range(d.number(1, len(s)), len(s)))) > 0),
    "pooled places": lambda x, s, d: tf.cast(
        nn.max_pool_with_argmax(x, d(1, 2), d(1, 2), d("SAME", "VALID"), include_batch_in_index=d.flag())[1], x.dtype
    ),
    "counted": lambda x, s, d: tf.math.bincount(
        tf.cast(abs(x), tf.int32), minlength=d(None, 9), maxlength=d(None, 2), axis=d(None, -1), binary_output=d.flag()
    ),
    "product": lambda x, s, d: tf.reduce_prod(tf.sign(x), d(None, d.axes(s)), d.flag()),
    "running product": lambda x, s, d: tf.math.cumprod(x, d.axis(s), d.flag(), d.flag()),
}
LINKS = {
    **{f.__name__: f for f in (*_PLAIN, split, multiplied, resized, contracted, in_blocks, binary, padded)},
    "transposed": lambda x, s, d: tf.transpose(x, order(s, d)),
    "activated": lambda x, s, d: d(*_ACTIVATIONS, tf.abs, tf.negative, lambda x: nn.leaky_relu(x, d(0.25, 2, -1)))(x),
    "leaky": lambda x, s, d: tf.maximum(*d(list, reversed)([x, x * tf.constant(d(0.5, 2, -1, 0), x.dtype)])),
    "clipped": lambda x, s, d: tf.clip_by_value(x, d(-1, d.partner(x, s[-1:]) - 2), d(1, 2)),
    "biased": lambda x, s, d: nn.bias_add(x, d.weights(x, s[-1])),
    "reduced": lambda x, s, d: d(*_REDUCTIONS)(x, d(None, d.axes(s), d.maybe_fed(d.axis(s), x)), d.flag()),
    "softmax": lambda x, s, d: d(nn.softmax, nn.log_softmax, nn.l2_normalize)(x, d.axis(s)),
    "summed": lambda x, s, d: tf.cumsum(x, d.axis(s), d.flag(), d.flag()),
    "expanded": lambda x, s, d: tf.expand_dims(x, d.maybe_fed(d.axis((1, *s)), x)),
    "squeezed": lambda x, s, d: tf.squeeze(x, d(None, [axis for axis in d.axes(s) if s[axis] == 1])),
    "joined": lambda x, s, d: tf.concat([x, d(-x, x, d.weights(x, *s))], d.axis(s)),
    "stacked": lambda x, s, d: tf.stack([x, -x][: d(1, 2)], d.axis((1, *s))),
    "unstacked": lambda x, s, d: (lambda axis: tf.add_n(tf.unstack(x, s[axis], axis)))(d.axis(s)),
    "tiled": lambda x, s, d: tf.tile(x, d.maybe_fed(d.numbers(len(s), 1, 2), x)),
    "repeated": lambda x, s, d: tf.repeat(x, d.maybe_fed(d(1, 2), x), d(None, d.axis(s))),
    "broadcast": lambda x, s, d: tf.broadcast_to(x, d.maybe_fed([2, *(d(n, 3) if n == 1 else n for n in s)], x)),
    "reversed": lambda x, s, d: tf.reverse(x, d.axes(s)),
    "sequences": lambda x, s, d: (lambda b: tf.reverse_sequence(x, d.numbers(s[b], 0, s[1 - b]), 1 - b, b))(d(0, 1)),
    "rolled": lambda x, s, d: tf.roll(x, d.maybe_fed(d.numbers(2, -7, 7), x), [d.axis(s), d.axis(s)]),
    "cut": lambda x, s, d: tf.slice(x, d.maybe_fed([d.number(0, n - 1) for n in s], x), [d(-1, 1) for _ in s]),
    "shuffled": lambda x, s, d: d(nn.space_to_depth, nn.depth_to_space)(tf.tile(x, [1, 2, 2, 4]), 2),
    "patches": lambda x, s, d: tf.image.extract_patches(
        x, *([1, *d.numbers(2, 1, most), 1] for most in (2, 4, 2)), d("SAME", "VALID")
    ),
    "response": lambda x, s, d: nn.local_response_normalization(x, d(0, 1, 2, 5), d(1, 2), d(1, 0.25), d(0.5, 0.75)),
    "diagonal": lambda x, s, d: tf.linalg.diag(x, k=d(0, 0, 1, -2), padding_value=d(0, 3)),
    "diagonals": lambda x, s, d: tf.linalg.diag_part(x, k=d(0, 0, 1, -1, (-1, 1)), align=d("RIGHT_LEFT", "LEFT_LEFT")),
    "new diagonal": lambda x, s, d: tf.linalg.set_diag(x, d.weights(x, *s[:-2], min(s[-2:]))),
    "eye": lambda x, s, d: x + tf.eye(tf.shape(x)[-2], tf.shape(x)[-1], dtype=x.dtype),
    "dense": lambda x, s, d: tf.tensordot(x, d.weights(x, s[-1], d(1, 3)), 1),
    "by its shape": lambda x, s, d: x + tf.cast(d(tf.size(x), tf.rank(x), tf.shape(x)[d.axis(s)]), x.dtype),
    "cast": lambda x, s, d: tf.cast(tf.cast(x, tf.float64) * 2, x.dtype),
    "contrast": lambda x, s, d: tf.image.adjust_contrast(x, 0.5),
}
# What tf2onnx's optimizers move and merge is drawn more often.
_COMMON = [*LINKS, *["transposed"] * 9, *["convolved", "binary", "regrouped"] * 4, *["biased", "padded", "reduced"] * 2]
_MAX_ELEMENTS = 20000


def draw(seed, first, length):
    """The names of the links, their function, its input, and how that is declared. None if TensorFlow takes none."""
    d = Draws(seed)
    for _ in range(20):
        shape = [d(1, 1, 2, 3, 4, 5) for _ in range(d(1, 2, 3, 4, 4, 4, 4, 5))]
        x = d.random.integers(-3, 4, shape).astype(d(np.float32, np.float32, np.float32, np.int32))
        if links := _extended([], first, x, d):
            break
    else:
        return None
    for _ in range(9 * length):
        links = links if len(links) == length else _extended(links, d(*_COMMON), x, d) or links
    declared = d(shape, [None, *shape[1:]], [*[None] * (len(shape) - 1), shape[-1]], [None] * len(shape))
    return [name for name, *_ in links], lambda x: _applied(links, x), x, tf.TensorSpec(declared, x.dtype)


def _extended(links, name, x, d):
    try:
        if 0 in (shape := _applied(links, tf.constant(x)).shape.as_list()):
            return None
        longer = [*links, (name, shape, d.number(0, 2**30))]
        # Only tracing rejects a window that is larger than its input. oneDNN gives such a result any shape.
        tf.function(lambda x: _applied(longer, x), autograph=False).get_concrete_function(tf.constant(x))
        result = _applied(longer, tf.constant(x)).numpy()
    except (tf.errors.OpError, TypeError, ValueError, IndexError):
        return None
    return longer if 0 < result.size + (name == "sliced") < _MAX_ELEMENTS and np.isfinite(result).all() else None


def _applied(links, x):
    for name, shape, seed in links:
        x = (LINKS | DECISIONS)[name](x, shape, Draws(seed))
    return x
