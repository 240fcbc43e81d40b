"""Writes programs as Python for autograph, with control flow nested three deep, and holds their exports to TensorFlow.

PYTHONPATH=tests python tests/programs/nested.py FIRST_SEED LAST_SEED
"""

import gc
import logging
import os
import random
import runpy
import sys
import tempfile
from collections import Counter
from pathlib import Path

os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")

import numpy as np
from child import run_each

RIGHT, UNTRIED = "right", "rejected by TensorFlow"
DEPTH = 3
# The declared shape of x, and the shape that it is fed in.
SHAPES = [([None], [3]), ([3], [3]), ([None, None], [2, 3]), ([None, 2], [3, 2]), (None, [2, 2]), (None, [4])]
# All floats stay small integers, so that no rounding can flip a branch.
PRELUDE = """
import tensorflow as tf

options = tf.autograph.experimental.set_loop_options
OPEN = tf.TensorShape([None])

def real(a):
    return tf.cast(a, tf.float32)

def total(u):
    return tf.cast(tf.reduce_sum(u), tf.int32)

def weighed(u):
    flat = tf.reshape(u, [-1])
    return total(flat * real(tf.range(tf.size(flat)) % 5 + 1)) + tf.rank(flat) * tf.shape(u)[0]

@tf.function
def repeated(u, count):
    for _ in tf.range(count):
        u = (u * 2 + 1) % 7
    return u

@tf.function
def chosen(u, a):
    if a > 0:
        return u + 1, u + 1
    return u, u

def compute(x, n):
    u, v, w, a, g, z = x, x + 1, x, n, tf.zeros([1]), tf.complex(x, -x)
"""
PLAIN = [
    "u = (u + 2 * v + real({i})) % 7",
    "v = v - u // 2 % 3",
    "a = (3 * a + {i} - 5) // 2 % 11 - 5",
    "a = (a + total(u)) % 7 - 3",
    "u, v = v, u",
    "v = u",
    "w = w * tf.reshape(x, [-1])[{i} % 3]",  # which no output reads
    "u = repeated(repeated(u, 2), {i} % 3)",
    "u, v = chosen(v, a)",
    "z = z * 1j + tf.complex(u, v)",
    "v = tf.math.real(z) % 5 - tf.math.imag(z) % 3",
    "a += total(tf.round(tf.math.imag(tf.signal.rfft(tf.reshape(u, [-1])[:3], [4])))) % 3",
    "g = tf.concat([g, [real(a)]], 0)",
    "a = a % 5 + tf.shape(g)[0]",
    "u = tf.switch_case(a, [lambda: u + 1, lambda: v, lambda: repeated(u, n), lambda: x])",
    "a = tf.cond(n > 1, lambda: tf.constant(2), lambda: tf.constant(-1))",
    "a += total(tf.scan(tf.add, g, reverse=True)) % 3",
    "g = tf.map_fn(lambda y: y // 2 + real({i}), g)",
]
TESTS = ["a > 0", "{i} % 2 == 0", "n > 1", "total(u) % 3 == 0", "a < 2 and {i} > 0"]
# How an array begins, what a statement may do with it, and how it is read in the end.
FIXED = ["{t} = {t}.write({i} % 4, u)", "{t} = {t}.write(0, v)", "{t} = {t}.scatter([3, {i} % 3], tf.stack([u, v]))"]
READ = ["u = (u + tf.reshape({t}.read({i} % 4), tf.shape(x))) % 7"]
WHOLE = ["weighed({t}.stack())", "weighed({t}.read(1))", "weighed({t}.gather([2, 0]))", "weighed({t}.concat())"]
ARRAYS = [
    ("tf.TensorArray(tf.float32, 4, clear_after_read=False).write(2, v)", FIXED, WHOLE),
    ("tf.TensorArray(tf.float32, 4, clear_after_read=False).write(2, v)", FIXED + READ, WHOLE),
    ("tf.TensorArray(tf.float32, 4, clear_after_read=False).unstack(tf.stack([u, v, x, u]))", READ, WHOLE),
    ("tf.TensorArray(tf.int32, 4, element_shape=[])", ["{t} = {t}.write({i} % 4, a)"], ["weighed(real({t}.stack()))"]),
    (
        "tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[2])",
        ["{t} = {t}.write({t}.size(), real([a, {i}]))", "{t} = {t}.write({i}, real([a, 1]))", "a += {t}.size()"],
        ["weighed({t}.stack())", "weighed({t}.concat())", "{t}.size()"],
    ),
    (
        "tf.TensorArray(tf.float32, 0, dynamic_size=True, infer_shape=False).write(0, g)",
        ["{t} = {t}.write({t}.size(), g[: a % 3])", "{t} = {t}.write({t}.size(), tf.ones([{i} % 5]))"],
        ["weighed({t}.concat())", "weighed({t}.read({t}.size() - 1))"],
    ),
    (
        "tf.TensorArray(tf.float32, 2, infer_shape=False, clear_after_read=False).split(g, [1, tf.size(g) - 1])",
        ["a += total({t}.read({i} % 2)) % 3", "{t} = {t}.write({i} % 2, g)"],
        ["weighed({t}.concat())"],
    ),
    (
        "tf.TensorArray(tf.complex64, 3, clear_after_read=False).write(0, z)",
        ["{t} = {t}.write({i} % 3, z)", "z = tf.reshape({t}.read(0), tf.shape(x)) * 1j"],
        ["weighed(tf.math.imag({t}.stack()))"],
    ),
]
# Arrays that one loop fills: the size, and the index in round i.
FILLINGS = [("n + 1", "{i}"), ("n + 1", "n - {i}"), ("1", "0"), ("n + 3", "{i}"), ("0", "{t}.size()"), ("0", "{i}")]


