import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

import cdft
from cdft.cli import main
from sim_data.fields import geometries

VALUES = np.random.default_rng(0).uniform(-1, 1, (6, 5, 4))


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def extxyz(rows=slice(None)):
    lines = [f"X {i} {j} {k} {VALUES[i, j, k]}" for i, j, k in np.ndindex(VALUES.shape)][rows]
    header = 'Properties=species:S:1:pos:R:3:V_ext:R:1 grid_spacing="0.5 0.5 0.5"'
    return "\n".join([str(len(lines)), header, *lines, ""])


def test_help_needs_no_heavy_import():
    code = "import sys, cdft.cli; sys.exit(bool({'torch', 'xarray', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("geometry", ["slit --side 1", "gyroid --side 8", "Colloids --side 12"])
def test_solve_writes_a_field_and_a_picture(geometry, tmp_path, capsys, device):
    assert main(["solve", *geometry.split(), "-o", "out", "--device", device]) == 0
    result = xr.open_zarr("out/density.zarr", chunks=None)
    assert result.density.mean() * np.prod(result.lengths) == pytest.approx(result.particles)
    assert f"{result.grand_potential:.6g}" in capsys.readouterr().out
    assert (tmp_path / "out/density.png").read_bytes().startswith(b"\x89PNG")


def test_results_are_replaced_only_on_request(tmp_path, capsys):
    command = ["solve", "slit", "--side", "0.25"]
    assert [main(command), main(command), main([*command, "--overwrite"])] == [0, 1, 0]
    (tmp_path / "slit-solve/notes.txt").touch()
    assert main([*command, "--overwrite"]) == 0 and (tmp_path / "slit-solve/notes.txt").exists()
    assert "notes.txt" not in capsys.readouterr().out


def test_every_kind_of_file_gives_its_potential(tmp_path):
    np.save("v.npy", VALUES)
    (tmp_path / "v.extxyz").write_text(extxyz())
    (tmp_path / "saved.XYZ").write_text(
        extxyz(slice(None, None, -1)) + "\n\n", "utf-8-sig", newline="\r\n"
    )
    for name, lengths in (("v.npy", (3, 2.5, 2)), ("v.extxyz", None), ("saved.XYZ", None)):
        grid, values = cdft.read_potential(name, lengths=lengths)
        assert grid == cdft.Grid((3, 2.5, 2), 0.5)
        np.testing.assert_array_equal(values, VALUES)
    (tmp_path / "v.json").write_text(geometries.gyroid(4).to_json(), "utf-16")
    assert cdft.read_potential("v.json") == (cdft.Grid((4, 4, 4)), geometries.gyroid(4))
    assert (
        main(
            [
                "solve",
                "v.npy",
                "--lengths",
                "3",
                "2.5",
                "2",
                "--temperature",
                "1.5",
                "--particles",
                "6",
            ]
        )
        == 0
    )


def test_mangled_files_give_a_potential_or_a_value_error(tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for name, text in (("v.extxyz", extxyz()), ("v.json", geometries.colloids().to_json())):
        for _ in range(150):
            start = rng.integers(200)
            filler = rng.choice(["", " ", "\n", "9", "-", '"', "nan", "x", ":"])
            (tmp_path / name).write_text(text[:start] + filler + text[start + rng.integers(4) :])
            try:
                cdft.read_potential(name)
            except ValueError:
                refused += 1
    assert 100 < refused < 300


@pytest.mark.parametrize(
    "command",
    [
        "isotherm slit --side 0.25 --chemical-potential -4 -2 3",
        "phases --temperature 0.7 0.9",
        "eos --temperature 0.9 1.5 --density 0.1 0.7 4",
        "interface --temperature 0.8",
        "structure --temperature 1.5 --density 0.6",
        "force --separation 5 5 1 --chemical-potential -6",
    ],
)
def test_the_other_commands_write_matching_tables(command, tmp_path):
    name = command.split()[0]
    assert main([*command.split(), "-o", "out"]) == 0
    stored = xr.open_zarr(f"out/{name}.zarr", chunks=None).to_dataframe()
    assert len((tmp_path / f"out/{name}.csv").read_text().splitlines()) == len(stored) + 1
    assert np.isfinite(stored.values).all()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solve cube", "no file, nor one of slit"),
        ("solve gyroid --width 3", "--width does not apply"),
        ("solve gyroid --temperature 0.1", "outside the model's range"),
        ("solve gyroid --spacing 1", "spacing"),
        ("solve gyroid --particles 1e5", "do not fit"),
        ("solve slit --width nan", "positive width"),
        ("solve slit --model nowhere", "shipped model"),
        ("solve holed.extxyz --particles 3", "needs --temperature"),
        ("solve holed.extxyz --temperature 1 --particles 3", "every voxel once"),
        ("eos --temperature 1 --density 0 1 2.5", "whole count"),
        ("train nowhere -o model", "no dataset"),
    ],
)
def test_bad_input_ends_in_one_line(command, message, tmp_path, capsys):
    (tmp_path / "holed.extxyz").write_text(extxyz(slice(1, None)))
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert [path.name for path in tmp_path.iterdir()] == ["holed.extxyz"]


def test_invert_undoes_solve(fluid):
    grid = cdft.Grid((3, 2.5, 2), 0.5)
    np.save("rho.npy", cdft.solve(fluid, grid, VALUES, 1.5, chemical_potential=-2).density)
    options = "--lengths 3 2.5 2 --temperature 1.5 --chemical-potential -2"
    assert main(["invert", "rho.npy", *options.split()]) == 0
    found = xr.open_zarr("rho-invert/potential.zarr", chunks=None).potential
    np.testing.assert_allclose(found, VALUES, atol=2e-3)


def test_a_solute_like_the_solvent_costs_the_excess_chemical_potential():
    """Percus's test particle: nothing in training asks for it."""
    assert main(["solvation", "solute", "--side", "7", "--temperature", "1.5"]) == 0
    result = xr.open_zarr("solute-solvation/solvation.zarr", chunks=None).squeeze().load()
    excess = -2 - 1.5 * np.log(result.bulk_density.item())
    assert result.solvation_free_energy.item() == pytest.approx(excess, abs=0.15)
