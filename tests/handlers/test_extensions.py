"""Text with ai.onnx.contrib, which onnxruntime-extensions runs."""

import numpy as np
import pytest
import tensorflow as tf
from helpers import export
from onnx import helper
from planting import verdict_of

from tf2onnx_floordiv import Error, verify

CONTRIB, TEXTS = {"extra_opset": [helper.make_opsetid("ai.onnx.contrib", 1)]}, tf.TensorSpec([None], tf.string)
SAMPLES = np.array(["The cat ran!", "  two\tgaps \n here ", "", "a,b,,c,", ",", "héllo wörld"])


def ids_of(texts):
    words = tf.strings.split(tf.strings.regex_replace(tf.strings.lower(texts), "[!,]", ""))
    return TABLE.lookup(words.values), words.row_splits


TABLE = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["the", "cat", "ran"], np.int64([2, 3, 4])), 1)
RIGHT = {
    "at whitespace": lambda s: tf.raw_ops.StringSplitV2(input=s, sep=""),
    "at a comma": lambda s: tf.raw_ops.StringSplitV2(input=s, sep=","),
    "at any of several": lambda s: tf.raw_ops.StringSplit(input=s, delimiter=", "),
    "into ids": ids_of,
    "joined": lambda s: (tf.strings.join([s, s], "-"), tf.strings.reduce_join(s, 0, separator=" ")),
}


@pytest.mark.parametrize("name", RIGHT)
def test_the_printed_cure_gives_a_right_model(name, monkeypatch):
    function = tf.function(lambda a: tuple(RIGHT[name](a)), [TEXTS])
    with pytest.raises(Error, match=r"pass --extra_opset ai\.onnx\.contrib:1"):
        export(function, TEXTS)
    pytest.importorskip("onnxruntime_extensions")
    monkeypatch.delenv("TF2ONNX_FLOORDIV_TRIAL")
    model = export(function, TEXTS, **CONTRIB)
    assert verdict_of(model).startswith("tried: it agrees")
    assert verify(function, model, inputs={"a": SAMPLES})


@pytest.mark.parametrize(
    "function",
    [
        lambda s: tf.strings.to_hash_bucket_fast(s, 1000),
        lambda s: tf.raw_ops.StringSplitV2(input=s, sep="<>").values,
        lambda s: tf.raw_ops.StringSplitV2(input=s, sep=s[0]).values,
        lambda s: tf.raw_ops.StringSplitV2(input=s, sep="", maxsplit=1).values,
    ],
)
def test_what_the_extension_gets_wrong_is_refused(function):
    with pytest.raises(Error, match="outside the model"):
        export(function, TEXTS, **CONTRIB)
