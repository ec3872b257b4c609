import ase.io
import numpy as np
import pytest
from ase.build import molecule

import densnet
import spectra
from densnet.cli import main


def test_ir_finds_the_stretches_and_overwrites_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["ir", "ethanol", "--replicas", "3", "--steps", "600", "--warm-up", "100"]
    assert main(command) == 0
    assert (tmp_path / "ethanol-ir" / "spectrum.png").read_bytes().startswith(b"\x89PNG")
    ir = spectra.read_spectrum(tmp_path / "ethanol-ir" / "spectrum.csv")
    assert 2850 < ir.sel(wavenumber=slice(2000, 3400)).idxmax() < 3100
    assert 3600 < ir.sel(wavenumber=slice(3400, 4000)).idxmax() < 3800
    first = capsys.readouterr().out
    assert main(command) == 0 and capsys.readouterr().out == first
    assert main([*command, "--seed", "1"]) == 1
    assert "holds other work" in capsys.readouterr().err


def test_md_leaves_a_trajectory(tmp_path):
    assert main(["md", "ethanol", "--steps=40", "--warm-up=0", "-o", str(tmp_path)]) == 0
    assert len(ase.io.read(tmp_path / "trajectories" / "replica-000.traj", ":")) == 3


def test_predict_writes_what_the_library_gives(tmp_path, ethanol):
    ase.io.write(tmp_path / "in.xyz", [ethanol(0), ethanol(1)])
    assert main(["predict", str(tmp_path / "in.xyz"), "-o", str(tmp_path / "out.xyz")]) == 0
    expected = densnet.load("ethanol").predict(ethanol(1)).forces
    np.testing.assert_allclose(ase.io.read(tmp_path / "out.xyz").get_forces(), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["ir", "benzene"], "neither a file nor a shipped molecule"),
        (["ir", "ammonia.xyz"], "never saw the element N"),
        (["ir", "ethanol", "--model", "."], "not a model"),
        (["ir", "ethanol", "-T", "-5"], "temperature"),
        (["ir", "ethanol", "--timestep", "8"], "timestep"),
        (["train", "missing", "-o", "model"], "no dataset at missing"),
    ],
)
def test_errors_take_one_line(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    molecule("NH3").write("ammonia.xyz")
    assert main(arguments) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
