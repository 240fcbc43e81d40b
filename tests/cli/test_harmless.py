"""No command writes over what it reads, and each command that one prints works when it is pasted."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import tensorflow as tf
from helpers import SAVED, assert_refused, cli, export, golden_export, save

from tf2onnx_floordiv import audit


def pasted(line, folder):
    path = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
    return subprocess.run(["bash", "-c", line], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True)


@pytest.mark.parametrize("flag", ["--output", "--output_frozen_graph"])
@pytest.mark.parametrize("by_folder", [False, True])
def test_convert_spares_the_real_inputs(flag, by_folder, tmp_path):
    np.savez(real := tmp_path / "in.npz", a=np.int32([3]), b=np.int32(2))
    before, checks = real.read_bytes(), ("--verify", "--verify-inputs", tmp_path if by_folder else real)
    flags = {"--output": tmp_path / "m.onnx", flag: real}
    assert_refused(cli("convert", "--saved-model", SAVED / "ceildiv", *sum(flags.items(), ()), *checks), "overwrite")
    assert real.read_bytes() == before


def test_a_failing_input_is_not_saved_over_weights_or_a_source(tmp_path):
    model = export(lambda a: a // 3 + np.arange(999, dtype=np.int32), tf.TensorSpec([999], tf.int32), stock=True)
    onnx.save(model, str(path := tmp_path / "m.onnx"), save_as_external_data=True, location="w.npz")
    assert_refused(cli("audit", "--confirm", path, "--save-failure", tmp_path / "w.npz"), "overwrite")
    (source := tmp_path / "source.npz").write_bytes(b"a graph")
    assert_refused(cli("verify", "--graphdef", source, path, "--save-failure", source), "overwrite")


def test_audit_ends_on_links_to_parents_and_passes_over_a_draft(tmp_path):
    (inner := tmp_path / "models" / "inner").mkdir(parents=True)
    (inner / "m.onnx").write_bytes(golden_export("ceildiv").read_bytes())
    for name, target in (("up", inner.parent), ("further", tmp_path), ("here", inner)):
        (inner / name).symlink_to(target)
    (draft := inner / ".tf2onnx_floordivx1y2").mkdir()
    (draft / "m.onnx").write_bytes(b"cut")
    code, out, _ = cli("audit", inner.parent)
    assert (code, out.count("m.onnx")) == (0, 1)


@pytest.mark.slow
def test_the_command_of_repair_works_when_pasted(tmp_path, monkeypatch):
    model = export(lambda a: a // 3, tf.TensorSpec([None], tf.int32), stock=True)
    model.graph.node[0].name = "it's\n$HOME\\n\x1b"
    save(model, tmp_path / "-m.onnx")
    monkeypatch.chdir(tmp_path)
    code, out, _ = cli("repair", "./-m.onnx", "--output", "a b.onnx")
    assert (code, pasted(out.splitlines()[-1], tmp_path).returncode) == (1, 0)
    assert audit(tmp_path / "a b.onnx")


@pytest.mark.slow
def test_the_replay_works_when_pasted(tmp_path):
    command = ["verify", "--saved-model", SAVED / "ceildiv", golden_export("ceildiv", stock=True)]
    out = cli(*command, "--save-failure", tmp_path / "a b'.npz")[1]
    flags = next(line for line in out.splitlines() if line.startswith("replay")).removeprefix("replay it with")
    assert pasted(" ".join(map(str, ["tf2onnx-floordiv", *command, flags])), tmp_path).returncode == 1


def test_a_keras_file_keeps_the_name_of_its_input(tmp_path):
    model = tf.keras.Sequential([tf.keras.Input((4, 5, 3), name="x"), tf.keras.layers.Conv2D(2, 1)])
    model.save(str(source := tmp_path / "m.h5"))
    code, _, err = cli("convert", "--keras", source, "--inputs-as-nchw", "x", "--output", tmp_path / "m.onnx")
    assert code == 0, err
    (value,) = onnx.load(str(tmp_path / "m.onnx")).graph.input
    assert (value.name, [x.dim_value for x in value.type.tensor_type.shape.dim[1:]]) == ("x:0", [3, 4, 5])
