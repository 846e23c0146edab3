"""Run every check under NUMBA_ENABLE_CUDASIM=1. Prints, as JSON, the results and every launch."""

import json
import sys
import threading
import traceback

import numpy as np
from numba.cuda.simulator.kernel import BlockManager, BlockThread
from numba.cuda.simulator.kernelapi import FakeCUDAShared

from knntools.kernels import cuda
from knntools.kernels.cuda import _launch

import strict_cupy
from agreement import CHECKS, disagreement

ROWS = 23  # more than two of the simulator's grids, and a multiple of nothing
launches, factory_arguments = set(), {}


def describe(argument):
    if isinstance(argument, np.ndarray):
        flags = argument.flags
        layout = "C" if flags.c_contiguous else "F" if flags.f_contiguous else "A"
        return argument.dtype.name, argument.ndim, layout
    return np.dtype(type(argument)).name, None, None


def recording_run(kernel, grid, block, arguments, run=_launch._simulate):
    assert not any(isinstance(argument, np.ndarray) for argument in arguments), "a host array"
    arguments = [a.values if isinstance(a, strict_cupy.ndarray) else a for a in arguments]
    where = kernel.fn.__module__, kernel.fn.__name__, factory_arguments.get(kernel)
    launches.add((*where, tuple(map(describe, arguments))))
    run(kernel, grid, block, arguments)


def recording_factory(factory):
    def make(argument):
        factory_arguments[factory(argument)] = int(argument)
        return factory(argument)

    return make


def shared_array(self, shape, dtype):
    """The simulator's own looks and then allocates, so two threads can get different arrays."""
    caller = sys._getframe(1)
    fresh = np.full(shape, np.nan, dtype)  # which also shows up any read before a write
    return self._allocations.setdefault((caller.f_code, caller.f_lineno), fresh)


def run_block(self, block, *arguments):
    """The simulator's own polls its threads without a pause, which takes most of its time."""
    places = list(np.ndindex(*self._block_dim))
    barrier, errors = threading.Barrier(len(places), timeout=60), []

    def work():
        try:
            self._f(*arguments)
        except Exception as error:
            errors.append(error)
            barrier.abort()

    threads = [BlockThread(work, self, block, place, False) for place in places]
    for thread in threads:
        thread.syncthreads = barrier.wait
        thread.start()
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]


def outcome(name):
    try:
        return disagreement(name, ROWS)
    except Exception:
        return traceback.format_exc()


for module in [m for name, m in sys.modules.items() if name.startswith(cuda.__name__)]:
    module.xp = strict_cupy.xp
    for name, value in vars(module).items():
        if hasattr(type(value), "cache_info"):
            setattr(module, name, recording_factory(value))
_launch._simulate = recording_run

FakeCUDAShared.array = shared_array
BlockManager.run = run_block
results = {name: outcome(name) for name in sys.argv[1:] or CHECKS}
used = {kind: sorted(names) for kind, names in strict_cupy.USED.items()}
print(json.dumps({"results": results, "launches": list(launches), **used}))
