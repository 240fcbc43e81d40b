"""One case or more for each operation that has a recipe, as users write it."""

import functools

import numpy as np
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

f32, i32 = np.float32, np.int32
TIMES = [1700000060, 1700000001, 1700000030]
WAVE = f32([[[1, 2, 3, 1, 9]]])


def rfft(x):
    return tf.raw_ops.RFFT(input=x, fft_length=[4], Tcomplex=tf.complex128 if x.dtype == tf.float64 else tf.complex64)


def sign_bit(x):
    return tf.bitwise.bitwise_and(tf.bitcast(x, tf.int32), tf.int32.min) < 0


def decoded(logits):
    frames, batch, _ = tf.unstack(tf.shape(logits))
    return tf.nn.ctc_greedy_decoder(logits, tf.fill([batch], frames), blank_index=0)[0][0].values


# What stock gets wrong or cannot load: the op at fault, the function, its inputs, and the right answer.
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
    "band": (
        "MatrixBandPart",
        lambda x: tf.linalg.band_part(1 / x, 0, 1),
        [f32([[[1, 2, 4], [0, 4, 8]]])],
        [[[1, 0.5, 0], [0, 0.25, 0.125]]],
    ),
    "scatter_nd": (
        "ScatterNd",
        lambda i, x: tf.scatter_nd(i[:, None], x, [4]),
        [i32([0, 0, 2]), f32([1, 2, 4])],
        [3, 0, 4, 0],
    ),
    "cross entropy": (
        "SparseSoftmaxCrossEntropyWithLogits",
        lambda x, i: tf.nn.sparse_softmax_cross_entropy_with_logits(i, x),
        [f32([[0, 200]]), i32([0])],
        [200],
    ),
    "saturation": (
        "AdjustSaturation",
        lambda x: tf.image.adjust_saturation(x, 0.5),
        [f32([[[1, 0.5, 0], [0, 1, 0.5], [0.5, 0, 1], [0, 0.5, 1], [1, 0, 0.5], [0.5, 1, 0]]])],
        [[[1, 0.75, 0.5], [0.5, 1, 0.75], [0.75, 0.5, 1], [0.5, 0.75, 1], [1, 0.5, 0.75], [0.75, 1, 0.5]]],
    ),
    "scatter add": (
        "TensorScatterAdd",
        lambda t, i, x: tf.tensor_scatter_nd_add(t, i[:, None], x),
        [f32([[1], [1], [1], [1]]), i32([0, 0, 2]), f32([[1], [2], [4]])],
        [[4], [1], [5], [1]],
    ),
    "erfc": ("Erfc", lambda x: tf.math.erfc(x), [f32([0, -9, 0.5])], [1, 2, 0.4795001]),
    "log1p": ("Log1p", lambda x: tf.math.log1p(x), [f32([1e-10, 1, -0.75])], [1e-10, np.log(2), np.log(0.25)]),
    "expm1": ("Expm1", lambda x: tf.math.expm1(x), [f32([1e-10, 1, -3])], [1e-10, np.e - 1, np.e**-3 - 1]),
    "buckets": ("Bucketize", lambda x: tf.raw_ops.Bucketize(input=x, boundaries=[0, 2]), [f32([-1, 0, 3])], [0, 1, 2]),
    "shapes": (
        "BroadcastArgs",
        lambda a, b: tf.broadcast_dynamic_shape(a, b),
        [i32([2, 1, 0]), i32([3, 1])],
        [2, 3, 0],
    ),
    "and": ("BitwiseAnd", lambda a, b: tf.bitwise.bitwise_and(a, b), [i32([-3, 12]), i32([7, 10])], [5, 8]),
    "or": ("BitwiseOr", lambda a, b: tf.bitwise.bitwise_or(a, b), [i32([-8, 12]), i32([3, 10])], [-5, 14]),
    "xor": ("BitwiseXor", lambda a, b: tf.bitwise.bitwise_xor(a, b), [i32([-1, 12]), i32([3, 10])], [-4, 6]),
    "not": ("Invert", lambda a: tf.bitwise.invert(a), [i32([-1, 12])], [0, -13]),
    "sign bit": ("SignBit", sign_bit, [f32([-0.0, 0, -2, 3])], [True, False, True, False]),
    "real part": ("RealFourier", lambda x: tf.math.real(rfft(x)), [WAVE], [[[7, -2, 1]]]),
    "magnitude": ("ComplexMagnitude", lambda x: abs(rfft(x)), [WAVE], [[[7, 5**0.5, 1]]]),
    "nearest": (
        "ResizeNearestNeighbor",
        lambda x: tf.image.resize(x, [1, 1], "nearest"),
        [np.arange(14, dtype=f32).reshape(1, 1, 14, 1)],
        [[[[7]]]],
    ),
    "bicubic": (
        "ResizeBicubic",
        lambda x: tf.compat.v1.image.resize_bicubic(x, [1, 4]),
        [f32([[[[0], [32]]]])],
        [[[[0], [16], [32], [35]]]],
    ),
    "ctc": ("CTCGreedyDecoder", decoded, [np.eye(3, dtype=f32)[[0, 2, 2, 1], None]], [2, 1]),
    "crop": (
        "CropAndResize",
        lambda x, boxes: tf.image.crop_and_resize(x, boxes, tf.zeros_like(boxes[:, 0], tf.int32), [2, 2]),
        [f32([[[[0], [1]], [[2], [3]]]]), f32([[0, 0, 0.5, 0.5]])],
        [[[[0], [0.5]], [[1], [1.5]]]],
    ),
}


