"""The loop over trials, shrinking, comparing, samples and progress. None of it needs TensorFlow."""

import itertools
import time

import numpy as np
import pytest

from tf2onnx_floordiv import Error
from tf2onnx_floordiv._trial import progress
from tf2onnx_floordiv._trial.difference import Origin, briefly, compare, default_tolerance, magnitude
from tf2onnx_floordiv._trial.npz import conform, read_npz, write_npz
from tf2onnx_floordiv._trial.search import NotCompared, Pace, Rejected, Trials, accepts, shrink
from tf2onnx_floordiv._trial.signature import Spec, merge, pair_up
from tf2onnx_floordiv._trial.steering import Steering
from tf2onnx_floordiv._trial.values import Hints

DEFAULT = None


def tally(count, results, inputs=None):
    def attempt(result):
        if isinstance(result, Exception):
            raise result
        return result

    trials = Trials(Steering(inputs, None, None, count, 0), "the reference")
    list(trials.results(iter(results), attempt))
    return trials


@pytest.mark.parametrize(("ran", "is_enough"), [(5, True), (4, False)])
def test_half_of_the_trials_must_run(ran, is_enough):
    trials = tally(10, itertools.chain([0] * ran, itertools.repeat(Rejected("too short"))))
    assert (trials.ran, trials.skipped) == (ran, 80 - ran)
    if is_enough:
        trials.require_enough()
    else:
        with pytest.raises(Error, match=r"of 80 inputs, the reference rejected 76 \(too short\): steer"):
            trials.require_enough()


@pytest.mark.parametrize(("takes_a_trial", "ran"), [(True, 2), (False, 4)])
def test_what_was_not_compared_has_neither_run_nor_been_rejected(takes_a_trial, ran):
    trials = tally(4, itertools.cycle([NotCompared("noise", takes_a_trial), 0]))
    assert (trials.ran, trials.skipped) == (ran, 0)


def test_every_real_input_must_run_and_gets_no_advice_to_steer():
    with pytest.raises(Error, match=r"1 of 3 given inputs could not be compared: the reference rejects .*: bad id$"):
        tally(3, [0, Rejected("bad id"), 0], [{}] * 3).require_enough()


def test_accepts():
    def run(inputs):
        if inputs:
            raise Rejected

    assert [accepts(run, inputs) for inputs in ({}, {"a": 1})] == [True, False]


def test_the_time_limit_follows_the_slowest_run():
    pace = Pace()
    assert pace.timed(lambda seconds: seconds) == 60
    pace.timed(lambda _: time.sleep(0.02))
    pace.timed(lambda _: None)
    assert pace.limit(5, 0) == 5
    assert pace.limit(5, 100) >= 7


@pytest.mark.parametrize(("least", "kept"), [(0, [77]), (30, range(50, 80)), (100, range(100))])
def test_shrinking_cuts_equal_axes_together_down_to_their_least(least, kept):
    inputs = {"a": np.arange(100), "b": np.arange(100), "fixed": np.arange(100)}
    found = shrink(inputs, inputs, lambda x: x if 77 in x["a"] else None, {("a", 0): least, ("b", 0): 0})
    assert (found["a"].tolist(), found["b"].tolist(), len(found["fixed"])) == (list(kept), list(kept), 100)


@pytest.mark.parametrize(
    ("expected", "actual", "tolerance", "problem"),
    [
        (np.float32([1, np.nan, np.inf]), [1.0015, np.nan, np.inf], DEFAULT, None),
        (np.float32([1, 1]), [1, 1.0025], DEFAULT, "1 of 2 values differ beyond rtol 0.001 and atol 0.001"),
        (np.float32([1e-3]), [1.02e-3], DEFAULT, "1 of 1 values differ beyond rtol 0.001 and atol 1e-06"),
        (np.float64([1]), [1 + 1e-9], DEFAULT, "1 of 1 values differ beyond rtol 1e-10 and atol 1e-10"),
        (np.float16([1]), [1.015], DEFAULT, None),
        (np.float32([1]), [1.4], (0.5, 0), None),
        (np.float32([1]), [1.4], (0, 0.5), None),
        (np.int64([2**60]), [2**60 + 1], (1, 1), "1 of 1 values differ"),
        (np.int32([1]), [[1]], DEFAULT, "the shapes differ"),
    ],
)
def test_comparing(expected, actual, tolerance, problem):
    tolerance = tolerance or (expected.dtype.kind == "f" and default_tolerance(expected.dtype, magnitude(expected)))
    mismatch = compare({}, "y", expected, np.array(actual, expected.dtype), tolerance)
    assert (mismatch and mismatch.difference().problem) == problem


