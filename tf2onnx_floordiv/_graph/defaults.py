"""Tells an input with a default, which can be fed, from a constant that is merely listed among the inputs."""

import itertools
import re

import onnx

from .files import opset_of
from .index import CONSTANTS_UNLISTED_OPSET, Index

DEFAULTS_IR_VERSION = 4  # before it, every initializer had to be listed, and none can be fed
# Names that tf2onnx gives a constant, and that TensorFlow does.
_MADE_UP_NAME = re.compile(r"__\d+(:\d+)?$|(^|/)(Const(_\d+)?|(floordiv|mod|add|sub|mul)(_\d+)?/[xy]):0$")


def index_of(model: onnx.ModelProto) -> Index:
    return Index(model.graph, opset_of(model), fed_inputs(model))


def fed_inputs(model: onnx.ModelProto) -> set[str]:
    """The inputs that a caller may set.

    At opsets 7 and 8 tf2onnx lists constants too, after the defaults. All before the first sure constant may be fed.
    """
    graph = model.graph
    listed, stored = [value.name for value in graph.input], {tensor.name for tensor in graph.initializer}
    if model.ir_version < DEFAULTS_IR_VERSION:
        return set(listed) - stored
    if opset_of(model) >= CONSTANTS_UNLISTED_OPSET or "tf2onnx" not in (model.producer_name, graph.name):
        return set(listed)
    # TensorFlow names an op's literal operand under the op itself, as in `floordiv/y:0`.
    literals = {name for node in graph.node for name in node.input if name.rpartition("/")[0] == node.name != ""}

    def may_be_fed(name: str) -> bool:
        return name not in stored or not (name in literals or _MADE_UP_NAME.search(name))

    return {*itertools.takewhile(may_be_fed, listed), *(set(listed) - stored)}
