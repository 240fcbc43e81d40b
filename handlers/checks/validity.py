"""The check of a finished graph. It finds only what is known to be wrong, and runs nothing."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from onnx import helper
from tf2onnx.handler import tf_op

from ..._graph.index import Index, Node, foreign_operators, is_foreign
from ..._graph.validity import InvalidNodeError, inferred_outputs
from ..._ops import BY_MARK
from ..conversion import Output, current
from ..nodes import graphs_in_use
from .faults import SAMPLING, SEEDED, Fault

_DECORATION = re.compile(r"(_raw_output___\d+|/exact_.*|__\d+|_loop)+$")
_LEFT = "tf2onnx has no ONNX form for it at opset {}, so no runtime would load the file"
_REPLACE = "compute it outside the model, or give a handler in custom_op_handlers"
_TEXT_OUTSIDE = "split the text outside the model and feed the ids"
_EXTENSIONS = "or pass --extra_opset ai.onnx.contrib:1, which needs onnxruntime-extensions"
# By a pattern in the op's name.
_CURES = {
    "^TFL_": "export the TensorFlow model that this file was made from, or give a handler in custom_op_handlers",
    "Hash(?!Table)": "hash outside the model, and feed the numbers",
    "^(StringSplit|StringJoin|ReduceJoin|StaticRegexReplace)": f"{_TEXT_OUTSIDE}, {_EXTENSIONS}",
    "^String|Regex|Unicode|Tokeniz": _TEXT_OUTSIDE,
    "^CudnnRNN": "make the layer with use_cudnn=False, and trace or save the model again",
    "^Decode(Image|Jpeg|AndCropJpeg|Png|Gif|Bmp|WebP)": "decode the image outside the model, and feed its pixels",
    "^(Cholesky|Qr|Svd|Lu|Eig|SelfAdjointEig|(Log)?Matrix(Det|Inv|Solve|Tri))": (
        "end the model before it and compute it in NumPy, or if the matrix is fixed make the result a constant"
    ),
}
_REWRITE = "write this step with other ops or types"


def expected_outputs(main: Any, options: dict[str, Any]) -> Iterator[Output]:
    """TFLite's records are not to be trusted, nor the shapes that a guessed rank or a changed layout leads to."""
    has_types = not options.get("is_tflite")
    has_shapes = has_types and not options["outputs_as_nchw"] and "Placeholder" not in current().skipped
    for name in main.outputs:
        node = main.get_node_by_output(name)
        while node.type == "Identity" and node.inputs[0]:
            node = node.inputs[0]
        code, shape = main.get_dtype(name) if has_types else None, main.get_shape(name) if has_shapes else None
        yield Output(node.type, node.name, code, shape and list(shape))


def left_in(main: Any) -> Iterator[Fault]:
    """The faults of the TensorFlow ops that no handler has converted."""
    nodes = (x for g in graphs_in_use(main) for x in g.get_nodes() if not (x.need_skip() or x.is_const()))
    left = [(x.type, x.name) for x in nodes if x.name in current().tf_ops and is_foreign(x.type, main.opset)]
    return _left_ops(left, main.opset)


def _left_ops(nodes: Iterable[tuple[str, str]], opset: int) -> Iterator[Fault]:
    for op_type, name in () if current().allows_left_ops else nodes:
        if op_type not in BY_MARK and op_type not in current().users_ops:
            cure = _later_opset(op_type, opset) or cure_for(op_type, _REPLACE)
            reason = SAMPLING if SEEDED.search(op_type) else (_LEFT.format(opset), cure)
            yield Fault(op_type, _DECORATION.sub("", name), *reason)


def _later_opset(op_type: str, opset: int) -> str:
    versions = enumerate(tf_op.get_opsets().get("", ()))
    first = next((version for version, handlers in versions if op_type in handlers), 0)
    return f"export with --opset {first}" if first > opset else ""


def cure_for(op_type: str, otherwise: str) -> str:
    return next((cure for pattern, cure in _CURES.items() if re.search(pattern, op_type)), otherwise)


def faults_in(index: Index, main: Any) -> Iterator[Fault]:
    """A node with a fault is then taken to give what TensorFlow's does, so that it hides no other."""
    foreign = set(foreign_operators(index))
    faulty = {node for node in index.nodes if node.op_type in foreign}
    yield from _left_ops(((node.op_type, node.name) for node in faulty), index.opset)
    recorded = {name: g.get_dtype(name) for g in graphs_in_use(main) for x in g.get_nodes() for name in x.output}
    while True:
        try:
            assumed = {x.name: recorded.get(x.name) or x.dtype for node in faulty for x in node.outputs}
            yield from _contradictions(index, inferred_outputs(index, assumed))
            return
        except InvalidNodeError as error:
            yield Fault(*_origin(error.node, index), f"its ONNX form is invalid ({error})", _REWRITE)
            if error.node in faulty:
                return
            faulty.add(error.node)


def _contradictions(index: Index, inferred: list[Any]) -> Iterator[Fault]:
    for value, (code, shape), expected in zip(index.main.outputs, inferred, current().outputs):
        problem = None
        if code and expected.code and code != expected.code:
            actual, wanted = map(helper.tensor_dtype_to_np_dtype, (code, expected.code))
            problem = f"type {actual}, and TensorFlow's is {wanted}"
        elif shape is not None and expected.shape is not None:
            sizes = zip(shape, expected.shape)
            if len(shape) != len(expected.shape) or any(x != y and min(x, y) >= 0 for x, y in sizes):
                problem = f"shape {shape}, and TensorFlow's is {expected.shape}"
        if problem:
            yield Fault(expected.op, expected.node, f"output {value.name!r} would have {problem}", _REWRITE)


def _origin(node: Node, index: Index) -> tuple[str, str]:
    """The op and the name of the TensorFlow node that this one is a step of, or leads to."""
    following, conversion = [node], current()
    for step in following:
        name = _DECORATION.sub("", step.name)
        while name and name not in conversion.tf_ops:  # the nodes of a branch get prefixes
            name = name.partition("/")[2]
        if name and conversion.tf_ops[name] != "Identity":
            return conversion.tf_ops[name], name
        for value, output in zip(index.main.outputs, conversion.outputs):  # tf2onnx renames the node of an output
            if value in step.outputs:
                return output.op, output.node
        following += [reader for value in step.outputs for reader in value.consumers if reader not in following]
    return "Identity", node.name
