"""The tools that users hand an export to. Each takes a file and its inputs, and returns the outputs."""

import contextlib
import logging
import tempfile

import numpy as np
import onnx


def _names(path):
    return [output.name for output in onnx.load(path).graph.output]


def _run(source, feeds):
    import onnxruntime

    onnxruntime.set_default_logger_severity(4)
    return onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"]).run(None, feeds)


def shape_inference(path, feeds):
    from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference

    return _run(SymbolicShapeInference.infer_shapes(onnx.load(path)).SerializeToString(), feeds)


def quantization(path, feeds):
    from onnxruntime.quantization import quant_pre_process, quantize_dynamic

    quant_pre_process(path, "prepared.onnx")
    quantize_dynamic("prepared.onnx", "quantized.onnx")
    return _run("quantized.onnx", feeds)


def opencv(path, feeds):
    import cv2

    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    network = cv2.dnn.readNetFromONNX(path)
    for name, array in feeds.items():
        network.setInput(array, name)
    return network.forward(_names(path))


def _tract(path, feeds, fix_shapes):
    import tract

    model = tract.onnx().load(path)
    arrays = [feeds[model.input_name(i)] for i in range(model.input_count())]
    for i, array in enumerate(arrays if fix_shapes else ()):
        element = "bool" if array.dtype == bool else f"{array.dtype.kind}{8 * array.itemsize}"
        model.set_input_fact(i, ",".join([*map(str, array.shape), element]))
    for i in range(model.output_count() if fix_shapes else 0):
        model.set_output_fact(i, None)
    return [result.to_numpy() for result in model.into_model().into_runnable().run(arrays)]


def tract(path, feeds):
    return _tract(path, feeds, fix_shapes=False)


def tract_with_fixed_shapes(path, feeds):
    return _tract(path, feeds, fix_shapes=True)


def openvino(path, feeds):
    import openvino

    options = {"INFERENCE_PRECISION_HINT": "f32"}  # some processors would compute in bfloat16
    return list(openvino.Core().compile_model(path, "CPU", options)(feeds).values())


TOOLS = {
    tool.__name__: tool for tool in (shape_inference, quantization, opencv, tract, tract_with_fixed_shapes, openvino)
}


def attempt(tool, path, feeds):
    """To be called in a child process, since some tools abort. Some also leave files in the working folder."""
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        try:
            return [np.array(result) for result in TOOLS[tool](str(path), feeds)]
        except Exception as error:
            raise RuntimeError(f"{type(error).__name__}: {str(error)[:300]}") from None
