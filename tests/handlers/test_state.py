"""A model that changes state is exported if each call gives the same answer as the first, and refused otherwise."""

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import run, run_each
from helpers import cli
from sampling import sampled

from tf2onnx_floordiv import Error

X, MASK = np.float32([1, 2, 3]), np.float32([1, 0, 1])
PLACES = {
    "graph": lambda step, x: step(x),
    "branch": lambda step, x: tf.cond(x[0] > 0, lambda: step(x), lambda: x),
    "loop": lambda step, x: tf.while_loop(lambda i, _: i < x[1], lambda i, y: (i + 1, step(y)), (0.0, x))[1],
    "call": lambda step, x: tf.function(step)(x),
}
EVERYWHERE = pytest.mark.parametrize("place", sampled(PLACES, "graph", "loop"))


def exported(function, example=X):
    return tf2onnx.convert.from_function(tf.function(function), [tf.TensorSpec(example.shape, example.dtype)])[0]


def after(write, read=lambda w, x: x * w):
    """A function that writes a new variable, and then reads it."""
    w = tf.Variable([4.0, -5, 6.5])
    return lambda x: (write(w, x), read(w, x))[1]


@EVERYWHERE
@pytest.mark.parametrize(
    "write",
    [
        lambda w, x: w.assign(w * MASK),
        lambda w, x: w.assign(w / tf.norm(w)),
        lambda w, x: w.scatter_update(tf.IndexedSlices([9.0], [1])),
    ],
    ids=["pruned", "normalized", "scattered"],
)
def test_a_write_that_changes_nothing_more_is_taken_as_done(write, place):
    step = after(write)
    model = exported(lambda x: PLACES[place](step, x))
    for x in (X, -X, X):
        np.testing.assert_allclose(run(model, [x])[0], PLACES[place](step, tf.constant(x)), 1e-6)


@EVERYWHERE
def test_a_write_that_no_output_reads_is_dropped(place):
    step = after(lambda w, x: w.assign_add(tf.math.lgamma(x) * w), lambda w, x: x + 1)
    np.testing.assert_array_equal(run(exported(lambda x: PLACES[place](step, x)), [X])[0], PLACES[place](step, X))


@EVERYWHERE
@pytest.mark.parametrize(
    ("write", "reason"),
    [
        (lambda w, x: w.assign_add(x), "by the model's inputs"),
        (lambda w, x: w.scatter_add(tf.IndexedSlices([1.0], [1])), "from call to call"),
    ],
    ids=["added", "scattered"],
)
def test_any_other_write_is_refused(write, reason, place):
    step = after(write)
    with pytest.raises(Error, match=f"(Assign|Resource).* at .*{reason}"):
        exported(lambda x: PLACES[place](step, x))


@pytest.mark.parametrize(
    "write",
    [
        lambda w, x: w.assign(w * (1 + 2**-23)),
        lambda w, x: w.assign(tf.random.normal([3])),
        lambda w, x: w.assign(-w),
        lambda w, x: tf.cond(x[0] > 0, lambda: w.assign(MASK), lambda: w.assign([4.0, -5, 6.5])),
        lambda w, x: tf.cond(x[0] > 0, lambda: w.assign(w * MASK), lambda: x),
    ],
    ids=["a drift", "noise", "a cycle", "by branch", "in some calls"],
)
def test_state_that_only_looks_settled_is_refused(write):
    with pytest.raises(Error, match="AssignVariableOp at"):
        exported(after(write))


def test_a_read_before_the_write_is_right_once_the_model_was_called():
    w = tf.Variable([4.0, -5, 6])

    def function(x):
        return (x * w, w.assign(w * MASK))[0]

    with pytest.raises(Error, match=r"the first call differs\n.*call the model once"):
        exported(function)
    function(X)
    assert run(exported(function), [X])[0].tolist() == [4, 0, 18]


