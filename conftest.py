"""Fixtures that every package's tests share."""

import os
from pathlib import Path

import numpy as np
import pytest

if "PYTEST_XDIST_WORKER" in os.environ:  # the workers already fill the cores
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(scope="session", autouse=True)
def no_compiling(tmp_path_factory):
    """Results then do not depend on what is in the user's cache, or on the order of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        for package in ("DENSNET", "CDFT"):
            patch.setenv(f"{package}_COMPILE", "0")
            patch.setenv(f"{package}_CACHE", str(tmp_path_factory.mktemp("compiled")))
        yield


@pytest.fixture(scope="session", params=["cpu", "cuda"])
def device(request):
    """Run a test on the CPU, and again on CUDA where there is one."""
    if request.param == "cuda" and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("no CUDA device")
    return request.param


@pytest.fixture(scope="session")
def all_datasets():
    """The committed training data, which a sparse checkout may leave out."""
    folder = Path(__file__).parent / "packages" / "sim-data" / "datasets"
    if not folder.is_dir():
        pytest.skip("no datasets in this checkout")
    return folder


@pytest.fixture(scope="session")
def reference_data():
    """Other people's results, which lie beside the checkout and are no part of it."""
    folder = Path(__file__).parents[1] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("no outside reference data")
    return folder


@pytest.fixture(scope="session")
def damaged():
    """Seeded copies of a text, each cut short or with a few characters lost, added or changed."""

    def copies(text, count):
        rng = np.random.default_rng(0)
        pieces = [*'\n\t ,;.-+#"=$?@[](){}eE09Ss%|', "", "nan", "1e999", "\n\n", "##END=\n"]
        for i in range(count):
            copy = text[: rng.integers(len(text))] if i % 4 == 0 else text
            for _ in range(i % 4):
                at = rng.integers(len(copy))
                copy = copy[:at] + rng.choice(pieces) + copy[at + rng.choice([0, 1, 1, 12]) :]
            yield copy

    return copies
