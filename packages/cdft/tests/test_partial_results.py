"""One point out of range costs only that point, and every output names its model."""

from pathlib import Path

import ase
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import cdft
from cdft.cli import main
from sim_data.fields import geometries

ROOT = Path(__file__).parents[3]
SLIT = geometries.slit(4, side=0.25)
PORE = cdft.Grid(SLIT.lengths), SLIT
GRAPHITE = ROOT / "examples" / "graphite-slit.cif"


def test_a_sweep_keeps_its_sound_states(fluid, caplog):
    found = cdft.sweep(fluid, *PORE, [1.3, 19], [-3, 20], densities=True)
    assert found.particles[0, 0] == cdft.solve(fluid, *PORE, 1.3, chemical_potential=-3).particles
    assert found.particles.count() == 1 and found.density.count() == PORE[0].shape[0]
    assert found.reason[0, 0] == "" and "trained on" in found.reason[0, 1].item()
    assert "temperature 19 is outside" in found.reason[1, 0].item()
    assert "3 of 4 points" in caplog.text and "T = 1.3 and mu = 20" in caplog.text
    with pytest.raises(cdft.OutOfRangeError, match=r"at T = 1\.3 and mu = 20"):
        cdft.sweep(fluid, *PORE, [1.3], [20, 30])


@pytest.mark.parametrize("temperature", [0.9, 1.5])
def test_an_isotherm_keeps_its_sound_states(fluid, temperature):
    clean = cdft.isotherm(fluid, *PORE, temperature, [-5, -3])
    found = cdft.isotherm(fluid, *PORE, temperature, [-200, -5, -3, 30])
    np.testing.assert_allclose(found.particles[:, 1:3], clean.particles, rtol=1e-3)
    assert "reason" not in clean
    assert ((found.reason != "") == found.particles.isnull()).all() and found.excess.count() == 6


def test_a_gas_isotherm_explains_its_gaps_in_kelvin_and_bar(fluid, caplog):
    request = fluid, GRAPHITE, {"C": (3.4, 28.0)}, "argon", 200
    clean = cdft.gas_isotherm(*request, [1])
    found = cdft.gas_isotherm(*request, [1e-30, 1, 1e6], method="functional")
    for name in ("absolute", "excess", "heat", "density"):
        xr.testing.assert_allclose(found[name].dropna("pressure"), clean[name], rtol=1e-3)
    assert all("argon at 200 K" in reason for reason in found.reason.values[:, [0, 2]].ravel())
    assert "pressure = 1e-30 bar" in caplog.text
    sheet, request = ase.Atoms("C", cell=[2, 2, 20], pbc=True), ({"C": (3.4, 900.0)}, "argon", 200)
    with pytest.raises(cdft.OutOfRangeError, match=r"at pressure = 3900 bar, .* argon at 200 K"):
        cdft.gas_isotherm(fluid, sheet, *request, [3900], method="functional")


def test_a_force_curve_is_measured_from_its_last_sound_point(fluid):
    def walls(strength):
        return geometries.slit(4, strength, 0.25)

    found = cdft.mean_force(fluid, PORE[0], walls, [1, 2, 60], 1.5, chemical_potential=-3)
    clean = cdft.mean_force(fluid, PORE[0], walls, [1, 2], 1.5, chemical_potential=-3)
    xr.testing.assert_equal(found.drop_vars("reason").dropna("coordinate"), clean)


def test_a_selectivity_curve_keeps_its_sound_fractions():
    mixture = cdft.load(ROOT / "tests" / "stored" / "mixture")
    found = cdft.selectivity(mixture, PORE[0], [None, None], 1.6, 0.65, [0.1, 0.9])
    np.testing.assert_allclose(found.selectivity, [1, np.nan], rtol=1e-3)
    assert "past the model's range" in found.reason[1].item()


@pytest.mark.parametrize(
    "command",
    [
        "eos --temperature 1.2 --density 0.5 1.5 2",
        "phases --temperature 0.8 1.3",
        "sweep slit --side 0.25 --temperature 1.5 --chemical-potential -3 30 2 --densities",
        "isotherm slit --side 0.25 --temperature 1.5 --chemical-potential -3 30 2",
        "solvation slit --side 0.25 --temperature 1.5 --chemical-potential -3 30 2",
        "isotherm CIF --atoms C:3.4:28 --gas argon --temperature 200 --pressure 1 1e6",
    ],
)
def test_the_files_hold_the_reasons_and_the_model(command, tmp_path, capsys, caplog, monkeypatch):
    name, figures, save = command.split()[0], [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *a, **k: (figures.append(a[0]), save(*a, **k)))
    words = [str(GRAPHITE) if word == "CIF" else word for word in command.split()]
    assert main([*words, "-o", str(tmp_path / "out")]) == 0
    assert "1 of 2 points" in caplog.text and "model ljts" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out" / f"{name}.csv")
    assert table.reason.notna().tolist() == [False, True] * (len(table) // 2)
    assert (table.drop(columns="reason").isna().any(axis=1) == table.reason.notna()).all()
    stored = xr.open_zarr(tmp_path / "out" / f"{name}.zarr", chunks=None)
    assert stored.reason.values.ravel()[-1] == table.reason.iloc[-1]
    assert {*table.model, stored.model} == {"ljts"} and figures[0].get_supxlabel() == "model ljts"
    if name == "isotherm" and "CIF" in command:
        assert "nan" not in (tmp_path / "out" / "density.cube").read_text().lower()
