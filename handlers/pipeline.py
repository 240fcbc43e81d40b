"""The stages of an export, in order. tf2onnx calls each in place of its own, which it passes as `stock`.

Before them, loading/ has frozen the model: its variables are constants, and its calls are inlined. A TFLite file is
read by tflite/reading.py in place of `read`.
"""

from __future__ import annotations

import copy
import functools
import inspect
import sys
from typing import Any, Callable

import onnx
import tensorflow as tf
from tf2onnx import optimizer
from tf2onnx.graph import ExternalTensorStorage

from .._about import NAME, Error
from .._emit.registry import MIN_OPSET
from .._graph.index import Index
from .._lower.export import finish
from .._lower.overflow import mark_overflows
from .._switch import is_strict
from . import constants, mapping, saving
from .checks import edits, trial, validity
from .checks.faults import refuse
from .conversion import current
from .flow import arrays, counting, nesting
from .guards import reading, rewriters
from .guards.optimizers import flag_lossy_casts, lossy_casts
from .loading import folding, freezing, functions, naming, weights
from .nodes import graphs_in_use, is_function, nodes_of
from .ops import ranks
from .passes import (
    bfloat16,
    complex_parts,
    layouts,
    noise,
    quantizing,
    reductions,
    sign_bits,
    string_rows,
    tails,
    workaround,
)
from .tflite import loops as lite_loops

BEFORE_REWRITERS = (quantizing.clip, quantizing.note_halves, quantizing.note_open_ranges, ranks.of_loop_results)
BEFORE_HANDLERS = (
    lite_loops.as_while,
    nesting.nest,
    lite_loops.collect_rows,
    arrays.prepare,
    bfloat16.round_results,
    complex_parts.split,
    arrays.lower,
    counting.leave_to_runtime,
    nesting.show_constants,
    quantizing.mend_noted,
    sign_bits.mark,
    tails.mark,
    reductions.note,
)
AFTER_HANDLERS = (workaround.replace, string_rows.mark, noise.set_apart, layouts.add_transposes)
_KNOWN_DOMAINS = ("", "ai.onnx.ml", "com.microsoft", "ai.onnx.contrib", NAME, NAME.replace("_", "-"))


def export(
    stock: Any,
    frozen_graph: Any,
    name: str = "unknown",
    large_model: bool = False,
    output_path: str | None = None,
    output_frozen_graph: str | None = None,
    custom_ops: dict[str, str] | None = None,
    custom_op_handlers: dict[str, Any] | None = None,
    optimizers: Any = None,
    **options: Any,
) -> tuple[onnx.ModelProto, Any]:
    """All stages, for each of tf2onnx's entry points. A TFLite or TF.js file has no frozen graph."""
    convert, storage = sys.modules["tf2onnx.convert"], ExternalTensorStorage() if large_model else None
    kept: Any = {op: (convert.make_default_custom_op_handler(domain), []) for op, domain in (custom_ops or {}).items()}
    with tf.Graph().as_default() as tf_graph:
        if frozen_graph is not None:
            saving.check_and_keep(frozen_graph := weights.held_aside(frozen_graph), large_model, output_frozen_graph)
            tf.import_graph_def(frozen_graph, name="")
        g = convert.process_tf_graph(tf_graph, custom_op_handlers=(custom_op_handlers or {}) | kept, **options)  # 1, 2
        g = optimize(g, optimizers)  # 3
        model = g.make_model(f"converted from {name}", external_tensor_storage=storage)  # 4, 5
    del g
    current().source = None
    saving.write(model, storage, output_path)
    return model, storage


def read(stock: Callable[..., Any], tf_graph: Any, *args: Any, **kwargs: Any) -> Any:
    """1. Reads TensorFlow's graph as tf2onnx's Graphs: the main one, and one for each loop body and branch."""
    tf_graph = reading.with_lookup_shapes(tf_graph if current().entry_point else weights.without_weights(tf_graph))
    options = inspect.signature(stock).bind(tf_graph, *args, **kwargs).arguments
    trial.keep_graph(tf_graph, options.get("const_node_values") or {})
    overridden = options.get("shape_override") or {}
    library = functools.cache(lambda: {x.signature.name: x for x in tf_graph.as_graph_def().library.function})

    def read_one(source: Any) -> Any:
        if source is not tf_graph:
            ends = {"input_names": [x.name for x in source.inputs], "output_names": [x.name for x in source.outputs]}
            options.update(ends, tf_graph=source, shape_override=None)
        folding.restore_weights(g := stock(**options)[0], source)
        return g

    with tf_graph.as_default():  # where TensorFlow looks for a function that another calls
        called = list(functions.called_by(main := read_one(tf_graph), lambda name: library()[name], read_one))
    ranks.note_usual(main, tf_graph, overridden)
    current().has_stale_shapes = bool(nodes_of([main], "NextIteration"))
    current().weights.clear()
    current().attach(main)
    return main, called


