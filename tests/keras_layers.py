"""For the Keras sweep: each built-in layer that takes numbers, with its arguments and inputs."""

import functools
import inspect

import keras
import numpy as np
from keras import layers

_random = np.random.default_rng(0)


def _floats(*shape):
    return _random.uniform(-2, 2, shape).astype(np.float32)


MATRIX, SEQUENCE, VOLUME = _floats(2, 4), _floats(2, 6, 4), _floats(2, 4, 4, 4, 2)
IMAGE, IDS, AUDIO = abs(_floats(2, 8, 6, 3)) * 99, np.int64([[1, 3, 2], [0, 7, 3]]), _floats(2, 400)
_BY_RANK = {"1D": SEQUENCE, "2D": IMAGE, "3D": VOLUME}
# What a required argument gets, unless the layer is listed below.
_ARGUMENTS = {"filters": 2, "kernel_size": 2, "units": 3, "rate": 0.5, "stddev": 1.0, "pool_size": 2, "output_size": 2}
_ARGUMENTS |= {"height": 5, "width": 4, "factor": 0.3, "height_factor": 0.2, "width_factor": 0.2}
_ARGUMENTS |= {"value_range": (0, 255), "activation": "gelu", "n": 2, "scale": 0.5}
_MERGING = (
    "Add",
    "Average",
    "Concatenate",
    "Maximum",
    "Minimum",
    "Multiply",
    "Subtract",
    "Attention",
    "AdditiveAttention",
)
_ON_SEQUENCES = ("GRU", "LSTM", "SimpleRNN", "Dense", "Masking")
# Base classes, wrappers of foreign code, cells, which RNN stands for, and layers that take text or boxes.
_LEFT_OUT = """
    Layer InputLayer Wrapper JaxLayer FlaxLayer TorchModuleWrapper TFSMLayer GRUCell LSTMCell SimpleRNNCell
    StackedRNNCells StringLookup TextVectorization InputSpec MaxNumBoundingBoxes
"""


class _SelfAttention(keras.Layer):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def build(self, shape):
        self.layer.build(shape, shape)

    def call(self, x):
        return self.layer(x, x)


def _with(name, inputs, *arguments, **options):
    return {name: (functools.partial(getattr(layers, name.split()[0]), *arguments, **options), [inputs])}


LAYERS = {
    **_with("CategoryEncoding", IDS, 8),
    **_with("Conv2DTranspose with a stride above its kernel", IMAGE, 2, 1, 2, "same"),
    **_with("Conv2DTranspose with output padding", IMAGE, 2, 3, 2, "valid", output_padding=1),
    **_with("Discretization", MATRIX, [-1, 0, 0.5]),
    **_with("EinsumDense", MATRIX, "ab,bc->ac", 3),
    **_with("Embedding", IDS, 8, 3),
    **_with("GroupNormalization", IMAGE, 3),
    **_with("Hashing", IDS, 5),
    **_with("IntegerLookup", IDS, vocabulary=[3, 1]),
    **_with("IntegerLookup with buckets", IDS, vocabulary=[3, 1], num_oov_indices=3),
    **_with("IntegerLookup to multi-hot", IDS, vocabulary=[3, 1], output_mode="multi_hot"),
    **_with("Lambda", MATRIX, lambda x: x * x),
    **_with("MelSpectrogram", AUDIO, 64, 32, num_mel_bins=8),
    **_with("Normalization", MATRIX, mean=MATRIX[0], variance=abs(MATRIX[1])),
    **_with("Permute", SEQUENCE, (2, 1)),
    **_with("RandomPosterization", IMAGE, 4),
    **_with("RepeatVector", MATRIX, 2),
    **_with("Reshape", SEQUENCE, (3, 8)),
    **_with("Resizing to the nearest", IMAGE, 5, 9, "nearest"),
    **_with("Resizing bicubic", IMAGE, 5, 9, "bicubic"),
    **_with("ReversibleEmbedding", IDS, 8, 3),
    **_with("STFTSpectrogram", AUDIO[..., None], frame_length=64, frame_step=32),
    "Bidirectional": (lambda: layers.Bidirectional(layers.LSTM(3)), [SEQUENCE]),
    "Dot": (lambda: layers.Dot(1), [MATRIX, -MATRIX]),
    "GroupedQueryAttention": (lambda: _SelfAttention(layers.GroupQueryAttention(2, 2, 1)), [SEQUENCE]),
    "HashedCrossing": (lambda: layers.HashedCrossing(5), [IDS[0], IDS[1]]),
    "MultiHeadAttention": (lambda: _SelfAttention(layers.MultiHeadAttention(2, 2)), [SEQUENCE]),
    "Pipeline": (lambda: layers.Pipeline([layers.Rescaling(0.5), layers.CenterCrop(4, 4)]), [IMAGE]),
    "RNN": (lambda: layers.RNN(layers.StackedRNNCells([layers.GRUCell(3), layers.LSTMCell(2)])), [SEQUENCE]),
    "SpectralNormalization": (lambda: layers.SpectralNormalization(layers.Dense(3)), [MATRIX]),
    "TimeDistributed": (lambda: layers.TimeDistributed(layers.Dense(3)), [SEQUENCE]),
}


def _plain(name, layer):
    parameters = list(inspect.signature(layer).parameters.values())
    needed = {p.name: _ARGUMENTS[p.name] for p in parameters if p.default is p.empty and p.name in _ARGUMENTS}
    x = next((x for rank, x in _BY_RANK.items() if rank in name), SEQUENCE if name in _ON_SEQUENCES else IMAGE)
    inputs = [SEQUENCE, -SEQUENCE / 2] if name in _MERGING else [np.stack([x, x], 1) if "ConvLSTM" in name else x]
    return functools.partial(layer, **needed), inputs


LAYERS |= {
    name: _plain(name, layer)
    for name, layer in vars(layers).items()
    if inspect.isclass(layer) and name == layer.__name__ and name not in (*LAYERS, *_LEFT_OUT.split())
}
