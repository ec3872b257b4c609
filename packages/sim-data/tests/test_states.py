import numpy as np
import pytest

import sim_data
from sim_data.cli import main

pytest.importorskip("numba")
from sim_data.fields.uniform import empty_box


def test_a_thin_gas_follows_its_boltzmann_factor():
    temperature = 1.5
    state = sim_data.sample_state(empty_box(temperature, -6.0, True), 40_000)
    r = np.linspace(0, 2.5, 2001)
    energy, density = sim_data.Mie()(r), state["density"]
    mayer, shell = np.expm1(-energy / temperature), 2 * np.pi * r**2
    b2 = -np.trapezoid(shell * mayer, r)
    assert state["pressure"] == pytest.approx(density * temperature * (1 + b2 * density), rel=0.02)
    expected = density**2 * np.trapezoid(shell * energy * (mayer + 1), r)
    assert state["energy_density"] == pytest.approx(expected, rel=0.1)
    waves = np.sinc(np.outer(state["wavenumber"], r) / np.pi)
    expected = 1 + 2 * density * np.trapezoid(shell * mayer * waves, r)
    assert abs(state["structure_factor"] - expected).mean() < 0.015


def test_a_liquid_has_the_published_pressure(reference_data):
    rows = np.genfromtxt(
        reference_data / "ljts" / "equation_of_state.csv", delimiter=",", names=True
    )
    rows = rows[rows["temperature"] == 1.5]
    state = sim_data.sample_state(empty_box(1.5, -1.0, False), 30_000)
    expected = np.exp(np.interp(state["density"], rows["density"], np.log(rows["pressure"])))
    assert state["pressure"] == pytest.approx(expected, abs=0.06)


def test_states_and_fields_share_a_folder(tmp_path):
    options = ["--temperature", "2", "--chemical-potential", "-7", "-6", "--steps", "3000"]
    assert main(["states", str(tmp_path / "s.zarr"), *options, "--workers", "1"]) == 0
    assert sim_data.STATES.open(tmp_path)[0].chemical_potential.values.tolist() == [-7, -6]
    assert sim_data.FIELDS.open(tmp_path) == []
    with pytest.raises(ValueError, match="not molecular-labels"):
        sim_data.open_labels(tmp_path)