def convert(stock: Callable[..., Any], main: Any, called: list[Any], *args: Any, **kwargs: Any) -> Any:
    """2. Turns their nodes into ONNX's, by `rewrite` and `map_nodes`."""
    is_strict()  # a mistyped setting must not wait for the first warning
    if main.opset < MIN_OPSET:
        raise Error(f"{NAME} needs opset {MIN_OPSET} or newer, not {main.opset}")
    conversion, options = current(), inspect.signature(stock).bind(main, called, *args, **kwargs).arguments
    has_own_opset = any(opset.domain.strip().lower() not in _KNOWN_DOMAINS for opset in main.extra_opset or ())
    is_asked_to_continue = options["continue_on_error"] and not conversion.entry_point.startswith("from_")
    conversion.allows_left_ops = has_own_opset or is_asked_to_continue
    conversion.functions = {g.graph_name: g for g in called}
    conversion.tf_ops = {node.name: node.type for g in (main, *called) for node in g.get_nodes()}
    conversion.outputs = list(validity.expected_outputs(main, options))
    freezing.take_findings(main, options["initialized_tables"] or {})
    conversion.has_users_edits |= bool(options["custom_rewriter"])
    for option in ("inputs_as_nchw", "outputs_as_nchw"):
        options[option] = naming.tensors_in(option, options, main)
    trial.keep_names(main, options)
    conversion.attach(main)
    try:
        converted = stock(**options)
    finally:  # after a fault the Graph may be broken, and tf2onnx may fail on it or on its way to the file
        if any(fault.op not in conversion.skipped for fault in conversion.faults):
            refuse([*conversion.faults, *validity.left_in(main)], conversion.skipped, conversion.blameless)
    conversion.give_warnings()
    conversion.waived.update(fault.op for fault in conversion.faults)
    edits.note(converted)
    return converted


def rewrite(stock: Callable[..., None], g: Any, steps: list[Any], *args: Any) -> None:
    """2a. tf2onnx's rewriters fuse patterns of nodes, such as an LSTM, where no guard stops them."""
    names = {getattr(step, "__name__", "") for step in steps}
    if "rewrite_quantize_and_dequantize" in names:
        steps = [steps[0], _as_rewriter(BEFORE_REWRITERS), *steps[1:]]  # the first folds constants
    elif is_function(g) and g.parent_graph is None and not any(name.startswith("rewrite_tfl") for name in names):
        return  # those that follow the handlers reach a function through the main Graph
    stock(g, list(map(rewriters.guarded, steps)), *args)


def _as_rewriter(passes: tuple[Any, ...]) -> Any:
    def run(g: Any, nodes: list[Any]) -> Any:
        for apply in passes:
            apply([g])
        return g.get_nodes()

    return run


def map_nodes(stock: Callable[..., Any], g: Any, table: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
    """2b. Each node meets its fixes and its handler. A function waits for the main Graph, which may not need it."""
    if kwargs.get("is_tflite"):  # a first round, from TFLite's operators to TensorFlow's
        return stock(g, mapping.with_fixes(table, only_its_ops=True), *args, **kwargs)
    if g.parent_graph is not None:  # a body that a rewriter has made
        return stock(g, table, *args, **kwargs)
    if is_function(g):
        return {}, {}, []
    table, errors = mapping.with_fixes(table), []
    for apply in BEFORE_HANDLERS:
        apply(graphs_in_use(g))
    for graph in graphs_in_use(g):
        mapping.warn_of_left_divisions(graph)
        flag_lossy_casts(graph)
    for graph in [graph for graph in graphs_in_use(g) if graph.parent_graph is None]:
        mapped, unmapped, raised = stock(graph, table, *args, **kwargs)
        errors += raised
        if graph is not g and not errors and not current().faults:
            graph.topological_sort(graph.get_nodes())
    for apply in () if current().faults else AFTER_HANDLERS:
        apply(graphs_in_use(g))
    return mapped, unmapped, errors


def optimize(g: Any, chosen: Any) -> Any:
    """3. tf2onnx's optimizers. It would copy the Graph before each, to undo one that fails, which is rare."""
    untouched, current().is_optimizing = copy.deepcopy(g), True
    try:
        return optimizer.optimize_graph(g, catch_errors=False, optimizers=chosen)
    except Exception:
        return optimizer.optimize_graph(untouched, catch_errors=True, optimizers=chosen)
    finally:
        current().is_optimizing = False


def save(
    stock: Callable[..., onnx.GraphProto], g: Any, doc: str, graph_name: Any = None, external_tensor_storage: Any = None
) -> onnx.GraphProto:
    """4. Writes the recipe of each mark, and checks the result."""
    edits.look_for(g)
    graph, conversion = stock(g, doc, graph_name), current()
    if g.parent_graph is None:
        # tf2onnx makes an input of every placeholder, whether or not the user listed it.
        fed = [*g.input_names, *(node.output[0] for node in g.get_nodes() if node.is_graph_input())]
        large = constants.large_in(g)
        admit = functools.partial(reductions.admit, g)
        mark_more = functools.partial(mark_overflows, told=reductions.noted(g), admit=admit)
        index = finish(lambda: Index(graph, g.opset, fed, large), lossy_casts(g), mark_more, g.is_target)
        conversion.give_warnings()
        refuse(faults := list(validity.faults_in(index, g)), conversion.skipped, conversion.blameless)
        conversion.waived.update(fault.op for fault in faults)
        saving.drop_source_folder(graph)
        if external_tensor_storage is not saving.LATER:
            constants.fill(graph, large, external_tensor_storage)
            conversion.log("not tried: a graph alone is no model")
    edits.note(g)
    return graph


def make_model(stock: Callable[..., onnx.ModelProto], g: Any, *args: Any, **kwargs: Any) -> onnx.ModelProto:
    """5. Runs the model beside its source. Only then does it get its weights and its stamp."""
    call = inspect.signature(stock).bind(g, *args, **kwargs)
    storage, call.arguments["external_tensor_storage"] = call.arguments.get("external_tensor_storage"), saving.LATER
    saving.drop_own_opset(model := stock(*call.args, **call.kwargs))
    verdict = trial.verdict(model, large := constants.large_in(g))
    constants.fill(model.graph, large, storage)
    saving.stamp(model, verdict)
    current().log(verdict)
    return model
