"""Plants a fault in one of tf2onnx's own handlers, as a release of tf2onnx might have one."""

import contextlib
from pathlib import Path

import numpy as np
import onnx
import tf2onnx.tfonnx  # noqa: F401  # it registers the handlers
from tf2onnx import constants, utils
from tf2onnx.handler import tf_op


def _after(ctx, name, op_type, *operands, **attributes):
    inputs = [ctx.make_const(utils.make_name("planted"), np.asarray(x)).output[0] for x in operands]
    readers = ctx.find_output_consumers(name)
    node = ctx.make_node(
        op_type, [name, *inputs], attributes, shapes=[ctx.get_shape(name)], dtypes=[ctx.get_dtype(name)]
    )
    ctx.replace_all_inputs(name, node.output[0], ops=readers)


def _number(ctx, name, value):
    return np.array(value, utils.map_onnx_to_numpy_type(ctx.get_dtype(name)))


def _reorder(ctx, name, axis, start, end, step):
    _after(ctx, name, "Slice", *(np.int64([x]) for x in (start, end, axis, step)))


# Each is given the name of the op's result and of its first operand, before the handler runs.
FAULTS = {
    "dropped": lambda ctx, y, x: ctx.replace_all_inputs(y, x),
    "another op": lambda ctx, y, x: _after(ctx, y, "Sigmoid"),
    "an offset": lambda ctx, y, x: _after(ctx, y, "Add", _number(ctx, y, 1)),
    "a factor": lambda ctx, y, x: _after(ctx, y, "Mul", _number(ctx, y, 2)),
    "a sign": lambda ctx, y, x: _after(ctx, y, "Neg"),
    "a little more": lambda ctx, y, x: _after(ctx, y, "Mul", _number(ctx, y, 1.003)),
    "reversed": lambda ctx, y, x: _reorder(ctx, y, -1, -1, -(2**40), -1),
    "a lost row": lambda ctx, y, x: _reorder(ctx, y, 0, 1, 2**40, 1),
    "one size only": lambda ctx, y, x: _after(ctx, y, "Reshape", np.int64([2, *ctx.get_shape(y)[1:]])),
    "no such mode": lambda ctx, y, x: _after(ctx, y, "Pad", np.int64([0] * 2 * ctx.get_rank(y)), mode="no such"),
}


@contextlib.contextmanager
def planted(op, fault):
    """Yields a list that gets the name of each node that the fault has met."""
    versions, met = [table for table in tf_op.get_opsets()[constants.ONNX_DOMAIN] if op in table], []
    originals = [table[op] for table in versions]

    def with_fault(handler):
        def faulty(ctx, node, **kwargs):
            met.append(node.name)
            FAULTS[fault](ctx, node.output[0], node.input[0])
            handler(ctx, node, **kwargs)

        faulty.__module__ = handler.__module__
        return faulty

    for table, (handler, options) in zip(versions, originals):
        table[op] = with_fault(handler), options
    try:
        yield met
    finally:
        for table, original in zip(versions, originals):
            table[op] = original


def verdict_of(model):
    model = onnx.load(str(model)) if isinstance(model, Path) else model
    return {entry.key: entry.value for entry in model.metadata_props}.get("tf2onnx_floordiv.trial")
