"""Frees the copies of the model that tf2onnx makes, one for each pass of each optimizer."""

import gc
import math
from typing import Any, Callable

MOST_ELEMENTS = 2**27  # half a gigabyte of float32. A collection takes too long to run after each pass.
_COPIED = "_tf2onnx_floordiv_copied"  # on the Graph, so that each copy inherits it


def free_earlier(stock: Callable[..., Any], optimizer: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
    """A Graph is a cycle, and Python times its collections by the number of objects, whatever their size."""
    copied = getattr(graph, _COPIED, 0) + _elements(graph)
    if copied > MOST_ELEMENTS:
        gc.collect()
        copied = 0
    setattr(graph, _COPIED, copied)
    return stock(optimizer, graph, *args, **kwargs)


def _elements(graph: Any) -> int:
    nodes = graph.get_nodes()
    bodies = (body for named in graph.contained_graphs.values() for body in named.values())
    weights = (node.attr["value"].t for node in nodes if node.type == "Const" and "value" in node.attr)
    return sum(math.prod(weight.dims) for weight in weights) + sum(map(_elements, bodies))
