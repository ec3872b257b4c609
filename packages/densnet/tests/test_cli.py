from pathlib import Path

import ase.io
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ase.build import molecule

import densnet
import spectra
from densnet.cli import main
from spectra.cli import main as spectra_main


def test_ir_finds_the_stretches_and_overwrites_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["ir", "ethanol", "--replicas", "3", "--steps", "600", "--warm-up", "100"]
    assert main(command) == 0
    assert (tmp_path / "ethanol-ir" / "spectrum.png").read_bytes().startswith(b"\x89PNG")
    ir = spectra.read_spectrum(tmp_path / "ethanol-ir" / "spectrum.csv")
    assert 2850 < ir.sel(wavenumber=slice(2000, 3400)).idxmax() < 3100
    assert 3600 < ir.sel(wavenumber=slice(3400, 4000)).idxmax() < 3800
    assert spectra_main(["vdos", "ethanol-ir/run.zarr", "-o", "vdos.csv"]) == 0
    states = spectra.read_spectrum("vdos.csv")
    assert states.integrate("wavenumber") == pytest.approx(24, rel=0.4)  # 3N - 3, from 3 replicas
    for name in ("spectrum.csv", "peaks.csv"):
        assert set(pd.read_csv(f"ethanol-ir/{name}").model) == {"ethanol"}
    capsys.readouterr()
    assert main(command) == 0
    first = capsys.readouterr().out
    assert first.startswith("Model: ethanol\n")
    assert main(command) == 0 and capsys.readouterr().out == first
    assert main([*command, "--seed", "1"]) == 1
    assert "holds other work" in capsys.readouterr().err


def test_a_smiles_string_starts_from_the_lowest_conformer(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["relax", "SCC"]) == 0 and "ethanethiol" in capsys.readouterr().out
    found, model = ase.io.read("C2H6S-relaxed.xyz"), densnet.load("ethanethiol")
    torsion = 2, 1, 0, 3  # C, C, S and its H
    assert abs(180 - found.get_dihedral(*torsion)) == pytest.approx(118, abs=8)  # gauche
    anti = found.copy()
    anti.set_dihedral(*torsion, 180)
    assert found.get_potential_energy() < densnet.relax(model, anti).get_potential_energy() - 0.01


def test_a_spectrum_is_always_that_of_the_run_beside_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    command = ["ir", "ethanol", "-o", "out", "--replicas=1", "--steps=60", "--timestep=1"]
    command, table = [*command, "--warm-up=0"], Path("out/spectrum.csv")
    assert main(command) == 0
    Path("out/run.zarr").rename("first.zarr")
    assert main([*command, "-T", "100"]) == 0 and "earlier run" in capsys.readouterr().out
    expected = spectra.infrared(xr.open_zarr("out/run.zarr", chunks=None).dipole, 100)
    np.testing.assert_allclose(spectra.read_spectrum(table), expected, rtol=1e-8)

    Path("out/run.zarr").rename("second.zarr")
    table.write_text("my own")
    assert main(command) == 1 and "was edited" in capsys.readouterr().err
    assert table.read_text() == "my own" and not Path("out/run.zarr").exists()


def test_every_record_is_treated_by_its_own_model(tmp_path, monkeypatch, capsys, ethanol):
    monkeypatch.chdir(tmp_path)
    minima = [densnet.load(name).example() for name in ("ethanol", "ethanethiol", "ethanol")]
    ase.io.write("three.xyz", minima)
    assert main(["relax", "three.xyz"]) == 0
    names = [line.split()[-1] for line in capsys.readouterr().out.splitlines()[1:4]]
    relaxed = ase.io.read("three-relaxed.xyz", ":")
    assert (
        names == [atoms.info["model"] for atoms in relaxed] == ["ethanol", "ethanethiol", "ethanol"]
    )
    assert main(["modes", "three.xyz", "--as-given"]) == 0
    tables = [pd.read_csv(f"three-modes/record-{n}/modes.csv") for n in range(3)]
    assert [table.model[0] for table in tables] == names
    assert main(["charges", "three.xyz", "--record", "-2"]) == 0
    assert "Model: ethanethiol" in capsys.readouterr().out
    assert main(["predict", "three.xyz", "--model", "ethanol"]) == 1
    assert main(["md", "three.xyz"]) == 1 and "record 1 of three.xyz" in capsys.readouterr().err

    ase.io.write("two.xyz", starts := [ethanol(0), ethanol(1)])
    assert main(["md", "two.xyz", "--replicas=1"]) == 1 and "2 records" in capsys.readouterr().err
    assert main(["md", "two.xyz", "--steps=1", "--warm-up=0"]) == 0
    first = xr.open_zarr("two-md/run.zarr", chunks=None).positions[:, 0]
    np.testing.assert_allclose(first, [atoms.positions for atoms in starts], atol=1e-6)