def test_a_difference_shows_the_first_element_that_is_not_excused():
    mismatch = compare({}, "y", np.int32([[1, 2, 3]]), np.int32([[0, 2, 4]]), DEFAULT)
    mismatch.wrong[0, 0] = False
    assert "at [0, 2]: TensorFlow gives 3, ONNX Runtime gives 4" in str(mismatch.difference())
    assert compare({}, "y", np.int32([1]), np.int64([1]), DEFAULT).difference().problem == "the types differ"
    assert compare({}, "y", np.array(["a"]), np.array(["a"], "U9"), DEFAULT) is None


@pytest.mark.parametrize(
    ("given", "dtype", "fits"),
    [
        (np.int32(-1), "uint32", False),
        (np.uint64(2**63), "int64", False),
        (np.int64(255), "uint8", True),
        (np.int64(256), "uint8", False),
        (np.float64(1.5), "int32", False),
        (np.float64(1e300), "float32", False),
        (np.float64(np.inf), "float32", True),
    ],
)
def test_a_real_input_is_converted_only_where_it_fits(given, dtype, fits):
    specs = [Spec("a", np.dtype(dtype), ())]
    if fits:
        assert (conform({"a": given}, specs)["a"], conform({"a": given}, specs)["a"].dtype) == (given, dtype)
    else:
        with pytest.raises(Error, match="does not fit"):
            conform({"a": given}, specs)


def test_any_name_survives_an_npz(tmp_path):
    inputs = {"file": np.int32([1]), "a/b:0": np.array(["é"])}
    write_npz(tmp_path / "x.npz", inputs)
    assert read_npz(tmp_path / "x.npz") == inputs


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"inputs": []}, "real inputs must be"),
        ({"inputs": [np.ones(3)]}, "real inputs must be"),
        ({"inputs": {}, "ranges": {"a": (1, 2)}}, "not used where real"),
        ({"trials": 0}, "at least 1"),
        ({"seed": -1}, "at least 0"),
    ],
)
def test_bad_steering(options, words):
    with pytest.raises(Error, match=words):
        Steering(**{"inputs": None, "shapes": None, "ranges": None, "trials": 1, "seed": 0} | options)


def test_names_pair_up_by_spelling_before_position():
    assert pair_up("inputs", [["a", "b"], ["a:0", "b:0"]], ["b:0", "a:0"], by_position=True) == [1, 0]
    assert pair_up("inputs", [["a", "b"]], ["y", "x"], by_position=True) == [0, 1]
    for names, by_position in ((["y", "x"], False), (["x"], True)):
        with pytest.raises(Error, match="do not pair up"):
            pair_up("inputs", [["a", "b"]], names, by_position)


def test_an_input_takes_what_both_sides_accept():
    int32 = np.dtype("int32")
    assert merge(Spec("a", int32, (None, 3)), Spec("a:0", int32, (2, None))).shape == (2, 3)
    assert merge(Spec("a", int32, None), Spec("a", int32, ())).shape is None
    for other in (Spec("a", int32, (4,)), Spec("a", np.dtype("int64"), (3,))):
        with pytest.raises(Error, match="do not pair up"):
            merge(Spec("a", int32, (3,)), other)


def test_off_a_terminal_progress_comes_in_lines_even_within_one_step(monkeypatch, capsys):
    with progress.shown():
        progress.show("quick")
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0.01)
    printed, give_up = "", time.monotonic() + 60
    with progress.shown(uses_terminal=False), progress.shown():
        progress.show("loading")
        while printed.count("tf2onnx-floordiv: loading, after") < 2 and time.monotonic() < give_up:
            printed += capsys.readouterr().err
    assert (printed.count("loading, after") > 1, "\r" in printed) == (True, False)


def test_samples_come_from_dicts_and_files_and_a_bad_one_is_named(tmp_path):
    specs = [Spec("a", np.dtype("float32"), (None,))]
    write_npz(tmp_path / "1.npz", {"a": np.float64([0.1])})
    assert Steering(tmp_path / "1.npz", None, None, 40, 0).count == 1
    steering = Steering([{"a": [2]}, tmp_path], None, None, 40, 0)
    assert (steering.count, steering.is_made_up, steering.ranges) == (2, False, {})
    assert [inputs["a"][0] for inputs in steering.candidates(specs, Hints()).inputs] == [2, np.float32(0.1)]
    for arrays, words in (({"b": np.ones(1)}, "are named"), ({"a": np.array(["text"])}, "but the model takes float32")):
        write_npz(tmp_path / "2.npz", arrays)
        with pytest.raises(Error, match=rf"2\.npz: .*{words}"):
            Steering(tmp_path, None, None, 40, 0).candidates(specs, Hints())


def test_how_an_origin_shows_its_operands():
    assert [briefly(np.zeros(size, np.int8), False) for size in (16, 17)] == [[0] * 16, "int8[17]"]
    texts = [str(Origin("Div", "d", (1, 0), 7, answer)) for answer in (None, 8)]
    assert [text.rpartition(" and ")[2] for text in texts] == ["ONNX Runtime fails", "ONNX Runtime gives 8"]
