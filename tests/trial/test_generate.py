"""Made-up inputs, for models that are plain Python functions."""

import itertools

import numpy as np
import pytest

from tf2onnx_floordiv import Error
from tf2onnx_floordiv._graph.boundaries import Boundary
from tf2onnx_floordiv._trial.axes import Span, span_of
from tf2onnx_floordiv._trial.generate import InputMaker
from tf2onnx_floordiv._trial.signature import Spec
from tf2onnx_floordiv._trial.values import ENDS, Hints

OPEN = None, None


def made_up(declared, shapes=None, accepted=lambda inputs: True, dtype="float32", ranges=None, count=40, **hints):
    specs = [Spec(name, np.dtype(dtype), shape) for name, shape in declared.items()]
    maker = InputMaker(specs, shapes or {}, ranges or {}, 0, Hints(**hints))
    return list(itertools.islice(maker.trials(count, accepted), count))


def sizes(trials, name="a", axis=-1):
    return [inputs[name].shape[axis] for inputs in trials]


@pytest.mark.parametrize(
    ("size", "span"),
    [
        *((size, Span()) for size in (None, "?", -1, "-1", "None")),
        *((size, Span(7, 7)) for size in (7, "7", np.int64(7), " 7 ")),
        *((size, Span(4, 9)) for size in ("4..9", "4 .. 9", (4, 9), [4, 9], range(4, 10))),
        (0, Span(0, 0)),
        ("time_2", Span(name="time_2")),
        ("T:4..9", Span(4, 9, "T")),
    ],
    ids=repr,
)
def test_each_way_to_give_a_size(size, span):
    assert span_of(size) == span


@pytest.mark.parametrize("size", ["9..4", "4..", "2T", "", 1.5, (1, 2, 3), range(1, 9, 2), "-2..4"], ids=repr)
def test_what_is_no_size(size):
    with pytest.raises(Error, match="is no size"):
        span_of(size)


def test_sizes_go_from_0_to_thousands():
    assert {0, 1, 4001} <= set(sizes(made_up({"a": (None,)})))
    assert 0 not in sizes(made_up({"a": (None,)}, accepted=lambda inputs: inputs["a"].size))
    assert 0 in sizes(made_up({"a": OPEN}), axis=0)


def test_batches_and_whole_trials_stay_small():
    trials = made_up({"a": (None, None, None, 64)})
    assert max(sizes(trials, axis=0)) <= 5
    assert 2**18 < max(inputs["a"].size for inputs in trials) <= 2**20


def test_names_tie_and_keep_apart():
    trials = made_up({"a": OPEN, "b": (2, None), "c": OPEN}, {"a": ["B", "T"], "b": ["B", "T"], "c": ["B", "U"]})
    assert sizes(trials, "a") == sizes(trials, "b") != sizes(trials, "c")
    assert set(sizes(trials, "c", 0)) == {2}


def test_an_open_axis_joins_a_named_one_if_the_model_needs_that():
    trials = made_up({"a": OPEN, "b": OPEN}, {"a": ["B", "T:50..60"]}, lambda x: x["a"].shape == x["b"].shape)
    assert sizes(trials, "a") == sizes(trials, "b")