@EVERYWHERE
def test_a_table_that_is_inserted_into_is_refused(place):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, -1)

    def function(x):
        y = PLACES[place](lambda x: (table.insert(tf.cast(x, tf.int64), x), x)[1], x)
        return table.lookup(tf.cast(y, tf.int64))

    with pytest.raises(Error, match=r"LookupTableInsertV2 at .*\n.*fill the table"):
        exported(function)


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_checkpoint_of_tensorflow_1(use_resource, tmp_path):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        w, total = (tf.compat.v1.Variable(X, use_resource=use_resource) for _ in range(2))
        x = tf.compat.v1.placeholder(tf.float32, [3], "x")
        with tf.control_dependencies([total.assign_add(x)]):
            tf.multiply(x, w.assign(w * MASK), "pruned")
        tf.identity(total.assign_add(x), "total")
        session.run(tf.compat.v1.global_variables_initializer())
        tf.compat.v1.train.Saver().save(session, str(tmp_path / "model"))
    flags = ["convert", "--checkpoint", tmp_path / "model.meta", "--inputs", "x:0", "--output", tmp_path / "model.onnx"]
    assert cli(*flags, "--outputs", "pruned:0")[0] == 0
    assert run(onnx.load(tmp_path / "model.onnx"), [X])[0].tolist() == [1, 0, 9]
    assert "by the model's inputs" in cli(*flags, "--outputs", "total:0")[2]


IMAGES = np.random.default_rng(0).normal(2, 3, (3, 2, 2, 2)).astype(np.float32)


@pytest.mark.parametrize("factor", [0.01, 1.0])
def test_batch_norm_in_training_mode_uses_the_batchs_statistics(factor):
    def function(x):
        return tf.compat.v1.nn.fused_batch_norm(
            x, [1.0, 2], [3.0, 4], [5.0, 6], [7.0, 8], exponential_avg_factor=factor
        )

    for got, wanted in zip(run(exported(function, IMAGES), [IMAGES]), function(IMAGES)):
        np.testing.assert_allclose(got, wanted, 1e-5)


def test_keras_batch_norm_in_training_mode():
    (layer := tf.keras.layers.BatchNormalization()).build(IMAGES.shape)
    model = exported(lambda x: layer(x, training=True), IMAGES)
    np.testing.assert_allclose(run(model, [IMAGES])[0], layer(IMAGES, training=True), atol=1e-5)


def from_a_counter():
    state = tf.Variable([1, 2])
    return lambda: (state + 0, state.assign_add([0, 1]))[0]


def seeded(new_seed):
    return lambda shape: tf.random.stateless_normal(shape, new_seed())


GENERATORS = {
    "tf.random.Generator": lambda: tf.random.Generator.from_seed(1).normal,
    "a counter": lambda: seeded(from_a_counter()),
    "a drawn seed": lambda: seeded(lambda: tf.random.uniform([2], 0, 2**30, tf.int32)),
}
if hasattr(tf.keras, "KerasTensor"):
    GENERATORS["Keras"] = lambda: (lambda seed: lambda shape: tf.keras.random.normal(shape, seed=seed))(
        tf.keras.random.SeedGenerator(1)
    )


@EVERYWHERE
@pytest.mark.parametrize("name", GENERATORS)
def test_a_generator_gives_fresh_noise(name, place):
    normal, x = GENERATORS[name](), np.ones(4000, np.float32)
    model = exported(lambda x: [PLACES[place](lambda y: y + normal([4000]), x) for _ in range(2)], x)
    drawn = np.concatenate(run_each(model, [[x], [x]]))
    np.testing.assert_allclose(np.cov(drawn), np.eye(4), atol=0.1)
    np.testing.assert_allclose(drawn.mean(1), 1, atol=0.1)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, seed: x + tf.random.stateless_normal([3], seed) * tf.random.stateless_normal([3], seed),
        lambda x, seed: PLACES["loop"](lambda y: y + tf.random.stateless_normal([3], seed), x),
        lambda x, seed: tf.random.stateless_normal([3], tf.cast(x[:2], tf.int32)),
    ],
    ids=["twice", "in each round", "fed"],
)
def test_a_seed_that_is_not_new_is_refused(function):
    new_seed = from_a_counter()
    with pytest.raises(Error, match="samples from a seed that is fixed, fed or used twice"):
        exported(lambda x: function(x, new_seed()))


def test_each_kind_of_draw_keeps_its_distribution():
    generator, new_seed = tf.random.Generator.from_seed(1), from_a_counter()

    def function(x):
        drawn = generator.uniform([4000], 2, 4), generator.uniform([4000], -3, 4, tf.int32)
        return *drawn, tf.random.stateless_categorical(tf.math.log(x[None]), 4000, new_seed(), tf.int32)

    for got, wanted in zip(run(exported(function), [X]), function(X)):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        np.testing.assert_allclose(
            [got.mean(), got.std(), got.min(), got.max()],
            [f(wanted) for f in (np.mean, np.std, np.min, np.max)],
            atol=0.15,
        )
