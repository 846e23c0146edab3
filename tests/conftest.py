import os

import pytest

os.environ["MPLBACKEND"] = "agg"
# The jobs here are small, and threads would only wait for each other. Tests of threads set n_jobs.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Scripts, which the tests run in processes of their own.
collect_ignore = ["cuda/simulate.py", "cuda/compile_for_sm90.py", "cuda/launch_on_null_driver.py"]


def pytest_collection_modifyitems(config, items):
    if os.environ.get("NUMBA_DISABLE_JIT", "0") == "0":
        return
    for item in items:
        # NumPy warns of the overflows that compiled code takes as they come.
        item.add_marker(pytest.mark.filterwarnings("ignore::RuntimeWarning"))
        slow = item.get_closest_marker("jit") or item.nodeid.startswith("knntools/models")
        if slow and item.nodeid not in config.args:
            item.add_marker(pytest.mark.skip(reason="too slow without the JIT"))