class Writer:
    """Draws the lines of one program."""

    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def block(self, depth, i, uses, in_loop=False):
        """`uses` are the statements on the arrays that are in reach."""
        lines, pick = [], self.random.choice
        for position in range(self.random.randint(1, 2 + (depth == 0))):
            if depth < DEPTH and self.random.random() < (0.45 if position else 0.9 - 0.15 * depth):
                kind = pick([self.branch, self.branch, self.loop, self.loop, self.array, self.array, self.filling])
                lines += kind(depth, i, uses, in_loop)
            elif in_loop and self.random.random() < 0.15:
                lines += [f"if {pick(TESTS).format(i=i)}:", f"    {pick(['break', 'continue'])}"]
            else:
                lines.append(pick(uses if uses and self.random.random() < 0.7 else PLAIN).format(i=i))
        return lines

    def inner(self, depth, *arguments):
        return [f"    {line}" for line in self.block(depth + 1, *arguments)]

    def branch(self, depth, *arguments):
        lines = [f"if {self.random.choice(TESTS).format(i=arguments[0])}:", *self.inner(depth, *arguments)]
        return [*lines, "else:", *self.inner(depth, *arguments)] if self.random.random() < 0.6 else lines

    def loop(self, depth, _, uses, __):
        i, most = self.name("i"), self.random.choice(["", "", "", ", maximum_iterations=n", ", maximum_iterations=2"])
        heads = [[f"for {i} in tf.range({ends}):"] for ends in ("n", "2", "1, n + 2", "n, 0, -1", "a % 3")]
        head = self.random.choice([*heads, [f"for {i} in tf.cast(g[:3], tf.int32) % 4:"], []])
        start = head or [f"{i} = tf.constant(0)", f"while {i} < n and a != 3:"]
        first = [f"    options(shape_invariants=[(g, OPEN)]{most})", *[f"    {i} += 1"] * (not head)]
        return [*start, *first, *self.inner(depth, i, uses, True)]

    def array(self, depth, i, uses, _):
        t, (made, own, ends) = self.name("t"), self.random.choice(ARRAYS)
        uses = [*uses, *[use.replace("{t}", t) for use in own] * 2]
        body = [line for _ in range(self.random.randint(1, 2)) for line in self.loop(depth, i, uses, False)]
        return [f"{t} = {made}", *body, f"a = (a + {self.random.choice(ends).format(t=t)}) % 13 - 4"]

    def filling(self, depth, _, uses, __):
        t, i, (size, index) = self.name("t"), self.name("i"), self.random.choice(FILLINGS)
        write = f"{t} = {t}.write({index.format(i=i, t=t)}, {{}})".format
        arms = [f"    if {i} % 2 == 0:", f"        {write('u')}", "    else:", f"        {write('-v')}"]
        return [
            f"{t} = tf.TensorArray(tf.float32, {size}, dynamic_size={size == '0'})",
            f"for {i} in tf.range(n + 1):",
            "    options(shape_invariants=[(g, OPEN)])",
            *self.inner(depth, i, uses),
            *self.random.choice([[f"    {write('u')}"], [f"    {write('u')}"], arms]),
            f"a = (a + weighed({t}.{self.random.choice(['stack()', 'stack()', 'read(0)'])})) % 13 - 4",
        ]


def source_of(seed):
    lines = [*Writer(seed).block(0, "n", []), "return u, v, a, g, tf.math.real(z)"]
    return PRELUDE + "".join(f"    {line}\n" for line in lines)


def judge(seed):
    """The verdict, and what went wrong."""
    import tensorflow as tf
    import tf2onnx

    import tf2onnx_floordiv

    (declared, shape), opset = SHAPES[seed % len(SHAPES)], random.Random(seed).randint(11, 18)
    specs, trials = [tf.TensorSpec(declared, name="x"), tf.TensorSpec([], tf.int32, "n")], []
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, f"program_{seed}.py")).write_text(source_of(seed))
        function = tf.function(runpy.run_path(str(path))["compute"], specs)
        for n in (3, 0, 1, 2):
            feeds = [np.random.default_rng(n).integers(-4, 5, shape).astype(np.float32), np.array(n, np.int32)]
            try:
                trials.append((feeds, [y.numpy() for y in function(*feeds)]))
            except (ValueError, tf.errors.OpError) as error:
                rejection = str(error)
        if not trials:
            return UNTRIED, rejection
        try:
            model, _ = tf2onnx.convert.from_function(function, specs, opset)
        except Exception as error:
            return "refused" if isinstance(error, tf2onnx_floordiv.Error) else "a traceback", repr(error)
    try:
        results = run_each(model, [feeds for feeds, _ in trials])
    except RuntimeError as error:
        return "dead", f"opset {opset}: {error}"
    for actual, (feeds, expected) in zip(results, trials):
        if not all((x.dtype, x.shape) == (y.dtype, y.shape) and (x == y).all() for x, y in zip(actual, expected)):
            return "wrong", f"opset {opset}, n = {feeds[1]}: {actual} is not {expected}"
    return RIGHT, ""


def main(first, last):
    logging.disable(logging.CRITICAL)
    gc.set_threshold(200_000)  # or most of the time goes to walks through TensorFlow's objects
    counts = Counter()
    for seed in range(int(first), int(last) + 1):
        verdict, details = judge(seed)
        counts[verdict] += 1
        if verdict != RIGHT:
            print(f"seed {seed} is {verdict}: {' '.join(details.split())[-400:]}", flush=True)
    print(*(f"{count} {verdict}" for verdict, count in sorted(counts.items())), sep="\n")
    sys.exit(bool(counts.keys() - {RIGHT, UNTRIED}))


if __name__ == "__main__":
    main(*sys.argv[1:])
