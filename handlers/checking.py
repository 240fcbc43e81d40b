"""The check of a finished graph. It finds only what is known to be wrong, and runs nothing."""

import re
from collections.abc import Iterator

from onnx import helper

from .._graph.index import Index, Node, foreign_operators
from .._graph.validity import InvalidNodeError, inferred_outputs
from .._ops import BY_MARK
from .conversion import Conversion
from .faults import Fault
from .state import SAMPLING, SEEDED

_DECORATION = re.compile(r"(_raw_output___\d+|/exact_.*|__\d+|_loop)+$")
_LEFT = "tf2onnx has no ONNX form for it at opset {}, so no runtime would load the file"
_REPLACE = "compute it outside the model, try a later --opset, or give a handler in custom_op_handlers"
_EXTENSIONS = "or pass --extra_opset ai.onnx.contrib:1, which needs onnxruntime-extensions"
# By a pattern in the op's name.
_CURES = {
    "Hash(?!Table)": f"hash outside the model and feed the numbers, {_EXTENSIONS}",
    "^String|Regex|Unicode|Tokeniz": f"split the text outside the model and feed the ids, {_EXTENSIONS}",
    "^Decode(Image|Jpeg|AndCropJpeg|Png|Gif|Bmp|WebP)": "decode the image outside the model, and feed its pixels",
    "^(Cholesky|Qr|Svd|Lu|Eig|SelfAdjointEig|(Log)?Matrix(Det|Inv|Solve|Tri))": (
        "end the model before it and compute it in NumPy, or if the matrix is fixed make the result a constant"
    ),
}
_REWRITE = "write this step with other ops or types, or try another --opset"


def left_ops(op_types: list[tuple[str, str]], opset: int, conversion: Conversion) -> Iterator[Fault]:
    """The faults of these types and names of nodes, which ONNX lacks."""
    for op_type, name in () if conversion.allows_left_ops else op_types:
        if op_type not in BY_MARK and op_type not in conversion.users_ops:
            reason = SAMPLING if SEEDED.search(op_type) else (_LEFT.format(opset), cure_for(op_type, _REPLACE))
            yield Fault(op_type, _DECORATION.sub("", name), *reason)


def cure_for(op_type: str, otherwise: str) -> str:
    return next((cure for pattern, cure in _CURES.items() if re.search(pattern, op_type)), otherwise)


def faults_in(index: Index, conversion: Conversion) -> list[Fault]:
    if foreign := set(foreign_operators(index)):  # whose results have no types to check
        nodes = [(node.op_type, node.name) for node in index.nodes if node.op_type in foreign]
        return list(left_ops(nodes, index.opset, conversion))
    try:
        return list(_contradictions(index, conversion))
    except InvalidNodeError as error:
        return [Fault(*_origin(error.node, index, conversion), f"its ONNX form is invalid ({error})", _REWRITE)]


def _contradictions(index: Index, conversion: Conversion) -> Iterator[Fault]:
    for value, (code, shape), expected in zip(index.main.outputs, inferred_outputs(index), conversion.outputs):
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


def _origin(node: Node, index: Index, conversion: Conversion) -> tuple[str, str]:
    """The op and the name of the TensorFlow node that this one is a step of, or leads to."""
    following = [node]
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
