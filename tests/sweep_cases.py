"""How the sweep calls each op that tf2onnx has a handler for. A case is a function of two matrices."""

import numpy as np
import tensorflow as tf

raw = tf.raw_ops
SIDE = 8  # of the matrices
ORDER = [3, 1, 7, 0, 2, 6, 5, 4]
SEGMENTS = [0, 0, 2, 2, 2, 3, 5, 5]
WINDOW = {"ksize": [1, 3, 3, 1], "strides": [1, 2, 2, 1], "padding": "SAME"}
WINDOW_3D = {"ksize": [1, 2, 2, 2, 1], "strides": [1, 2, 2, 2, 1], "padding": "SAME"}

# No numbers, no plain tensors, or no one right answer.
LEFT_OUT = {
    "strings": "AsString StringLower StringUpper StringToNumber",
    "random": "Multinomial RandomShuffle RandomStandardNormal RandomUniform RandomUniformInt "
    "SampleDistortedBoundingBox SampleDistortedBoundingBoxV2",
    "control flow and sources": "If StatelessIf While StatelessWhile NoOp Const Placeholder PlaceholderV2 "
    "PlaceholderWithDefault",
    "resources and variants": "FIFOQueueV2 HashTableV2 IteratorGetNext IteratorV2 LookupTableFindV2 LookupTableSizeV2 "
    "QueueDequeueManyV2 QueueDequeueUpToV2 QueueDequeueV2 RaggedTensorFromVariant RaggedTensorToVariant "
    "TensorListFromTensor TensorListGetItem TensorListLength TensorListReserve TensorListResize TensorListSetItem "
    "TensorListStack",
    "sparse and ragged tensors": "DenseToDenseSetOperation RaggedGather RaggedTensorToSparse RaggedTensorToTensor "
    "SparseFillEmptyRows SparseReshape CTCGreedyDecoder",
    "GPU only": "CudnnRNN",
}

UNARY = (
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Exp Floor Identity Invert IsFinite IsInf IsNan "
    "LeakyRelu Log LogSoftmax MatrixDeterminant MatrixDiag MatrixDiagPart Neg OnesLike Reciprocal Relu Relu6 Rint "
    "Round Rsqrt Selu Shape Sigmoid Sign Sin Sinh Size Softmax Softplus Softsign Sqrt Square StopGradient Tan Tanh "
    "Where ZerosLike"
)
BINARY = (
    "Add AddV2 Atan2 BitwiseAnd BitwiseOr BitwiseXor DivNoNan Equal Greater GreaterEqual LeftShift Less LessEqual "
    "MatMul BatchMatMul BatchMatMulV2 Maximum Minimum Mul NotEqual Pow RightShift SquaredDifference Sub"
)
DIVIDING = "Div FloorDiv FloorMod RealDiv TruncateDiv"


def call(name, *inputs, **attributes):
    """A raw op, with its inputs by position."""
    op = getattr(raw, name)
    names = [name for name in op.__signature__.parameters if name not in attributes]
    return op(**dict(zip(names, inputs)), **attributes)


def image(x, channels=1):
    return tf.reshape(tf.stack([x, x[::-1], tf.transpose(x), x][:channels], -1), [1, SIDE, SIDE, channels])


def volume(x):
    return tf.reshape(x, [1, 4, 4, 4, 1])


def flat(x):
    return tf.reshape(x, [-1])


def fed(values, x):
    """Integers that no optimizer folds."""
    return tf.constant(values) + (tf.shape(x)[0] - SIDE)


def small(x, low, high):
    """Whole numbers in low..high-1 that depend on x, for indices and counts."""
    return tf.cast(x > x[::-1], tf.int32) * (high - 1 - low) + low


def nonzero(y):
    return y if y.dtype.is_floating else y + tf.cast(tf.equal(y, 0), y.dtype)


def boxes(x):
    corners = tf.sigmoid(x[:, :2] / 9)
    return tf.concat([corners, corners + 0.3], 1)


