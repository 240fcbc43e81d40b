"""For each row of the table, bare calls of its TensorFlow op. They are cut out of examples that use the op."""

import functools
import inspect
from dataclasses import dataclass, replace

import numpy as np
import tensorflow as tf
from cases import EXAMPLES
from tensorflow.compiler.tf2xla.ops import gen_xla_ops

from tf2onnx_floordiv._ops import OPERATIONS, lite

# Each row once for each of its ops.
CLAIMS = {f"{row.name}-{op}" if row.name != op else op: (row, op) for row in OPERATIONS for op in row.tf_ops}
CLAIMS = {name: claim for name, claim in CLAIMS.items() if claim[0].recipe not in vars(lite).values()}  # TFLite's
_RAW_OPS = vars(gen_xla_ops) | vars(tf.raw_ops)
_OF_LISTS = ("AddN", "DynamicStitch", "ParallelDynamicStitch")


@dataclass(frozen=True)
class Call:
    op: str
    operands: dict  # arrays, by the name of the op's input
    attributes: dict
    literals: frozenset  # the operands that are constants in the example
    typed: frozenset  # those that share the type which decides the row
    idiom: object = None  # the function to call, where the row stands for several ops, or its op takes lists

    def __call__(self, *operands):
        if self.idiom:
            return [self.idiom(*operands)]
        results = _RAW_OPS[self.op](**dict(zip(self.operands, operands)), **self.attributes)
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
    if op_type not in _RAW_OPS or op_type in _OF_LISTS:
        return Call(op_type, {"x": inputs[0]}, {}, frozenset(), frozenset("x"), function)
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        fed = {tf.compat.v1.placeholder(x.dtype, [None] * x.ndim): x for x in inputs}
        function(*fed)
        op = next(op for op in graph.get_operations() if op.type == op_type)
        arrays = session.run(list(op.inputs), fed)
    formals = op.op_def.input_arg
    parameters = list(inspect.signature(_RAW_OPS[op_type]).parameters)  # the inputs come first
    type_attr = formals[typed_by].type_attr
    return Call(
        op_type,
        dict(zip(parameters, map(np.asarray, arrays))),
        {a.name: op.get_attr(a.name) for a in op.op_def.attr if a.name in parameters and a.name in op.node_def.attr},
        frozenset(name for name, tensor in zip(parameters, op.inputs) if tensor.op.type == "Const"),
        frozenset(name for name, formal in zip(parameters, formals) if type_attr and formal.type_attr == type_attr),
    )
