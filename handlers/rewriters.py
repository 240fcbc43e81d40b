"""Keeps tf2onnx's rewriters to the matches for which they are right. Any other is converted op by op."""

from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any, Callable, Optional

from onnx import TensorProto

from .conversion import conversion_of
from .draws import needs_rewriter
from .nodes import constant
from .quantizing import hold_narrow_ranges
from .suiting import has_fixed_padding

_SEQUENCE_RANK = 3
Guard = Callable[[Any, Any], bool]  # (Graph, match) -> whether the rewriter is right for it
_running: ContextVar[Optional[tuple[Any, Guard]]] = ContextVar("rewriter", default=None)


def run_guarded(stock: Callable[..., None], g: Any, rewriters: list[Any], *args: Any) -> None:
    def guarded(rewrite: Any) -> Any:
        root, guard = _GUARDS.get(getattr(rewrite, "__name__", ""), ("", None))
        conversion = conversion_of(g)
        if not guard or not conversion or root in conversion.skipped or not rewrite.__module__.startswith("tf2onnx."):
            return rewrite

        def rewrite_guarded(graph: Any, nodes: list[Any]) -> Any:
            if root == "QuantizeAndDequantizeV2":
                hold_narrow_ranges(graph)
            token = _running.set((graph, guard))
            try:
                return rewrite(graph, nodes)
            finally:
                _running.reset(token)

        return rewrite_guarded

    stock(g, list(map(guarded, rewriters)), *args)


def sound_matches(stock: Callable[..., Iterator[Any]], matcher: Any, nodes: list[Any]) -> Iterator[Any]:
    running = _running.get()
    return (match for match in stock(matcher, nodes) if not running or running[1](running[0], match))


def true_pairs(stock: Callable[..., list[Any]], g: Any, *args: Any) -> list[Any]:
    """Of the RNNs that would be fused as bidirectional, those whose second is reversed in time, and in nothing else."""
    pairs, conversion = stock(g, *args), conversion_of(g)
    if not conversion or "ReverseV2" in conversion.skipped:
        return pairs
    return [(forward, backward) for forward, backward in pairs if _is_reversed_in_time(g, backward)]


def _is_reversed_in_time(g: Any, rnn: Any) -> bool:
    before = rnn.inputs[0]
    reversals = [(before.inputs[0], _permutation(before)[0]) if before.type == "Transpose" else (before, 0)]
    following = [(node, 0) for node in g.find_output_consumers(rnn.output[0])]  # each with its axis of time
    for node, axis in following:
        if node.type.startswith("Reverse"):
            reversals.append((node, axis))
        elif node.type in ("Squeeze", "Identity", "Transpose"):
            moved = _permutation(node).index(axis) if node.type == "Transpose" else axis
            following += [(reader, moved) for reader in g.find_output_consumers(node.output[0])]
    return all(_reversed_axes(node) in ([axis], [axis - _SEQUENCE_RANK]) for node, axis in reversals)


def _permutation(transpose: Any) -> list[int]:
    return list(constant(transpose, 1) if len(transpose.input) > 1 else transpose.get_attr_value("perm"))


def _reversed_axes(node: Any) -> Any:
    return constant(node, 1) if node.type == "ReverseV2" else [node.get_attr_value("seq_dim")]


def _never(g: Any, match: Any) -> bool:
    return False


def _flattens_its_own_batch(g: Any, match: Any) -> bool:
    return match.get_tensor("input2") in (None, match.get_tensor("input"))


def _is_float_scalar(node: Any) -> bool:
    return bool(node.is_scalar()) and node.output_dtypes[0] in (TensorProto.FLOAT, TensorProto.FLOAT16)


def _keeps_what_is_above(g: Any, match: Any) -> bool:
    theta = match.get_op("theta")
    return _is_float_scalar(theta) and match.get_op("greater").input[1] == theta.output[0]


def _has_eight_bits(g: Any, match: Any) -> bool:
    """Any other stays TensorFlow's op, for which the export is refused."""
    node = match.get_op("output")
    return bool((constant(node, 3) if len(node.input) > 3 else node.get_attr_value("num_bits", 8)) == 8)


def _adds_a_bias_to_all(g: Any, match: Any) -> bool:
    """A transposed convolution may be left to its recipe, which takes no bias."""
    conv, bias = match.get_op("conv"), match.get_op("biasadd")
    is_alike = conv.get_attr_value("data_format", b"NHWC") == bias.get_attr_value("data_format", b"NHWC")
    return is_alike and (conv.type == "Conv2D" or has_fixed_padding(g, conv))


def _is_dilated_convolution(g: Any, match: Any) -> bool:
    """It fails half-way on an unknown rank, and changes the convolution for all its readers."""
    conv = match.get_op("conv")
    ends = match.get_op("space_to_batch").input[0], match.get_op("batch_to_space").output[0]
    steps = {step for name in ("strides", "dilations") for step in conv.get_attr_value(name, ())}
    inner = list(filter(None, map(match.get_op, ("conv", "expand", "squeeze"))))
    is_private = all(len(g.find_output_consumers(node.output[0])) == 1 for node in inner)
    return steps == {1} and is_private and (len(inner) == 1 or all(map(g.get_rank, ends)))


# By rewriter: the op that switches the guard off when it is skipped, and the guard.
_GUARDS: dict[str, tuple[str, Optional[Guard]]] = {
    "rewrite_flatten": ("Reshape", _flattens_its_own_batch),
    "rewrite_dropout": ("RandomUniform", _never),  # ONNX's Dropout drops nothing at inference
    "rewrite_random_normal": ("RandomStandardNormal", needs_rewriter),
    "rewrite_random_uniform": ("RandomUniform", needs_rewriter),
    "rewrite_random_uniform_fold_const": ("RandomUniform", needs_rewriter),
    "rewrite_quantize_and_dequantize": ("QuantizeAndDequantizeV2", _has_eight_bits),
    "rewrite_conv_dilations": ("SpaceToBatchND", _is_dilated_convolution),
    "rewrite_tfl_rfft": ("RFFT2D", _never),  # it records a wrong shape
    "rewrite_thresholded_relu": ("Greater", _keeps_what_is_above),
    "rewrite_leakyrelu": ("Maximum", lambda g, match: _is_float_scalar(match.get_op("alpha"))),
    "rewrite_conv2d_with_pad": ("Pad", lambda g, match: match.get_op("conv").get_attr_value("padding") == b"VALID"),
    "rewrite_biasadd_with_conv2d": ("BiasAdd", _adds_a_bias_to_all),
}
