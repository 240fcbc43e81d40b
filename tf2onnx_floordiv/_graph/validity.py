"""What ONNX's own inference knows of a graph. It gets a copy without the weights, so the model's size is no matter."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

import onnx
from onnx import helper
from onnx.shape_inference import InferenceError, infer_shapes

from .._about import summary
from .index import Index, Node, foreign_operators

_MAX_SHAPE_ELEMENTS = 64  # inference reads a constant's values only where they are sizes or axes
_ML_OPSET = helper.make_opsetid("ai.onnx.ml", 2)
_COMPLAINT = r"\(op_type:\w+, node name: (?P<node>.*?)\): (\[\w+\] )?(?P<error>(%s)[^\n]*)"
_OF_TYPES = re.compile(_COMPLAINT % r"\w+ typestr|\w+ has (inconsistent|unsupported) type")
# These are of a node's own constants. Of inference's other complaints, some are about models that are right.
_OF_CONSTANTS = re.compile(
    _COMPLAINT % r"Invalid dimension value|Target shape may not have multiple|Attribute perm|Axis \d+ is referred to"
)


class InvalidNodeError(Exception):
    """A node that no runtime loads."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(reason)
        self.node = node


def inferred_outputs(index: Index, assumed: Mapping[str, int]) -> list[tuple[int, list[int] | None]]:
    """The type and the shape of each output, as far as they follow from the inputs. An open size is -1.

    The nodes that make the `assumed` values are passed over, and those have the given types. Raises InvalidNodeError.
    """
    for node in (node for node in index.nodes if node.bodies and node.outputs[0].name not in assumed):
        for value in (value for body in node.bodies for value in (*body.proto.input, *body.proto.output)):
            if value.type.HasField("tensor_type") and not value.type.tensor_type.elem_type:
                raise InvalidNodeError(node, f"the type of {value.name!r} is lost")
    outline = _outline(index, assumed, with_shapes=True)
    try:
        inferred = infer_shapes(outline, check_type=True, strict_mode=True)
    except InferenceError as error:
        _raise_if_certain(index, _OF_CONSTANTS, error)
        try:  # a node whose shapes it dislikes hides the types of all that follow
            infer_shapes(_outline(index, assumed, with_shapes=False), check_type=True, strict_mode=True)
        except InferenceError as error:
            _raise_if_certain(index, _OF_TYPES, error)
        inferred = infer_shapes(outline)
    tensors = [output.type.tensor_type for output in inferred.graph.output]
    sizes = ([d.dim_value if d.HasField("dim_value") else -1 for d in tensor.shape.dim] for tensor in tensors)
    return [(tensor.elem_type, shape if tensor.HasField("shape") else None) for tensor, shape in zip(tensors, sizes)]


def _raise_if_certain(index: Index, certain: re.Pattern[str], error: Exception) -> None:
    if match := certain.search(str(error)):
        named = (node for node in index.nodes if match["node"].endswith(node.name))
        raise InvalidNodeError(max(named, key=lambda node: len(node.name)), summary(match["error"]))


def _outline(index: Index, assumed: Mapping[str, int], with_shapes: bool) -> onnx.ModelProto:
    domains = {node.proto.domain for node in index.nodes} - {"", _ML_OPSET.domain}
    opsets = [helper.make_opsetid("", index.opset), _ML_OPSET, *(helper.make_opsetid(name, 1) for name in domains)]
    model = helper.make_model(onnx.GraphProto(), opset_imports=opsets)
    _copy(index.main.proto, model.graph, assumed, with_shapes, is_main=True)
    return model


def _copy(
    source: onnx.GraphProto, copy: onnx.GraphProto, assumed: Mapping[str, int], with_shapes: bool, is_main: bool = False
) -> None:
    """Leaves out the shapes that tf2onnx has declared for a body or an output, since those may be stale."""
    copy.input.extend(source.input)
    for value in copy.input if not (with_shapes and is_main) else ():
        if value.type.HasField("tensor_type"):
            value.type.tensor_type.ClearField("shape")
    copy.output.extend(onnx.ValueInfoProto(name=value.name) for value in source.output)
    listed = {value.name for value in source.input}
    for tensor in (tensor for tensor in source.initializer if tensor.name not in listed):
        if not with_shapes:  # inference gives up on a constant of the wrong type before it checks types
            copy.value_info.append(helper.make_tensor_value_info(tensor.name, tensor.data_type, None))
            continue
        is_small = math.prod(tensor.dims) <= _MAX_SHAPE_ELEMENTS and tensor.data_location != tensor.EXTERNAL
        absent = {"name": tensor.name, "data_type": tensor.data_type, "dims": tensor.dims, "data_location": "EXTERNAL"}
        copy.initializer.append(tensor if is_small else onnx.TensorProto(**absent))
    for node in source.node:
        if any(name in assumed for name in node.output):
            for name in node.output:  # through a copy, since the value may be an output, which declares no type here
                copy.value_info.append(helper.make_tensor_value_info(f"{name}/assumed", assumed[name], None))
                copy.node.append(helper.make_node("Identity", [f"{name}/assumed"], [name]))
            continue
        if not any(attribute.HasField("g") for attribute in node.attribute):
            copy.node.append(node)
            continue
        twin = copy.node.add(op_type=node.op_type, name=node.name, input=node.input, output=node.output)
        twin.attribute.extend(attribute for attribute in node.attribute if not attribute.HasField("g"))
        for attribute in (attribute for attribute in node.attribute if attribute.HasField("g")):
            _copy(attribute.g, twin.attribute.add(name=attribute.name, type=attribute.type).g, assumed, with_shapes)


def why_unloadable(index: Index) -> str | None:
    """A reason why no runtime loads this graph, if one is known."""
    if foreign := foreign_operators(index):
        at_opset = f" at opset {index.opset}" if any(map(onnx.defs.has, foreign)) else ""
        return f"ONNX has no operator {', '.join(foreign)}{at_opset}"
    read = (*(value for node in index.nodes for value in node.inputs), *index.main.outputs)
    sparse = {tensor.values.name for graph in index.graphs for tensor in graph.proto.sparse_initializer}
    if lost := {value.name for value in read} - {"", *index.definitions, *sparse}:
        return f"nothing computes {min(map(repr, lost))}"
    try:
        inferred_outputs(index, {})
    except InvalidNodeError as error:
        return f"node {error.node.name!r} is invalid ({error})"
    except (InferenceError, onnx.checker.ValidationError) as error:
        return summary(error)
    return None
