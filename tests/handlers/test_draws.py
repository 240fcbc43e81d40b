"""Two random ops are as independent as they are in TensorFlow, whatever their seeds and wherever they stand."""

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import first_runs, in_child, run, run_each
from helpers import export, frozen
from sampling import sampled

import tf2onnx_floordiv
from tf2onnx_floordiv._graph.files import graphs_in

SIZE = 4000
RAMP = np.arange(SIZE, dtype=np.float32)
DRAWS = {
    "normal": lambda x, seed: tf.random.normal(tf.shape(x), seed=seed),
    "scaled normal": lambda x, seed: tf.random.normal([SIZE], 1.0, 2.0, seed=seed),
    "uniform": lambda x, seed: tf.random.uniform(tf.shape(x), seed=seed),
    "as TensorFlow 1 scales it": lambda x, seed: tf.raw_ops.Add(x=tf.random.uniform([SIZE], seed=seed) * 3, y=2.0),
    "integers": lambda x, seed: tf.random.uniform(tf.shape(x), 0, 99, tf.int32, seed=seed),
    "categorical": lambda x, seed: tf.random.categorical(x[None] * 0, SIZE, seed=seed)[0],
    "shuffle": lambda x, seed: tf.random.shuffle(x, seed=seed),
}
PLACES = {
    "graph": lambda draw, x: draw() + 1,
    "branch": lambda draw, x: tf.cond(x[0] >= 0, draw, lambda: x),
    "loop": lambda draw, x: tf.while_loop(
        lambda i, _: i < x[1], lambda i, _: (i + 1, draw()), (0.0, x), (tf.TensorShape([]), tf.TensorShape([None]))
    )[1],
}
# The global seed, and those of the ops.
SEEDS = [(None, [None] * 3), (0, [None] * 3), (42, [None] * 3), (None, [1, 2, 1]), (3, [0, 1, 2])]


def seeded(main):
    """For each draw, whether it has a seed."""
    draws = (
        node for graph, _ in graphs_in(main) for node in graph.node if node.op_type.startswith(("Random", "Multi"))
    )
    return [any(attribute.name == "seed" for attribute in node.attribute) for node in draws]


@pytest.mark.parametrize(
    ("place", "global_seed", "seeds"),
    [
        *(("graph", *seeds) for seeds in SEEDS),
        ("branch", *SEEDS[0]),
        *(
            pytest.param(place, *seeds, marks=pytest.mark.slow)
            for place, seeds in [("loop", SEEDS[0]), ("branch", SEEDS[3])]
        ),
    ],
)
def test_draws_are_correlated_only_where_tensorflows_are(place, global_seed, seeds):
    def function(x):
        def placed(draw, seed):
            return PLACES[place](lambda: tf.cast(draw(x, seed), tf.float32), x)

        return [placed(draw, seed) for draw in DRAWS.values() for seed in seeds]

    tf.random.set_seed(global_seed)
    model = export(function, RAMP)
    onnx.checker.check_model(model, full_check=True)
    assert all(seeded(model.graph)) == (global_seed is not None or any(seeds))
    actual, expected = (
        np.reshape(x, (len(DRAWS), len(seeds), SIZE))
        for x in (run(model, [RAMP]), tf.function(function, autograph=False)(RAMP))
    )
    for name, ours, theirs in zip(DRAWS, actual, expected):
        np.testing.assert_allclose(np.corrcoef(ours), np.corrcoef(theirs), atol=0.15, err_msg=name)
        np.testing.assert_allclose(ours.mean(1), theirs.mean(1), atol=0.15 * theirs.std(), err_msg=name)
        np.testing.assert_allclose(ours.std(1), theirs.std(1), rtol=0.15, err_msg=name)


@pytest.mark.parametrize("setting", sampled([("graph", 7), ("graph", 15), ("branch", 15)], ("graph", 7)))
def test_draws_are_independent_in_the_first_run(setting):
    place, opset = setting

    def function(x):
        draws = [
            lambda: tf.random.uniform([2]),
            lambda: tf.random.normal([2]),
            lambda: tf.reshape(tf.random.uniform([]), [1]),
        ]
        if opset > 7:
            draws += [
                lambda: tf.random.uniform(tf.shape(x[:2]), 0, 100, tf.int32),
                lambda: DRAWS["categorical"](x, None)[:2],
            ]
        placed = (PLACES[place](lambda draw=draw: tf.cast(draw(), x.dtype), x) for draw in draws * 3)
        return tf.concat(list(placed), 0) + tf.reduce_min(x)

    model = export(function, RAMP[:9], opset=opset)
    onnx.checker.check_model(model, full_check=True)
    numbers = np.transpose(in_child(first_runs, model.SerializeToString(), {"a": RAMP[:9]}, 200))
    np.testing.assert_allclose(np.corrcoef(numbers), np.eye(len(numbers)), atol=0.35)


