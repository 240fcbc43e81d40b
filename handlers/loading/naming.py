"""The names of a model's inputs and outputs. Results are named by their keys, in any nesting."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, Callable

import tensorflow as tf

from ..._about import Error


def of_tensors(stock: Callable[..., Any], function: Any, inputs: list[str], outputs: list[str]) -> dict[str, str]:
    """tf2onnx knows only a flat dict of results."""
    specs = (x for x in tf.nest.flatten(function.structured_input_signature) if isinstance(x, tf.TensorSpec))
    names, results = dict(zip(inputs, (spec.name for spec in specs))), function.structured_outputs
    found = list(leaves(results)) if isinstance(results, Mapping) else []
    paths = unique([path for path, _ in found], [] if _is_flat(results) else list(names.values()))
    return names | {tensor.name: path for (_, tensor), path in zip(found, paths) if hasattr(tensor, "name")}


def _is_flat(results: Any) -> bool:
    return not isinstance(results, Mapping) or all(map(tf.is_tensor, results.values()))


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each result that is not None, with the keys and positions that lead to it, as in `hidden_0`."""
    if isinstance(value, (Mapping, list, tuple)):
        keys = value if isinstance(value, Mapping) else getattr(value, "_fields", range(len(value)))
        for key, part in zip(keys, value.values() if isinstance(value, Mapping) else value):
            yield from leaves(part, f"{path}_{key}" if path else str(key))
    elif value is not None:
        yield path, value


def has_keys(value: Any) -> bool:
    if isinstance(value, Mapping) or hasattr(value, "_fields"):
        return True
    return isinstance(value, (list, tuple)) and any(map(has_keys, value))


def unique(names: list[str], taken: list[str]) -> list[str]:
    found = list(taken)
    for name in names:
        choices = (name, *(f"{name}_{number + 1}" for number in range(len(found))))
        found.append(next(choice for choice in choices if choice not in found))
    return found[len(taken) :]


def tensors_in(option: str, options: dict[str, Any], main: Any) -> list[str]:
    """Those that an option lists. tf2onnx would ignore a name that it does not know, or one without its `:0`."""
    renamed = options["tensors_to_rename"] or {}
    known = {*renamed.values(), *(output for node in main.get_nodes() for output in node.output)}
    for name in options[option]:
        if known.isdisjoint((name, f"{name}:0")):
            ends = main.input_names if option.startswith("in") else main.outputs
            raise Error(f"{option} names {name!r}, and the model has only {[renamed.get(x, x) for x in ends]}")
    return [name if name in known else f"{name}:0" for name in options[option]]
