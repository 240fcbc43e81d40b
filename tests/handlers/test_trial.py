"""The trial: each export is run beside its source before it leaves."""

import functools
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import tf2onnx
from helpers import ORT_VERSION, SAVED, WITH_WORKAROUND, cli, export, frozen, operators, python, workaround
from onnx import helper
from planting import planted, verdict_of

from tf2onnx_floordiv import Error, disabled
from tf2onnx_floordiv._trial import child
from tf2onnx_floordiv.handlers.checks import trial

ROWS, INTEGERS = tf.TensorSpec([None, 3]), tf.TensorSpec([None], tf.int32)
AGREES = "tried: it agrees with its source"
WEIGHTS = np.random.default_rng(0).normal(size=(3, 2000)).astype(np.float32)


@pytest.fixture(autouse=True)
def with_the_trial(monkeypatch):
    monkeypatch.delenv("TF2ONNX_FLOORDIV_TRIAL")


def network(x):
    return tf.tanh(x @ WEIGHTS) - 1


def by_function(path):
    tf2onnx.convert.from_function(tf.function(network), [ROWS], output_path=str(path))


def by_keras(path):
    x = tf.keras.Input((3,))
    model = tf.keras.Model(x, tf.keras.layers.Dense(2000, "tanh")(x))
    tf2onnx.convert.from_keras(model, [ROWS], output_path=str(path))


def by_graph_def(path):
    graph, names = frozen(network, ROWS)
    tf2onnx.convert.from_graph_def(graph.as_graph_def(), output_path=str(path), **names)


def by_stages(path, edit=lambda g: None):
    graph, names = frozen(network, ROWS)
    edit(g := tf2onnx.tfonnx.process_tf_graph(graph, **names))
    path.write_bytes(tf2onnx.optimizer.optimize_graph(g).make_model("m").SerializeToString())


def by_tflite(path, function=network, specs=(ROWS,)):
    module = tf.Module()
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [tf.function(function).get_concrete_function(*specs)], module
    )
    (lite := path.with_name("source.tflite")).write_bytes(converter.convert())
    return tf2onnx.convert.from_tflite(str(lite), output_path=str(path))[0]


def as_large_model(path):
    tf2onnx.convert.from_function(tf.function(network), [ROWS], large_model=True, output_path=str(path))


@pytest.mark.parametrize("route", [by_function, by_keras, by_graph_def, by_stages, by_tflite, as_large_model])
def test_on_each_route_a_right_model_passes_and_a_wrong_one_is_not_written(route, tmp_path, caplog):
    route(tmp_path / "right")
    assert caplog.messages.count(f"tf2onnx_floordiv: replaced 0 operations; {AGREES} (3 inputs)") == 1
    with planted("Tanh", "another op"), pytest.raises(Error, match=r"(?s)values differ.*TF2ONNX_FLOORDIV_TRIAL=0"):
        route(tmp_path / "wrong")
    assert not (tmp_path / "wrong").exists()
    assert not list(Path(tempfile.gettempdir()).glob(f"{Path(child.scratch_prefix()).name}*/model.onnx"))


def test_the_command_refuses_without_a_traceback_and_the_way_through_works(tmp_path, monkeypatch):
    arguments = "convert", "--saved-model", SAVED / "ceildiv", "--output", tmp_path / "m.onnx"
    with planted("Neg", "dropped"):
        code, _, err = cli(*arguments)
        assert (code, "Neg '" in err, "Traceback" in err, os.listdir(tmp_path)) == (2, True, False, [])
        monkeypatch.setenv("TF2ONNX_FLOORDIV_TRIAL", "0")
        assert cli(*arguments)[0] == 0
    assert verdict_of(tmp_path / "m.onnx") == "not tried: TF2ONNX_FLOORDIV_TRIAL=0"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("another op", "values differ.*origin: Tanh"),
        ("a lost row", "shapes differ.*origin: Tanh"),
        ("one size only", "ONNX Runtime failed"),
        ("no such mode", "does not load"),
    ],
)
def test_each_kind_of_fault(fault, words):
    with planted("Tanh", fault), pytest.raises(Error, match=f"(?s){words}"):
        export(network, ROWS)


