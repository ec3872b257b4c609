"""The shipped models against simulations that they never saw."""

import ase.io
import numpy as np
import pytest

import cdft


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
    assert cdft.interface(fluid, 0.7).surface_tension == pytest.approx(0.5818, rel=0.07)


@pytest.mark.parametrize("shard", ["planar-101", "axial-102"])
def test_the_frozen_test_fields(fluid, datasets, shard):
    """They hold cold liquid at hard walls, where a careless line search stalls."""
    errors = []
    for field in cdft.read_fields(datasets / "test" / f"{shard}.zarr"):
        request = field.grid, field.potential, field.temperature
        state = cdft.solve(fluid, *request, chemical_potential=field.chemical_potential)
        first, second = state.density.values - field.halves
        errors.append(np.sqrt(max(np.mean(first * second), 0)))
    assert np.median(errors) < 0.02  # on the 0.25 voxels themselves


def test_liquid_and_vapour_emerge_in_the_papers_form_at_an_unseen_temperature(device):
    phases = cdft.coexistence(cdft.load("ljts-paper", device=device), 0.7)
    assert phases.liquid_density > 0.7
    assert phases.vapour_density < 0.05


def test_a_result_names_the_model_that_was_loaded():
    grid = cdft.Grid((1, 1, 1))
    state = cdft.solve(cdft.load("ljts"), grid, np.zeros(grid.shape), 1.5, chemical_potential=-3)
    assert state.to_dataset().attrs["model"] == "ljts"