_DIVIDED = [i32([1, -7, 7, 1, -6]), i32([3, 4, -2, 2, 5])]
_DATA, _IDS = f32([[1, -1], [1, 1], [-1, 1]]), i32([0, 0, 2])
# Older releases of TensorFlow cannot ignore an index.
IGNORING = {"bad_indices_policy": "IGNORE"} if "bad_indices_policy" in tf.raw_ops.GatherNd.__doc__ else {}
_OUTSIDE = i32([[2], [-1], [9]] if IGNORING else [[2], [0], [1]])


_IMAGE, _VOLUME = np.arange(8, dtype=f32).reshape(1, 2, 4, 1), np.arange(8, dtype=f32).reshape(1, 2, 2, 2, 1)


def _written_backwards(x):
    count = tf.shape(x)[0]
    start = 0, tf.TensorArray(x.dtype, count)
    return tf.while_loop(lambda i, _: i < count, lambda i, a: (i + 1, a.write(count - 1 - i, x[i])), start)[1].stack()


def _written_twice(x):
    return tf.TensorArray(x.dtype, 3).write(2, x).write(0, x[::-1]).stack()


def _partly_written(x):
    return tf.TensorArray(x.dtype, 3, element_shape=[1]).write(1, tf.reshape(tf.reshape(x, [-1])[-1:], [1])).stack()


def _split_and_joined(x):
    lengths = [1, 0, tf.shape(x)[0] - 1]
    return tf.TensorArray(x.dtype, 3, infer_shape=False).split(x, lengths).write(1, x).concat()


def _every_other_row(x):
    def step(i, rows):
        return i + 1, tf.cond(i % 2 == 0, lambda: rows.write(rows.size(), x[i]), lambda: rows)

    return tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, tf.TensorArray(x.dtype, 0, dynamic_size=True)))[
        1
    ].stack()


def _of_complex(name, function):
    return name, lambda x: tf.math.imag(function(tf.complex(x, x * x))), [_DATA]


def _spectrum(x):
    return rfft(tf.reshape(x, [-1, 5]))


def _stitched(op):
    def function(x):
        places = tf.range(tf.shape(x)[0])
        return getattr(tf.raw_ops, op)(indices=[places * 2, places * 2 + 1], data=[x, x[::-1]])

    return op, function, [_DATA]


def _spread(op, kernel, x):
    def function(shape, x):
        return (tf.nn.conv2d_transpose if kernel.ndim == 4 else tf.nn.conv3d_transpose)(x, kernel, shape, 2)

    return op, function, [i32([1, *(2 * size for size in x.shape[1:-1]), 1]), x]


def _product(op, **attributes):
    return op, lambda a, b: getattr(tf.raw_ops, op)(x=a, y=b, adj_y=True, **attributes), [_DATA[None], -_DATA[None]]


def _division(op):
    return op, lambda a, b: getattr(tf.raw_ops, op)(x=a, y=b), _DIVIDED


def _sparse(name, **count):
    op = f"SparseSegment{name.title().replace('_', '')}{'WithNumSegments' * bool(count)}"
    return op, lambda *x: getattr(tf.sparse, f"segment_{name}")(*x, **count), [_DATA, i32([2, 0, 1]), _IDS]