def test_a_difference_within_a_percent_is_not_certain():
    with planted("Tanh", "a little more"):
        assert verdict_of(export(lambda x: tf.tanh(x), ROWS)) == AGREES


RIGHT = {
    "ids and a mask": (lambda a, b: tf.gather(WEIGHTS[0, :50], a) * tf.cast(b, tf.float32), INTEGERS, INTEGERS),
    "a logarithm": (lambda x: tf.argmax(tf.math.log(x), 1), ROWS),
    "a long window": (lambda x: tf.nn.avg_pool1d(x, 70, 1, "VALID"), tf.TensorSpec([None, None, 1])),
    "one width only": (lambda x: x @ np.ones((37, 2), np.float32), tf.TensorSpec([None, None])),
    "open channels": (
        lambda x: tf.nn.conv2d(x, np.ones((1, 1, 2, 12), np.float32), 1, "SAME"),
        tf.TensorSpec([None] * 4),
    ),
    "no rank": (lambda x: tf.nn.max_pool2d(x, 2, 2, "VALID"), tf.TensorSpec(None)),
    "even sizes only": (lambda x: tf.reshape(x, [-1, 4]), tf.TensorSpec([None])),
    "draws": (
        lambda x: tf.random.categorical(x + tf.random.normal(tf.shape(x)), 2) + tf.random.categorical(x, 2),
        ROWS,
    ),
    "strings": (lambda s: tf.strings.to_number(s), tf.TensorSpec([None], tf.string)),
    "no input": (lambda: tf.random.uniform([3], 0, 9, tf.int32),),
    "bfloat16": (lambda x: x * x + 1, tf.TensorSpec([None], tf.bfloat16)),
    "a sum that cancels": (lambda x: tf.reduce_sum(x - tf.reduce_mean(x)), ROWS),
}


@pytest.mark.parametrize("name", RIGHT)
def test_it_finds_inputs_for_a_right_model(name):
    assert verdict_of(export(*RIGHT[name])).startswith("tried: it agrees")


def test_constants_that_a_script_has_taken_out_of_the_graph():
    graph, names = frozen(network, ROWS)
    contents = tf2onnx.tf_utils.compress_graph_def(graph_def := graph.as_graph_def())
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    g = tf2onnx.tfonnx.process_tf_graph(graph, const_node_values=contents, **names)
    assert verdict_of(g.make_model("m")) == AGREES


def sparse_rows(places, shape):
    return tf.tanh(
        tf.cast(tf.raw_ops.SparseReshape(input_indices=places, input_shape=shape, new_shape=shape)[0], float)
    )


def test_made_up_indices_that_tensorflow_does_not_check_prove_nothing():
    specs = tf.TensorSpec([5, 2], tf.int64), tf.TensorSpec([2], tf.int64)
    assert verdict_of(export(sparse_rows, *specs)).endswith("may not suit SparseReshape")
    with planted("Tanh", "no such mode"), pytest.raises(Error, match="does not load"):
        export(sparse_rows, *specs)


def test_made_up_paddings_that_tflite_does_not_check_prove_nothing(tmp_path):
    specs = tf.TensorSpec([4, 1, 5]), tf.TensorSpec([3, 2], tf.int32)
    model = by_tflite(tmp_path / "m.onnx", lambda x, y: tf.pad(x, y, "SYMMETRIC"), specs)
    assert verdict_of(model).startswith((AGREES, "not judged"))  # older releases give garbage, which varies


@pytest.mark.skipif(ORT_VERSION < (1, 18), reason="its If takes a condition of any shape")
def test_an_input_without_a_shape_may_be_meant_as_a_scalar():
    def gated(x, gate):
        return tf.cond(gate > 0, lambda: tf.tanh(x), lambda: -tf.tanh(x))

    specs = tf.TensorSpec([None, 3]), tf.TensorSpec(None)
    assert verdict_of(export(gated, *specs)).startswith("not judged: it agrees where")
    with planted("Tanh", "another op"), pytest.raises(Error, match="a run in ONNX Runtime"):
        export(gated, *specs)


