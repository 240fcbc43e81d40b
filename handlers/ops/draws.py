"""Random ops: each has TensorFlow's distribution, and two draw the same numbers only if they do in TensorFlow."""

import hashlib
from typing import Any

import onnx
from onnx import TensorProto, helper

from ..._graph.files import graphs_in
from ..corrections import Convert, fix
from ..guards.optimizers import flag_if_lossy
from ..nodes import added_by, constant

TF_OPS = (
    *("RandomUniform", "RandomUniformInt", "RandomStandardNormal", "Multinomial", "RandomShuffle"),
    *("SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2"),
)
_ONNX_OPS = ("RandomUniform", "RandomUniformLike", "RandomNormal", "RandomNormalLike", "Multinomial")
_SEED_BYTES = 3  # ONNX keeps a seed in a float32
_FLOAT32_CHOICES = 2**16  # each still gets 256 of its 2**24 steps
_SKIPPED_FOR_EACH = 2  # normal numbers come in pairs


@fix(*TF_OPS)
def _with_own_seed(ctx: Any, node: Any, convert: Convert) -> None:
    """Gives the node a seed that is made of both of TensorFlow's, or none if it has none."""
    seeds = [node.get_attr_value(name, 0) for name in ("seed", "seed2")]
    for made in (x for x in (node, *added_by(ctx, convert)) if x.type in _ONNX_OPS):
        made.set_attr("tf2onnx_floordiv_draw", node.name)  # tf2onnx merges equal nodes, and saves no attribute of ours
        made.attr.pop("seed", None)
        if any(seeds):  # hashed: in ONNX Runtime, 0 and 1 give equal numbers, and 1 and 2 correlated ones
            digest = hashlib.sha256(str(seeds).encode()).digest()
            made.set_attr("seed", float(int.from_bytes(digest[:_SEED_BYTES], "big")))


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


def set_apart(main: onnx.GraphProto) -> None:
    """Keeps draws without a seed from repeating each other: ONNX Runtime seeds each by its place in its own graph."""
    taken: set[int] = set()
    for graph, _ in graphs_in(main):
        place = position = 0
        while position < len(graph.node):
            node = graph.node[position]
            if node.op_type in _ONNX_OPS and all(attribute.name != "seed" for attribute in node.attribute):
                if place in taken:
                    name = f"{node.output[0]}/spacer_{place}"
                    spacer = helper.make_node("RandomUniform", [], [name], name, shape=[1], seed=1.0)
                    graph.node.insert(position, spacer)
                elif taken:
                    _skip_ahead(graph, position, _SKIPPED_FOR_EACH * len(taken))
                taken.add(place)
            place += graph.node[position].op_type != "Constant"  # which it does not count
            position += 1


def _skip_ahead(graph: onnx.GraphProto, position: int, count: int) -> None:
    """Has a draw of one number take a later one. Neighbouring seeds all begin with nearly the same number."""
    node = graph.node[position]
    shape: Any = next((attribute.ints for attribute in node.attribute if attribute.name == "shape"), [])
    if set(shape) == {1}:
        result, shape[0] = node.output[0], count + 1
        node.output[0], last = f"{result}/several", f"{result}/last"
        graph.initializer.append(helper.make_tensor(last, TensorProto.INT64, [1], [count]))
        graph.node.insert(position + 1, helper.make_node("Gather", [node.output[0], last], [result], f"{result}/pick"))
