import gc
import itertools
import os
import random
import sys
from collections import defaultdict

import pytest
from hypothesis import HealthCheck, settings

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads spin, in each of many child processes
os.environ.setdefault("TF2ONNX_FLOORDIV_TRIAL", "0")  # it would double the time of most tests
os.environ.pop("TF2ONNX_FLOORDIV", None)

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--every", type=int, default=1, help="of each test's cases, run only every nth")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    counters = defaultdict(itertools.count)
    items[:] = [item for item in items if next(counters[item.function]) % config.getoption("every") == 0]


def pytest_collection_finish():
    """Spares the garbage collector its walks through TensorFlow's modules."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def draw_alike_in_any_order(request):
    """What a test draws, Keras' weights included, must not depend on the tests that its worker ran before."""
    random.seed(0)
    if generator := getattr(request.module, "RANDOM", None):
        generator.bit_generator.state = type(generator.bit_generator)(0).state
    yield
    if tf := sys.modules.get("tensorflow"):
        tf.random.set_seed(None)