@pytest.mark.skipif(hasattr(tf.keras, "KerasTensor"), reason="Keras 3 lacks TensorFlow 1's cells")
def test_the_lengths_of_an_rnn_fit_its_sequence():
    rnns = tf.compat.v1.nn
    function = functools.partial(rnns.dynamic_rnn, rnns.rnn_cell.GRUCell(4), dtype=tf.float32)
    model = export(lambda x, lengths: function(x, lengths), tf.TensorSpec([2, 5, 3]), tf.TensorSpec([2], tf.int32))
    assert (verdict_of(model), operators(model)["GRU"]) == (AGREES, 1)


def test_noise_hides_no_fault():
    with planted("Tanh", "another op"), pytest.raises(Error, match="origin: Tanh"):
        export(lambda x: network(x + 100 * tf.random.normal(tf.shape(x)) / 100), ROWS)


def test_what_it_cannot_judge_goes_through(monkeypatch):
    assert "takes none of the inputs" in verdict_of(export(lambda x: tf.reshape(x, [1009]), tf.TensorSpec([None])))
    assert "lacks a kernel" in verdict_of(export(lambda x: tf.math.asin(x), tf.TensorSpec([None], tf.float64)))
    if ORT_VERSION < (1, 15):
        assert "too old" in verdict_of(export(network, ROWS, extra_opset=[helper.make_opsetid("ai.onnx.ml", 9)]))
    with planted("Tanh", "another op"):
        monkeypatch.setattr(trial, "_SECONDS", -1)
        assert verdict_of(export(network, ROWS)) == "not judged: the trial's time ran out"
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
        assert verdict_of(export(network, ROWS)) == "not tried: onnxruntime is not installed"


@pytest.mark.slow
def test_a_run_that_takes_too_much_memory_is_stopped(monkeypatch):
    monkeypatch.setattr(trial, "_BYTES", 2**26)
    model = export(lambda x: tf.reduce_max(tf.cumsum(tf.tile(x, [2**25]))), tf.TensorSpec([4]))
    assert verdict_of(model).startswith("not judged")


@pytest.mark.slow
def test_a_hang_ends_with_the_budget_and_shows_progress(monkeypatch, capsys):
    export(network, ROWS)  # the children are then ready
    monkeypatch.setattr(trial, "_SECONDS", 1)
    monkeypatch.setattr(trial, "_SECONDS_BETWEEN_LINES", 0.2)
    model = export(lambda x: tf.while_loop(lambda x: x[0] < 9, lambda x: [tf.sin(x)], [x]), tf.TensorSpec([2]))
    assert verdict_of(model).startswith("not judged")
    assert "tf2onnx-floordiv: trying the export" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("runtime", ["in_tensorflow", "in_onnxruntime"])
def test_a_killed_child_is_replaced(runtime):
    export(network, ROWS)
    process = next(process for (_, module), process in child._idle.items() if module.endswith(runtime))
    process.send_signal(signal.SIGABRT)
    process.wait()
    assert verdict_of(export(network, ROWS)) == AGREES


def as_sigmoid(ctx, node, name, args):
    node.type = "Sigmoid"


def to_sigmoids(g, nodes=None):
    for node in g.get_nodes():
        node.type = "Sigmoid" if node.type == "Tanh" else node.type
    return g.get_nodes()