@pytest.mark.slow
def test_the_nodes_grow_with_the_number_of_draws():
    def count(branches):
        model = export(lambda x: [PLACES["branch"](lambda: tf.random.uniform([1]), x) for _ in range(branches)], RAMP)
        return str(model.graph).count("op_type")

    assert count(24) - count(16) == count(16) - count(8)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float64"])
def test_draws_stay_in_their_range_in_each_type(dtype):
    def function(x):
        return [
            tf.cast(draw(tf.shape(x) * 9, dtype=dtype), tf.float64)
            for draw in [tf.random.uniform, tf.random.normal] * 2
        ]

    drawn = np.array(run(export(function, RAMP), [RAMP]))
    assert drawn[::2].min() >= 0 and drawn[::2].max() < 1
    np.testing.assert_allclose(np.cov(drawn), np.diag([1 / 12, 1] * 2), atol=0.03)


@pytest.mark.parametrize("opset", [9, 15])
def test_integers_fill_their_range_to_the_last_bit(opset):
    ranges = [
        (-3, 4, "int32"),
        (2**24, 2**24 + 3, "int32"),
        (0, 2**30, "int32"),
        (-(2**31), 2**31 - 1, "int32"),
        (2**60, 2**60 + 9, "int64"),
    ]
    ranges += [(0, 2**40, "int64"), (-(2**63), 2**63 - 1, "int64")]

    def function(x):
        fed = tf.shape(x)[0] - SIZE
        ends = [(low, tf.cast(zero, dtype) + high, dtype) for low, high, dtype in ranges for zero in (0, fed)]
        return [tf.random.uniform([SIZE], *given) for given in ends]

    model = export(function, RAMP, opset=opset)
    onnx.checker.check_model(model, full_check=True)
    for position, drawn in enumerate(run(model, [RAMP])):
        low, high, dtype = ranges[position // 2]
        offsets = np.array([number - low for number in drawn.tolist()], object)
        assert (drawn.dtype, drawn.shape) == (dtype, (SIZE,))
        assert 0 <= offsets.min() < 0.1 * (high - low)
        assert 0.6 * (high - low) < offsets.max() < high - low
        assert high - low > 2**53 or 0.25 < np.mean(offsets % 2) < 0.55


def test_a_draw_from_constants_is_no_constant():
    model = export(lambda x: tf.cast(tf.random.categorical([[0.0, 0, 1]], 99), x.dtype) + x[0], RAMP)
    assert not np.array_equal(*run_each(model, [[RAMP], [RAMP]]))
    with pytest.raises(tf2onnx_floordiv.Error, match="TruncatedNormal at"):
        export(lambda x: tf.random.truncated_normal([SIZE]) + x, RAMP)


def test_a_seed_fixes_the_numbers_and_another_global_seed_changes_them():
    def drawn(global_seed):
        tf.random.set_seed(global_seed)
        return run(export(lambda x: DRAWS["normal"](x, 7), RAMP), [RAMP])

    assert np.array_equal(drawn(1), drawn(1))
    assert not np.array_equal(drawn(1), drawn(2))


def test_below_opset_9_one_draw_of_open_size_exports_and_two_are_refused():
    def exported(count):
        def function(x):
            return tf.concat([tf.raw_ops.Add(x=DRAWS["uniform"](x, None) * 3, y=2.0) for _ in range(count)], 0)

        graph, names = frozen(function, tf.TensorSpec([None]))
        with tf.Graph().as_default() as imported:
            tf.import_graph_def(graph.as_graph_def(), name="")
        return tf2onnx.tfonnx.process_tf_graph(imported, opset=8, **names).make_model("draws")

    assert 3.4 < run(exported(1), [RAMP])[0].mean() < 3.6
    with pytest.raises(tf2onnx_floordiv.Error, match="--opset 9"):
        exported(2)


def test_a_mask_that_looks_like_dropout_drops():
    model = export(lambda x: x * 2 * tf.cast(tf.random.uniform(tf.shape(x)) >= 0.5, tf.float32), RAMP)
    onnx.checker.check_model(model, full_check=True)
    (result,) = run(model, [np.ones(10000, np.float32)])
    assert set(result) == {0, 2}
    assert 0.9 < result.mean() < 1.1
