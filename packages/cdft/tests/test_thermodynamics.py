"""Exact relations between the derived quantities."""

import copy
import dataclasses

import numpy as np
import pytest
from scipy import integrate

import cdft
from sim_data.fields import geometries
from sim_data.fields.potentials import TwelveSix


def test_gibbs_duhem_and_the_compressibility_sum_rule(fluid):
    densities = 0.6 + np.array([-1e-4, 1e-4])
    slope = np.diff(cdft.pressure(fluid, densities, 1.3)).item() / 2e-4
    assert 0.6 * np.diff(cdft.chemical_potential(fluid, densities, 1.3)) / 2e-4 == pytest.approx(
        slope
    )
    assert cdft.compressibility(fluid, 0.6, 1.3) == pytest.approx(1 / (0.6 * slope), rel=1e-5)
    assert cdft.structure_factor(fluid, 0.6, 1.3)[0] == pytest.approx(1.3 / slope, rel=1e-4)
    assert cdft.bulk_density(fluid, cdft.chemical_potential(fluid, 0.6, 1.3), 1.3) == pytest.approx(
        0.6
    )


@pytest.mark.parametrize("temperature", [0.8, 1.2, 2.0])
def test_the_second_virial_coefficient(fluid, temperature):
    r = np.linspace(1e-3, 2.5, 2000)
    exact = integrate.trapezoid(-2 * np.pi * r**2 * np.expm1(-TwelveSix()(r, np) / temperature), r)
    assert -cdft.c2(fluid, 0, temperature)[0] / 2 == pytest.approx(exact, abs=0.005)


def test_coexisting_phases_balance_and_enclose_the_spinodal(fluid):
    diagram = cdft.phase_diagram(fluid)
    for name in ("pressure", "chemical_potential"):
        for phase in (diagram.vapour_density, diagram.liquid_density):
            values = getattr(cdft, name)(fluid, phase, diagram.temperature)
            np.testing.assert_allclose(values, diagram[name], atol=1e-5)
    order = "vapour_density", "vapour_spinodal", "liquid_spinodal", "liquid_density"
    assert (np.diff([diagram[name] for name in order], axis=0) > 0).all()
    assert diagram.vapour_spinodal.max() < diagram.attrs["density"] < diagram.liquid_spinodal.min()


def test_the_potential_comes_back_from_its_density(fluid):
    grid = cdft.Grid((10, 0.25, 0.25))
    voxels = cdft.solve(fluid, grid, geometries.slit(), 1.2, chemical_potential=-2).potential
    state = cdft.solve(fluid, grid, voxels, 1.2, chemical_potential=-2)
    recovered = cdft.potential_from_density(fluid, grid, state.density, 1.2, -2)
    filled = state.density.values > 1e-3
    np.testing.assert_allclose(recovered.values[filled], state.potential.values[filled], atol=2e-3)
    density = state.density.values[filled]
    rest = density * (1.2 * np.log(density) - 1.2 + state.potential.values[filled]) / 64
    excess = cdft.excess_free_energy(fluid, grid, state.density, 1.2)
    assert excess + rest.sum() == pytest.approx(state.free_energy, abs=2e-3)


def test_the_force_is_the_slope_of_the_potential_of_mean_force(fluid):
    grid = cdft.Grid((10, 10, 10), 0.5)
    result = cdft.mean_force(
        fluid, grid, lambda d: geometries.colloids(d, 10), [2.9, 3, 3.1], 1.3, particles=300
    )
    slope = result.potential_of_mean_force.differentiate("coordinate")[1].item()
    assert result.force[1] == pytest.approx(-slope, rel=0.01)


def test_a_tiny_cavity_costs_what_scaled_particle_theory_says(fluid):
    def cavity(x, y, z):
        return np.where((x - 2) ** 2 + (y - 2) ** 2 + (z - 2) ** 2 < 0.4**2, np.inf, 0)

    mu = cdft.chemical_potential(fluid, 0.6, 1.5)
    exact = -1.5 * np.log(1 - 0.6 * 4 / 3 * np.pi * 0.4**3)
    work = cdft.solvation_free_energy(fluid, cdft.Grid((4, 4, 4)), cavity, 1.5, mu)
    assert work == pytest.approx(exact, rel=0.15)


def test_the_force_along_a_coordinate_of_small_scale(fluid):
    def walls(d):
        return geometries.slit(4, 100 * d, 0.25)

    request = cdft.Grid((6, 0.25, 0.25)), walls, [0.0095, 0.01, 0.0105], 1.6
    result = cdft.mean_force(fluid, *request, chemical_potential=-3)
    slope = result.potential_of_mean_force.differentiate("coordinate")[1].item()
    assert result.force[1] == pytest.approx(-slope, rel=1e-3)


