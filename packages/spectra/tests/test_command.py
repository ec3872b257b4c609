import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import spectra
from spectra.cli import main


@pytest.fixture
def folder(tmp_path, monkeypatch, oscillator):
    monkeypatch.chdir(tmp_path)
    np.savetxt("mu.txt", oscillator(1500) + oscillator(3000))
    return tmp_path


def table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1, ndmin=2)


def run(line):
    return main(line.split())


def test_from_dipoles_to_a_comparison(folder, capsys):
    assert run("ir mu.txt mu.txt --interval 0.5 --unit eA -o ir.jdx --plot ir.png") == 0
    assert "2 replica(s)" in capsys.readouterr().out
    assert (folder / "ir.png").read_bytes().startswith(b"\x89PNG")
    assert run("peaks ir.jdx -o peaks.csv") == 0
    assert_allclose(table("peaks.csv")[:, [0, 6]], [[1500, 42.256], [3000, 42.256]], rtol=0.005)
    (folder / "modes.txt").write_text("1490 40\n3020 45\n")
    assert run("broaden modes.txt -o $a_$.csv") == 0
    assert run("compare ir.jdx $a_$.csv -o matches.csv --plot both.svg") == 0
    assert "mean absolute error of positions: 15.0" in capsys.readouterr().out
    assert "$a_$" in (folder / "both.svg").read_text()
    assert run("convert ir.jdx -o ir.csv") == 0
    assert_allclose(table("ir.csv")[:, 1], spectra.read_spectrum("ir.jdx"))


def test_autocorrelation(folder):
    assert run("acf mu.txt --interval 0.5 --unit eA --normalise -o acf.csv --plot acf.pdf") == 0
    assert_allclose(table("acf.csv")[0], [0, 1])


def test_density_of_states(folder):
    velocities = np.random.default_rng(0).normal(size=(1, 8000, 2, 3)) * (8.3144626e-7 * 100) ** 0.5
    variables = {
        "velocities": (("replica", "frame", "atom", "xyz"), velocities),
        "masses": ("atom", [4.0, 4.0]),
    }
    store = xr.Dataset(variables, {"frame": 4 * np.arange(8000)}, {"temperature": 400})
    store.to_zarr("run.zarr", consolidated=False)
    np.save("v.npy", 1000 * velocities)
    options = "--interval 4 --unit A/ps --masses 4 4 --temperature 400"
    assert run("vdos run.zarr --resolution 400 -o a.csv") == 0
    assert run(f"vdos v.npy {options} --resolution 400 -o b.csv") == 0
    assert table("a.csv")[:, 1].sum() == pytest.approx(6, rel=0.03)
    assert_allclose(table("a.csv"), table("b.csv"))


def test_nothing_is_replaced_unasked(folder, capsys):
    (folder / "ir.csv").write_text("mine")
    assert run("ir mu.txt --interval 0.5 --unit eA -o ir.csv") == 1
    assert "already exists" in capsys.readouterr().err
    assert (folder / "ir.csv").read_text() == "mine"
    assert run("ir mu.txt --interval 0.5 --unit eA -o ir.csv --overwrite") == 0
    assert sorted(path.name for path in folder.iterdir()) == ["ir.csv", "mu.txt"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ir mu.txt", "give --interval"),
        ("ir absent.txt", "No such file"),
        ("ir .", "not a Zarr store"),
        ("ir mu.txt --interval 20 --unit D", "too coarse"),
        ("ir mu.txt --interval 1 --unit D -o ir.xlsx", "must end in .csv"),
        ("peaks mu.txt", "give --columns"),
    ],
)
def test_errors_are_one_line(folder, capsys, line, message):
    assert run(line) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert message in error


def test_help_imports_nothing_heavy():
    code = "import sys, spectra.cli.parser as c; c._parser().format_help()"
    code += "; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


IR = "ir mu.txt --interval 0.5 --unit eA"


def test_files_with_names_like_drafts_are_kept(folder):
    names = ["draft.csv", "ir.csv.partial", "ir.csv.lock", ".spectra-0/ir.csv", ".draft-ir.csv"]
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("mine")
    assert run(f"{IR} -o ir.csv --overwrite") == 0
    assert {(folder / name).read_text() for name in names} == {"mine"}


@pytest.mark.skipif(sys.platform == "win32", reason="making a link needs a privilege")
@pytest.mark.parametrize("dangling", [False, True])
def test_a_link_stays_a_link(folder, dangling):
    (folder / "ir.csv").symlink_to("kept.csv")
    if not dangling:
        (folder / "kept.csv").write_text("old")
    assert run(f"{IR} -o ir.csv") == 1
    assert run(f"{IR} -o ir.csv --overwrite") == 0
    assert (folder / "ir.csv").is_symlink()
    assert len(table("kept.csv")) == 5001


def test_an_input_is_never_overwritten(folder, capsys):
    assert run(f"{IR} -o ir.csv") == 0
    before = (folder / "ir.csv").read_bytes()
    assert run("peaks ir.csv -o ./ir.csv --overwrite") == 1
    assert "also an input" in capsys.readouterr().err
    assert (folder / "ir.csv").read_bytes() == before


def test_a_failure_leaves_no_new_table_beside_an_old_picture(folder, monkeypatch):
    def full_disk(*arguments, **_options):
        raise OSError("no space left")

    monkeypatch.setattr(spectra, "plot_spectrum", full_disk)
    (folder / "ir.csv").write_text("old")
    assert run(f"{IR} -o ir.csv --plot new/ir.png --overwrite") == 1
    assert (folder / "ir.csv").read_text() == "old"
    assert sorted(path.name for path in folder.iterdir()) == ["ir.csv", "mu.txt"]
