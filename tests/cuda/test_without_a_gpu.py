"""The simulator finds wrong values, and the compiler finds what the simulator cannot."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from agreement import CHECKS
from support import ROOT, run_python

needs_compiler = pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs [cuda-check]")


def run_script(name, stdin=None, **environment):
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name(name)],
        input=json.dumps(stdin),
        env=os.environ | {"PYTHONPATH": str(ROOT)} | environment,
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def simulated():
    return run_script("simulate.py", NUMBA_ENABLE_CUDASIM="1")


@pytest.fixture(scope="module")
def compiled(simulated):
    launches = simulated["launches"]
    outputs = run_script("compile_for_sm90.py", launches, NUMBA_DISABLE_JIT="0")
    return [(name, types, *out) for (_, name, _, types), out in zip(launches, outputs, strict=True)]


@pytest.mark.parametrize("name", CHECKS)
def test_the_simulator_agrees_with_the_cpu(simulated, name):
    result = simulated["results"][name]
    assert not isinstance(result, str), result
    assert result < 1


def test_no_kernel_is_left_out(simulated):
    written = set()
    for path in (ROOT / "knntools/kernels/cuda").glob("*.py"):
        source = path.read_text(encoding="utf-8")
        assert "cuda.jit" not in source or path.stem == "_launch"
        for node in ast.walk(ast.parse(source)):
            if any("kernel(" in ast.unparse(d) for d in getattr(node, "decorator_list", [])):
                written.add((f"knntools.kernels.cuda.{path.stem}", node.name))
    assert {(module, name) for module, name, *_ in simulated["launches"]} == written


@needs_compiler
def test_no_kernel_spills_registers(compiled):
    for name, _, _, report in compiled:
        spills = re.findall(r"(\d+) bytes spill", report)
        assert spills
        assert set(spills) == {"0"}, (name, report)


@needs_compiler
def test_float32_kernels_have_no_float64(compiled):
    single = [
        (name, ptx)
        for name, types, ptx, _ in compiled
        if not any(dtype == "float64" for dtype, *_ in types)
    ]
    assert len(single) > 10
    assert [name for name, ptx in single if ".f64" in ptx] == []


@needs_compiler
@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_our_launches_give_the_driver_what_numbas_do(simulated, tmp_path):
    source, library = Path(__file__).with_name("null_driver.c"), "libcuda.so.1"
    build = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{library}", "-o", tmp_path / library, source]
    subprocess.run(build, check=True)
    settings = {"LD_LIBRARY_PATH": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
    launches = run_script("launch_on_null_driver.py", simulated["launches"], **settings)
    assert len(launches) > 20
    for launch in launches:
        ours, numbas = launch["received"]
        assert all(any(record) for record in ours)
        assert ours == numbas, launch["name"]
    times = np.median([launch["microseconds"] for launch in launches], axis=0)
    print("Microseconds for a launch: ours {:.0f}, Numba's {:.0f}".format(*times))


@needs_compiler
def test_cupy_has_every_name_that_was_used(simulated):
    names = simulated["functions"] + [f"ndarray.{name}" for name in simulated["methods"]]
    run_python(f"import cupy, operator; operator.attrgetter(*{names})(cupy)")


def test_auto_never_picks_the_simulator():
    code = """
        from knntools import kernels
        kernels.find_spec = lambda name: True
        for device in "auto", "cuda":
            with kernels.using(device):
                print(kernels.active().__name__)
    """
    names = run_python(code, NUMBA_ENABLE_CUDASIM="1").split()
    assert names == ["knntools.kernels.cpu", "knntools.kernels.cuda"]


def test_a_full_card_gives_a_clear_error():
    code = """
        from contextlib import nullcontext
        from types import SimpleNamespace as Fake
        from knntools.kernels.cuda import _launch

        class Full(MemoryError): ...

        card = Fake(Device=nullcontext, Stream=Fake(null=nullcontext()))
        card.memory = Fake(OutOfMemoryError=Full)
        _launch.SIMULATED, _launch.xp = False, Fake(cuda=card)
        try:
            with _launch.session():
                raise Full("Wanted 9 bytes.")
        except MemoryError as error:
            print(error)
    """
    assert re.match("The GPU.*9 bytes.*device='cpu'", run_python(code, NUMBA_ENABLE_CUDASIM="1"))


def test_an_old_card_or_an_old_library_counts_as_no_gpu():
    code = """
        from types import SimpleNamespace as Fake
        from knntools.kernels import cuda

        cuda._launch.SIMULATED = False
        cases = [("14.1.0", 75, "0.30.4"), ("14.2.1", 120, "0.30.10"), ("14.1.0", 70, "0.30.4")]
        cases += [("14.0.1", 90, "0.30.4"), ("14.1.0", 90, "0.9.0")]
        for version, capability, ours in cases:
            cuda._launch._numba_cuda = Fake(__version__=ours)
            card = Fake(runtime=Fake(getDeviceCount=lambda: 1))
            card.Device = lambda number: Fake(compute_capability=str(capability))
            cuda._launch.xp = Fake(__version__=version, cuda=card)
            print(cuda.missing())
    """
    good, newer, card, cupy, compiler = run_python(code, NUMBA_ENABLE_CUDASIM="1").splitlines()
    assert (good, newer) == ("None", "None")
    assert "capability 7.0" in card
    assert "14.1 or later" in cupy
    assert "0.30.4 or later" in compiler


def test_the_gpu_benchmark_fails_aloud(tmp_path):
    # Every part of the benchmark starts a new interpreter, which runs this first.
    (tmp_path / "sitecustomize.py").write_text(
        "import agreement\nagreement.disagreement = lambda name, n: 1 / 0"
    )
    path = os.pathsep.join(map(str, [tmp_path, ROOT, ROOT / "tests/cuda"]))
    result = subprocess.run(
        [sys.executable, ROOT / "examples/benchmarks/gpu.py", "estimator_checks"],
        env=os.environ | {"PYTHONPATH": path, "NUMBA_ENABLE_CUDASIM": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "FAILED" in result.stdout
    assert re.search("Traceback.*ZeroDivisionError", result.stderr, re.DOTALL)
