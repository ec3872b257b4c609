"""Damage in the cache of compiled code. A stand-in for the compiler keeps these tests quick."""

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


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_build_is_never_loaded_and_is_made_again(damage, tmp_path, monkeypatch):
    def double(x):
        return (2 * x,)

    def compile_(self, path, *_):
        (path / "model").mkdir(parents=True)
        (path / "model" / "code.so").write_bytes(LIBRARY)

    def load(path):
        assert (path / "model" / "code.so").read_bytes() == LIBRARY
        return double

    monkeypatch.setattr(compiling, "_OLDEST_TORCH", "2.0")
    monkeypatch.setattr(compiling.Cache, "_compile", compile_)
    monkeypatch.setattr(compiling, "load_build", load)
    build, request = tmp_path / "build", (double, [torch.ones(3)], [[0]])
    compiling.Cache("toy", []).build(build, *request)
    assert compiling.Cache("toy", []).find(build) is double

    DAMAGE[damage](build)
    waiting = compiling.Cache("toy", [])
    assert waiting.find(build) is None
    compiling.Cache("toy", []).build(build, *request)
    assert waiting.find(build) is double
