"""ONNX Runtime in a child process, since a wrong export can kill the process that runs it."""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache


@cache
def _pool():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def run_here(model, trials, optimize, threads):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = threads
    if not optimize:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    try:
        session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        names = [spec.name for spec in session.get_inputs()]
        return [session.run(None, feeds if isinstance(feeds, dict) else dict(zip(names, feeds))) for feeds in trials]
    except Exception as error:
        raise RuntimeError(str(error)) from None  # the runtime's own errors do not cross processes


def first_runs(model, feeds, count):
    """The first output of each of many sessions, which are seeded as if each had a process of its own."""
    import onnxruntime

    results = []
    for seed in random.Random(0).sample(range(2**31), count):
        onnxruntime.set_seed(seed)
        results.append(onnxruntime.InferenceSession(model).run(None, feeds)[0])
    return results


def in_child(function, *arguments):
    """Raises RuntimeError if the child dies."""
    try:
        return _pool().submit(function, *arguments).result()
    except BrokenProcessPool:
        _pool.cache_clear()
        raise


def run(model, feeds, optimize=True, threads=0):
    """Raises RuntimeError if the runtime fails or dies. 0 threads is the runtime's default."""
    return run_each(model, [feeds], optimize, threads)[0]


def run_each(model, trials, optimize=True, threads=0):
    source = model.SerializeToString() if hasattr(model, "graph") else str(model)
    return in_child(run_here, source, trials, optimize, threads)
