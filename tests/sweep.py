"""Holds the plugin and stock against TensorFlow, on the ops that tf2onnx handles.

python tests/sweep.py types [OP ...]                    each op alone, in each type and at each opset
python tests/sweep.py attributes FIRST LAST [LINK ...]  each ordinary op alone, with drawn attributes and sizes
python tests/sweep.py chains FIRST LAST                 two to six of those in a row
"""

import logging
import os
import sys
import zlib
from collections import Counter, defaultdict

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")

import numpy as np
from child import run_each
from edge_values import edges

TYPES = ["bool", "float16", "float32", "float64", "int8", "int32", "uint32", "int64"]
OPSETS = (11, 13, 15, 18)
DRAWS = 12
TOLERANCES = {"float16": 2e-2, "float32": 1e-4, "float64": 1e-9}
RIGHT, LOUD, REFUSED, SILENT = "right", "fails loudly", "is refused", "differs on small values"


def families(dtype, side):
    """Pairs of matrices by family, the tamest first."""
    random, values = np.random.default_rng(0), edges(dtype)
    pools = {
        "small values": values[abs(values.astype(float)) <= 9],
        "large values": values[abs(values.astype(float)) <= 2e9],
        "extremes": values,
    }
    found = {name: list(random.choice(pool, (DRAWS, 2, side, side))) for name, pool in pools.items()}
    found["small values"] += [random.choice(pools["small values"], (2, *s)) for s in ((1, side), (side, 1), (1, 1))]
    return found


def agrees(actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    tolerance = TOLERANCES.get(expected.dtype.name)
    if tolerance is None:
        return np.array_equal(actual, expected)
    with np.errstate(all="ignore"):
        return np.allclose(actual, expected, tolerance, tolerance, equal_nan=True)


def verdict(function, specs, trials, opset, stock=False, agrees=agrees):
    """And what was said, if it failed."""
    from helpers import export

    from tf2onnx_floordiv import Error

    try:
        model = export(function, *specs, opset=opset, stock=stock)
        for family, listed in trials.items():
            for actual, (_, expected) in zip(run_each(model, [feeds for feeds, _ in listed], threads=2), listed):
                if not all(map(agrees, actual, expected)):
                    return f"differs on {family}", ""
    except Exception as error:  # tf2onnx raises all kinds
        return REFUSED if isinstance(error, Error) else LOUD, " ".join(str(error).split())[:300]
    return RIGHT, ""


def trials_of(function, dtype):
    import tensorflow as tf
    from helpers import in_tensorflow
    from sweep_cases import SIDE

    trials = defaultdict(list)
    for family, draws in families(dtype, SIDE).items():
        for x, y in draws:
            try:
                trial = {"a": x, "b": y}, in_tensorflow(function, x, y)
            except (tf.errors.OpError, TypeError, ValueError):
                break
            trials[family].append(trial)
    return trials


def handled_ops():
    import tensorflow as tf
    import tf2onnx.onnx_opset
    from tf2onnx.handler import tf_op

    assert tf2onnx.onnx_opset  # importing it fills the registry
    return {name for handlers in tf_op.get_opsets()[""] for name in handlers if hasattr(tf.raw_ops, name)}


def types(*names):
    """For each export: its label, and `verdict`'s arguments."""
    import tensorflow as tf
    from sweep_cases import CASES, LEFT_OUT

    if forgotten := handled_ops() - {*CASES, *" ".join(LEFT_OUT.values()).split()}:
        sys.exit(f"sweep_cases.py has no case for {sorted(forgotten)}")
    for name in names or sorted(CASES):

        def function(x, y, case=CASES[name]):
            return tf.nest.flatten(case(x, y))

        by_type = {dtype: trials for dtype in TYPES if (trials := trials_of(function, dtype))}
        if not by_type:
            sys.exit(f"TensorFlow rejects the case for {name} in every type")
        for dtype, trials in by_type.items():
            specs = [tf.TensorSpec([None, None], dtype)] * 2
            for opset in OPSETS:
                yield (
                    f"{name} {dtype} {opset}",
                    {"function": function, "specs": specs, "trials": trials, "opset": opset},
                )


def chain(seed, first, length):
    import tensorflow as tf
    from sweep_chains import draw

    def agrees_in_scale(actual, expected):
        scale = 1 if expected.dtype.kind != "f" else abs(expected).max(initial=1)
        return (
            actual.shape == expected.shape
            and actual.dtype == expected.dtype
            and (np.allclose(actual / scale, expected / scale, 0, 3e-4))
        )

    if drawn := draw([seed, zlib.crc32(first.encode()), length], first, length):
        (names, function, x, spec), opset = drawn, OPSETS[seed % len(OPSETS)]
        try:
            tf.function(function, autograph=False).get_concrete_function(spec)
        except (TypeError, ValueError):  # TensorFlow needs a size that is open
            spec = tf.TensorSpec(x.shape, x.dtype)
        trials = {"small values": [([x], [function(tf.constant(x)).numpy()])]}
        label = f"seed {seed}: {', '.join(names)} of {x.dtype} {x.shape} as {spec.shape}, opset {opset}"
        yield (
            label,
            {"function": function, "specs": [spec], "trials": trials, "opset": opset, "agrees": agrees_in_scale},
        )


def attributes(first, last, *names):
    from sweep_chains import DECISIONS, LINKS

    for name in names or LINKS | DECISIONS:
        for seed in range(int(first), int(last) + 1):
            yield from chain(seed, name, 1)


def chains(first, last):
    from sweep_chains import DECISIONS, LINKS

    names = [*LINKS, *DECISIONS, *["transposed", "convolved"] * 25]
    for seed in range(int(first), int(last) + 1):
        yield from chain(seed, names[seed % len(names)], 2 + seed % 5)


def main(part, *arguments):
    logging.disable(logging.CRITICAL)
    totals, faults = Counter(), []
    for label, given in {"types": types, "attributes": attributes, "chains": chains}[part](*arguments):
        ours, said = verdict(**given)
        totals[ours] += 1
        if ours != RIGHT:
            stock, _ = verdict(**given, stock=True)
            print(f"{label} | {ours} | stock {stock} | {said}", flush=True)
            faults += [label] * (ours == SILENT or stock == RIGHT)
    print(dict(sorted(totals.items())))
    sys.exit(f"silently wrong, or worse than stock: {faults}" if faults else 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
