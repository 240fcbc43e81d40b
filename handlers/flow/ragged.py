"""map_fn over a ragged tensor packs each row into a variant. Where the rows are plain tensors, this unpacks them."""

from __future__ import annotations

from typing import Any

import numpy as np
from onnx import TensorProto

from .bodies import add, add_constant, forward, maker, nodes_within, results_of, set_results
from .links import CONCAT, FROM_TENSOR, MAKERS, READ, STACK, WRITE, Links

_PACK, _UNPACK, INT64 = "RaggedTensorToVariant", "RaggedTensorFromVariant", TensorProto.INT64


def as_plain_rows(main: Any) -> None:
    links = Links(main)
    for node in nodes_within(main, _UNPACK):
        given, ranks = maker(node.graph, node.input[0]), node.get_attr_value("output_ragged_rank")
        if given.type == READ and ranks == 0:
            _read(node, given)
        elif given.type == STACK and ranks == 1:
            _join(node, given, links)


def _read(unpack: Any, read: Any) -> None:
    g, made = unpack.graph, maker(read.graph, read.input[0])
    packed = maker(made.graph, made.input[0]) if made.type == FROM_TENSOR else made
    if packed.type == _PACK and packed.get_attr_value("RAGGED_RANK") == 1 and packed.get_attr_value("batched_input"):
        (splits, values), code = packed.input, g.get_dtype(packed.input[0])
        steps = (add_constant(g, [step], np.int32) for step in (0, 1))
        places = (add(g, "Add", [read.input[1], step], TensorProto.INT32, [1]) for step in steps)
        ends = [add(g, "Gather", [splits, place], code, [1]) for place in places]
        forward(g, unpack, add(g, "Slice", [values, *ends], *results_of(unpack)[unpack.output[0]]))


def _join(unpack: Any, stack: Any, links: Links) -> None:
    g, results = unpack.graph, results_of(unpack)
    (splits, (split_code, _)), (values, (code, shape)) = results.items()
    made = [x for x in links.makers.values() if x.type in MAKERS and stack.input[0] in links.lists_from(x.output[0])]
    writes = [x for node in made for x in map(links.makers.get, links.lists_from(node.output[0])) if x.type == WRITE]  # type: ignore[union-attr]
    packs = {write: maker(write.graph, write.input[2]) for write in writes}  # type: ignore[union-attr]
    if any(
        x.type != _PACK or x.get_attr_value("RAGGED_RANK") or x.get_attr_value("batched_input") for x in packs.values()
    ):
        return
    for node in made:
        node.set_attr("element_dtype", code)
        node.graph.replace_input(node, node.input[0], add_constant(node.graph, np.int32(-1)), 0)
    for write, pack in packs.items():
        write.graph.replace_input(write, write.input[2], pack.input[0], 2)  # type: ignore[union-attr]
    set_results(unpack, {})
    told = add_constant(g, np.int32(-1 if shape is None else shape))
    outputs, described = [values, f"{splits}/lengths"], {"shapes": [shape, [-1]], "dtypes": [code, INT64]}
    _, lengths = g.make_node(CONCAT, [stack.input[0], told], outputs=outputs, **described).output
    padded = add(g, "Concat", [add_constant(g, [0]), lengths], INT64, [-1], axis=0)
    sums = add(g, "CumSum", [padded, add_constant(g, np.int64(0))], INT64, [-1])
    g.make_node("Cast", [sums], {"to": split_code}, outputs=[splits], shapes=[[-1]], dtypes=[split_code])