def test_a_span_is_covered_to_both_ends():
    found = sizes(made_up({"a": OPEN}, {"a": [1, "4000..16000"]}))
    assert (min(found), max(found)) == (4000, 16000)
    assert len({size // 3000 for size in found}) == 5


@pytest.mark.parametrize("least", [2, 400, 16000])
def test_the_least_size_is_learned(least):
    def accepted(inputs):
        return inputs["a"].shape[1] >= least

    found = sizes(made_up({"a": OPEN}, accepted=accepted))
    assert min(found) == least
    assert len(set(found)) > 20


@pytest.mark.parametrize(
    ("declared", "shapes", "words"),
    [
        ({"a": (2,), "b": (3,)}, {"a": ["N"], "b": ["N"]}, "no one size fits all the axes named N"),
        ({"a": (2,)}, {"a": ["5..9"]}, r"cannot be \[5..9\]"),
        ({"a": (2,)}, {"a": [2, None]}, r"cannot be \[2, \?\]"),
        ({"a": OPEN}, {"a": [2**13, f"{2**13 + 1}..{2**14}"]}, "256 MiB"),
        ({"a": OPEN}, {"b": [1]}, "no input 'b'"),
    ],
)
def test_shapes_that_cannot_be(declared, shapes, words):
    with pytest.raises(Error, match=words):
        made_up(declared, shapes)


def values(trials, name="a"):
    return np.concatenate([inputs[name].ravel() for inputs in trials])


def test_integers_have_both_signs_and_timestamps_unless_they_size_or_sum():
    found = values(made_up({"a": (99,)}, dtype="int32"))
    assert (found.min() < -900, found.max() > 2**30, found.min() > -1000) == (True, True, True)
    for hint in ("sizing", "summed"):
        assert values(made_up({"a": (99,)}, dtype="int32", **{hint: {"a"}})).max() < 1000
    assert -(2**31) in values(made_up({"a": (99,)}, dtype="int32", further_families=[ENDS]))


def test_boundaries_give_values_and_sizes_on_both_sides():
    trials = made_up(
        {"a": (None,)}, dtype="int64", boundaries={"a": [Boundary(True, 2**40), Boundary(True, 9000, True)]}
    )
    assert {2**40 - 1, 2**40, 2**40 + 1} <= set(values(trials))
    assert {8999, 9000, 9001} <= set(sizes(trials))
    assert values(made_up({"a": ()}, ranges={"a": (0, 9)}, boundaries={"a": [Boundary(True, 9)]})).max() == 9


def test_floats_hold_zeros_and_large_values_unless_they_size_or_are_halves():
    found = values(made_up({"a": (99,)}))
    assert (0 in found, found.max() > 1e9, found.min() < -1e9) == (True, True, True)
    assert abs(values(made_up({"a": (99,)}, sizing={"a"}))).max() < 10
    assert abs(values(made_up({"a": (99,)}, dtype="float16"))).max() < 10


def test_a_range_includes_both_ends_and_a_mask_is_mostly_padding():
    trials = made_up({"a": (9,), "mask": (2, 9)}, dtype="int32", ranges={"a": (-2, 2)})
    assert set(values(trials)) == {-2, -1, 0, 1, 2}
    narrowed = [inputs for inputs in trials if np.isin(inputs["mask"], (0, 1)).all()]
    assert len(trials) * 3 / 4 < len(narrowed) < len(trials)
    masks = values(narrowed[:4], "mask").reshape(-1, 9)
    assert (masks[:, 0].all(), (np.diff(masks) <= 0).all(), set(masks.ravel())) == (True, True, {0, 1})


@pytest.mark.parametrize(
    ("dtype", "ends"), [("uint8", (-1, 9)), ("uint8", (0, 256)), ("int8", (0, 0.5)), ("float16", (0, 1e6))]
)
def test_a_range_must_fit_its_type(dtype, ends):
    with pytest.raises(Error, match="does not fit"):
        made_up({"a": (1,)}, dtype=dtype, ranges={"a": ends})


def test_each_integer_input_mostly_gets_values_that_it_takes():
    def accepted(inputs):
        return inputs["a"].min() >= 0 and inputs["a"].max() < 2 and inputs["b"].min() > 0

    assert sum(map(accepted, made_up({"a": (99,), "b": (99,)}, accepted=accepted, dtype="int32"))) >= 24


def test_only_open_axes_may_be_shrunk():
    maker = InputMaker(
        [Spec("a", np.dtype("float32"), (2, None, None, None))], {"a": [2, 3, "4..9", "?"]}, {}, 0, Hints()
    )
    assert maker.open_axes == {("a", 2): 4, ("a", 3): 0}


def test_an_input_of_unknown_rank_takes_the_rank_that_it_is_given():
    assert {inputs["a"].shape for inputs in made_up({"a": None}, {"a": [2, 3]})} == {(2, 3)}
    assert {inputs["a"].ndim for inputs in made_up({"a": None})} == {1}


def test_a_steered_size_spreads_only_while_the_trial_fits():
    trials = made_up({"a": (None,), "b": (None, 2**14)}, {"a": [2**13]}, lambda inputs: False, count=9)
    assert max(sizes(trials, "b", 0)) < 2**13


def test_the_float_families_that_find_ties_and_ends():
    assert any(len(set(inputs["a"])) == 3 for inputs in made_up({"a": (99,)}))
    assert any(np.ptp(inputs["a"]) < 99 < inputs["a"].min() for inputs in made_up({"a": (99,)}, dtype="float64"))
    assert (
        sum(
            inputs["a"] in np.float32([0, 1, 2, 3, 0.01, 0.02, 0.04, 0.1])
            for inputs in made_up({"a": ()}, sizing={"a"})
        )
        >= 20
    )
