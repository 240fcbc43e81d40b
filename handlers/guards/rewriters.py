"""Guards on tf2onnx's rewriters, which fuse the nodes that match a pattern. A match that is stopped stays op by op."""

import functools
from collections.abc import Iterator
from typing import Any, Callable

from onnx import TensorProto

from ..conversion import current
from ..corrections import guard
from ..flow.recurrent import has_cell
from ..nodes import constant, is_function
from ..ops.draws import TF_OPS as DRAWS
from ..ops.suiting import has_fixed_padding
from . import cells

_EYE_TYPES = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.INT64)
_SEQUENCE_RANK = 3
_OPEN_SHAPE_OPSET = 9  # before it, only a rewriter converts a draw of open shape


def guarded(rewrite: Any) -> Any:
    name = getattr(rewrite, "__name__", "")
    if name in cells.CONTEXTS:
        return functools.wraps(rewrite)(functools.partial(cells.only_plain_loops, rewrite))
    if name not in _GUARDS or not rewrite.__module__.startswith("tf2onnx."):
        return rewrite

    def rewrite_guarded(g: Any, nodes: list[Any]) -> Any:
        current().match_guard = _GUARDS[name]
        try:
            return rewrite(g, nodes)
        finally:
            current().match_guard = None

    return rewrite_guarded


def sound_matches(stock: Callable[..., Iterator[Any]], matcher: Any, nodes: list[Any]) -> Iterator[Any]:
    op, would_break = current().match_guard or ("", None)
    for match in stock(matcher, nodes):
        node = min(match.get_nodes(), key=lambda node: node.type != op)
        if not (would_break and guard(op)(would_break)(node.graph, node, match)):
            yield match


def true_pairs(stock: Callable[..., list[Any]], g: Any, *args: Any) -> list[Any]:
    return [(forward, backward) for forward, backward in stock(g, *args) if not _is_reversed_otherwise(g, backward)]


@guard("ReverseV2")
def _is_reversed_otherwise(g: Any, rnn: Any) -> bool:
    """Two RNNs are fused as bidirectional whichever axis of the second is reversed, and not only that of time."""
    before = rnn.inputs[0]
    reversals = [(before.inputs[0], _permutation(before)[0]) if before.type == "Transpose" else (before, 0)]
    following = [(node, 0) for node in g.find_output_consumers(rnn.output[0])]  # each with its axis of time
    for node, axis in following:
        if node.type.startswith("Reverse"):
            reversals.append((node, axis))
        elif node.type in ("Squeeze", "Identity", "Transpose"):
            moved = _permutation(node).index(axis) if node.type == "Transpose" else axis
            following += [(reader, moved) for reader in g.find_output_consumers(node.output[0])]
    return any(_reversed_axes(node) not in ([axis], [axis - _SEQUENCE_RANK]) for node, axis in reversals)


def _permutation(transpose: Any) -> list[int]:
    return list(constant(transpose, 1) if len(transpose.input) > 1 else transpose.get_attr_value("perm"))


def _reversed_axes(node: Any) -> Any:
    return constant(node, 1) if node.type == "ReverseV2" else [node.get_attr_value("seq_dim")]


def _always(g: Any, node: Any, match: Any) -> bool:
    return True


def _flattens_by_another_batch(g: Any, node: Any, match: Any) -> bool:
    return match.get_tensor("input2") not in (None, match.get_tensor("input"))


def _would_lose_seeds(g: Any, node: Any, match: Any) -> bool:
    """A lone draw that no handler converts is better off with the rewriter: no other is there to repeat it."""
    is_alone = sum(other.type in DRAWS for other in g.get_nodes()) == 1
    return not (g.opset < _OPEN_SHAPE_OPSET and not match.get_op("input1").inputs[0].is_const() and is_alone)


def _is_float_scalar(node: Any) -> bool:
    return bool(node.is_scalar()) and node.output_dtypes[0] in (TensorProto.FLOAT, TensorProto.FLOAT16)


