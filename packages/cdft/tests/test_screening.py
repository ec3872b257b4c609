import json
import shutil
from concurrent.futures import Executor, Future
from pathlib import Path

import ase
import numpy as np
import pandas as pd
import pytest
from ase.build import bulk
from ase.data import chemical_symbols
from scipy import ndimage

import cdft
from cdft.cli import main
from cdft.pores.channels import in_channels
from cdft.pores.diameters import pore_diameters
from cdft.pores.parameters import parameter_set, read_parameters
from cdft.pores.solid import Solid

SLIT = Path(__file__).parents[3] / "examples" / "graphite-slit.cif"
RASPA = """# general rule for shifted vs truncated
shifted
# general rule tailcorrections
no
# number of defined interactions
6
# type interaction, parameters
O_      lennard-jones    48.2   3.03   // a comment
Co_     Lennard-Jones     7.0   2.56
CO      lennard-jones    99.0   3.70
O_co2   lennard-jones    85.7   3.02
CH4_sp3 lennard-jones   158.5   3.72
H_      none
# general mixing rule for Lennard-Jones
Lorentz-Berthelot
"""
WANTED = {"O": (3.03, 48.2), "Co": (2.56, 7.0), "H": (0.0, 0.0)}


@pytest.mark.parametrize("seed", range(6))
def test_a_channel_is_what_goes_on_through_many_cells(seed):
    is_open = np.random.default_rng(seed).random((3, 4, 5)) < 0.33
    labels = ndimage.label(np.tile(is_open, (13, 13, 13)))[0]
    faces = np.concatenate([labels.take([0, -1], axis).ravel() for axis in range(3)])
    reaches_out = np.isin(labels[18:21, 24:28, 30:35], faces) & is_open
    np.testing.assert_array_equal(in_channels(is_open), reaches_out)


@pytest.mark.parametrize(
    ("lattice", "hole", "window"),
    [("sc", 3**0.5, 2**0.5), ("fcc", 1, (2 / 3) ** 0.5), ("bcc", 5**0.5 / 2, 3 / 8**0.5)],
)
@pytest.mark.parametrize("side", [7.3, 21.0])
def test_the_diameters_of_simple_lattices(lattice, hole, window, side):
    atoms = bulk("C", lattice, a=side)
    atoms.translate([0.37, 0.11, 0.83])
    found = pore_diameters(Solid(atoms, {"C": (3.0, 1.0)}))
    assert found == pytest.approx((hole * side - 3, window * side - 3), abs=0.06)


def pocket_beside_a_channel():
    """Forty atoms close a cage, and the space around it is open."""
    heights, turns = np.linspace(-1, 1, 42)[1:-1], np.arange(40) * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - heights**2)
    points = 4.1 * np.transpose([ring * np.cos(turns), ring * np.sin(turns), heights])
    return ase.Atoms("O40", points + 5, cell=[12, 12, 12], pbc=True)


@pytest.mark.parametrize("method", ["functional", "simulation"])
def test_blocking_removes_just_the_share_in_closed_pockets(fluid, method):
    request = fluid, pocket_beside_a_channel(), {"O": (3.3, 40.0)}, "methane", 298, [3]
    filled, blocked = (
        cdft.gas_isotherm(*request, method=method, block_pockets=block).sel(branch="equilibrium")
        for block in (False, True)
    )
    assert 0.3 < filled.pocket_share.item() < 0.95 and blocked.pocket_share.item() == 0
    remaining = filled.absolute * (1 - filled.pocket_share)
    assert blocked.absolute.item() == pytest.approx(remaining.item(), rel=0.04)


def test_uff_has_every_element_to_lawrencium():
    assert list(parameter_set("uff")) == chemical_symbols[1:104]


