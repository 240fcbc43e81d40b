"""Exit codes that a release can depend on, and files that no failure may harm."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import SAVED, as_lists, assert_refused, cli, export, golden_export, ints, python, save, workaround

from tf2onnx_floordiv import Error, verify

A, X = ints(1), np.float32([1])
COMMAND = sys.executable, "-m", "tf2onnx_floordiv"
# Each warning, by the name that its error must hold.
WARNED_OF = {
    "Lgamma": (lambda a: tf.math.lgamma(a), [X], {}),
    "FloorDiv": (lambda a: a // 2, [A], {"target": ["rs6"]}),
    "'bucket'": (lambda a: tf.math.floormod(a, [1, 0], name="bucket"), [A], {}),
    "floordiv_1": (lambda a: tf.cond(a[0] > 0, lambda: workaround(a, 3), lambda: a), [A], {}),
    "SelectV2": (lambda x: tf.where(x > 0, x, 1 / x), [X], {"opset": 8}),
    "not ours": (lambda a: a // 2, [A], {"custom_op_handlers": {"FloorDiv": (lambda *_: None, ["Div"])}}),
}


@pytest.fixture
def strict(monkeypatch):
    monkeypatch.setenv("TF2ONNX_FLOORDIV_STRICT", "1")


@pytest.mark.parametrize("name", WARNED_OF)
def test_a_strict_export_raises_each_warning_and_writes_nothing(name, strict, tmp_path):
    function, inputs, options = WARNED_OF[name]
    with pytest.raises(Error, match=name):
        export(function, *inputs, output_path=str(tmp_path / "model.onnx"), **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(tf2onnx.__version__ < "1.17", reason="Keras 3 exports through tf2onnx 1.17")
def test_keras_export_is_strict_too(strict, tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((1,)), tf.keras.layers.Lambda(lambda x: tf.math.lgamma(x))])
    model(X[None])
    with pytest.raises(Error, match="Lgamma"):
        model.export(str(tmp_path / "model.onnx"), format="onnx")
    assert not list(tmp_path.iterdir())


def test_convert_exits_2_only_when_strict(tmp_path, monkeypatch):
    arguments = ["convert", "--saved-model", SAVED / "workaround_lengths", "--output", tmp_path / "model.onnx"]
    for setting, code in (("1", 2), ("maybe", 2), ("0", 0)):
        monkeypatch.setenv("TF2ONNX_FLOORDIV_STRICT", setting)
        assert cli(*arguments, "--output_frozen_graph", tmp_path / "frozen.pb")[0] == code
        assert len(os.listdir(tmp_path)) == 2 * (code == 0)
    monkeypatch.setenv("TF2ONNX_FLOORDIV_STRICT", "1")
    assert cli("convert", "--saved-model", SAVED / "ceildiv", *arguments[-2:])[0] == 0


def test_operators_that_the_opset_lacks_are_named_by_every_tool(tmp_path):
    function = tf.function(lambda a: tf.math.digamma(a) + tf.math.lgamma(a))
    path = save(export(function, X, stock=True), tmp_path / "model.onnx")
    assert "no operator Digamma, Lgamma" in cli("audit", path)[1]
    assert_refused(cli("audit", "--confirm", path), "does not load", "Digamma, Lgamma")
    with pytest.raises(Error, match="does not load: ONNX has no operator Digamma, Lgamma at opset 15"):
        verify(function, path)


def test_audit_takes_folders_and_wildcards(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.makedirs("models [1]/old")
    os.mkdir("none")
    shutil.copy(golden_export("ceildiv"), "models [1]/new.onnx")
    shutil.copy(golden_export("ceildiv", stock=True), "models [1]/old/STOCK.ONNX")
    (tmp_path / "models [1]/notes.txt").write_text("not a model")
    for given, count, code in (("models [1]", 2, 1), ("*/*.onnx", 1, 0), ("none", 1, 2), ("*.onnx", 1, 2)):
        result = cli("audit", "--json", given)
        report = json.loads(result[1])
        assert (len(report["models"]), report["exit_code"], result[0], report["ok"]) == (count, code, code, code == 0)
    assert json.loads(cli("audit", "--json", "*/*.onnx", "--save-failure", "f.txt")[1])["exit_code"] == 2


@pytest.mark.slow
def test_a_failed_convert_keeps_the_old_file(tmp_path):
    (tmp_path / "model.onnx").write_text("earlier")
    script = (
        "import resource, sys, tf2onnx.convert; from tf2onnx_floordiv._cli import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)); sys.exit(main())"
    )
    result = python("-c", script, "convert", "--saved-model", SAVED / "ceildiv", "--output", tmp_path / "model.onnx")
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "cannot write" in result.stderr.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_convert_never_writes_over_its_source(tmp_path):
    source = shutil.copytree(SAVED / "ceildiv", tmp_path / "source")
    (tmp_path / "link").symlink_to(source / "saved_model.pb")
    before = {path: path.read_bytes() for path in source.rglob("*.*") if path.suffix != ".json"}
    for flag in ("--output", "--output_frozen_graph"):
        for target in (*before, tmp_path / "link"):
            assert_refused(cli("convert", "--saved-model", source, flag, target), "will not overwrite")
    for _ in range(2):
        assert cli("convert", "--saved-model", source, "--output", source / "model.onnx")[0] == 0
    assert all(path.read_bytes() == content for path, content in before.items())


def test_convert_still_makes_folders_follows_links_and_logs_the_name(tmp_path, caplog, monkeypatch):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    monkeypatch.setattr(logging.getLogger("tf2onnx"), "handlers", [caplog.handler])
    with caplog.at_level("INFO", "tf2onnx"):
        for output in (tmp_path / "new/folder/model.onnx", tmp_path / "link", os.devnull):
            assert cli("convert", "--saved-model", SAVED / "ceildiv", "--output", output)[0] == 0
            assert f"ONNX model is saved at {output}" in caplog.messages
    assert (tmp_path / "link").is_symlink()
    assert len(onnx.load(str(tmp_path / "target")).graph.node) > 1


@pytest.mark.parametrize("command", ["convert", "repair"])
def test_a_replaced_file_keeps_its_permissions(command, tmp_path):
    target = tmp_path / "model.onnx"
    target.touch(0o640)
    source = ["--saved-model", SAVED / "ceildiv"] if command == "convert" else [golden_export("ceildiv", stock=True)]
    assert cli(command, *source, "--output", target)[0] == 0
    assert (target.stat().st_mode & 0o777, target.stat().st_size > 0) == (0o640, True)


@pytest.mark.slow
def test_sigterm_leaves_no_temporary_folder(tmp_path):
    arguments = ["audit", "--confirm", golden_export("ceildiv", stock=True), "--trials", "1000000"]
    process = subprocess.Popen([*COMMAND, *arguments], env=os.environ | {"TMPDIR": str(tmp_path)})
    while not list(tmp_path.glob("*/repaired.onnx")) and process.poll() is None:
        time.sleep(0.05)
    process.terminate()
    assert process.wait(timeout=60) == 128 + signal.SIGTERM
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == []


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_report_that_cannot_be_written_is_exit_2(flags):
    with open("/dev/full", "w") as full:
        arguments = [*COMMAND, "audit", golden_export("ceildiv"), *flags]
        result = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
        assert_refused((result.returncode, "", result.stderr), "cannot write the report")
        assert subprocess.run(arguments, stdout=full, stderr=full).returncode == 2


def test_a_tfjs_model(tmp_path):
    int32 = {"type": "DT_INT32"}
    nodes = [
        {"name": "a", "op": "Placeholder", "attr": {"dtype": int32, "shape": {"shape": {"dim": [{"size": "-1"}]}}}},
        {
            "name": "b",
            "op": "Const",
            "attr": {"dtype": int32, "value": {"tensor": {"dtype": "DT_INT32", "tensorShape": {}}}},
        },
        {"name": "y", "op": "FloorDiv", "input": ["a", "b"], "attr": {"T": int32}},
    ]
    manifest = [{"paths": ["weights.bin"], "weights": [{"name": "b", "shape": [], "dtype": "int32"}]}]
    model = {"format": "graph-model", "modelTopology": {"node": nodes}, "weightsManifest": manifest}
    (tmp_path / "model.json").write_text(json.dumps(model))
    (tmp_path / "weights.bin").write_bytes(np.int32(3).tobytes())
    arguments = ["convert", "--tfjs", tmp_path / "model.json", "--output"]
    assert cli(*arguments, tmp_path / "model.onnx")[0] == 0
    assert as_lists(run(tmp_path / "model.onnx", [ints(-7)])) == [[-3]]
    assert_refused(cli(*arguments, tmp_path / "weights.bin"), "will not overwrite")
