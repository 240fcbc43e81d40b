"""TFLite's sparse tensors: a tree with a level for each axis, and for each axis of a block."""

from typing import Any

import numpy as np
from tensorflow.lite.python import schema_py_generated as schema

_TYPES = {schema.TensorType.FLOAT32: np.float32, schema.TensorType.FLOAT16: np.float16, schema.TensorType.INT8: np.int8}


def make_dense(tensor: Any, data: Any) -> Any:
    layout, rank = tensor.sparsity, len(tensor.shape)
    branches, places = 1, dict[int, Any]()  # for each of the branches so far, its place along each level
    for axis, level in zip(layout.traversalOrder, layout.dimMetadata):
        if level.format == schema.DimensionType.DENSE:
            counts, along = np.full(branches, level.denseSize), np.tile(np.arange(level.denseSize), branches)
        else:
            counts, along = np.diff(level.arraySegments.values.astype(np.int64)), level.arrayIndices.values
        places = {x: np.repeat(y, counts) for x, y in places.items()} | {axis: along.astype(np.int64)}
        branches = len(along)
    for inner, axis in enumerate(() if layout.blockMap is None else layout.blockMap, rank):
        block = layout.dimMetadata[list(layout.traversalOrder).index(inner)].denseSize
        places[axis] = places[axis] * block + places[inner]
    dense = np.zeros(tensor.shape, _TYPES[tensor.type])
    dense[tuple(places[axis] for axis in range(rank))] = np.frombuffer(bytes(data), dense.dtype)
    return dense