@pytest.mark.parametrize(
    "change",
    [str, str.upper, lambda t: "\ufeff" + t.replace("\n", "\r\n\r\n"), lambda t: t.expandtabs()],
)
def test_a_force_field_of_raspa_gives_its_elements(change, tmp_path):
    text = change(
        RASPA.replace("CO      lennard-jones    99.0   3.70", "") if change is str.upper else RASPA
    )
    (path := tmp_path / "force_field_mixing_rules.def").write_text(text, encoding="utf-8")
    assert read_parameters([str(path)]) == WANTED


def test_raspa3_and_tables_skip_what_is_no_element(tmp_path, caplog):
    rows = [["O", 48.2, 3.03], ["CH4", 158.5, 3.72], ["Co", 7.0, 2.56], ["H", 0.0, 0.0]]
    pairs = [{"name": n, "type": "lennard-jones", "parameters": rest} for n, *rest in rows]
    content = {"SelfInteractions": pairs, "TruncationMethod": "truncated"}
    (tmp_path / "force_field.json").write_text(json.dumps(content))
    pd.DataFrame(rows, columns=["type", "epsilon", "sigma"]).to_csv(tmp_path / "a.csv", index=False)
    for name in ("force_field.json", "a.csv"):
        assert read_parameters([str(tmp_path / name)]) == WANTED
    assert "shifted to zero" in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RASPA.replace("Lorentz-Berthelot", "Jorgensen"), "Jorgensen"),
        (RASPA.replace("48.2   3.03", "48.2"), "two plain numbers"),
        ("# number of rules to overwrite\n0\n", "give force_field_mixing_rules"),
        ('{"PseudoAtoms": []}', "SelfInteractions"),
    ],
)
def test_other_files_of_raspa_are_refused(text, message, tmp_path):
    (tmp_path / "forces.def").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_parameters([str(tmp_path / "forces.def")])


@pytest.fixture
def files(tmp_path):
    (folder := tmp_path / "cifs").mkdir()
    shutil.copy(SLIT, folder / "=slit.cif")
    bulk("C").write(folder / "diamond.cif")
    (folder / "empty.cif").touch()
    return sorted(folder.iterdir())


def test_the_command_gives_every_file_a_row(files, tmp_path, monkeypatch):
    monkeypatch.chdir(files[0].parent)
    options = "--gas methane --temperature 298 --pressure 5.8 65 --workers 1"
    assert main(["screen", ".", *options.split(), "-o", str(tmp_path / "out")]) == 0
    slit, diamond, empty = pd.read_csv(tmp_path / "out" / "screen.csv").itertuples()
    alone = cdft.gas_isotherm(cdft.load(), SLIT, "uff", "methane", 298, [5.8, 65])
    assert slit.structure == "'=slit.cif" and pd.isna(slit.reason)
    assert slit.working_capacity == pytest.approx(np.ptp(alone.absolute[2].values))
    assert slit.henry_constant == pytest.approx(alone.henry_constant)
    assert "no pore" in diamond.reason and diamond.crystal_density == pytest.approx(3.51, abs=0.02)
    assert "is empty" in empty.reason and np.isnan(empty.working_capacity)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cifs", "out"]


class Failing(Executor):
    """Runs some tasks, and then is interrupted."""

    def __init__(self, tasks):
        self.left = tasks

    def submit(self, work, task):
        future, self.left = Future(), self.left - 1
        if self.left < 0:
            future.set_exception(KeyboardInterrupt())
        else:
            future.set_result(work(task))
        return future


def test_a_screening_resumes_and_redoes_only_changed_files(fluid, files, tmp_path):
    def screen(executor, gas="Xe=0.5,Ar=0.5"):
        request = fluid, files, gas, 400, [1]
        return cdft.screen(*request, checkpoint=tmp_path / "rows", executor=executor)

    first = screen(Failing(3))
    assert first.selectivity[0] > 1 and screen(Failing(0)).equals(first)
    shutil.copy(files[1], files[2])
    with pytest.raises(KeyboardInterrupt):
        screen(Failing(0))
    assert "no pore" in screen(Failing(1)).reason[2].item()
    with pytest.raises(FileExistsError, match="other data or settings"):
        screen(Failing(3), "argon")
