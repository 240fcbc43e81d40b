"""Names, spans, least sizes and real samples, in verify and in audit --confirm."""

import numpy as np
import pytest
import tensorflow as tf
from deep import weights
from helpers import SAVED, assert_refused, cli, export, golden_export, save
from sampling import sampled

from tf2onnx_floordiv import audit, verify

MATRIX = tf.TensorSpec([None, None])
CEILDIV = "verify", "--saved-model", SAVED / "ceildiv"


def speech(x, mask):
    """It needs 400 samples, and would take a mask of any length."""
    frames = x[..., None]
    for window, stride in ((10, 5), (3, 2), (3, 2), (3, 2), (3, 2), (2, 2), (2, 2)):
        frames = tf.nn.conv1d(frames, weights(0, window, 1, 1), stride, "VALID")
    return frames, -(-tf.shape(mask)[1] // 320)


@pytest.mark.slow
def test_the_least_size_is_learned_so_that_few_trials_are_wasted():
    report = verify(tf.function(speech, autograph=False), export(speech, MATRIX, MATRIX))
    assert (report.ok, report.ran) == (True, 40)
    assert report.skipped + sum(report.excuses.values()) <= 8


@pytest.mark.parametrize("span", sampled(["T:4000..16000", "4000..16000"], "T:4000..16000"))
def test_names_tie_axes_and_a_span_bounds_them(span, tmp_path):
    path = save(export(speech, MATRIX, MATRIX, stock=True), tmp_path / "model.onnx")
    is_tied = "T" in span
    shapes = {"a": ["B", span], "b": ["B", "T"]}
    found = verify(tf.function(speech, autograph=False), path, shapes=shapes).difference
    witness = next(finding.witness for finding in audit(path, confirm=True, shapes=shapes).findings if finding.witness)
    for inputs in (found.inputs, witness.inputs):
        assert inputs["a"].shape == (1, 4000)
        assert (inputs["a"].shape == inputs["b"].shape) == is_tied
    out = cli("audit", "--confirm", path, "--shape", f"a=B,{span}", "--shape", "b=B,T")[1]
    assert "'a' float32[1, 4000]" in out


@pytest.mark.parametrize(("shape", "listed"), [("a=max_len", "int32[1]"), ("a=5x", None), ("a=9..7", None)])
def test_how_a_shape_is_typed(shape, listed, capsys):
    if listed:
        assert listed in cli(*CEILDIV, golden_export("ceildiv", True), "--shape", shape)[1]
    else:
        with pytest.raises(SystemExit, match="2"):
            cli(*CEILDIV, golden_export("ceildiv"), "--shape", shape)


@pytest.fixture
def samples(tmp_path):
    folder = tmp_path / "real [1]"
    (folder / "more").mkdir(parents=True)
    for name, a in {"1.npz": [3], "2.npz": [6, 9], "more/3.NPZ": [7]}.items():
        with open(folder / name, "wb") as file:
            np.savez(file, a=a, b=3)
    (folder / "notes.txt").write_text("not a sample")
    return folder


@pytest.mark.slow
def test_several_files_a_folder_and_a_wildcard(samples, monkeypatch):
    monkeypatch.chdir(samples)
    stock, ours = golden_export("ceildiv", True), golden_export("ceildiv")
    for inputs in (["1.npz", "2.npz"], ["1.npz", "--inputs", "2.npz"], ["*.npz"]):
        assert "2 ran" in cli(*CEILDIV, "--inputs", *inputs, stock)[1]
        assert cli("audit", "--confirm", "--inputs", *inputs, stock)[0] == 0
    code, out, _ = cli(*CEILDIV, stock, "--inputs", samples)
    assert (code, "3.NPZ" in out) == (1, True)
    assert cli("audit", "--confirm", stock, "--inputs", samples)[0] == 1
    assert verify(SAVED / "ceildiv", ours, inputs=[samples, {"a": [1], "b": 2}]).ran == 4
    assert audit(stock, confirm=True, inputs=samples).trials == 3


def test_a_bad_sample_is_named_and_none_is_overwritten(samples):
    arguments = *CEILDIV, golden_export("ceildiv", True), "--inputs", samples
    assert_refused(cli(*arguments, "--save-failure", samples / "2.npz"), "will not overwrite")
    np.savez(samples / "z.npz", a=[1])
    assert_refused(cli(*arguments), "z.npz", "['a']")
    (samples / "empty").mkdir()
    assert_refused(cli(*arguments[:-1], samples / "empty"), "holds no .npz")
