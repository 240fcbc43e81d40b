"""Notices that a script has changed a Graph between two stages. The trial does not hold that against the export."""

import math
from typing import Any, Callable

from ..conversion import current
from ..nodes import graphs_in_use

_MOST_READ = 1024  # elements of a constant; a larger one is replaced, and never changed


def note(g: Any) -> None:
    if _is_watched(g):
        current().outline = _outline(g)


def look_for(g: Any) -> None:
    if _is_watched(g) and current().outline != _outline(g):
        current().has_users_edits = True


def watch_optimizer(stock: Callable[..., Any], optimizer: Any, g: Any, *args: Any, **kwargs: Any) -> Any:
    current().has_users_edits |= not type(optimizer).__module__.startswith("tf2onnx.")
    look_for(g)
    note(optimized := stock(optimizer, g, *args, **kwargs))
    return optimized


def _is_watched(g: Any) -> bool:
    """Within one of tf2onnx's entry points, no script gets the Graph."""
    return current().is_tried and not current().entry_point and g.parent_graph is None


def _outline(g: Any) -> int:
    nodes = (node for graph in graphs_in_use(g) for node in graph.get_nodes())
    return hash((*g.outputs, frozenset((x.type, *x.input, *x.output, *map(_brief, x.attr.values())) for x in nodes)))


def _brief(attribute: Any) -> Any:
    if math.prod(attribute.t.dims) > _MOST_READ:
        return id(attribute)
    return attribute.HasField("g") or attribute.SerializeToString()
