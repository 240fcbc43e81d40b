"""Mends two slips in what tf2onnx itself writes."""

from __future__ import annotations

import functools
from typing import Any, Callable


def mend_transposed_convolutions(ctx: Any) -> None:
    """Turns the negative pads that tf2onnx writes for a long output into output padding."""
    for node in (node for node in ctx.get_nodes() if node.type == "ConvTranspose"):
        pads = list(node.get_attr_value("pads") or ())
        if min(pads, default=0) < 0:
            rank = len(pads) // 2
            lacking = [max(-(before + after), 0) for before, after in zip(pads[:rank], pads[rank:])]
            node.set_attr("pads", [0 if lacks else pad for pad, lacks in zip(pads, lacking * 2)])
            node.set_attr("output_padding", lacking)


def spare_outputs(reshape_optimizer: Any, is_version_2: Callable[[Any], bool]) -> None:
    """Keeps this optimizer off an output, which it may give a leading axis without the Squeeze that removes it."""
    optimize = reshape_optimizer._optimize_reshape

    @functools.wraps(optimize)
    def optimize_unless_output(self: Any, node: Any, graph: Any) -> Any:
        return False if node.output[0] in graph.outputs and is_version_2(graph) else optimize(self, node, graph)

    reshape_optimizer._optimize_reshape = optimize_unless_output
