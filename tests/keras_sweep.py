"""`python tests/keras_sweep.py [NAME ...]` holds stock and the plugin against Keras 3, through Keras' own export."""

import contextlib
import functools
import inspect
import io
import itertools
import logging
import os
import re
import sys
import tempfile
import warnings
from collections import Counter

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")

import numpy as np
from child import run

RIGHT = "right"
_TENSOR = re.compile(
    r"x[s\d]?|[abyvm]|condition|inputs|real|imag(es)?|y_(true|pred)|target|output|arr(ay)?|tensor|start|stop|variable"
    r"|abs_|angle|x_min|x_max|query|key|value"
)
_OF_A_PAIR = ("fft", "fft2", "ifft2", "irfft", "stack", "column_stack", "concatenate", "dstack", "hstack", "vstack")
_OF_A_LENGTH = ("arange", "bartlett", "blackman", "hamming", "hanning")
_LEFT_OUT = ("shape", "ndim", "dtype", "is_tensor", "convert_to_numpy", "get_item")  # no tensor comes out, or goes in
_LEFT_OUT += ("crop_images", "pad_images", "elastic_transform")  # the first two need numbers, and the last is random


def _quarters(random, *shape):
    return (random.integers(-12, 13, shape) / 4).astype(np.float32)


def operand_choices(count):
    """Small values, in the order in which they are offered: floats, a positive definite matrix, integers, and so on."""
    random = np.random.default_rng(0)

    def floats(*shape):
        return [_quarters(random, *shape) for _ in range(count)]

    yield floats(4, 4)
    yield [x @ x.T + np.eye(4, dtype=np.float32) for x in floats(4, 4)]
    yield [random.integers(1, 9, (4, 4)).astype(np.int32) for _ in range(count)]
    yield [x > 0 for x in floats(4, 4)]
    for shape in ((4,), (4, 3), (2, 4, 4, 3), (2, 2)):
        yield floats(*shape)
    yield [np.int32([1, 3, 3, 0])] * count


def fitting_operands():
    """For the functions whose tensors must fit each other."""
    floats = functools.partial(_quarters, np.random.default_rng(0))
    x, image, ids, steps = floats(4, 4), floats(2, 4, 4, 3), np.int32([0, 0, 2, 3]), np.float32([-1, 0, 0.5, 2])
    lengths, kernel = np.int32([4, 3]), floats(2, 2, 3, 3)
    return {
        **{name: [image, kernel] for name in ("conv", "conv_transpose", "depthwise_conv")},
        **{f"segment_{name}": [x, ids] for name in ("max", "min", "prod")},
        **{name: [x, np.float32([0.3, 0.5])] for name in ("quantile", "nanquantile", "percentile", "nanpercentile")},
        "segment_sum": [x, np.int32([0, 0, 1, 2])],
        "separable_conv": [image, kernel, floats(1, 1, 9, 2)],
        "take": [x, ids - 1],
        "take_along_axis": [x, ids - 1],
        "searchsorted": [steps, x[0]],
        "scatter_update": [x, np.int32([[2], [0]]), floats(2, 4)],
        "slice_update": [x, np.int32([1, 2]), floats(2, 2)],
        "ctc_decode": [floats(2, 4, 3), lengths],
        "ctc_loss": [np.int32([[1, 2], [2, 2]]), floats(2, 4, 3), np.int32([2, 1]), lengths],
    }


def _call_of(name, function, count):
    if name in _OF_A_PAIR:
        return lambda: function, operand_choices(2)
    if name in _OF_A_LENGTH:
        return lambda: lambda x: function(x[0][0]), [[np.int32([5])]]
    labelled = [np.int32([1, 3, 3, 0]), abs(next(operand_choices(1))[0]) + 1]
    return lambda: lambda x: function(*x), [labelled] if "sparse_cat" in name else operand_choices(count)


def cases():
    """By kind and name: a function that makes the callable, and the inputs to offer it."""
    import keras
    from keras_layers import LAYERS

    def public(module):
        return [(name, f) for name, f in vars(module).items() if inspect.isfunction(f) and name not in _LEFT_OUT]

    fitting = fitting_operands()
    for kind, module in (("activation", keras.activations), ("keras.ops", keras.ops), ("keras.ops", keras.ops.image)):
        for name, function in public(module):
            parameters = inspect.signature(function).parameters.values()
            needed = [p.name for p in parameters if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD]
            if name in fitting:
                yield kind, name, _call_of(name, function, len(needed))[0], [fitting[name]]
            elif needed and all(map(_TENSOR.fullmatch, needed)):
                yield kind, name, *_call_of(name, function, len(needed))
    for name, (make, inputs) in LAYERS.items():
        yield "layer", name, make, [inputs]


