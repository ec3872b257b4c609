"""Fixtures that every package's tests share."""

import os
from pathlib import Path

import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    """Run a test on the CPU, and again on CUDA where there is one."""
    if request.param == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


@pytest.fixture(scope="session")
def reference_data():
    """Other people's results, which lie beside the checkout and are no part of it."""
    folder = Path(__file__).parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no outside reference data")
    return folder
