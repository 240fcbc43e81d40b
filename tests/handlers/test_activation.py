import logging
import pkgutil
import re
import subprocess
import sys
import threading
from importlib.machinery import SourceFileLoader
from pathlib import Path

import onnx
import pytest
import tensorflow as tf
import tf2onnx
from child import run
from helpers import SAVED, as_lists, cli, export, ints, operators, python, stamp
from sampling import sampled

import tf2onnx_floordiv
from tf2onnx_floordiv import Error
from tf2onnx_floordiv.handlers.patches import PATCHES, install

A, B = ints(3, 7, 10), ints(3)
RIGHT, WRONG = [[1, 3, 4]], [[1, 2, 3]]
FLAGS = ["--saved-model", SAVED / "ceildiv", "--output", "model.onnx"]
EXPORT = """
specs = [tf.TensorSpec([None], tf.int32, name) for name in "ab"]
tf2onnx.convert.from_function(tf.function(lambda a, b: -(-a // b), autograph=False), specs, output_path="model.onnx")
"""
OTHER_HOOKS = """
import sys, tensorflow as tf, tf2onnx
for name in ("process_tf_graph", "process_parsed_graph"):
    setattr(tf2onnx.tfonnx, name, lambda *a, f=getattr(tf2onnx.tfonnx, name), **k: f(*a, **k))
import tf2onnx_floordiv"""
WAYS = {
    "import first": (["-c", "import tf2onnx_floordiv, tensorflow as tf, tf2onnx" + EXPORT], {}),
    "import between": (["-c", "import tf2onnx, tf2onnx_floordiv, tensorflow as tf" + EXPORT], {}),
    "import last": (["-c", "import tensorflow as tf, tf2onnx.convert, tf2onnx_floordiv" + EXPORT], {}),
    "among other hooks": (["-c", OTHER_HOOKS + EXPORT], {}),
    "extra opset": (["-m", "tf2onnx.convert", *FLAGS, "--extra_opset", "tf2onnx_floordiv:7"], {}),
    "environment": (["-c", "import tensorflow as tf, tf2onnx" + EXPORT], {"TF2ONNX_FLOORDIV": "2"}),
    "module": (["-m", "tf2onnx_floordiv", "convert", *FLAGS, "--opset", "13"], {}),
    "script": ([Path(sys.executable).with_name("tf2onnx-floordiv"), "convert", *FLAGS], {}),
}