# The op, a function that uses it, and its inputs. Each op of the table has one here, or in ROWS.
EXAMPLES = [
    *(row[:3] for row in ROWS.values()),
    *map(_division, ["FloorDiv", "FloorMod", "TruncateDiv", "Div", "TruncateMod", "Mod"]),
    ("RaggedRange", lambda *x: tf.ragged.range(*x).flat_values, [i32([5, 0, 1]), i32([4, 3, 8]), i32([2, 2, 3])]),
    ("UnravelIndex", tf.unravel_index, [i32([5, 11, 0]), i32([3, 4])]),
    *map(_division, ["Equal", "NotEqual", "Maximum", "Minimum"]),
    ("ClipByValue", lambda a: tf.raw_ops.ClipByValue(t=a, clip_value_min=2, clip_value_max=5), _DIVIDED[:1]),
    ("AddN", lambda x: tf.add_n([x, x, x[::-1]]), _DIVIDED[:1]),
    ("Bfloat16", lambda x: tf.cast(tf.cast(x, tf.bfloat16), x.dtype), [f32([131072.5, 257, 259, -1e-30, 0])]),
    ("Round", tf.round, [f32([0.5, 1.5, -2.5, 0.7])]),
    ("Log", tf.math.log, [f32([0.5, 1, 9])]),
    ("Softplus", tf.nn.softplus, [f32([-9, 0, 900])]),
    ("Selu", tf.nn.selu, [f32([-2, 0, 3])]),
    ("Slice", lambda x, begin: tf.slice(x, begin, [-1, 1]), [_DATA, i32([1, 1])]),
    ("StridedSlice", lambda x: x[..., -2::-1, None, 1], [_DATA]),
    ("Split", lambda x: tf.split(x, 2, 1), [_DATA]),
    ("SplitV", lambda x: tf.split(x, [-1, 1]), [_DATA]),
    ("MatMul", lambda a, b: tf.matmul(a, b, transpose_a=True), [_DATA, -_DATA]),
    *map(_product, ["BatchMatMul", "BatchMatMulV2"]),
    _product("BatchMatMulV3", Tout=tf.float32),
    _spread("Conv2DBackpropInput", _IMAGE[0, :, :3, :, None], _IMAGE),
    _spread("Conv3DBackpropInputV2", _VOLUME[0, ..., None], _VOLUME),
    ("UnderWindows", lambda x: tf.nn.max_pool2d(x, 1, 4, "SAME"), [_IMAGE]),
    ("ResizeArea", lambda x: tf.image.resize(x, [1, 3], "area"), [_IMAGE]),
    ("WrittenRows", _written_backwards, [_DATA]),
    *map(_stitched, ["DynamicStitch", "ParallelDynamicStitch"]),
    *((f"List{name}", _written_twice, [_DATA]) for name in ("Row", "Length", "Settled", "UsualNote", "Read")),
    *((f"List{name}", _partly_written, [_DATA]) for name in ("Zeros", "Rows", "Joined")),
    *((f"List{name}", _split_and_joined, [_DATA]) for name in ("Parts", "Concat")),
    ("ListFitted", _every_other_row, [_DATA]),
    ("XlaDynamicSlice", lambda x, start: xla.dynamic_slice(x, start, [1, 2]), [_DATA, i32([9, -1])]),
    ("XlaDynamicUpdateSlice", xla.dynamic_update_slice, [_DATA, f32([[7], [8]]), i32([9, -1])]),
    ("Cumprod", lambda x: tf.math.cumprod(x, -1, reverse=True), [_IMAGE[0, ..., 0]]),
    ("LowerBound", tf.searchsorted, [f32([[1, 3, 3, 7]]), f32([[3, 0, 9]])]),
    ("UpperBound", functools.partial(tf.searchsorted, side="right"), [f32([[1, 3, 3, 7]]), f32([[3, 0, 9]])]),
    ("ExtractImagePatches", lambda x: tf.image.extract_patches(x, [1, 2, 3, 1], [1] * 4, [1] * 4, "SAME"), [_IMAGE]),
    ("ScaleAndTranslate", lambda x: tf.image.resize(x, [3, 2], "lanczos3", antialias=True), [_IMAGE]),
    ("Fourier", lambda x: tf.math.imag(tf.signal.ifft(_spectrum(x))), [WAVE]),
    ("InverseRealFourier", lambda x: tf.signal.irfft(_spectrum(x), [5]), [WAVE]),
    ("ComplexAngle", lambda x: tf.math.angle(tf.complex(x, x + 1)), [_DATA]),
    _of_complex("ComplexPair", tf.identity),
    _of_complex("ComplexQuotient", lambda z: z / (z + 2)),
    _of_complex("ComplexPower", lambda z: z**3),
    _of_complex("ComplexExponential", tf.exp),
    ("GatherStrings", lambda x: tf.gather(x, [2, 0]), [_DATA]),
    ("Pad", lambda x: tf.pad(x, [[1, 0], [0, 2]]), [_DATA]),
    ("PadV2", lambda x, fill: tf.pad(x, [[1, 0], [0, 2]], constant_values=fill), [_DATA, f32(7)[...]]),
    ("InvertPermutation", tf.math.invert_permutation, [i32([2, 0, 1])]),
    ("MatrixSetDiagV3", tf.linalg.set_diag, [_DATA, f32([7, 8])]),
    ("Unique", tf.unique, [_DATA[:, 0]]),
    ("UniqueWithCounts", tf.unique_with_counts, [_DATA[:, 0]]),
    (
        "SparseFillEmptyRows",
        lambda i, x: tf.sparse.fill_empty_rows(tf.SparseTensor(i, x, [5, 3]), 7.0)[1],
        [np.int64([[1, 0], [1, 2], [3, 1]]), f32([1, 2, 3])],
    ),
    ("Sigmoid", tf.sigmoid, [_DATA]),
    ("Elu", tf.nn.elu, [_DATA]),
    ("LRN", lambda x: tf.nn.lrn(x[None, None], 1, 2.0, 0.5, 0.75), [_DATA]),
    ("LinSpace", lambda a, b, n: tf.raw_ops.LinSpace(start=a, stop=b, num=n), [f32(1)[...], f32(3)[...], i32(5)[...]]),
    ("Bincount", lambda a, w: tf.raw_ops.Bincount(arr=a, size=3, weights=w), [_IDS, _DATA[:, 0]]),
    ("DenseBincount", lambda a, w: tf.raw_ops.DenseBincount(input=a, size=i32(3), weights=w), [_IDS, _DATA[:, 0]]),
    ("WrappingSum", lambda a: tf.reduce_sum(a, 0), [_IDS]),
    ("WrappingMean", lambda a: tf.reduce_mean(a, 0), [_IDS]),
    ("WrappingProduct", lambda a: tf.reduce_prod(a, 0), [_IDS]),
    ("WrappingPower", lambda a: a**3, [_IDS]),
    ("NanIfEmpty", lambda x: tf.reduce_mean(x, 0), [_DATA]),
    ("LessEqual", tf.less_equal, _DIVIDED),
    ("GreaterEqual", tf.greater_equal, _DIVIDED),
    ("Select", tf.compat.v1.where, [np.array([True, False, True]), np.eye(3, dtype=f32) + 2, np.eye(3, dtype=f32)]),
    ("GatherNd", lambda x, i: tf.raw_ops.GatherNd(params=x, indices=i, **IGNORING), [_DATA, _OUTSIDE]),
    (
        "TensorScatterUpdate",
        lambda x, i, y: tf.raw_ops.TensorScatterUpdate(tensor=x, indices=i, updates=y, **IGNORING),
        [np.eye(4, 2, dtype=f32), _OUTSIDE, _DATA],
    ),
    ("ScatterNd", lambda i, x: tf.scatter_nd(i, x, [4, 2]), [_IDS[:, None], _DATA]),
    *(
        (
            f"TensorScatter{name.title()}",
            getattr(tf, f"tensor_scatter_nd_{name}"),
            [np.eye(4, 2, dtype=f32), _IDS[:, None], _DATA],
        )
        for name in ("add", "sub", "max", "min")
    ),
    *((f"Segment{n.title()}", getattr(tf.math, f"segment_{n}"), [_DATA, _IDS]) for n in ("sum", "prod", "max", "min")),
    *(
        (
            f"UnsortedSegment{name.title()}",
            functools.partial(getattr(tf.math, f"unsorted_segment_{name}"), num_segments=4),
            [np.stack([_DATA, -_DATA]), np.stack([_IDS, _IDS - 1])],
        )
        for name in ("sum", "prod", "max", "min")
    ),
    *(_sparse(name, **count) for name in ("sum", "mean", "sqrt_n") for count in ({}, {"num_segments": 5})),
]
