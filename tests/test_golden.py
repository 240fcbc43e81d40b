import onnx
import pytest
import tensorflow as tf
from child import run
from helpers import (
    GOLDEN,
    SAVED,
    WITH_WORKAROUND,
    agree,
    as_lists,
    golden_cases,
    golden_export,
    ints,
    matches_golden,
    operators,
    stamp,
)

import tf2onnx_floordiv


@pytest.mark.parametrize("name", GOLDEN)
def test_export_matches_stored_values_and_live_tensorflow(name):
    loaded = tf.saved_model.load(str(SAVED / name))
    for inputs, stored in golden_cases(name):
        results = loaded.signatures["serving_default"](**{key: tf.constant(x) for key, x in inputs.items()})
        actual = run(golden_export(name), inputs)
        assert agree(actual, stored)
        assert agree(actual, [results[key].numpy() for key in sorted(results)]) == (name not in WITH_WORKAROUND)
    model = onnx.load(str(golden_export(name)))
    onnx.checker.check_model(model, full_check=True)
    assert stamp(model) == tf2onnx_floordiv.__version__


@pytest.mark.parametrize("name", GOLDEN)
def test_stock_is_wrong_exactly_where_the_bug_touches(name):
    assert matches_golden(golden_export(name, stock=True), name) != GOLDEN[name]["wrong_on_stock"]


@pytest.mark.parametrize(("stock", "expected"), [(False, [1, 3, 4]), (True, [1, 2, 3])])
def test_ceildiv_fed_as_the_report_feeds_it(stock, expected):
    assert as_lists(run(golden_export("ceildiv", stock), {"a": ints(3, 7, 10), "b": ints(3)})) == [expected]


@pytest.mark.parametrize("name", ["true_division", "reshape_by_size"])
def test_healthy_models_keep_the_graph_of_stock(name):
    exact, stock = (onnx.load(str(golden_export(name, stock))) for stock in (False, True))
    assert operators(exact) == operators(stock)
    assert len(exact.graph.initializer) == len(stock.graph.initializer)