def test_what_the_user_chose_is_no_fault(tmp_path):
    assert "Tanh was the user's" in verdict_of(export(network, ROWS, custom_op_handlers={"Tanh": (as_sigmoid, [])}))
    assert "has changed the graph" in verdict_of(export(network, ROWS, custom_rewriter=[to_sigmoids]))
    assert "lacks a kernel" in verdict_of(
        export(network, ROWS, custom_ops={"Tanh": "mine"}, extra_opset=[helper.make_opsetid("mine", 1)])
    )
    by_stages(tmp_path / "m.onnx", to_sigmoids)
    assert "has changed the graph" in verdict_of(tmp_path / "m.onnx")
    with disabled("FloorDiv"):
        assert "FloorDiv was the user's" in verdict_of(export(lambda a: a // 3, INTEGERS))
    warned = export(lambda x: tf.where(x > 0, x, tf.math.log(-x + 9) * np.inf), ROWS, opset=8)
    assert "SelectV2 was the user's" in verdict_of(warned)
    with disabled(), planted("Tanh", "another op"):
        assert verdict_of(export(network, ROWS)) is None


def test_a_skipped_op_waives_no_other():
    with disabled("FloorDiv"), planted("Tanh", "another op"), pytest.raises(Error, match="origin: Tanh"):
        export(lambda x: network(x + tf.cast(tf.size(x) // 2, tf.float32) / 9), ROWS)


def test_a_changed_layout_is_compared():
    def function(x):
        return tf.tanh(tf.nn.max_pool2d(x, 2, 2, "SAME"))

    image, options = tf.TensorSpec([None, None, None, 3]), {"inputs_as_nchw": ["a"], "outputs_as_nchw": ["Identity:0"]}
    assert verdict_of(export(function, image, **options)) == AGREES
    with planted("Tanh", "another op"), pytest.raises(Error, match="values differ"):
        export(function, image, **options)
    with pytest.raises(Error, match="inputs_as_nchw names 'b'"):
        export(function, image, inputs_as_nchw=["b"])


def test_the_known_workaround_is_no_fault(tmp_path):
    assert verdict_of(export(workaround, INTEGERS, INTEGERS)) == AGREES
    assert verdict_of(
        export(lambda a, b: tf.cond(tf.size(a) > 0, lambda: workaround(a, b), lambda: a), INTEGERS, INTEGERS)
    )
    for name in WITH_WORKAROUND:
        assert cli("convert", "--saved-model", SAVED / name, "--output", tmp_path / "m.onnx")[0] == 0


def test_it_leaves_no_trace(tmp_path, capfd):
    calls, generator, log = tf.Variable(0), tf.random.Generator.from_seed(1), tmp_path / "log"
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2]), -1)

    def function(x, s):
        calls.assign_add(1)
        tf.print("printed", output_stream=f"file://{log}")
        tf.io.write_file(str(log), "written")
        return x + generator.normal([3]) + tf.random.uniform([3]), table.lookup(s)

    def states():
        return int(calls), generator.state.numpy().tolist(), np.random.get_state()[1].tolist()

    before = states()
    assert verdict_of(export(function, ROWS, tf.TensorSpec([None], tf.string))) == AGREES
    assert (states(), log.exists(), capfd.readouterr().out) == (before, False, "")


EXPORTS_IN_A_LOOP = """
import gc, sys, weakref, tensorflow as tf, tf2onnx, tf2onnx_floordiv
def export():
    tf2onnx.convert.from_function(tf.function(lambda x: x // 2), [tf.TensorSpec([None], tf.int32)])
if sys.argv[1] == "frozen":
    gc.freeze()
export()
assert bool(gc.get_freeze_count()) == (sys.argv[1] == "frozen")
garbage = tf.Module()
garbage.itself, freed = garbage, weakref.ref(garbage)
gc.collect(0)
del garbage
for _ in range(5):
    export()
assert freed() is None
"""


@pytest.mark.slow
@pytest.mark.parametrize("state", ["frozen", "as it starts"])
def test_the_garbage_collector_keeps_its_state_and_works_on(state):
    result = python("-c", EXPORTS_IN_A_LOOP, state, TF2ONNX_FLOORDIV_TRIAL="0")
    assert result.returncode == 0, result.stderr


def test_exports_on_several_threads():
    verdicts = []
    threads = [threading.Thread(target=lambda: verdicts.append(verdict_of(export(network, ROWS)))) for _ in range(3)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert verdicts == [AGREES] * 3


@pytest.mark.slow
def test_a_killed_export_leaves_neither_files_nor_children(tmp_path):
    script = """
import os, signal, threading, tensorflow as tf, tf2onnx, tf2onnx_floordiv
from tf2onnx_floordiv.handlers.checks import trial
run = trial.run_trial
trial.run_trial = lambda *arguments: (run(*arguments), print(os.listdir(os.environ["TMPDIR"])), os.kill(os.getpid(), 9))
tf2onnx.convert.from_function(tf.function(lambda x: x + 1, autograph=False), [tf.TensorSpec([2])])
"""
    assert "tf2onnx_floordiv-" in python("-u", "-c", script, TMPDIR=str(tmp_path)).stdout
    for _ in range(100):
        if not list(tmp_path.glob("tf2onnx_floordiv-*")):
            return
        time.sleep(0.1)
    pytest.fail("the folders are still there")