def test_the_gap_between_two_repulsive_plates_dries_in_a_liquid(fluid):
    def plates(x, y, z):
        return np.where(abs(abs(x - 40) - 5.5) < 1.5, np.inf, 0)

    grid, mu = cdft.Grid((80, 0.25, 0.25)), cdft.coexistence(fluid, 0.7).chemical_potential + 0.05
    bulk, outside = cdft.bulk_density(fluid, mu, 0.7), abs(grid.axes[0] - 40)[:, None, None] > 5
    wet, dry = (
        cdft.solve(fluid, grid, plates, 0.7, chemical_potential=mu, initial=start).grand_potential
        for start in (np.where(outside, bulk, inside) for inside in (bulk, 0.005))
    )
    assert dry < wet - 0.01
    expected = dry + cdft.pressure(fluid, bulk, 0.7) * grid.volume
    work = cdft.solvation_free_energy(fluid, grid, plates, 0.7, mu)
    assert work == pytest.approx(expected, abs=1e-4)


def test_a_solute_does_not_evaporate_a_small_box(fluid):
    """Just above saturation, a wall costs the liquid's surface tension on each of its sides."""

    def wall(x, y, z):
        return np.where(x < 3, np.inf, 0)

    grid, mu = cdft.Grid((30, 0.25, 0.25)), cdft.coexistence(fluid, 0.7).chemical_potential + 0.005
    work = cdft.solvation_free_energy(fluid, grid, wall, 0.7, mu)
    assert 16 * work / 2 == pytest.approx(cdft.interface(fluid, 0.7).surface_tension, rel=0.1)


def test_the_surface_tension_vanishes_as_mean_field_theory_says(fluid):
    critical = cdft.critical_point(fluid).temperature
    far, near = (cdft.interface(fluid, critical - gap).surface_tension for gap in (0.01, 0.007))
    assert np.log(far / near) / np.log(0.01 / 0.007) == pytest.approx(1.5, abs=0.06)


@pytest.mark.parametrize("temperature", [0.7, 1.0846, 1.5])
def test_each_pressure_gives_the_stable_phase(fluid, temperature):
    pressures = np.geomspace(1e-9, 1, 19)
    densities = cdft.density_at_pressure(fluid, pressures, temperature)
    np.testing.assert_allclose(cdft.pressure(fluid, densities, temperature), pressures, rtol=1e-5)
    mus = cdft.chemical_potential(fluid, densities, temperature)
    stable = [cdft.bulk_density(fluid, mu, temperature) for mu in mus]
    np.testing.assert_allclose(densities, stable, rtol=1e-5)


def test_a_model_trained_below_its_critical_point_has_a_phase_diagram(fluid):
    cold = copy.copy(fluid)
    cold.trained = dataclasses.replace(
        fluid.trained, temperatures=[0.7, 0.75], local_densities=[0.9] * 2
    )
    diagram = cdft.phase_diagram(cold)
    assert (
        diagram.temperature.values.tolist() == [0.7, 0.725, 0.75] and "density" not in diagram.attrs
    )
    assert diagram.pressure[0] == pytest.approx(cdft.coexistence(fluid, 0.7).pressure)


def test_a_cold_slit_condenses_early_and_with_hysteresis(fluid):
    grid, slit = cdft.Grid((10, 0.25, 0.25)), geometries.slit()
    result = cdft.isotherm(fluid, grid, slit, 0.8, np.linspace(-3.9, -3.2, 15))
    up, down, stable = result.particles
    assert (down - up).max() > 0.3 * down.max()
    assert (stable.diff("chemical_potential") > 0).all()
    (transition,) = result.attrs["transitions"]
    assert transition < cdft.coexistence(fluid, 0.8).chemical_potential
    below, above = (
        cdft.solve(fluid, grid, slit, 0.8, chemical_potential=transition + shift).particles
        for shift in (-0.005, 0.005)
    )
    assert above > 1.3 * below


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("pressure", (1.5, 1.0), "past the model's"),
        ("pressure", (np.nan, 1.0), "must be a number"),
        ("pressure", (0.5, 19.0), "outside the model's range"),
        ("coexistence", (1.3,), "above the critical point"),
        ("interface", (1.3,), "above the critical point"),
        ("interface", (1.084,), "too near the critical point"),
        ("interface", (1.08,), "too near the critical point"),
        ("structure_factor", (0.3, 0.8), "unstable"),
        ("bulk_density", (30.0, 1.0), "past the model's"),
    ],
)
def test_states_that_do_not_exist_are_named(fluid, name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(cdft, name)(fluid, *arguments)