def ceildiv(a, b):
    return -(-a // b)


def answer(model):
    return as_lists(run(model, [A, B]))


@pytest.mark.parametrize("way", sampled(WAYS, "extra opset"))
def test_each_way_switches_it_on_and_says_so(way, tmp_path):
    arguments, environment = WAYS[way]
    result = python(*arguments, cwd=tmp_path, **environment)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("tf2onnx_floordiv: replaced 1 operation: 1 FloorDiv") == 1
    model = onnx.load(str(tmp_path / "model.onnx"))
    onnx.checker.check_model(model, full_check=True)
    assert answer(model) == RIGHT
    assert stamp(model) == tf2onnx_floordiv.__version__
    assert "tf2onnx_floordiv" not in [opset.domain for opset in model.opset_import]


@pytest.mark.parametrize(
    ("arguments", "environment", "loaded"),
    [
        ([], {}, False),
        ([], {"TF2ONNX_FLOORDIV": "0"}, False),
        (["/home/me/tf2onnx_floordiv/model"], {}, False),
        (["--extra_opset=com.microsoft:1,tf2onnx_floordiv:1"], {}, True),
        (["--extra_opset", "tf2onnx-floordiv:1"], {}, True),
        ([], {"TF2ONNX_FLOORDIV": "1"}, True),
    ],
)
def test_start_up_imports_the_plugin_only_when_asked_and_nothing_heavy(arguments, environment, loaded, tmp_path):
    script = (
        "import sys; print([m for m in ('tf2onnx_floordiv', 'tf2onnx', 'tensorflow', 'numpy') if m in sys.modules])"
    )
    result = python("-c", script, *arguments, cwd=tmp_path, **environment)
    assert result.stdout.strip() == ("['tf2onnx_floordiv']" if loaded else "[]")


def test_disabled_gives_stock_on_this_thread_only():
    elsewhere = []
    with tf2onnx_floordiv.disabled():
        stock = export(ceildiv, A, B)
        thread = threading.Thread(target=lambda: elsewhere.append(export(ceildiv, A, B)))
        thread.start()
        thread.join()
    assert (answer(stock), stamp(stock)) == (WRONG, None)
    assert answer(elsewhere[0]) == answer(export(ceildiv, A, B)) == RIGHT


def test_only_the_words_for_off_switch_it_off(monkeypatch):
    for setting in ("0", " Off", "no", "FALSE", "", "1", "3", "maybe"):
        monkeypatch.setenv("TF2ONNX_FLOORDIV", setting)
        assert answer(export(ceildiv, A, B)) == (RIGHT if setting in ("", "1", "3", "maybe") else WRONG)


def test_opset_constant_leaves_other_domains_and_the_users_list_alone():
    extra = [tf2onnx_floordiv.OPSET, onnx.helper.make_opsetid("com.microsoft", 1)]
    model = export(ceildiv, A, B, extra_opset=extra)
    assert answer(model) == RIGHT
    assert {opset.domain for opset in model.opset_import} == {"", "ai.onnx.ml", "com.microsoft"}
    assert len(extra) == 2


@pytest.mark.slow
def test_a_mistyped_op_is_a_one_line_error(tmp_path):
    result = python(
        "-m", "tf2onnx.convert", *FLAGS, cwd=tmp_path, TF2ONNX_FLOORDIV="1", TF2ONNX_FLOORDIV_SKIP="FlorDiv"
    )
    assert result.returncode != 0
    assert "SKIP names 'FlorDiv', which is no TensorFlow op: did you mean FloorDiv?" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_an_old_opset_is_an_error():
    with pytest.raises(Error, match="opset 7 or newer"):
        export(ceildiv, A, B, opset=6)


def test_convert_names_a_missing_model(tmp_path):
    code, _, err = cli("convert", "--saved-model", tmp_path / "absent")
    assert code == 2
    assert "absent" in err.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("tfonnx", [None, "class Graph: ..."])
def test_a_tf2onnx_without_our_hook_points_is_a_loud_error(tfonnx, tmp_path):
    (tmp_path / "tf2onnx").mkdir()
    (tmp_path / "tf2onnx/__init__.py").write_text("__version__ = '9.0'\n" + ("from . import tfonnx" if tfonnx else ""))
    if tfonnx:
        (tmp_path / "tf2onnx/tfonnx.py").write_text(tfonnx)
    script = ["-c", "import tf2onnx_floordiv, tf2onnx"]
    result = python(*script, cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.startswith("tf2onnx-floordiv: error: tf2onnx 9.0 lacks")
    assert python(*script, cwd=tmp_path, TF2ONNX_FLOORDIV="0").returncode == 0


def test_an_import_finder_without_find_spec_is_passed_over(tmp_path):
    (tmp_path / "tf2onnx.py").touch()
    finder = "type('Old', (), {'find_module': lambda *_: None})()"
    script = f"import sys, tf2onnx_floordiv; sys.meta_path.insert(1, {finder}); import importlib.util as u; "
    assert python("-c", script + "print(u.find_spec('tf2onnx').name)", cwd=tmp_path).stdout == "tf2onnx\n"


@pytest.mark.parametrize("use", ["import tf2onnx.convert", "from tf2onnx_floordiv._cli import main; main(['convert'])"])
@pytest.mark.slow
def test_missing_tensorflow_says_what_to_install(use):
    script = f"import sys, tf2onnx_floordiv; sys.modules['tensorflow'] = None; {use}"
    stderr = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "pip install tensorflow" in stderr
    assert "Traceback" not in stderr


def keras_model():
    a, b = (tf.keras.Input((), dtype="int32", name=name) for name in "ab")
    return tf.keras.Model([a, b], tf.keras.layers.Lambda(lambda x: ceildiv(*x), output_shape=())([a, b]))


def frozen_graph():
    with tf.Graph().as_default() as graph:
        tf.identity(ceildiv(*(tf.compat.v1.placeholder(tf.int32, [None], name) for name in "ab")), "y")
    return graph, {"input_names": ["a:0", "b:0"], "output_names": ["y:0"]}


def test_from_keras():
    class Model(tf.keras.Model):
        def call(self, a):
            return ceildiv(a, 3)

    model, _ = tf2onnx.convert.from_keras(Model(), [tf.TensorSpec([None], tf.int32, "a")])
    assert as_lists(run(model, [A])) == RIGHT


@pytest.mark.skipif(tf2onnx.__version__ < "1.17", reason="Keras 3 exports through tf2onnx 1.17")
def test_keras_3_export(tmp_path):
    model = keras_model()
    model([A, A])
    model.export(str(tmp_path / "model.onnx"), format="onnx")
    assert answer(tmp_path / "model.onnx") == RIGHT


def test_from_graph_def():
    graph, names = frozen_graph()
    assert answer(tf2onnx.convert.from_graph_def(graph.as_graph_def(), **names)[0]) == RIGHT


def test_process_tf_graph_with_and_without_optimizers():
    graph, names = frozen_graph()
    converted = tf2onnx.tfonnx.process_tf_graph(graph, **names)
    assert answer(converted.make_model("plain")) == RIGHT
    assert answer(tf2onnx.optimizer.optimize_graph(converted).make_model("optimized")) == RIGHT


def test_from_tflite(tmp_path):
    function = tf.function(lambda a: (-(-a // 3), -a % 4), input_signature=[tf.TensorSpec([None], tf.int32)])
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function.get_concrete_function()], function)
    (tmp_path / "model.tflite").write_bytes(converter.convert())
    model, _ = tf2onnx.convert.from_tflite(str(tmp_path / "model.tflite"))
    assert sorted(as_lists(run(model, [A]))) == [[1, 1, 2], [1, 3, 4]]


def test_the_users_own_handler_wins_and_only_once():
    model = export(ceildiv, A, B, custom_op_handlers={"FloorDiv": (lambda ctx, node, name, args: node, ["Mul"])})
    assert operators(model) == {"Neg": 2, "Mul": 1}
    assert answer(export(ceildiv, A, B)) == RIGHT


def warnings_of(caplog, function, **options):
    export(function, A, B, **options)
    return [r.getMessage() for r in caplog.records if r.name == "tf2onnx_floordiv" and r.levelno == logging.WARNING]


def test_a_division_that_is_left_to_another_handler_is_named(caplog):
    (message,) = warnings_of(caplog, ceildiv, custom_op_handlers={"FloorDiv": (lambda *_: None, ["Div"])})
    assert "FloorDiv node 'floordiv' is left to a handler that is not ours" in message


@pytest.mark.parametrize(("module", "expected"), [("tf2onnx.ops.math", RIGHT), ("vendored.math", WRONG)])
def test_handlers_that_moved_are_replaced_or_named(module, expected, monkeypatch, caplog):
    monkeypatch.setattr(tf2onnx.onnx_opset.math.FloorDiv, "__module__", module)
    assert answer(export(ceildiv, A, B)) == expected
    assert (f"the handler comes from {module}" in caplog.text) == (expected == WRONG)


@pytest.mark.parametrize(("path", "name"), [patch[:2] for patch in PATCHES], ids=str)
def test_each_patch_is_checked(path, name, monkeypatch):
    owner = pkgutil.resolve_name(f"tf2onnx.{path}".strip(":"))
    (monkeypatch.delitem if isinstance(owner, dict) else monkeypatch.delattr)(owner, name)
    with pytest.raises(Error, match=re.escape(f"lacks {path.strip(':').replace(':', '.')}.{name},")):
        install()


def test_a_patched_function_must_still_be_called(monkeypatch, tmp_path):
    calls = "clear_functions(), graphs_from_tf(), compute_const_folding_using_tf(), process_graphs(), run_rewriters()"
    readers = "resolve_functions(), graphs_from_tflite(), graphs_from_tfjs()"
    (tmp_path / "tfonnx.py").write_text(f"def process_tf_graph(): return {calls}, {readers}")
    monkeypatch.setattr(tf2onnx.tfonnx, "__loader__", SourceFileLoader("tf2onnx.tfonnx", str(tmp_path / "tfonnx.py")))
    with pytest.raises(Error, match=r"lacks a call of tfonnx\.tensorflow_onnx_mapping"):
        install()


def test_a_model_that_still_holds_a_mark_is_not_stamped(monkeypatch):
    monkeypatch.setattr(tf2onnx.graph.Graph, "make_graph", tf2onnx.graph.Graph.make_graph.__wrapped__)
    with pytest.raises(Error, match=r"lacks a call of Graph\.make_graph"):
        export(ceildiv, A, B)


def test_a_constant_zero_divisor_gets_a_warning(caplog):
    (message,) = warnings_of(caplog, lambda a, b: tf.math.floordiv(a, [1, 0, 2], name="bucket"))
    assert "'bucket' divides by a constant zero" in message
