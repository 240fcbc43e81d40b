"""Counts verify's false alarms on right exports, and the damaged ones that it catches.

PYTHONPATH=tests:tests/programs python tests/verify/both_sides.py programs FIRST_SEED LAST_SEED
PYTHONPATH=tests python tests/verify/both_sides.py keras [NAME ...]
"""

import contextlib
import io
import logging
import os
import signal
import sys
import warnings
from collections import Counter

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")

import numpy as np
from child import in_child, run, run_here

SWAPS = {"Add": "Sub", "Sub": "Add", "Mul": "Add", "Less": "Greater", "Greater": "Less", "Min": "Max", "Max": "Min"}
SWAPS |= {"Floor": "Ceil", "Neg": "Abs", "Abs": "Neg", "ReduceMax": "ReduceMin", "Tanh": "Sigmoid", "Relu": "Abs"}


def verdict(source, model, label, **options):
    from tf2onnx_floordiv import Error, verify

    try:
        report = verify(source, model, **options)
    except Error as error:
        report = error
    if label and not (report and not isinstance(report, Error)):
        print(f"{label}: {' '.join(str(report).split())[:600]}", flush=True)
    return "not compared" if isinstance(report, Error) else "passes" if report else "differs"


def damaged(model, random):
    """A copy in which one operator is swapped, or one constant is off: an integer by 1, a float by 1%."""
    import onnx

    from tf2onnx_floordiv._graph.files import graphs_in

    copy = onnx.ModelProto.FromString(model.SerializeToString())
    nodes = [node for graph, _ in graphs_in(copy.graph) for node in graph.node if node.op_type in SWAPS]
    if nodes and random.integers(2):
        node = nodes[random.integers(len(nodes))]
        node.op_type = SWAPS[node.op_type]
    elif constants := copy.graph.initializer:
        tensor = constants[int(random.integers(len(constants)))]
        array = onnx.numpy_helper.to_array(tensor)
        changed = array * 1.01 if array.dtype.kind == "f" else array + 1
        tensor.CopyFrom(onnx.numpy_helper.from_array(np.asarray(changed).astype(array.dtype), tensor.name))
    return copy


def run_briefly(model, feeds):
    """Damage may make a loop endless."""
    signal.alarm(10)
    try:
        return run_here(model.SerializeToString(), [feeds], True, 1)[0]
    finally:
        signal.alarm(0)


def programs(first, last):
    import tf2onnx
    from composing import draw

    for seed in range(int(first), int(last) + 1):
        random = np.random.default_rng(seed)
        program = draw(random)
        module, trials = program.module(), list(program.inputs(random))
        function = module.compute
        model = tf2onnx.convert.from_function(function, function.input_signature, program.opset)[0]
        options = {"shapes": {"x": ["R:1..40", 8], "n": ["R:1..40", 8]}} if not program.is_fixed else {}
        yield "right", verdict(function, model, f"seed {seed}", **options)
        for _ in range(9):
            copy = damaged(model, random)
            with contextlib.suppress(RuntimeError):  # one that fails is no test of verify
                pairs = [
                    pair for feeds in trials for pair in zip(run(model, feeds), in_child(run_briefly, copy, feeds))
                ]
                if not all(np.array_equal(x, y) for x, y in pairs):
                    yield "damaged", verdict(function, copy, "", **options)
                    break


def keras(*names):
    import tensorflow as tf
    import tf2onnx
    from keras_sweep import as_model, cases, traceable_specs

    def exported(make, inputs):
        model, _ = as_model(make, inputs)
        specs = traceable_specs(model, inputs)
        function = tf.function(lambda *x: model(list(x)))
        onnx_model = tf2onnx.convert.from_function(function, specs)[0]
        run(onnx_model, inputs)
        return function.get_concrete_function(*specs), onnx_model, model

    for _, name, make, choices in cases():
        for inputs in choices if name in names or not names else ():
            try:
                with contextlib.redirect_stdout(io.StringIO()):
                    function, onnx_model, _owner = exported(make, inputs)
            except Exception:  # Keras does not take these inputs, or the sweep lists it as not exported
                continue
            is_text = any(x.dtype.kind in "OSU" for x in inputs)
            given = {"inputs": {f"x{i}": x for i, x in enumerate(inputs)}} if is_text else {}
            yield "right", verdict(function, onnx_model, name, **given)
            break


def main(part, *arguments):
    import tf2onnx_floordiv  # noqa: F401

    logging.disable(logging.CRITICAL)
    warnings.simplefilter("ignore")
    print(dict(sorted(Counter({"programs": programs, "keras": keras}[part](*arguments)).items())))


if __name__ == "__main__":
    main(*sys.argv[1:])