def scores(x):
    return tf.sigmoid(x[0] / 9) / 2 + np.arange(SIDE, dtype=np.float32) / 99


def each(names, case):
    return {name: lambda x, y, name=name: case(name, x, y) for name in names.split()}


CASES = {
    **each(UNARY, lambda op, x, y: call(op, x)),
    **each(BINARY, call),
    **each(DIVIDING, lambda op, x, y: call(op, x, nonzero(y))),
    **each("Sum Prod Mean Max Min ArgMax ArgMin Cumsum Cumprod", lambda op, x, y: call(op, x, 1)),
    **each("All Any", lambda op, x, y: call(op, tf.not_equal(x, y), 1)),
    **each("LogicalAnd LogicalOr", lambda op, x, y: call(op, tf.equal(x, y), tf.equal(x, 0))),
    **each("Select SelectV2", lambda op, x, y: call(op, x >= y, x, y)),
    **each("BiasAdd BiasAddV1", lambda op, x, y: call(op, x, y[0])),
    **each("AddN Pack", lambda op, x, y: call(op, [x, y])),
    **each("Unique UniqueWithCounts", lambda op, x, y: call(op, flat(x))),
    **each("SegmentSum SegmentMean SegmentProd SegmentMax SegmentMin", lambda op, x, y: call(op, x, fed(SEGMENTS, x))),
    **each(
        "UnsortedSegmentSum UnsortedSegmentProd UnsortedSegmentMax UnsortedSegmentMin",
        lambda op, x, y: call(op, x, fed(ORDER, x) - 1, 9),
    ),
    **each(
        "SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", lambda op, x, y: call(op, x, ORDER, fed(SEGMENTS, x))
    ),
    **each(
        "SparseSegmentSumWithNumSegments SparseSegmentMeanWithNumSegments SparseSegmentSqrtNWithNumSegments",
        lambda op, x, y: call(op, x, ORDER, fed(SEGMENTS, x), 9),
    ),
    **each(
        "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
        lambda op, x, y: call(op, x, fed(SEGMENTS, x)[:, None], y),
    ),
    **each("DynamicStitch ParallelDynamicStitch", lambda op, x, y: call(op, [ORDER[:3], ORDER[3:]], [x[:3], y[3:]])),
    **each("AvgPool MaxPool MaxPoolWithArgmax", lambda op, x, y: call(op, image(x), **WINDOW)),
    **each("AvgPool3D MaxPool3D", lambda op, x, y: call(op, volume(x), **WINDOW_3D)),
    **each(
        "ResizeArea ResizeBicubic ResizeBilinear ResizeNearestNeighbor", lambda op, x, y: call(op, image(x), [5, 11])
    ),
    **each("AdjustContrastv2 AdjustHue AdjustSaturation", lambda op, x, y: call(op, image(tf.sigmoid(x), 3), 0.25)),
    **each("DepthToSpace SpaceToDepth", lambda op, x, y: call(op, image(x, 4), block_size=2)),
    **each(
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
        lambda op, x, y: call(op, image(x), [2.0], [1.0], [3.0], [4.0], is_training=False)[0],
    ),
    **each(
        "Conv2D DepthwiseConv2dNative",
        lambda op, x, y: call(op, image(x), y[:3, :3, None, None], strides=[1, 2, 2, 1], padding="SAME"),
    ),
    **each("MatrixDiagV2 MatrixDiagV3", lambda op, x, y: call(op, x, 1, -1, -1, y[0, 0])),
    **each("MatrixDiagPartV2 MatrixDiagPartV3", lambda op, x, y: call(op, x, [-1, 1], y[0, 0])),
    **each("Bincount DenseBincount", lambda op, x, y: call(op, small(x[0], 0, 4), 5, y[0])),
    **each("NonMaxSuppressionV3 NonMaxSuppressionV4", lambda op, x, y: call(op, boxes(x), scores(y), 5, 0.5, 0.1)),
    "NonMaxSuppressionV2": lambda x, y: call("NonMaxSuppressionV2", boxes(x), scores(y), 5, 0.5),
    "NonMaxSuppressionV5": lambda x, y: call("NonMaxSuppressionV5", boxes(x), scores(y), 5, 0.5, 0.1, 0.0),
    "CombinedNonMaxSuppression": lambda x, y: tf.image.combined_non_max_suppression(
        boxes(x)[None, :, None], scores(y)[None, :, None], 3, 5
    ),
    "BatchMatMulV3": lambda x, y: call("BatchMatMulV3", x, y, Tout=x.dtype),
    "BatchToSpaceND": lambda x, y: tf.batch_to_space(tf.reshape(x, [4, 4, 4, 1]), [2, 2], [[1, 0], [0, 2]]),
    "SpaceToBatchND": lambda x, y: tf.space_to_batch(image(x), [2, 2], [[1, 1], [0, 2]]),
    "BroadcastTo": lambda x, y: tf.broadcast_to(x[0], tf.shape(y)),
    "Cast": lambda x, y: [tf.cast(x, tf.bool), tf.cast(tf.cast(x, tf.float32), tf.float64)],
    "CheckNumerics": lambda x, y: tf.debugging.check_numerics(x, "x"),
    "ClipByValue": lambda x, y: call("ClipByValue", x, tf.constant(-3, x.dtype), tf.reduce_max(abs(y[0]))),
    "ComplexAbs": lambda x, y: abs(tf.signal.rfft(tf.ensure_shape(x, [None, SIDE]))),
    "RFFT": lambda x, y: abs(tf.signal.rfft(tf.ensure_shape(x, [None, SIDE]), [4])),
    "RFFT2D": lambda x, y: abs(tf.signal.rfft2d(tf.ensure_shape(x, [SIDE, SIDE]))),
    "FFT": lambda x, y: abs(tf.signal.fft(tf.cast(tf.ensure_shape(x, [None, SIDE]), tf.complex64))),
    "Concat": lambda x, y: call("Concat", 1, [x, y]),
    "ConcatV2": lambda x, y: tf.concat([x, y], -1),
    "Conv3D": lambda x, y: tf.nn.conv3d(volume(x), volume(y)[0, :2, :2, :2, :, None], [1] * 5, "SAME"),
    "Conv2DBackpropInput": lambda x, y: tf.nn.conv2d_transpose(
        image(x), np.arange(9).reshape(3, 3, 1, 1).astype(x.dtype.name), [1, 15, 16, 1], 2
    ),
    "Conv3DBackpropInputV2": lambda x, y: tf.nn.conv3d_transpose(
        volume(x), np.arange(8).reshape(2, 2, 2, 1, 1).astype(x.dtype.name), [1, 8, 8, 8, 1], 2
    ),
    "CropAndResize": lambda x, y: tf.image.crop_and_resize(image(x), [[0.1, 0.2, 0.9, 1.2]], [0], [3, 4]),
    "DynamicPartition": lambda x, y: tf.dynamic_partition(x, small(y[0], 0, 3), 3),
    "Einsum": lambda x, y: tf.einsum("ij,kj->ik", x, y),
    "EnsureShape": lambda x, y: tf.ensure_shape(x, [SIDE, None]),
    "ExpandDims": lambda x, y: tf.expand_dims(x, -1),
    "ExtractImagePatches": lambda x, y: tf.image.extract_patches(image(x), [1, 3, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME"),
    # No small value lies halfway between two of these steps, where TensorFlow and ONNX round apart.
    "FakeQuantWithMinMaxArgs": lambda x, y: call("FakeQuantWithMinMaxArgs", x, min=0, max=6.25),
    "FakeQuantWithMinMaxVars": lambda x, y: call("FakeQuantWithMinMaxVars", x, 0.0, 6.25),
    "Fill": lambda x, y: tf.fill(tf.shape(y), x[0, 0]),
    "Gather": lambda x, y: call("Gather", x, fed(ORDER, x)),
    "GatherV2": lambda x, y: tf.gather(x, fed(ORDER, x), axis=1),
    "GatherNd": lambda x, y: tf.gather_nd(x, fed([[0, 1], [7, 3]], x)),
    "IdentityN": lambda x, y: tf.identity_n([x, y]),
    "InvertPermutation": lambda x, y: tf.math.invert_permutation(fed(ORDER, x)),
    "LRN": lambda x, y: tf.nn.local_response_normalization(image(x, 4), 1),
    "LSTMBlockCell": lambda x, y: call(
        "LSTMBlockCell", *(tf.reshape(v[0, :2], [1, 2]) for v in (x, y, x)), tf.eye(4, 8), *[[1.0, 2]] * 3, [0.5] * 8
    ),
    "LogicalNot": lambda x, y: tf.logical_not(tf.equal(x, y)),
    "MatrixBandPart": lambda x, y: [tf.linalg.band_part(x, -1, 0), tf.linalg.band_part(x, 1, 2)],
    "MatrixSetDiagV3": lambda x, y: tf.linalg.set_diag(x, y[0]),
    "MaxPoolV2": lambda x, y: call("MaxPoolV2", image(x), **WINDOW),
    "MirrorPad": lambda x, y: [tf.pad(x, [[1, 2], [3, 0]], mode) for mode in ("REFLECT", "SYMMETRIC")],
    "OneHot": lambda x, y: tf.one_hot(fed(ORDER, x) - 1, 5, x[0, 0], y[0, 0]),
    "Pad": lambda x, y: tf.pad(x, [[1, 2], [3, 0]]),
    "PadV2": lambda x, y: call("PadV2", x, [[1, 2], [3, 0]], y[0, 0]),
    "RaggedRange": lambda x, y: call("RaggedRange", small(x[0], 0, 6), small(y[0], 1, 5), 2),
    "Range": lambda x, y: tf.range(
        tf.cast(fed(50, x), x.dtype) // 50, 2, tf.cast(1, x.dtype) / 50 if x.dtype.is_floating else 1
    ),
    "Reshape": lambda x, y: tf.reshape(x, [2, -1]),
    "ReverseSequence": lambda x, y: tf.reverse_sequence(x, fed(ORDER, x), 1, 0),
    "ReverseV2": lambda x, y: tf.reverse(x, [1]),
    "Roll": lambda x, y: [tf.roll(x, shift, 1) for shift in (-3, 11, fed(-11, x), fed(2, x))],
    "ScatterNd": lambda x, y: tf.scatter_nd(fed(SEGMENTS, x)[:, None], x, [9, SIDE]),
    "Slice": lambda x, y: tf.slice(x, fed([1, 2], x), [-1, 3]),
    "SoftmaxCrossEntropyWithLogits": lambda x, y: tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(y), x),
    "SparseSoftmaxCrossEntropyWithLogits": lambda x, y: tf.nn.sparse_softmax_cross_entropy_with_logits(
        fed(ORDER, x), x
    ),
    "SparseToDense": lambda x, y: call("SparseToDense", fed([[0], [2], [5]], x), [9], x[0, :3], y[0, 0]),
    "Split": lambda x, y: tf.split(x, 2, 1),
    "SplitV": lambda x, y: tf.split(tf.ensure_shape(x, [None, SIDE]), [3, -1], 1),
    "Squeeze": lambda x, y: tf.squeeze(x[:1], 0),
    "StridedSlice": lambda x, y: [x[::-2, -99:3], x[fed(-3, x) :, 5:1:-1]],
    "TensorScatterUpdate": lambda x, y: tf.tensor_scatter_nd_update(x, fed(ORDER, x)[:3, None], y[:3]),
    "Tile": lambda x, y: tf.tile(x, [2, 1]),
    "TopKV2": lambda x, y: tf.math.top_k(x, 5),
    "Transpose": lambda x, y: tf.transpose(x),
    "Unpack": lambda x, y: tf.unstack(x, SIDE),
}
