"""The shipped models against simulations that they never saw."""

import contextlib

import ase.io
import numpy as np
import pytest

import cdft
from sim_data.fields import geometries


def read_table(folder, name):
    return np.genfromtxt(folder / "ljts" / f"{name}.csv", delimiter=",", names=True)


def test_the_papers_held_out_field(fluid, reference_data):
    path = reference_data / "ljts" / "md_field_T1.5.extxyz"
    state = cdft.solve(fluid, *cdft.read_potential(path), 1.5, particles=208)
    errors = state.density.values.ravel() - ase.io.read(path).arrays["density"]
    assert np.sqrt(np.mean(errors**2)) < 0.010


def test_the_published_equation_of_state(fluid, reference_data):
    rows = read_table(reference_data, "equation_of_state")
    rows = rows[rows["density"] <= 0.8]
    errors = cdft.pressure(fluid, rows["density"], rows["temperature"]) - rows["pressure"]
    assert np.sqrt(np.mean(errors**2)) < 0.02


def test_the_critical_point_and_the_surface_tension(fluid):
    """Vrabec et al. 2006, doi:10.1080/00268970600556774."""
    assert cdft.critical_point(fluid).temperature == pytest.approx(1.078, abs=0.02)
    assert cdft.interface(fluid, 0.7).surface_tension == pytest.approx(0.5818, rel=0.04)


@pytest.mark.parametrize(("shard", "error"), [("planar-101", 0.004), ("axial-102", 0.008)])
def test_the_frozen_test_fields(fluid, datasets, shard, error):
    """They hold cold liquid at hard walls, where a careless line search stalls."""
    report = cdft.validate(fluid, cdft.read_fields(datasets / "test" / f"{shard}.zarr"))
    assert report["out_of_range"] == report["unconverged"] == 0
    assert report["rmse_mean"] < error


def test_the_expected_error_tracks_the_error_in_held_out_frameworks(fluid, datasets):
    expected, actual = [], []
    for field in list(cdft.read_fields(datasets / "validation" / "frameworks-12-1000.zarr"))[::2]:
        request = fluid, field.grid, field.external, field.temperature
        with contextlib.suppress(cdft.OutOfRangeError, cdft.ConvergenceError):
            state = cdft.solve(
                *request, chemical_potential=field.chemical_potential, tolerance=2e-3
            )
            expected.append(state.uncertainty * (field.susceptibility + 0.04))
            actual.append(abs(state.particles / field.particles - 1))
    surest, _, least_sure = np.array_split(np.take(actual, np.argsort(expected)), 3)
    assert len(actual) > 55 and surest.mean() < 0.005 and least_sure.mean() > 2 * surest.mean()


def test_a_small_cavity_holds_one_particle_at_most(fluid):
    def cavity(x, y, z):
        return np.where((x - 1.9) ** 2 + (y - 2) ** 2 + (z - 2.1) ** 2 < 0.16, 0, np.inf)

    request = fluid, cdft.Grid((4, 4, 4)), cavity, 1.0
    for level in (1, 3, 5):
        activity = np.exp(level) * 4 / 3 * np.pi * 0.4**3
        state = cdft.solve(*request, chemical_potential=level)
        assert state.particles == pytest.approx(activity / (1 + activity), abs=0.03)
    with pytest.raises(cdft.OutOfRangeError, match="packed too tightly"):
        cdft.solve(*request, chemical_potential=25)


@pytest.mark.parametrize(("temperature", "density"), [(0.7, 0.8), (1.5, 0.6)])
def test_a_solute_like_the_solvent_costs_the_excess_chemical_potential(fluid, temperature, density):
    mu = cdft.chemical_potential(fluid, density, temperature)
    request = cdft.Grid((8, 8, 8)), geometries.solute(side=8), temperature, mu
    cost = cdft.solvation_free_energy(fluid, *request)
    assert cost / temperature == pytest.approx(mu / temperature - np.log(density), abs=0.1)


def test_liquid_and_vapour_emerge_in_the_papers_form_at_an_unseen_temperature(device):
    phases = cdft.coexistence(cdft.load("ljts-paper", device=device), 0.7)
    assert phases.liquid_density > 0.7
    assert phases.vapour_density < 0.05


def test_a_result_names_the_model_that_was_loaded():
    grid = cdft.Grid((1, 1, 1))
    state = cdft.solve(cdft.load("ljts"), grid, np.zeros(grid.shape), 1.5, chemical_potential=-3)
    assert state.to_dataset().attrs["model"] == "ljts"
