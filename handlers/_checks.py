"""Checks that the installed tf2onnx has each thing that the plugin hooks into."""

from __future__ import annotations

import inspect
import sys

from .._about import NAME, VERSION, Error

# All that we patch, and what we ask of a Graph.
_NEEDS = {
    "tfonnx": ("tensorflow_onnx_mapping", "process_tf_graph", "Graph"),
    "tfonnx.Graph": (
        *("make_graph", "make_model", "get_shape", "get_dtype"),
        *("extra_opset", "input_names", "get_rank", "is_target", "dump_node_statistics"),
    ),
    "tf_loader": ("tf_optimize", "tf_reload_graph"),
    "optimizer.ReshapeOptimizer": ("_optimize_reshape",),
    "tf_utils": ("TF_TO_ONNX_DTYPE",),
}
_CONVERT_NEEDS: dict[str, tuple[str, ...]] = {
    "convert": ("from_function",),
    "tf_loader": ("from_function", "from_trackable", "find_function"),
}
# A patched function is of no use unless its module still calls it by this name.
_CALLED = {"tfonnx": "tensorflow_onnx_mapping", "tf_loader": "tf_optimize"}


def unsupported(what: str) -> Error:
    version = getattr(sys.modules.get("tf2onnx"), "__version__", "of unknown version")
    return Error(
        f"tf2onnx {version} lacks {what}, which {NAME} {VERSION} hooks into: install tf2onnx 1.14, 1.16 or 1.17"
    )


def _require(needs: dict[str, tuple[str, ...]]) -> None:
    for path, names in needs.items():
        module, _, member = path.partition(".")
        owner = sys.modules.get(f"tf2onnx.{module}")
        for name in names:
            if not hasattr(getattr(owner, member, None) if member else owner, name):
                raise unsupported(f"{path}.{name}")


def check_conversion() -> None:
    _require(_NEEDS)
    for module, name in _CALLED.items():
        members = vars(sys.modules[f"tf2onnx.{module}"]).items()
        callers = (inspect.unwrap(member) for key, member in members if key != name and inspect.isfunction(member))
        if not any(name in caller.__code__.co_names for caller in callers if inspect.isfunction(caller)):
            raise unsupported(f"a call of {module}.{name}")


def check_convert() -> None:
    _require(_CONVERT_NEEDS)
