"""Every name of tf2onnx's that the plugin replaces. Each replacement gets the original as its first argument."""

from __future__ import annotations

import functools
import sys
from types import CodeType, FunctionType
from typing import Any, Callable, NamedTuple

from .._about import unsupported
from .._plain_errors import plain_errors
from . import constants, pipeline
from .checks import edits, trial
from .checks.faults import failed_checks_as_refusals
from .conversion import is_running, stage, whole_export
from .guards import optimizers, reading, rewriters
from .loading import freezing, functions, keras_3, naming, tfjs
from .passes import bfloat16
from .tflite import reading as lite_reading


def _as_stock(stock: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    return stock(*args, **kwargs)


class Patch(NamedTuple):
    """A replacement is called only within a conversion. Otherwise the original is."""

    owner: str  # a module of tf2onnx's, or "module:member". A module without a colon must itself call the name
    name: Any
    replacement: Callable[..., Any] = _as_stock
    enters: Callable[..., Any] | None = None  # given the call's arguments, the conversion to run it in


def _entry_point(name: str, replacement: Callable[..., Any] = _as_stock) -> Patch:
    return Patch("convert:", name, replacement, lambda *args, **kwargs: whole_export(name))


def _stage(owner: str, name: str, replacement: Callable[..., Any] = _as_stock, graph_at: int | None = None) -> Patch:
    """A step that scripts also call on its own. `graph_at` is the position of its converted Graph, if it takes one."""
    return Patch(owner, name, replacement, lambda *args, **kwargs: stage(None if graph_at is None else args[graph_at]))


def _running_or_whole(*args: Any, **kwargs: Any) -> Any:
    """Some scripts call tf2onnx's private `_convert_common` themselves."""
    return stage(None) if is_running() else whole_export("_")


PATCHES = (
    _entry_point("main"),
    _entry_point("from_function", keras_3.from_function),
    _entry_point("from_keras", keras_3.from_keras),
    _entry_point("from_graph_def", freezing.from_graph_def),
    _entry_point("from_tflite"),
    Patch("convert:", "_convert_common", pipeline.export, _running_or_whole),
    Patch("convert:", "tensor_names_from_structed", naming.of_tensors),
    _stage("tf_loader:", "from_graphdef", freezing.from_graph_def_file),
    _stage("tf_loader:", "from_keras", keras_3.from_file),
    _stage("tf_loader", "from_function", freezing.from_function),
    _stage("tf_loader", "from_trackable", freezing.from_trackable),
    _stage("tf_loader", "convert_variables_to_constants", freezing.from_session),
    _stage("tf_loader", "tf_optimize", freezing.optimize),
    _stage("tfonnx", "clear_functions"),
    _stage("tfonnx", "graphs_from_tf", pipeline.read),
    _stage("tfonnx", "graphs_from_tflite", lite_reading.read),
    _stage("tfonnx", "graphs_from_tfjs", tfjs.read),
    Patch("tfonnx", "process_graphs", pipeline.convert, lambda main, *_, **__: stage(main, or_new=True)),
    _stage("optimizer.optimizer_base:GraphOptimizerBase", "optimize", edits.watch_optimizer, graph_at=1),
    _stage("graph:Graph", "make_graph", pipeline.save, graph_at=0),
    _stage("graph:Graph", "make_model", pipeline.make_model, graph_at=0),
    Patch("shape_inference", "infer_shape_for_op", reading.keep_ranks_unknown),
    Patch("shape_inference", "infer_shape_for_op_legacy", reading.keep_ranks_unknown),
    Patch("tfonnx", "resolve_functions", lambda stock, tf_graph: []),  # see loading/functions.py
    Patch("tf_utils", "get_tf_node_attr", functions.names_of_functions),
    Patch("tfonnx", "compute_const_folding_using_tf", reading.spare_draws),
    Patch("tf_utils", "map_tf_dtype", bfloat16.map_type),
    Patch("tf_utils", "get_tf_tensor_data", bfloat16.read_constant),
    Patch("graph:Graph", "make_const", constants.make_const),
    Patch("graph:", "infer_onnx_shape_dtype", constants.infer_without_weights),
    Patch("graph:Node", "set_tensor_value", constants.set_value),
    Patch("graph:Node", "get_value_attr", constants.stand_in),
    Patch("tfonnx", "run_rewriters", pipeline.rewrite),
    Patch("graph_matcher:GraphMatcher", "match_ops", rewriters.sound_matches),
    Patch("rewriter.rnn_utils:", "find_bidirectional_rnns", rewriters.true_pairs),
    Patch("tfonnx", "tensorflow_onnx_mapping", pipeline.map_nodes),
    Patch("graph:Graph", "update_proto", optimizers.write_later),
    Patch("graph:Graph", "extract_sub_graph_nodes", optimizers.needed_nodes),
    Patch("optimizer:ReshapeOptimizer", "_optimize_reshape", optimizers.spare_outputs),
    Patch("optimizer:GlobalPoolOptimizer", "_optimize_reduce", optimizers.spare_doubles),
    Patch("optimizer.back_to_back_optimizer:_func_map", ("Cast",), optimizers.spare_lossy_casts),
    Patch("optimizer.back_to_back_optimizer:_func_map", ("Reshape",), optimizers.spare_copied_sizes),
    Patch("optimizer:TransposeOptimizer", "_handle_nhwc_tranpose", optimizers.move_transpose),
)
# What we call besides.
_NEEDS = {
    "convert:": ("make_default_custom_op_handler",),
    "utils:": ("INTERNAL_NAME",),
    "graph:Graph": ("input_names", "get_rank", "is_target"),
    "graph_builder:GraphBuilder": ("make_squeeze", "make_unsqueeze"),
    "optimizer:TransposeOptimizer": ("_handle_node_having_branches",),
}
_PATCHED = "_tf2onnx_floordiv"


def install() -> None:
    """Applies all patches, or raises Error and applies none. Those of tf2onnx.convert wait until it is loaded."""
    waiting = () if hasattr(_owner("convert"), "get_args") else ("convert:",)
    patches = [patch for patch in PATCHES if patch.owner not in waiting]
    for path, name, *_ in patches:
        _member(path, name)
        if ":" not in path and not _is_called(_owner(path), name):
            raise unsupported(f"a call of {path}.{name}")
    for path, names in _NEEDS.items():
        for name in () if path in waiting else names:
            _member(path, name)
    for patch in patches:
        owner, stock = _owner(patch.owner), _member(patch.owner, patch.name)
        if not hasattr(stock, _PATCHED):
            put = owner.__setitem__ if isinstance(owner, dict) else functools.partial(setattr, owner)
            put(patch.name, (_patched_in_place if patch.owner == "convert:" else _patched)(stock, patch))


def _owner(path: str) -> Any:
    module_name, _, member = path.partition(":")
    module = sys.modules.get(f"tf2onnx.{module_name}")
    return getattr(module, member, None) if member else module


def _member(path: str, name: Any) -> Any:
    owner = _owner(path)
    found = owner.get(name) if isinstance(owner, dict) else getattr(owner, str(name), None)
    if found is None:
        raise unsupported(f"{path.strip(':').replace(':', '.')}.{name}")
    return found


def _is_called(module: Any, name: str) -> bool:
    """Whether a function in the module's own code uses this name. Its members may be another library's by now."""
    if not hasattr(module.__loader__, "get_code"):
        return True  # there is no telling
    functions = (x for x in module.__loader__.get_code(module.__name__).co_consts if isinstance(x, CodeType))
    return any(name in code.co_names and code.co_name != name for code in functions)


def _patched(stock: Callable[..., Any], patch: Patch) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        return patch.replacement(stock, *args, **kwargs) if is_running() else stock(*args, **kwargs)

    def enter_and_call(*args: Any, **kwargs: Any) -> Any:
        with plain_errors(), patch.enters(*args, **kwargs):  # type: ignore[misc]
            if patch.owner != "convert:" or not is_running():
                return call(*args, **kwargs)
            trial.prepare()
            with failed_checks_as_refusals():
                return call(*args, **kwargs)

    patched = functools.wraps(stock)(enter_and_call if patch.enters else call)
    setattr(patched, _PATCHED, True)
    return patched


def _patched_in_place(stock: Any, patch: Patch) -> Callable[..., Any]:
    """Changes the function itself: the import may follow a script's `from tf2onnx.convert import from_keras`."""
    if getattr(stock, "__closure__", True):  # another library's wrapper
        return _patched(stock, patch)
    original = FunctionType(stock.__code__, stock.__globals__, stock.__name__, stock.__defaults__)
    original.__kwdefaults__ = stock.__kwdefaults__
    stock.__code__ = (lambda *args, _call, **kwargs: _call(*args, **kwargs)).__code__
    stock.__defaults__, stock.__kwdefaults__ = None, {"_call": _patched(original, patch)}
    vars(stock).update({"__wrapped__": original, _PATCHED: True})
    return stock  # type: ignore[no-any-return]
