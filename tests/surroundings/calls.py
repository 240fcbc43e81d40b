"""For each row of the table, bare calls of its TensorFlow op. They are cut out of examples that use the op."""

import functools
import inspect
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
from version_2 import ROWS

from tf2onnx_floordiv._ops.table import OPERATIONS

f32, i32 = np.float32, np.int32
_DIVIDED = [i32([1, -7, 7, 1, -6]), i32([3, 4, -2, 2, 5])]
_DATA, _IDS = f32([[1, -1], [1, 1], [-1, 1]]), i32([0, 0, 2])


def _division(op):
    return op, lambda a, b: getattr(tf.raw_ops, op)(x=a, y=b), _DIVIDED


def _sparse(name, **count):
    op = f"SparseSegment{name.title().replace('_', '')}{'WithNumSegments' * bool(count)}"
    return op, lambda *x: getattr(tf.sparse, f"segment_{name}")(*x, **count), [_DATA, i32([2, 0, 1]), _IDS]


# The op, a function that uses it, and its inputs. A row of version 2 needs only its entry in tests/version_2.py.
EXAMPLES = [
    *(row[:3] for row in ROWS.values()),
    *map(_division, ["FloorDiv", "FloorMod", "TruncateDiv", "Div", "TruncateMod", "Mod"]),
    ("RaggedRange", lambda *x: tf.ragged.range(*x).flat_values, [i32([5, 0, 1]), i32([4, 3, 8]), i32([2, 2, 3])]),
    ("UnravelIndex", tf.unravel_index, [i32([5, 11, 0]), i32([3, 4])]),
    ("LessEqual", tf.less_equal, _DIVIDED),
    ("GreaterEqual", tf.greater_equal, _DIVIDED),
    ("Select", tf.compat.v1.where, [np.array([True, False, True]), np.eye(3, dtype=f32) + 2, np.eye(3, dtype=f32)]),
    ("ScatterNd", lambda i, x: tf.scatter_nd(i, x, [4, 2]), [_IDS[:, None], _DATA]),
    *(
        (
            f"TensorScatter{name.title()}",
            getattr(tf, f"tensor_scatter_nd_{name}"),
            [np.eye(4, 2, dtype=f32), _IDS[:, None], _DATA],
        )
        for name in ("add", "sub", "max", "min")
    ),
    *((f"Segment{n.title()}", getattr(tf.math, f"segment_{n}"), [_DATA, _IDS]) for n in ("sum", "prod", "max", "min")),
    *(
        (
            f"UnsortedSegment{name.title()}",
            functools.partial(getattr(tf.math, f"unsorted_segment_{name}"), num_segments=4),
            [np.stack([_DATA, -_DATA]), np.stack([_IDS, _IDS - 1])],
        )
        for name in ("sum", "prod", "max", "min")
    ),
    *(_sparse(name, **count) for name in ("sum", "mean", "sqrt_n") for count in ({}, {"num_segments": 5})),
]
# Each row once for each of its ops.
CLAIMS = {f"{row.name}-{op}" if row.name != op else op: (row, op) for row in OPERATIONS for op in row.tf_ops}


@dataclass(frozen=True)
class Call:
    op: str
    operands: dict  # arrays, by the name of the op's input
    attributes: dict
    literals: frozenset  # the operands that are constants in the example
    typed: frozenset  # those that share the type which decides the row
    idiom: object = None  # the function to call, where the row stands for several of TensorFlow's ops

    def __call__(self, *operands):
        if self.idiom:
            return [self.idiom(*operands)]
        results = getattr(tf.raw_ops, self.op)(**dict(zip(self.operands, operands)), **self.attributes)
        return list(results) if isinstance(results, (tuple, list)) else [results]

    def changed(self, change):
        """`change` takes an operand's name and array, and gives its new array."""
        return replace(self, operands={name: np.asarray(change(name, x)) for name, x in self.operands.items()})

    def in_type(self, dtype):
        def convert(array):
            return array.astype(str).astype(object) if dtype.kind == "O" else array.astype(dtype)

        with np.errstate(all="ignore"):
            return self.changed(lambda name, array: convert(array) if name in self.typed else array)


@functools.cache
def calls_of(row, op):
    return [_cut_out(op, function, inputs, row.typed_by) for name, function, inputs in EXAMPLES if name == op]


def _cut_out(op_type, function, inputs, typed_by):
    if not hasattr(tf.raw_ops, op_type):
        return Call(op_type, {"x": inputs[0]}, {}, frozenset(), frozenset("x"), function)
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        fed = {tf.compat.v1.placeholder(x.dtype, [None] * x.ndim): x for x in inputs}
        function(*fed)
        op = next(op for op in graph.get_operations() if op.type == op_type)
        arrays = session.run(list(op.inputs), fed)
    formals = op.op_def.input_arg
    parameters = list(inspect.signature(getattr(tf.raw_ops, op_type)).parameters)  # the inputs come first
    type_attr = formals[typed_by].type_attr
    return Call(
        op_type,
        dict(zip(parameters, map(np.asarray, arrays))),
        {a.name: op.get_attr(a.name) for a in op.op_def.attr if a.name in parameters and a.name in op.node_def.attr},
        frozenset(name for name, tensor in zip(parameters, op.inputs) if tensor.op.type == "Const"),
        frozenset(name for name, formal in zip(parameters, formals) if type_attr and formal.type_attr == type_attr),
    )
