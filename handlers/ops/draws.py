"""Random ops: each has TensorFlow's distribution, and two draw the same numbers only if they do in TensorFlow."""

import hashlib
from typing import Any

import numpy as np
from onnx import TensorProto

from ..corrections import Convert, fix
from ..flow.bodies import add, add_constant, add_like
from ..guards.optimizers import flag_if_lossy
from ..nodes import added_by, constant
from ..passes.bfloat16 import is_bfloat16

TF_OPS = (
    *("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "Multinomial", "RandomShuffle"),
    *("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2"),
)
ONNX_OPS = ("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike", "Multinomial")
DRAW = "tf2onnx_floordiv_draw"  # an attribute that keeps tf2onnx from merging two draws. It saves none of ours
_SEED_BYTES = 3  # ONNX keeps a seed in a float32
_FLOAT32_CHOICES = 2**16  # each still gets 256 of its 2**24 steps


@fix(*TF_OPS)
def _with_own_seed(ctx: Any, node: Any, convert: Convert) -> None:
    """Gives the node a seed that is made of both of TensorFlow's, or none if it has none."""
    seeds = [node.get_attr_value(name, 0) for name in ("seed", "seed2")]
    for made in (x for x in (node, *added_by(ctx, convert)) if x.type in ONNX_OPS):
        made.set_attr(DRAW, node.name)
        made.attr.pop("seed", None)
        if any(seeds):
            made.set_attr("seed", seed_from(seeds))


def seed_from(key: object) -> float:
    """Hashed: in ONNX Runtime, 0 and 1 give equal numbers, and 1 and 2 correlated ones."""
    return float(int.from_bytes(hashlib.sha256(str(key).encode()).digest()[:_SEED_BYTES], "big"))


@fix("RandomUniformInt")
def _as_a_share(ctx: Any, node: Any, convert: Convert) -> None:
    """Has the node draw u in [0, 1), for low + int(u * (high - low)). tf2onnx rounds all of that to float32."""
    (shape, low, high), (code,), ends = node.input, node.output_dtypes, (constant(node, 1), constant(node, 2))
    is_narrow = None not in ends and ends[1] - ends[0] <= _FLOAT32_CHOICES
    share = TensorProto.FLOAT if is_narrow else TensorProto.DOUBLE

    def step(op_type: str, *inputs: str, **attributes: Any) -> str:
        return str(ctx.make_node(op_type, inputs, attributes, op_name_scope=node.name).output[0])

    def cast(x: str, *codes: int) -> str:
        for to in codes:
            x = step("Cast", x, to=to)
            flag_if_lossy(ctx, ctx.get_node_by_output(x))
        return x

    unsigned = [TensorProto.UINT64] * (code == TensorProto.INT64 and not is_narrow)  # a span may pass 2**63
    whole = code if is_narrow else TensorProto.INT64
    readers, low = ctx.find_output_consumers(node.output[0]), cast(low, whole)
    node.type = "RandomUniform"
    node.set_attr("dtype", share)
    ctx.set_dtype(node.output[0], share)
    ctx.replace_inputs(node, [shape])
    span = cast(step("Sub", cast(high, whole), low), *unsigned, share)
    drawn = cast(step("Add", cast(step("Mul", node.output[0], span), *unsigned, whole), low), code)
    ctx.copy_shape(node.output[0], drawn)
    ctx.replace_all_inputs(node.output[0], drawn, ops=readers)
    convert()


def _is_short(ctx: Any, node: Any) -> bool:
    return is_bfloat16(node.output_dtypes[0]) or node.output_dtypes[0] == TensorProto.FLOAT16


@fix("RandomUniform", "RandomStandardNormal", when=_is_short)
def _in_float32(ctx: Any, node: Any, convert: Convert) -> None:
    """Runtimes draw no short floats. A uniform one is rounded down to TensorFlow's grid, or it could reach 1."""
    (name,), (code,), readers = node.output, node.output_dtypes, ctx.find_output_consumers(node.output[0])
    node.set_attr("dtype", TensorProto.FLOAT)
    ctx.set_dtype(name, TensorProto.FLOAT)
    result = name
    if node.type == "RandomUniform":
        steps = add_constant(ctx, np.float32(2**7 if is_bfloat16(code) else 2**10))
        floored = add_like(ctx, "Floor", [add_like(ctx, "Mul", [name, steps], name)], name)
        result = add_like(ctx, "Div", [floored, steps], name)
    ctx.replace_all_inputs(name, add(ctx, "Cast", [result], code, ctx.get_shape(name), to=int(code)), ops=readers)
    convert()
