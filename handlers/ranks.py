"""Tells which of tf2onnx's recorded shapes are guesses. It declares an input without a shape to be a scalar."""

from typing import Any

_CONTROL_FLOW = ("Loop", "Scan", "If")


def shapeless_inputs(ctx: Any) -> set[str]:
    while ctx.parent_graph is not None:
        ctx = ctx.parent_graph
    placeholders = (node for node in ctx.inputs if node.type == "Placeholder" and "shape" not in node.attr)
    return {node.output[0] for node in placeholders if ctx.get_shape(node.output[0]) == []}


def of_guessed_rank(ctx: Any) -> dict[str, list[int]]:
    """By node, the positions of the inputs whose rank may follow from that of a shapeless input."""
    if is_function(ctx) or not (guessed := shapeless_inputs(ctx)):
        return {}  # a function's ranks were inferred before any was guessed
    for node in ctx.get_nodes():
        if guessed.intersection(node.input) or (ctx.parent_graph is not None and not node.is_const()):
            guessed.update(node.output)
    return {node.name: [i for i, name in enumerate(node.input) if name in guessed] for node in ctx.get_nodes()}


def has_sure_shapes(ctx: Any, node: Any) -> bool:
    """Whether no control flow lies around or before this node: a loop's shapes may be those of its first round."""
    upstream, seen = [node], {node.name}
    for reader in upstream:
        sources = {source.name: source for source in reader.inputs if source and source.name not in seen}
        upstream += sources.values()
        seen.update(sources)
    is_main = ctx.parent_graph is None and not is_function(ctx)
    return is_main and not shapeless_inputs(ctx) and not any(source.type in _CONTROL_FLOW for source in upstream)


def is_function(ctx: Any) -> bool:
    return bool(getattr(ctx, "_is_subgraph", False))