def _is_no_threshold(g: Any, node: Any, match: Any) -> bool:
    theta = match.get_op("theta")
    return not _is_float_scalar(theta) or match.get_op("greater").input[1] != theta.output[0]


def _is_no_leaky_relu(g: Any, node: Any, match: Any) -> bool:
    """The rewriter also fails on a match whose operand it has just replaced."""
    return not _is_float_scalar(match.get_op("alpha")) or match.get_op("max_input").type == "Maximum"


def _is_no_plain_eye(g: Any, node: Any, match: Any) -> bool:
    """ONNX's has no batch, and ONNX Runtime's few types."""
    eye = next(x for x in match.get_nodes() if x.type.startswith("Matrix"))
    return g.get_rank(eye.output[0]) not in (2, None) or g.get_dtype(eye.output[0]) not in _EYE_TYPES


def _has_other_than_eight_bits(g: Any, _: Any, match: Any) -> bool:
    """It then stays TensorFlow's op, for which the export is refused."""
    node = match.get_op("output")
    return bool((constant(node, 3) if len(node.input) > 3 else node.get_attr_value("num_bits", 8)) != 8)


def _would_misplace_the_bias(g: Any, bias: Any, match: Any) -> bool:
    """A transposed convolution may be left to its recipe, which takes no bias."""
    conv = match.get_op("conv")
    is_alike = conv.get_attr_value("data_format", b"NHWC") == bias.get_attr_value("data_format", b"NHWC")
    return not is_alike or (conv.type != "Conv2D" and not has_fixed_padding(g, conv))


def _is_no_dilation(g: Any, node: Any, match: Any) -> bool:
    """The rewriter fails half-way on an unknown rank, and changes the convolution for all its readers."""
    conv = match.get_op("conv")
    ends = match.get_op("space_to_batch").input[0], match.get_op("batch_to_space").output[0]
    steps = {step for name in ("strides", "dilations") for step in conv.get_attr_value(name, ())}
    inner = list(filter(None, map(match.get_op, ("conv", "expand", "squeeze"))))
    is_private = all(len(g.find_output_consumers(node.output[0])) == 1 for node in inner)
    return not (steps == {1} and is_private and (len(inner) == 1 or all(map(g.get_rank, ends))))


# By rewriter: the op and the condition of its guard.
_GUARDS: dict[str, tuple[str, Callable[[Any, Any, Any], bool]]] = {
    "rewrite_flatten": ("Reshape", _flattens_by_another_batch),
    "rewrite_dropout": ("RandomUniform", _always),  # ONNX's Dropout drops nothing at inference
    "rewrite_random_normal": ("RandomStandardNormal", _would_lose_seeds),
    "rewrite_random_uniform": ("RandomUniform", _would_lose_seeds),
    "rewrite_random_uniform_fold_const": ("RandomUniform", _would_lose_seeds),
    "rewrite_quantize_and_dequantize": ("QuantizeAndDequantizeV2", _has_other_than_eight_bits),
    "rewrite_conv_dilations": ("SpaceToBatchND", _is_no_dilation),
    "rewrite_tfl_rfft": ("RFFT2D", _always),  # it records a wrong shape
    "rewrite_thresholded_relu": ("Greater", _is_no_threshold),
    "rewrite_leakyrelu": ("Maximum", _is_no_leaky_relu),
    "rewrite_eye": ("MatrixDiagV3", _is_no_plain_eye),
    "rewrite_conv2d_with_pad": ("Pad", lambda g, pad, match: match.get_op("conv").get_attr_str("padding") != "VALID"),
    "rewrite_gemm": ("MatMul", lambda g, node, match: is_function(g) and has_cell(g)),  # which is fused as a whole
    "rewrite_biasadd_with_conv2d": ("BiasAdd", _would_misplace_the_bias),
}
