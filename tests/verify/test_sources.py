import os
import pty
import subprocess
import sys

import pytest
import tensorflow as tf
from helpers import SAVED, assert_refused, cli, frozen, golden_export

from tf2onnx_floordiv import verify

VECTOR = tf.TensorSpec([None], tf.int32, "a")
NAMES = ["--inputs", "a:0", "--outputs", "y:0"]


def graphdef(folder):
    (folder / "model.pb").write_bytes(frozen(lambda a: a // 3 + 1, VECTOR)[0].as_graph_def().SerializeToString())
    return folder / "model.pb", NAMES


def checkpoint(folder):
    graph, _ = frozen(lambda a: a // tf.compat.v1.Variable(3) + 1, VECTOR)
    with tf.compat.v1.Session(graph=graph) as session:
        session.run(tf.compat.v1.global_variables_initializer())
        tf.compat.v1.train.Saver().save(session, str(folder / "model"))
    return folder / "model.meta", NAMES


def tflite(folder):
    function = tf.function(lambda a: a // 3 + 1, [VECTOR])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()], function)
    (folder / "model.tflite").write_bytes(converter.convert())
    return folder / "model.tflite", []


def keras(folder):
    a = tf.keras.Input((None,), dtype="int32", name="a")
    tf.keras.Model(a, a // 3).save(folder / "model.keras")
    return folder / "model.keras", []


@pytest.mark.slow
@pytest.mark.parametrize("write", [graphdef, checkpoint, tflite, keras])
def test_each_source_is_verified_alone_and_after_convert(write, tmp_path, monkeypatch):
    source, names = write(tmp_path)
    flag, output = f"--{write.__name__}", tmp_path / "model.onnx"
    assert cli("convert", flag, source, *names, "--output", output, "--verify")[0] == 0
    assert cli("verify", flag, source, output)[0] == 0
    monkeypatch.setenv("TF2ONNX_FLOORDIV", "0")
    passed = output.read_bytes()
    assert cli("convert", flag, source, *names, "--output", output, "--verify")[0] == 1
    assert output.read_bytes() == passed
    assert cli("convert", flag, source, *names, "--output", output)[0] == 0
    code, out, _ = cli("verify", flag, source, output)
    assert code == 1
    assert ("no TensorFlow graph" if write is tflite else "origin: FloorDiv") in out
    assert not verify(source, output)


def test_a_renamed_graphdef(tmp_path):
    source, names = graphdef(tmp_path)
    renaming = ["--rename-inputs", "x", "--rename-outputs", "z", "--output", tmp_path / "model.onnx"]
    assert cli("convert", "--graphdef", source, *names, *renaming, "--verify")[0] == 0
    assert_refused(cli("verify", "--graphdef", source, tmp_path / "model.onnx"), "x")


@pytest.mark.parametrize("kind", ["graphdef", "checkpoint", "tflite", "keras"])
def test_a_bad_source_is_refused(kind, tmp_path):
    source = tmp_path / "model.meta"
    assert_refused(cli("verify", f"--{kind}", source, golden_export("ceildiv")), "no such file")
    source.write_text("not a model")
    assert_refused(cli("verify", f"--{kind}", source, golden_export("ceildiv")), "cannot load")


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_progress_shows_on_a_terminal_but_not_with_json(flags):
    screen, terminal = pty.openpty()
    arguments = ["verify", "--saved-model", SAVED / "ceildiv", golden_export("ceildiv"), "--trials", "3", *flags]
    result = subprocess.run([sys.executable, "-m", "tf2onnx_floordiv", *arguments], stdout=-1, stderr=terminal)
    os.write(terminal, b".")
    assert (b"trial 3 of 3" in os.read(screen, 10**5)) == (not flags)
    assert b"\r" not in result.stdout
    os.close(screen)
    os.close(terminal)