def as_model(make, inputs):
    """A model, and its answers. Raises whatever Keras does if it does not take these inputs."""
    import keras

    keras.utils.set_random_seed(0)
    step, tensors = make(), [keras.ops.convert_to_tensor(x) for x in inputs]

    def apply(x):
        is_layer = isinstance(step, keras.Layer)
        return keras.tree.flatten(step(x[0] if len(x) == 1 else x, training=False) if is_layer else step(x))

    class Model(keras.Model):
        def __init__(self):
            super().__init__(autocast=False)
            self.step = step

        def call(self, x):
            return apply(x)

    apply(tensors)  # builds a layer eagerly
    model = Model()
    return model, [np.asarray(result) for result in model(tensors)]


def traceable_specs(model, inputs):
    """With an open batch, or fixed where Keras cannot trace that."""
    import tensorflow as tf

    def specs(batch):
        found = [tf.TensorSpec([batch(x), *x.shape[1:]], tf.as_dtype(x.dtype), f"x{i}") for i, x in enumerate(inputs)]
        tf.function(lambda x: model(x)).get_concrete_function(found)
        return found

    try:
        return specs(lambda x: None)
    except Exception:
        return specs(len)


def verdict(model, specs, inputs, expected, is_on):
    import onnx

    from tf2onnx_floordiv import Error
    from tf2onnx_floordiv._graph.defaults import index_of
    from tf2onnx_floordiv._graph.index import foreign_operators

    os.environ["TF2ONNX_FLOORDIV"] = str(int(is_on))
    with tempfile.TemporaryDirectory() as scratch:
        try:
            model.export(f"{scratch}/m.onnx", format="onnx", input_signature=[specs], verbose=False)
        except Exception as error:
            words = " ".join(str(error).split())
            return (
                f"refused: {words.partition(': ')[2][:120]}"
                if isinstance(error, Error)
                else f"no export: {words[-90:]}"
            )
        finally:
            del os.environ["TF2ONNX_FLOORDIV"]
        exported = onnx.load(f"{scratch}/m.onnx")
    if foreign := foreign_operators(index_of(exported)):
        return f"left: {', '.join(foreign)}"
    try:
        actual = run(exported, {spec.name: x for spec, x in zip(specs, inputs)})
    except RuntimeError as error:
        return f"fails: {' '.join(str(error).split())[-120:]}"
    same = (x.shape == y.shape and np.allclose(x, y, 1e-3, 1e-4, equal_nan=True) for x, y in zip(actual, expected))
    return RIGHT if len(actual) == len(expected) and all(same) else "differs"


def verdicts(make, choices, sides):
    """On the first inputs that Keras takes. None if it takes none."""
    for inputs in choices:
        try:
            model, expected = as_model(make, inputs)
            specs = traceable_specs(model, inputs)
        except Exception:
            continue
        return [verdict(model, specs, inputs, expected, is_on) for is_on in sides]
    return None


def main(names):
    import tf2onnx_floordiv  # noqa: F401

    logging.disable(logging.CRITICAL)
    os.environ["TF2ONNX_FLOORDIV_STRICT"] = "1"  # so that a warning counts too
    warnings.simplefilter("ignore")
    tried, right, worse = Counter(), Counter(), []
    for kind, name, make, choices in cases():
        if names and name not in names and kind not in names:
            continue
        with contextlib.redirect_stdout(io.StringIO()):
            found = verdicts(make, choices, (False, True))
        if found != [RIGHT, RIGHT]:
            print("|", " | ".join([kind, name, *(found or ["Keras takes none of the inputs"])]), "|", flush=True)
        tried[kind] += bool(found)
        right.update(zip(itertools.repeat(kind), [side for side, x in enumerate(found or ()) if x == RIGHT]))
        worse += [name] * bool(found and found[0] == RIGHT != found[1])
    for kind, count in tried.items():
        print(f"{kind}: {count} tried, stock is right on {right[kind, 0]}, the plugin on {right[kind, 1]}")
    sys.exit(f"worse than stock: {worse}" if worse else 0)


if __name__ == "__main__":
    main(sys.argv[1:])
