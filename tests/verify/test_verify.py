import json
import zipfile

import numpy as np
import onnx
import pytest
import tensorflow as tf
import tf2onnx
from helpers import (
    FLOOR_IS_BROKEN,
    GOLDEN,
    SAVED,
    TOUCHED,
    WITH_WORKAROUND,
    assert_refused,
    cli,
    export,
    golden_export,
    ints,
    python,
    save,
)
from sampling import sampled

from tf2onnx_floordiv import Error, __version__, verify

VECTOR = tf.TensorSpec([None], tf.int32)
FLOATS = tf.TensorSpec([None], tf.float32)
WITHOUT_WORKAROUND = [name for name in GOLDEN if name not in WITH_WORKAROUND]


def verify_ceildiv(*flags, model=None, stock=False):
    return cli("verify", "--saved-model", SAVED / "ceildiv", model or golden_export("ceildiv", stock), *flags)


def check(function, *specs, exported=None, stock=False, **options):
    model = export(exported or function, *specs, stock=stock)
    return verify(tf.function(function, autograph=False), model, **options)


@pytest.mark.parametrize("name", TOUCHED)
@pytest.mark.slow
def test_it_fails_each_stock_export_that_the_bug_touches(name):
    code, out, _ = cli("verify", "--saved-model", SAVED / name, golden_export(name, stock=True))
    assert code == 1
    assert "no tf2onnx_floordiv stamp" in out


@pytest.mark.parametrize("name", sampled(WITHOUT_WORKAROUND, *WITHOUT_WORKAROUND[::3]))
def test_it_passes_each_export_of_the_plugin(name):
    ranges = dict.fromkeys(GOLDEN[name]["cases"][0]["inputs"], (1, 9))
    report = verify(
        SAVED / name, golden_export(name), ranges=ranges if FLOOR_IS_BROKEN and name == "float_model" else None
    )
    assert report, report
    assert report.stamp == __version__
    assert str(report).endswith(f"bears the stamp of tf2onnx_floordiv {__version__}")


@pytest.mark.slow
def test_the_real_command_prints_json_and_no_noise():
    arguments = ["verify", "--saved-model", SAVED / "ceildiv", golden_export("ceildiv", stock=True), "--json"]
    result = python("-m", "tf2onnx_floordiv", *arguments, TF_CPP_MIN_LOG_LEVEL=None)
    assert (result.returncode, result.stderr) == (1, "")
    report = json.loads(result.stdout)
    assert list(report) == ["format", "ok", "ran", "skipped", "stamp", "difference"]
    difference = report["difference"]
    (a,), b = (difference["inputs"][name]["values"] for name in "ab")
    assert (difference["output"], difference["index"]) == ("output_0", [0])
    assert difference["tensorflow"] == -(-a // b) != difference["onnx"]


def test_a_saved_failure_replays(tmp_path):
    failure = tmp_path / "fäilure 1.npz"
    assert verify_ceildiv("--save-failure", failure)[0] == 0
    assert not failure.exists()
    assert verify_ceildiv("--save-failure", failure, stock=True)[0] == 1
    assert verify_ceildiv("--inputs", failure, stock=True)[0] == 1
    assert verify_ceildiv("--inputs", failure)[0] == 0
    assert_refused(verify_ceildiv("--inputs", failure, "--save-failure", failure), "will not overwrite")


@pytest.mark.parametrize(
    "flags", [[], ["--large_model"], ["--use-graph-names"], ["--rename-inputs", "b,c", "--rename-outputs", "y"]]
)
@pytest.mark.slow
def test_convert_and_verify_in_one_step(flags, tmp_path, monkeypatch):
    arguments = ["convert", "--saved-model", SAVED / "ceildiv", "--output", tmp_path / "model", "--verify", *flags]
    assert cli(*arguments)[0] == 0
    monkeypatch.setenv("TF2ONNX_FLOORDIV", "0")
    assert cli(*arguments)[0] == 1


def test_the_seed_decides_the_inputs():
    first, again, other = (verify_ceildiv("--seed", seed, stock=True)[1] for seed in (1, 1, 2))
    assert first == again != other


def test_shape_and_range_steer():
    assert verify_ceildiv("--range", "a=-9,0", "--range", "b=1:9", stock=True)[0] == 0
    code, out, _ = verify_ceildiv("--shape", "a=[23]", stock=True)
    assert code == 1
    assert "int32[23]" in out


@pytest.mark.slow
def test_a_rare_difference_is_found_and_shrunk():
    report = check(lambda a: a, VECTOR, exported=lambda a: a + tf.cast(tf.equal(a, -777), tf.int32), trials=200)
    assert report.difference.inputs["a"].tolist() == [-777]


def test_sizes_reach_thousands():
    assert not check(lambda x: x, FLOATS, exported=lambda x: x[:3000])


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda a, b: tf.stack([a, b]), [[None, None], [None, None]]),
        (lambda a, b: tf.concat([a, b], 1), [[None, None], [None, None]]),
        (lambda a, b: tf.matmul(a, b), [[None, None], [None, None]]),
        (lambda a, b: a + b, [[None, None, 3], [None, 3]]),
    ],
)
@pytest.mark.slow
def test_dimensions_that_must_agree_are_kept_equal(function, shapes):
    report = check(function, *(tf.TensorSpec(shape) for shape in shapes))
    assert (report.ok, report.ran, report.skipped) == (True, 40, 0)


