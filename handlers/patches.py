"""Every name of tf2onnx's that the plugin replaces. Each replacement gets the original as its first argument."""

import functools
import sys
from types import CodeType, FunctionType
from typing import Any, Callable

from .._about import unsupported
from . import (
    bfloat16,
    captures,
    converting,
    copies,
    draws,
    inlining,
    keras_3,
    lookups,
    marking,
    optimizers,
    rewriters,
    saving,
    steps,
)

# The owner, the name, and the replacement. It does not matter under which name a script has imported tf2onnx's entry
# points, or who has wrapped them. A module without a colon must itself call the name.
PATCHES: tuple[tuple[str, Any, Callable[..., Any]], ...] = (
    ("convert:", "from_keras", keras_3.from_keras),
    ("convert:", "from_function", keras_3.from_function),
    ("tf_loader", "from_function", captures.freeze),
    ("tf_loader", "from_trackable", captures.read_tables),
    ("tf_loader", "fix_freezing_errors", captures.note_state),
    ("tf_loader", "tf_optimize", inlining.optimize),
    ("tf_utils", "map_tf_dtype", bfloat16.map_type),
    ("tf_utils", "get_tf_tensor_data", bfloat16.read_constant),
    ("tfonnx", "graphs_from_tf", lookups.read_with_shapes),
    ("tfonnx", "compute_const_folding_using_tf", draws.spare_from_folding),
    ("tfonnx", "process_graphs", converting.convert),
    ("tfonnx", "run_rewriters", rewriters.run_guarded),
    ("graph_matcher:GraphMatcher", "match_ops", rewriters.sound_matches),
    ("rewriter.rnn_utils:", "find_bidirectional_rnns", rewriters.true_pairs),
    ("tfonnx", "tensorflow_onnx_mapping", marking.map_nodes),
    ("optimizer.optimizer_base:GraphOptimizerBase", "optimize", copies.free_earlier),
    ("optimizer:ReshapeOptimizer", "_optimize_reshape", optimizers.spare_outputs),
    ("optimizer.back_to_back_optimizer:_func_map", ("Cast",), optimizers.spare_lossy_casts),
    ("optimizer.back_to_back_optimizer:_func_map", ("Reshape",), optimizers.spare_copied_sizes),
    ("optimizer:TransposeOptimizer", "_handle_nhwc_tranpose", optimizers.move_transpose),
    ("graph:Graph", "make_graph", saving.write_recipes),
    ("graph:Graph", "make_model", saving.stamp),
    ("graph:Graph", "get_shape", steps.shape),
    ("graph:Graph", "get_dtype", steps.dtype),
)
# What we call besides.
_NEEDS = {
    "convert:": ("_convert_common", "tensor_names_from_structed"),
    "tf_loader": ("tf_reload_graph",),
    "graph:Graph": ("input_names", "get_rank", "is_target"),
    "graph_builder:GraphBuilder": ("make_squeeze", "make_unsqueeze"),
    "optimizer:TransposeOptimizer": ("_handle_node_having_branches",),
}
_PATCHED = "_tf2onnx_floordiv"


def install() -> None:
    """Applies all patches, or raises Error and applies none. Those of tf2onnx.convert wait until it is loaded."""
    waiting = () if hasattr(_owner("convert"), "main") else ("convert:",)
    patches = [patch for patch in PATCHES if patch[0] not in waiting]
    for path, name, _ in patches:
        _member(path, name)
        if ":" not in path and not _is_called(_owner(path), name):
            raise unsupported(f"a call of {path}.{name}")
    for path, names in _NEEDS.items():
        for name in () if path in waiting else names:
            _member(path, name)
    for path, name, replacement in patches:
        owner, stock = _owner(path), _member(path, name)
        if not hasattr(stock, _PATCHED):
            put = owner.__setitem__ if isinstance(owner, dict) else functools.partial(setattr, owner)
            put(name, _patched_in_place(stock, replacement) if name == "from_keras" else _patched(stock, replacement))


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


def _patched(stock: Callable[..., Any], replacement: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stock)
    def patched(*args: Any, **kwargs: Any) -> Any:
        return replacement(stock, *args, **kwargs)

    setattr(patched, _PATCHED, True)
    return patched


def _patched_in_place(stock: Any, replacement: Callable[..., Any]) -> Callable[..., Any]:
    """Changes the function itself, since a script may have imported it by name before the plugin."""
    if getattr(stock, "__closure__", True):  # another library's wrapper
        return _patched(stock, replacement)
    original = FunctionType(stock.__code__, stock.__globals__, stock.__name__, stock.__defaults__)
    stock.__code__ = (lambda *args, _call, **kwargs: _call(*args, **kwargs)).__code__
    stock.__defaults__, stock.__kwdefaults__ = None, {"_call": _patched(original, replacement)}
    vars(stock).update({"__wrapped__": original, _PATCHED: True})
    return stock  # type: ignore[no-any-return]