def test_isotopes_shift_the_modes_and_survive_every_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    atoms = densnet.load("ethanol").example()
    masses, oxygen = atoms.get_masses(), atoms.numbers.argmax()
    masses[atoms.get_distances(oxygen, range(9)).argsort()[1]] = 2.014102
    ase.Atoms(atoms.numbers, atoms.positions, masses=masses).write("od.xyz")
    assert main(["relax", "od.xyz"]) == main(["modes", "od-relaxed.xyz", "-o", "modes"]) == 0
    wavenumbers = spectra.read_sticks("modes/modes.csv")[0]
    assert wavenumbers.max() < 3100 and abs(wavenumbers - 2680).min() < 2
    assert main(["md", "modes/geometry.xyz", "--steps=1", "--warm-up=0", "-o", "md"]) == 0
    last = ase.io.read("md/trajectories/replica-000.traj")
    stores = [xr.open_zarr(path, chunks=None) for path in ("md/run.zarr", "modes/modes.zarr")]
    np.testing.assert_allclose([last.get_masses(), *(s.masses for s in stores)], [masses] * 3)
    assert {last.info["model"], *(store.attrs["model"] for store in stores)} == {"ethanol"}


def test_a_learned_model_works_by_its_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    densnet.load("ethanethiol").save("=mine/model")
    assert main(["predict", "=mine", "-o", "out.xyz"]) == 0
    assert capsys.readouterr().out.endswith(" ./=mine\n")
    assert abs(ase.io.read("out.xyz").get_forces()).max() < 2e-3
    Path("=mine").rename("ethanol")
    assert main(["predict", "ethanol"]) == 0
    assert "write ./ethanol for yours" in capsys.readouterr().err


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
        (["modes", "CC[O-]"], "has charge -1"),
        (["cube", "C[CH2]"], "is a radical"),
        (["charges", "CCBr"], "never saw the element Br"),
        (["predict", "C" * 600], "past the limit of 500 characters"),
        (["ir", "organics"], "a model of many molecules"),
        (["ir", "ethanol", "--model", "."], "not a model"),
        (["ir", "ethanol", "-T", "-5"], "temperature"),
        (["ir", "ethanol", "--timestep", "8"], "--timestep 8 fs cannot"),
        (["ir", "ethanol", "--steps", "50"], "use --steps 1000"),
        (["ir", "ethanol", "-T", "0"], "above 0 K"),
        (["md", "ethanol", "--warm-up", "-1"], "--warm-up must be finite and at least 0 fs"),
        (["md", "ethanol", "--frame-every", "0"], "--frame-every must be"),
        (["md", "ethanol", "--steps", "1000000000", "-o", "deep/L"], "past the limit of 8 GB"),
        (["md", "ethanol", "--timestep", "8"], "Use a timestep below 8 fs"),
        (["modes", "ethanol", "--record", "1"], "has no record 1"),
        (["cube", "ammonia.xyz", "--model", "ethanol"], "model ethanol never saw the element N"),
        (["train", "missing", "-o", "model"], "no dataset at missing"),
    ],
)
def test_errors_are_short_and_leave_nothing_behind(
    tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    molecule("NH3").write("ammonia.xyz")
    assert main(arguments) == 1
    error = capsys.readouterr().err.splitlines()[-1]
    assert message in error and len(error) < 240
    assert [path.name for path in tmp_path.iterdir()] == ["ammonia.xyz"]
