import contextlib
import functools
import io
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx
from child import run

import tf2onnx_floordiv
from tf2onnx_floordiv._cli import main

ROOT = Path(__file__).parent.parent
SAVED = ROOT / "saved_models"
GOLDEN = {path.parent.name: json.loads(path.read_text()) for path in sorted(SAVED.glob("*/cases.json"))}
WRONG_ON_STOCK = [name for name, golden in GOLDEN.items() if golden["wrong_on_stock"]]
WITH_WORKAROUND = [name for name, golden in GOLDEN.items() if golden.get("has_workaround")]  # TensorFlow is wrong
TOUCHED = [name for name in WRONG_ON_STOCK if GOLDEN[name].get("by_division", True)]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
PORTABLE = {"Div", "Add", "Sub", "Mul", "Less", "Greater", "Equal", "Cast", "Min", "Max"}
ORT_VERSION = tuple(map(int, onnxruntime.__version__.split(".")[:2]))
FLOOR_IS_BROKEN = ORT_VERSION < (1, 15)  # for NaN, and from 2**31 up
RUNNABLE = [name for name in INTEGERS if ORT_VERSION >= (1, 21) or name not in ("uint32", "uint64")]
_SCRATCH = tempfile.TemporaryDirectory()
_NAMES = [*"abcdef", *(f"x{number}" for number in range(99))]


def ints(*values, dtype=np.int32):
    return np.array(values, dtype)


def spec_of(value):
    """Every dimension is dynamic: static shapes are folded before any handler runs, which hides the bug."""
    return value if isinstance(value, tf.TensorSpec) else tf.TensorSpec([None] * value.ndim, value.dtype)


def export(function, *examples, stock=False, **options):
    specs = [tf.TensorSpec(s.shape, s.dtype, name) for s, name in zip(map(spec_of, examples), _NAMES)]
    with tf2onnx_floordiv.disabled() if stock else contextlib.nullcontext():
        return tf2onnx.convert.from_function(tf.function(function, autograph=False), specs, **options)[0]


def in_tensorflow(function, *arrays):
    return [tensor.numpy() for tensor in tf.nest.flatten(function(*map(tf.constant, arrays)))]


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_array_equal(got, wanted)


def assert_exact(function, *arrays, **options):
    model = export(function, *arrays, **options)
    onnx.checker.check_model(model, full_check=True)
    expected = in_tensorflow(function, *arrays)
    for optimize in (True, False):
        assert_same(run(model, arrays, optimize), expected)
    return model


def as_lists(arrays):
    return [array.tolist() for array in arrays]


def operators(model):
    return Counter(node.op_type for node in model.graph.node)


def stamp(model):
    return {entry.key: entry.value for entry in model.metadata_props}.get("tf2onnx_floordiv")


def save(model, path):
    onnx.save(model, str(path))
    return path


def workaround(a, b, test_remainder=lambda r: tf.not_equal(r, 0)):
    step = tf.cast(test_remainder(abs(a) % abs(b)), tf.convert_to_tensor(a).dtype)
    return tf.where(a * b >= 0, a // b, -abs(a) // abs(b) - step)


def cli(*arguments):
    """The command's exit code, standard output and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    return code, out.getvalue(), err.getvalue()


def assert_refused(result, *words):
    code, _, err = result
    assert code == 2
    assert len(err.splitlines()) == 1
    assert all(word in err for word in words), err


def python(*arguments, cwd=None, **environment):
    command = [sys.executable, *map(str, arguments)]
    environment = {name: value for name, value in {**os.environ, **environment}.items() if value is not None}
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


@functools.cache
def golden_export(name, stock=False):
    path = Path(_SCRATCH.name, f"{name}.{'stock' if stock else 'exact'}.onnx")
    with tf2onnx_floordiv.disabled() if stock else contextlib.nullcontext():
        assert cli("convert", "--saved-model", SAVED / name, "--output", path)[0] == 0
    return path


def golden_cases(name):
    """Each case's inputs, and its outputs in the order of the export."""
    signature = tf.saved_model.load(str(SAVED / name)).signatures["serving_default"]
    specs, results = signature.structured_input_signature[1], signature.structured_outputs
    for case in GOLDEN[name]["cases"]:
        inputs = {key: np.array(value, specs[key].dtype.as_numpy_dtype) for key, value in case["inputs"].items()}
        yield inputs, [np.array(value, results[key].dtype.as_numpy_dtype) for key, value in case["outputs"].items()]


def agree(actual, expected):
    return len(actual) == len(expected) and all(
        (x.dtype, x.shape) == (y.dtype, y.shape)
        and (np.allclose(x, y, atol=1e-5) if y.dtype.kind == "f" else np.array_equal(x, y))
        for x, y in zip(actual, expected)
    )


def matches_golden(model, name):
    return all(agree(run(model, inputs), outputs) for inputs, outputs in golden_cases(name))


RENAMINGS = [
    lambda node, number: f"{node.op_type}__{number}",  # as tf2onnx names its own nodes
    lambda node, number: f"{node.op_type}_{number}",
    lambda node, number: "",
]


def unnamed(model, name=lambda node, number: ""):
    """A copy without the stamp, whose nodes and inner tensors are renamed."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    del model.metadata_props[:]
    kept = {value.name for value in (*model.graph.input, *model.graph.output)}
    tensors = {}
    for number, node in enumerate(model.graph.node):
        node.name = name(node, number)
        tensors |= {output: f"t{number}_{i}" for i, output in enumerate(node.output) if output not in kept}
        for names in (node.input, node.output):
            names[:] = [tensors.get(old, old) for old in names]
    return model


def stock_answer(function, inputs, **options):
    """None where stock's export cannot be made, does not load or does not run."""
    try:
        return as_lists(run(export(lambda *x: function(*x), *inputs, stock=True, **options), inputs))
    except (RuntimeError, ValueError):
        return None


def frozen(function, spec):
    """A TensorFlow 1 graph from `a` to `y`, and the arguments that name the two to tf2onnx."""
    with tf.Graph().as_default() as graph:
        tf.identity(function(tf.compat.v1.placeholder(spec.dtype, spec.shape, "a")), "y")
    return graph, {"input_names": ["a:0"], "output_names": ["y:0"]}


def with_default(function, default, opset, stock=False):
    """The export of `function(a, d)`, where `d` has a default and is not listed as an input."""
    graph, names = frozen(
        lambda a: function(a, tf.compat.v1.placeholder_with_default(default, [None] * default.ndim, "d")),
        tf.TensorSpec([None], default.dtype),
    )
    with tf2onnx_floordiv.disabled() if stock else contextlib.nullcontext():
        return tf2onnx.convert.from_graph_def(graph.as_graph_def(), opset=opset, **names)[0]


def operand_pairs(a, b, x):
    """Operands for each branch of the recipes, made with operators that are valid for every type at every opset."""
    dtype = a.dtype
    h, w = tf.unstack(tf.shape(x, tf.int64), 2)
    size, positive, below, mixed, huge = (tf.cast(n, dtype) for n in (w, w % 5 + 1, h - 3, h - w, h * h * w))
    divisors = [b, size, positive, 7, dtype.max, [1, 2, 9]]
    pairs = [(1, b), (100, b), (1, size)]
    if not dtype.is_unsigned:
        divisors += [-7, -1, [-1, -2, -9], [-3, 2, 1], [-1, 1, 3], tf.cast(-1 - w % 5, dtype)]
        pairs += [(below, 2), (tf.cast(-h, dtype), size), (mixed, 2), (mixed, size), (below, huge)]
    return pairs + [(a, divisor) for divisor in divisors]
