"""Damage in the cache of compiled code. A stand-in for the compiler keeps these tests quick."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

torch = pytest.importorskip("torch")
from sim_data.compute import compiling  # noqa: E402

LIBRARY = bytes(range(256)) * 16
DAMAGE = {
    "half a library": lambda build: (build / "model" / "code.so").write_bytes(LIBRARY[:2048]),
    "a flipped byte": lambda build: (build / "model" / "code.so").write_bytes(LIBRARY[:-1] + b"0"),
    "no library": lambda build: (build / "model" / "code.so").unlink(),
    "no checksums": lambda build: (build / "checksums.json").unlink(),
    "half the checksums": lambda build: (build / "checksums.json").write_text('{"model'),
}


def double(x):
    return (2 * x,)


REQUEST = double, [torch.ones(3)], [[0]]


@pytest.fixture
def compiled(monkeypatch):
    """The paths that the compiler was asked for."""
    paths = []

    def compile_(self, path, *_):
        paths.append(path)
        time.sleep(0.05)
        (path / "model").mkdir(parents=True)
        (path / "model" / "code.so").write_bytes(LIBRARY)

    def load(path):
        assert (path / "model" / "code.so").read_bytes() == LIBRARY
        return double

    monkeypatch.setattr(compiling, "_OLDEST_TORCH", "2.0")
    monkeypatch.setattr(compiling.Cache, "_compile", compile_)
    monkeypatch.setattr(compiling, "load_build", load)
    return paths


def test_jobs_that_need_one_build_at_once_all_get_it(compiled, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        caches = [compiling.Cache("toy", []) for _ in range(3)]
        builds = list(pool.map(lambda cache: cache.build(tmp_path / "build", *REQUEST), caches))
    assert builds == [double] * 3 and len(compiled) == 1


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_build_is_never_loaded_and_is_made_again(damage, compiled, tmp_path):
    build = tmp_path / "build"
    compiling.Cache("toy", []).build(build, *REQUEST)
    assert compiling.Cache("toy", []).find(build) is double

    DAMAGE[damage](build)
    waiting = compiling.Cache("toy", [])
    assert waiting.find(build) is None
    compiling.Cache("toy", []).build(build, *REQUEST)
    assert waiting.find(build) is double
