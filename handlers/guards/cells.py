"""A guard on tf2onnx's fusion of LSTM and GRU loops, which looks at the cell and not at the loop around it."""

from typing import Any, Callable

from ..conversion import current
from ..corrections import guard
from ..flow.bodies import maker, number, origin
from ..flow.links import FROM_TENSOR, READ, WRITE
from ..flow.recurrent import is_length
from ..nodes import LOOPS, constant, nodes_of

CONTEXTS = {"rewriter_lstm_tf2": "lstm_rewriter_context", "rewrite_gru_tf2": "gru_rewriter_context"}
_STATES, _OTHERS = ("h_idx", "initial_state_idx"), ("x_idx", "out_idx", "seq_len_idx", "c_idx", "ch_idx")


def only_plain_loops(rewrite: Callable[..., Any], g: Any, nodes: list[Any]) -> Any:
    """The rewriter has left what it found of a cell in that body's Graph: the positions of its operands."""
    for loop in nodes_of([g], *LOOPS):
        body, name = current().functions[loop.get_attr_str("body")], CONTEXTS[rewrite.__name__]
        if (cell := getattr(body, name)) and _would_fuse_another_loop(g, loop, body, cell):
            setattr(body, name, None)
    return rewrite(g, nodes)


@guard()
def _would_fuse_another_loop(g: Any, loop: Any, body: Any, cell: dict[str, Any]) -> bool:
    """Its node has constant weights, runs through all of a sequence in order, and passes its state on unchanged."""
    weights = (i for name, i in cell.items() if name.endswith("_idx") and name not in (*_STATES, *_OTHERS) and i)
    listed, write = loop.inputs[cell["x_idx"]], maker(body, body.outputs[cell["out_idx"]])
    if not all(loop.inputs[i].is_const() for i in weights) or (listed.type, write.type) != (FROM_TENSOR, WRITE):
        return True
    if cell["seq_len_idx"] is not None:  # the loop is dynamic_rnn's own
        return False
    counters = [name for position, name in enumerate(body.input_names) if _counts(loop, body, position)]
    reads = [x for x in body.find_output_consumers(body.input_names[cell["x_idx"]]) if x.type == READ]
    return not (
        all(origin(body, read.input[1]) in counters for read in reads)
        and (origin(body, write.input[1]) in counters or _takes_last(g, loop.output[cell["out_idx"]]))
        and _passes_states_on(body, cell, maker(body, write.input[2]))
        and _ends_with(loop, [body.input_names.index(name) for name in counters], listed.input[0])
    )


def _takes_last(g: Any, rows: str) -> bool:
    """Keras keeps a last step in a list of one row, and tf2onnx gives all rows in its place."""
    readers = (x for stack in g.find_output_consumers(rows) for x in g.find_output_consumers(stack.output[0]))
    return all(x.type == "StridedSlice" and constant(x, 1) == [-1] for x in readers)


def _passes_states_on(body: Any, cell: dict[str, Any], row: Any) -> bool:
    """The state is the row itself, and an LSTM's second is what the row's activation reads."""
    expected = dict.fromkeys(_STATES, (row,)) | {"c_idx": tuple(x for factor in row.inputs for x in factor.inputs)}
    return all(maker(body, body.outputs[cell[name]]) in nodes for name, nodes in expected.items() if name in cell)


def _counts(loop: Any, body: Any, position: int) -> bool:
    step = maker(body, body.outputs[position])
    is_next = step.type in ("Add", "AddV2") and origin(body, step.input[0]) == body.input_names[position]
    return is_next and number(body, step.input[1]) == 1 and number(loop.graph, loop.input[position]) == 0


def _ends_with(loop: Any, counters: list[int], sequence: str) -> bool:
    condition = current().functions[loop.get_attr_str("cond")]
    positions = {name: i for i, name in enumerate(condition.input_names)}
    tests = [maker(condition, condition.outputs[0])]
    for test in tests:
        operands = [origin(condition, name) for name in test.input]
        if test.type == "LogicalAnd":
            tests += (maker(condition, name) for name in operands)
        elif test.type != "Less" or positions.get(operands[0]) not in counters:
            return False
        elif operands[1] in positions:
            if not is_length(loop.graph, loop.input[positions[operands[1]]], sequence):
                return False
        elif [number(condition, operands[1])] != (loop.graph.get_shape(sequence) or [])[:1]:
            return False
    return True
