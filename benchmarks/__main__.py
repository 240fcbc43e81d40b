"""`python -m benchmarks [PART ...]` prints the tables of the docs. `exports` and `generation` run only if named."""

import os
import sys
from importlib import import_module

if __name__ == "__main__":
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="3", ORT_DISABLE_TELEMETRY="1")
    os.environ["TF2ONNX_FLOORDIV_TRIAL"] = "0"  # `exports` measures it apart
    for part in sys.argv[1:] or ["kernels", "models", "operations", "loops", "audio", "memory", "divisions", "files"]:
        import_module(f"benchmarks.{part}").main()
