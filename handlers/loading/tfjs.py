"""A TF.js file takes the way of any TensorFlow graph."""

from __future__ import annotations

import sys
from typing import Any

import tensorflow as tf

from ..._about import Error, summary
from ..._verify import tfjs
from ..conversion import current
from ..nodes import nodes_of
from . import weights


def read(
    stock: Any,
    model_path: str,
    input_names: list[str] | None = None,
    output_names: list[str] | None = None,
    shape_override: Any = None,
    ignore_default: Any = None,
    use_default: Any = None,
) -> Any:
    graph_def, inputs, outputs, names = tfjs.read(model_path)
    graph_def = weights.held_aside(graph_def)
    try:
        with tf.Graph().as_default() as graph:
            tf.import_graph_def(graph_def, name="")
    except (ValueError, tf.errors.OpError) as error:
        raise Error(f"TensorFlow cannot read the graph of {model_path}: {summary(error)}") from None
    fed = input_names or [name for name in inputs if name.partition(":")[0] not in (use_default or ())]
    read_graph = sys.modules["tf2onnx.tfonnx"].graphs_from_tf
    main, called = read_graph(graph, fed, output_names or outputs, shape_override, None, ignore_default, use_default)
    for node in (x for x in nodes_of([main, *called], "SelectV2") if x.attr.pop(tfjs.PRELU, None)):
        node.type = "Prelu"
        node.graph.replace_inputs(node, list(node.inputs[2].input))
    if output_names is None:
        main.rename_tensors(names)
        current().renamed = names
    return main, called
