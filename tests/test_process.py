"""What can be seen only from a new process: imports, signals, forks and Numba's settings."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from support import ROOT, needs_posix, python_command, run_python


def test_import_loads_nothing_heavy():
    loaded = run_python("""
        import sys, knntools
        for name in knntools.__all__:
            getattr(knntools, name)
        print(*sys.modules)
    """)
    assert not {"numba", "scipy", "matplotlib", "sklearn", "pandas"} & set(loaded.split())
    assert not {"chardet", "narwhals", "threadpoolctl", "tqdm"} & set(loaded.split())


@pytest.mark.jit
def test_fitting_needs_no_optional_package():
    printed = run_python("""
        import sys
        sys.modules.update(dict.fromkeys(["sklearn", "pandas", "polars", "pyarrow"]))
        from support import *
        X, y = blobs()
        print({len(output(brief(cls).fit(X, y), X)) for cls in ESTIMATORS})
    """)
    assert printed == "{90}"


def test_the_mathematics_holds_with_the_jit_off():
    tests = [
        "tests/losses/test_losses.py::test_hinge_matches_a_loop_over_triples",
        "tests/test_rbm.py::test_updates_match_plain_contrastive_divergence",
        "tests/models/test_knn.py::test_the_energy_matches_a_loop_over_triples",
        "tests/test_subsets.py::test_partition_and_marginals_match_enumeration",
        "tests/losses/test_knca_loss.py::test_the_value_matches_enumeration",
        "tests/losses/test_ktsne_loss.py::test_the_tree_is_within_two_percent_of_the_exact_repulsion"
        "[5-3-a grid]",
    ]
    options = ["-q", "-p", "no:cacheprovider"]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options, *tests],
        cwd=ROOT,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stdout
    assert "skipped" not in result.stdout


@needs_posix
@pytest.mark.jit
def test_a_forked_child_can_use_the_threads():
    printed = run_python("""
        import os, signal
        from support import *
        X, y = blobs(3000)
        def predict():
            return output(KNNClassifier(decision="energy", n_jobs=2).fit(X, y), X)
        expected = predict()
        if os.fork() == 0:
            signal.alarm(100)
            os._exit(0 if (predict() == expected).all() else 1)
        print(os.wait()[1])
    """)
    assert printed == "0"


@needs_posix
@pytest.mark.parametrize("moment", ["numba.core.types", "knntools.kernels.cpu._units", "training"])
@pytest.mark.jit
def test_ctrl_c_leaves_the_estimator_as_it_was_and_the_next_fit_works(moment):
    code = f"""
        import signal, sys
        from support import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        waiting = [{moment!r}]

        def reach(moment):
            if moment in waiting:
                waiting.clear()
                print("ready", flush=True)
                sys.stdin.readline()

        sys.addaudithook(lambda event, arguments: event == "import" and reach(arguments[0]))
        X, y = hidden_classes()
        model = quick(DNetKNN, callback=lambda step: reach("training"))
        before = dict(vars(model))
        try:
            model.fit(X, y)
        except KeyboardInterrupt:
            print("unchanged", vars(model) == before, flush=True)
        assert_learned(model.fit(X, y), (X, y), hidden_classes(seed=1))
        print("learned")
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(**python_command(code), **pipes) as child:
        assert child.stdout.readline() == "ready\n"
        child.send_signal(signal.SIGINT)
        assert child.stdout.readline() == "unchanged True\n"
        assert child.communicate("\n", timeout=200)[0] == "learned\n"


@needs_posix
def test_an_install_with_nowhere_to_cache(tmp_path):
    # A file in the place of each folder stops even root from writing there.
    package = tmp_path / "knntools"
    shutil.copytree(ROOT / "knntools", package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        (module.parent / "__pycache__").touch()
    nowhere = str(package / "__pycache__")
    code = """
        import knntools
        print(knntools.__file__, knntools.network.Network([1, 1, 1]).forward([[1.0]]).shape)
    """
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], nowhere)
    assert run_python(code, cwd=tmp_path, **folders) == f"{package / '__init__.py'} (1, 1)"
    assert not list(tmp_path.rglob("*.nbi"))


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    code = """
        import sys, knntools, numpy
        sys.stderr = sys.stdout
        knntools.network.Network([1, 1, 1]).forward([[1.0]])
        knntools.losses.cross_entropy(numpy.ones((1, 1), "f4"), [[0]])
    """
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
    cold, warm = (run_python(code, **environment) for _ in range(2))
    assert (cold.count("compiling"), warm) == (1, "")


@pytest.mark.skipif((os.cpu_count() or 1) < 2, reason="needs two BLAS threads")
def test_blas_gets_its_threads_back_whichever_thread_leaves_last():
    code = """
        import threading, numpy, threadpoolctl
        from knntools.kernels import serial_blas

        def show():
            print(threadpoolctl.threadpool_info()[0]["num_threads"])

        def stay():
            with serial_blas():
                turns.wait(), turns.wait()

        for _ in range(2):
            turns, other = threading.Barrier(2), threading.Thread(target=stay)
            with serial_blas():
                other.start(), turns.wait()
            show(), turns.wait(), other.join(), show()
    """
    assert run_python(code, OPENBLAS_NUM_THREADS="2", OMP_NUM_THREADS="2").split() == list("1212")
