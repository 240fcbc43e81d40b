"""Reads and adds the nodes of a Graph that is being converted."""

from typing import Any, Callable

from onnx import helper

from .._lower.marks import describing
from .conversion import current

LOOPS, BRANCHES, CASES = ("While", "StatelessWhile"), ("If", "StatelessIf"), ("Case", "StatelessCase")
CALLS = (*LOOPS, *BRANCHES, *CASES, "PartitionedCall", "StatefulPartitionedCall")


def source(node: Any, position: int) -> Any:
    """The node that computes one of this node's inputs, with copies skipped."""
    found = node.inputs[position]
    while found is not None and found.type == "Identity":
        found = found.inputs[0]
    return found


def constant(node: Any, position: int) -> Any:
    """One of this node's inputs as a number or a list, or None unless it is a constant."""
    found = source(node, position)
    return found.get_tensor_value() if found is not None and found.is_const() else None


def cast_input(ctx: Any, node: Any, code: int, shape: Any, position: int = 0) -> None:
    """Casts one of the node's inputs, and records this shape for the result."""
    cast = ctx.insert_new_node_on_input(node, "Cast", node.input[position], input_index=position, to=code).output[0]
    ctx.set_dtype(cast, code)
    ctx.set_shape(cast, shape)


def cast_output(ctx: Any, node: Any, code: int) -> None:
    """Has the node compute in this type, and casts its result back."""
    own = ctx.get_dtype(node.output[0])
    back = ctx.insert_new_node_on_output("Cast", node.output[0], to=own).output[0]
    ctx.copy_shape(node.output[0], back)
    ctx.set_dtype(back, own)
    ctx.set_dtype(node.output[0], code)


def add_mark(
    ctx: Any, mark: str, owner: Any, inputs: list[str], shape: Any, count: int = 1, codes: Any = None, **attributes: Any
) -> Any:
    """A new step of `owner` that has a recipe. Unless `codes` are given, its results have its first input's type."""
    operands = list(map(ctx.get_dtype, inputs))
    codes = codes or operands[:1] * count
    attributes |= {x.name: x for x in describing(operands, codes, list(map(ctx.get_shape, inputs)))}
    options = {"shapes": [shape] * len(codes), "dtypes": codes, "infer_shape_dtype": False}
    return ctx.make_node(mark, inputs, attributes, len(codes), op_name_scope=owner.name, **options)


def make_mark(ctx: Any, node: Any, name: str, codes: list[int], **attributes: Any) -> None:
    """Makes a node the mark of a recipe. `codes` are the types of its operands."""
    described = describing(codes, node.output_dtypes, list(map(ctx.get_shape, node.input)))
    node.type, node.skip_conversion = name, True
    node.attr.clear()
    for attribute in (*described, *(helper.make_attribute(*item) for item in attributes.items())):
        node.set_attr_onnx(attribute)


def added_by(ctx: Any, convert: Callable[[], None]) -> list[Any]:
    """Calls a handler, and returns the nodes that it has made."""
    before = set(ctx.get_nodes())
    convert()
    return [node for node in ctx.get_nodes() if node not in before]


def is_function(ctx: Any) -> bool:
    return bool(getattr(ctx, "_is_subgraph", False))


def graphs_in_use(g: Any) -> list[Any]:
    """The functions that a Graph calls and the bodies that it holds, each before its caller, and then that Graph."""
    functions, found = current().functions, dict[Any, None]()
    for node in g.get_nodes():
        texts = (text for x in node.attr.values() if functions for text in (x.s, *x.strings) if text)
        named = (functions.get(text.decode(errors="replace")) for text in texts)
        for inner in (node.get_body_graphs() or {}).values() or filter(None, named):
            found.update(dict.fromkeys(graphs_in_use(inner)))
    return [*found, g]


def has_sure_shapes(ctx: Any, node: Any) -> bool:
    """Whether the recorded shapes hold, and are not those of a loop's first round."""
    if not current().has_stale_shapes:
        return True
    upstream, seen = [node], {node.name}
    for reader in upstream:
        sources = {source.name: source for source in reader.inputs if source and source.name not in seen}
        upstream += sources.values()
        seen.update(sources)
    is_main = ctx.parent_graph is None and not is_function(ctx)
    return is_main and not any(source.type in ("Loop", "Scan", "If") for source in upstream)


def prune(g: Any) -> None:
    """Deletes the nodes that no output needs, and puts the rest in order."""
    g.delete_unused_nodes(g.outputs)
    g.topological_sort(g.get_nodes())


def nodes_of(graphs: list[Any], *op_types: str) -> list[Any]:
    return [node for g in graphs for node in g.get_nodes() if node.type in op_types]
