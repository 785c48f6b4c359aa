import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from joblib.externals.loky.backend import context
from threadpoolctl import threadpool_info, threadpool_limits

from texcore.kernels.threads import serial_blas, side_by_side, spread, thread_count

KERNEL = """
from package.relay import STEP
from texcore.kernels.compiling import kernel

@kernel("int64(int64)")
def advance(number):
    return number + STEP
"""


def blas_threads(*_):
    return {library["num_threads"] for library in threadpool_info() if library.get("threading_layer") == "pthreads"}


def test_blas_is_serial_within_a_call_and_as_it_was_afterwards():
    with threadpool_limits(3, "blas"):
        assert spread(blas_threads, range(2)) == [{1}, {1}]
        with pytest.raises(ZeroDivisionError):
            spread(lambda number: 1 / number, range(2))
        assert blas_threads() == {3}


def test_blas_stays_serial_until_the_last_of_overlapping_calls_ends():
    entered, first_left = threading.Event(), threading.Event()

    @serial_blas
    def second():
        entered.set()
        first_left.wait()
        return blas_threads()

    with threadpool_limits(3, "blas"), ThreadPoolExecutor(1) as pool:
        with serial_blas:
            seen = pool.submit(second)
            entered.wait()
        first_left.set()
        assert (seen.result(), blas_threads()) == ({1}, {3})


def test_works_side_by_side_do_not_wait_for_a_busy_pool():
    released = threading.Event()
    with ThreadPoolExecutor(1) as other:
        other.submit(spread, lambda _: released.wait(), range(4 * thread_count()))
        found = side_by_side(lambda: "a", lambda: "b", lambda: "c")
        released.set()
    assert found == ["a", "b", "c"]


def test_the_thread_count_heeds_a_cpu_quota(monkeypatch):
    monkeypatch.delenv("TEXCORE_THREADS", raising=False)
    monkeypatch.setattr(context, "_cpu_count_cgroup", lambda cores: 1)
    assert thread_count.__wrapped__() == 1


@pytest.mark.slow
def test_a_cached_kernel_does_not_outlive_a_change_to_a_file_that_it_imports(tmp_path):
    package = tmp_path / "package"
    package.mkdir()
    (package / "kernel.py").write_text(KERNEL)
    (package / "relay.py").write_text("from package import steps\nSTEP = steps.STEP")
    command = [sys.executable, "-Bc", "from package.kernel import advance; print(advance(0))"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for step in (1, 2):
        (package / "steps.py").write_text(f"STEP = {step}")
        assert int(subprocess.check_output(command, cwd=tmp_path, env=environment)) == step
        assert list(tmp_path.glob("cache/*/*.nbi"))
