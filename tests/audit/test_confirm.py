import json

import numpy as np
import onnx
import pytest
import tensorflow as tf
from child import run
from helpers import TOUCHED, as_lists, assert_refused, cli, export, golden_export, ints, python, save

from tf2onnx_floordiv import Error, audit, verify

A = ints(1)
SIGNAL = tf.TensorSpec([None])


@pytest.fixture
def stock(tmp_path):
    return lambda *x, **options: save(export(*x, stock=True, **options), tmp_path / "model.onnx")


def witnesses(path, **options):
    return {finding.node: finding.witness for finding in audit(path, confirm=True, **options).findings}


def test_a_ceiling_division(stock):
    path = stock(lambda a, b: -(-a // b), A, A)
    witness = witnesses(path)["floordiv"]
    (a,), (b,) = as_lists(witness.inputs.values())
    assert witness.operands == (-a, b)
    assert witness.repaired == -a // b == witness.onnx - 1
    assert as_lists(run(path, witness.inputs)) == [[-witness.onnx]]


def test_padding_to_a_multiple(stock):
    witness = witnesses(stock(lambda x: tf.pad(x, [[0, -tf.shape(x)[0] % 8]]), SIGNAL))["mod"]
    assert (witness.inputs["a"].shape, witness.operands, witness.onnx, witness.repaired) == ((1,), (-1, 8), -1, 7)


def test_a_float_division_that_should_truncate(stock):
    (witness,) = witnesses(stock(lambda a: tf.truncatediv(a, 2.0), np.float32([1])), inputs={"a": [4, -7]}).values()
    assert witness.operands == (-7, 2)


def test_each_finding_is_judged_by_itself(stock):
    def function(a):
        return (a * 4) // 2 + a // 3, tf.maximum(a // 5, 0)

    found = witnesses(stock(function, A))
    assert {node for node in found if found[node]} == {"floordiv_1"}
    assert len(found) == 3


def test_a_fault_that_another_one_hides(stock):
    found = witnesses(stock(lambda a: (a // 3) * (a // 5), A), inputs={"a": [-1]})
    assert [witness.operands for witness in found.values()] in ([(-1, 3), (-1, 5)], [(-1, 5), (-1, 3)])


def test_inside_a_branch_inside_a_loop(stock):
    def function(a):
        def step(i, x):
            return i + 1, tf.cond(i > 0, lambda: x // 2, lambda: x - 4)

        return tf.while_loop(lambda i, x: i < 2 + tf.size(a), step, (0, a))[1]

    (witness,) = witnesses(stock(function, A), inputs={"a": [-2]}).values()
    assert (witness.operands, witness.onnx, witness.repaired) == ((-3, 2), -1, -2)


@pytest.mark.parametrize(
    ("function", "operands"), [(lambda a: a // -1, (-(2**31), -1)), (lambda a: 1 % tf.size(a), (1, 2))]
)
@pytest.mark.slow
def test_faults_of_the_runtime(function, operands, stock):
    (witness,) = witnesses(stock(function, A), shapes={"a": [2]}).values()
    assert (witness.operands, witness.onnx) == (operands, None)


def test_a_model_that_draws_random_numbers_gets_no_false_witness(stock):
    assert audit(stock(lambda a: tf.cast((a * 4) // 2, tf.float32) + tf.random.uniform(tf.shape(a)), A), confirm=True)


@pytest.mark.parametrize("name", TOUCHED)
@pytest.mark.slow
def test_golden_models(name):
    assert cli("audit", "--confirm", golden_export(name, stock=True))[0] == 1
    assert cli("audit", "--confirm", golden_export(name))[0] == 0


def test_no_witness_exits_0_and_leaves_the_statuses(stock):
    path = stock(lambda a: (a * 4) // 2, A)
    code, out, _ = cli("audit", "--confirm", path, "--trials", 9)
    assert (code, "no witness in 9 trials" in out, "no proof" in out) == (0, True, True)
    plain, confirmed = (json.loads(cli("audit", "--json", path, *flags)[1]) for flags in ([], ["--confirm"]))
    assert confirmed["models"][0].pop("trials") == 40
    assert (plain.pop("exit_code"), confirmed.pop("exit_code")) == (1, 0)
    assert plain == confirmed


def test_steering_and_replay(stock, tmp_path):
    path, failure = stock(lambda a: a // 3, A), tmp_path / "failure.npz"
    assert cli("audit", "--confirm", path, "--range", "a=0,99", "--save-failure", failure)[0] == 0
    assert not failure.exists()
    code, out, _ = cli("audit", "--confirm", path, "--shape", "a=5", "--save-failure", failure, "--json")
    (finding,) = json.loads(out)["models"][0]["findings"]
    assert (code, finding["witness"]["inputs"]["a"]["values"]) == (1, np.load(failure)["a"].tolist())
    assert "witness: output" in cli("audit", "--confirm", path, "--inputs", failure)[1]


@pytest.mark.parametrize(
    ("function", "spec"),
    [
        (lambda x: (x + 1000) // 60, A),
        (lambda x: (x * 3 + 200000) // 7, np.int32(1)),
        (lambda x: tf.signal.frame(x, 8192, 4096), SIGNAL),
    ],
)
@pytest.mark.slow
def test_trials_are_steered_toward_each_condition(function, spec, stock):
    path = stock(function, spec)
    assert not audit(path, confirm=True)
    assert not verify(tf.function(function, autograph=False), path)


def test_a_real_input_that_was_not_compared_is_no_pass(stock):
    with pytest.raises(Error, match="1 of 2 given inputs could not be compared"):
        audit(stock(lambda a: tf.gather([1, 2], a) // a, A), confirm=True, inputs=[{"a": [1]}, {"a": [5]}])


def test_what_cannot_be_tried_is_no_pass(stock):
    with pytest.raises(Error, match="too few trials"):
        audit(stock(lambda a: tf.reshape(a, [977]) // 3, A), confirm=True)
    assert_refused(cli("audit", "--confirm", stock(lambda a: a // 3, A, target=["rs6"])), "rs6")
    assert_refused(cli("audit", stock(lambda a: a // 3, A), "--range", "a=0,9"), "add --confirm")


@pytest.mark.slow
def test_with_external_data_and_without_tensorflow(tmp_path):
    model = export(lambda a: tf.gather(np.arange(5000.0), a // 3 + 9), A, stock=True)
    onnx.save(model, str(tmp_path / "model.onnx"), save_as_external_data=True, location="weights", size_threshold=0)
    script = "import sys; from tf2onnx_floordiv._cli import main; print(main(), 'tensorflow' in sys.modules)"
    assert python("-c", script, "audit", "--confirm", tmp_path / "model.onnx").stdout.splitlines()[-1] == "1 False"