def test_a_steered_size_spreads_to_those_that_must_agree():
    assert check(lambda a, b: tf.stack([a, b]), FLOATS, FLOATS, shapes={"a": [19]}).skipped == 0


@pytest.mark.slow
def test_rejected_inputs_are_counted_and_too_many_are_no_pass():
    report = check(lambda ids: tf.gather(tf.range(100), ids), VECTOR)
    assert report.ok
    assert report.skipped > 0
    with pytest.raises(Error, match=r"too few trials ran.*shapes="):
        check(lambda x: tf.reshape(x, [-1, 977]), FLOATS)


@pytest.mark.slow
def test_inputs_that_each_take_other_values_still_meet():
    def ranker(segment, flag, ids, length, offset):
        picked = tf.gather([3, 4], segment) + tf.gather([5, 6], flag) + tf.gather(tf.range(50), ids)
        return picked + tf.gather(tf.range(-1, 99), 50 // length) + offset // 4

    specs = [tf.TensorSpec([None, 20], tf.int32)] * 5
    assert check(ranker, *specs).ran == 40
    assert not check(ranker, *specs, stock=True)


@pytest.mark.parametrize("dtype", [tf.int32, tf.float32])
@pytest.mark.slow
def test_a_mask_holds_other_values_too_unless_steered(dtype):
    specs = [tf.TensorSpec([None], dtype, "attention_mask")]
    model, _ = tf2onnx.convert.from_function(tf.function(lambda mask: tf.abs(mask)), specs)
    identity = tf.function(lambda mask: mask, specs)
    assert not verify(identity, model)
    assert verify(identity, model, ranges={"attention_mask": (0, 1)})


@pytest.mark.slow
def test_a_loop_that_never_ends_in_tensorflow_is_skipped():
    def digits(n):
        return tf.while_loop(lambda n, count: tf.not_equal(n, 0), lambda n, count: (n // 10, count + 1), (n, 0))[1]

    report = check(digits, tf.TensorSpec([], tf.int32), ranges={"a": (-1, 3)}, trials=9)
    assert report.ok
    assert report.skipped > 0


def test_a_crash_or_error_of_the_runtime_is_a_difference():
    extremes = {"a": ints(-(2**31), 6), "b": ints(-1, 3)}
    assert "crashed" in check(lambda a, b: a // b, VECTOR, VECTOR, stock=True, inputs=extremes).difference.problem
    assert "failed" in check(lambda x: x, FLOATS, exported=lambda x: tf.reshape(x, [-1, 2])).difference.problem


@pytest.mark.parametrize(
    ("exported", "options", "problem"),
    [
        (lambda x: tf.sqrt(x), {}, None),
        (lambda x: tf.sqrt(x) * 1.01, {}, "values differ"),
        (lambda x: tf.sqrt(x) * 1.01, {"rtol": 0.02}, None),
        (lambda x: tf.sqrt(x) + 0.01, {"atol": 0.02}, None),
        (lambda x: tf.sqrt(abs(x)), {}, "values differ"),
        (lambda x: tf.cast(tf.sqrt(x), tf.float64), {}, "types differ"),
        (lambda x: tf.sqrt(x)[None], {}, "shapes differ"),
    ],
)
@pytest.mark.slow
def test_comparison(exported, options, problem):
    report = check(lambda x: tf.sqrt(x), FLOATS, exported=exported, **options)
    assert problem in report.difference.problem if problem else report.ok


def test_small_values_are_still_checked():
    assert not check(lambda x: x * 5e-4, FLOATS, exported=lambda x: x * 4e-4)


def test_a_keras_model_with_external_data(tmp_path):
    tf.keras.utils.set_random_seed(0)
    layers = tf.keras.layers
    model = tf.keras.Sequential(
        [
            tf.keras.Input((None, None, 3)),
            layers.Conv2D(16, 3, padding="same"),
            layers.GlobalAvgPool2D(),
            layers.Dense(4),
        ]
    )
    exported = export(lambda x: model(x), tf.TensorSpec([None, None, None, 3]))
    onnx.save(exported, str(tmp_path / "model.onnx"), save_as_external_data=True, location="weights")
    assert verify(model, tmp_path / "model.onnx", trials=10)
    (tmp_path / "weights").unlink()
    with pytest.raises(Error, match="external data 'weights'"):
        verify(model, tmp_path / "model.onnx")


@pytest.mark.slow
def test_a_keras_model_that_takes_and_gives_dicts():
    inputs = {name: tf.keras.Input((), dtype="int32", name=name) for name in "ba"}
    quotient = tf.keras.layers.Lambda(lambda x: x[0] // x[1], output_shape=())([inputs["a"], inputs["b"]])
    model = tf.keras.Model(inputs, {"q": quotient})
    assert verify(model, export(lambda a, b: a // b, VECTOR, VECTOR))
    assert not verify(model, export(lambda a, b: b // a, VECTOR, VECTOR))


def test_a_failed_trace_names_its_cause():
    with pytest.raises(Error, match=r"cannot load .*>: Shape must be rank 1"):
        verify(tf.function(lambda a: tf.concat([a, a[None]], 0)), export(lambda a: a, VECTOR))


def test_a_wrong_string_is_a_difference():
    def name_of(a):
        return tf.gather(tf.constant(["low", "high"]), a // 3 + 1)

    spec = tf.TensorSpec([None], tf.int32, "a")
    model = export(name_of, spec, stock=True)
    assert verify(tf.function(name_of, [spec]), model, inputs={"a": np.int32([0])})
    assert not verify(tf.function(name_of, [spec]), model, inputs={"a": np.int32([-1])})


def test_strings_are_made_up_or_given():
    words = tf.TensorSpec([None], tf.string)
    assert check(lambda s: s[:1], words)
    assert not verify(tf.function(lambda s: s[:1]), export(lambda s: s[-1:], words))
    assert check(lambda s: tf.concat([s, s], 0), words, inputs={"a": ["héllo", ""]})


@pytest.mark.parametrize("dtype", ["int64", "float64", ">i4", "uint8"])
@pytest.mark.parametrize("savez", [np.savez, np.savez_compressed])
@pytest.mark.slow
def test_an_npz_of_another_type_is_accepted_where_it_fits(dtype, savez, tmp_path):
    savez(tmp_path / "inputs.npz", a=np.array([3, 7, 10], dtype), b=3)
    code, out, _ = verify_ceildiv("--inputs", tmp_path / "inputs.npz", stock=True)
    assert code == 1
    assert "TensorFlow gives 3, ONNX Runtime gives 2" in out


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"a": [1], "c": 3}, ["['a', 'c']", "['a', 'b']"]),
        ({"a": [2**40], "b": 3}, ["'a'", "does not fit int32"]),
        ({"a": [1], "b": 1.5}, ["'b'", "does not fit int32"]),
        ({"a": [[1]], "b": 3}, ["'a'", "shape"]),
        ({"a": [1], "b": 0}, ["TensorFlow rejects", "failed in node 'floordiv'"]),
        ({"a": np.array([{}]), "b": 3}, ["plain arrays"]),
    ],
)
@pytest.mark.slow
def test_a_bad_npz_is_refused(arrays, words, tmp_path):
    np.savez(tmp_path / "inputs.npz", **arrays)
    assert_refused(verify_ceildiv("--inputs", tmp_path / "inputs.npz"), *words)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--inputs", "absent.npz"], ["absent.npz"]),
        (["--shape", "c=1"], ["no input 'c'"]),
        (["--shape", "a=1,2"], ["cannot be [1, 2]"]),
        (["--shape", "a=9999999999"], ["256 MiB"]),
        (["--range", "a=9,1"], ["empty"]),
        (["--range", "a=0,9999999999"], ["does not fit"]),
        (["--trials", "0"], ["at least 1"]),
        (["--signature_def", "other"], ["serving_default"]),
        (["--tag", "train"], ["train"]),
    ],
)
@pytest.mark.slow
def test_bad_options_are_refused(flags, words):
    assert_refused(verify_ceildiv(*flags), *words)


def test_bad_models_are_refused(tmp_path):
    assert_refused(verify_ceildiv(model=tmp_path / "absent.onnx"), "absent.onnx")
    assert_refused(cli("verify", "--saved-model", tmp_path, golden_export("ceildiv")), "not a SavedModel")
    (tmp_path / "saved_model.pb").write_bytes((SAVED / "ceildiv/saved_model.pb").read_bytes()[:300])
    assert_refused(cli("verify", "--saved-model", tmp_path, golden_export("ceildiv")), "cannot load")
    assert_refused(verify_ceildiv(model=golden_export("hash_buckets")), "['a', 'b']", "['hashes']")
    two = export(lambda a, b: {"q": a // b, "r": a % b}, VECTOR, np.array(1, np.int32))
    assert_refused(verify_ceildiv(model=save(two, tmp_path / "two.onnx")), "['output_0']", "['q', 'r']")
    zipfile.ZipFile(tmp_path / "large.zip", "w").writestr("x", "")
    assert_refused(verify_ceildiv(model=tmp_path / "large.zip"), "unzip")
