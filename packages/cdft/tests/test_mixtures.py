"""Mixtures against exact limits. Species that differ only in colour must act as one fluid."""

import numpy as np
import pytest
import torch

import cdft
from cdft.cli import main
from cdft.io.storage import create
from sim_data import Fluid, Mie
from sim_data.fields import geometries

GRID, SLIT = cdft.Grid((10, 0.25, 0.25)), geometries.slit()
COLOURS = [np.array([0.3, 0.7]), np.array([0.2, 0.799, 0.001])]
UNLIKE = Mie(), Mie(sigma=1.15, epsilon=0.6)


def model(like, *pairs):
    """The shipped fluid's weights, as far as a mixture has them, for these pair potentials."""
    fluid = Fluid(*pairs)
    made = create("two-grid", 0, fluid=fluid.to_json())
    made = made.to(like.bulk.device).requires_grad_(False)
    made.inherit(like)
    made.trained = like.trained
    return made


def coloured(like, count):
    return model(like, *[Mie()] * (count * (count + 1) // 2))


@pytest.mark.parametrize("x", COLOURS, ids=len)
def test_colours_at_fixed_n_add_only_the_entropy_of_mixing(fluid, x):
    one = cdft.solve(coloured(fluid, 1), GRID, SLIT, 1.5, particles=0.25)
    many = cdft.solve(coloured(fluid, len(x)), GRID, SLIT, 1.5, particles=0.25 * x)
    np.testing.assert_allclose(
        many.density / x[:, None, None, None], [one.density] * len(x), 0, 2e-3
    )
    mus = one.chemical_potential + 1.5 * np.log(x)
    np.testing.assert_allclose(many.chemical_potential, mus, atol=1e-3)
    mixing = 1.5 * 0.25 * x @ np.log(x)
    assert many.free_energy == pytest.approx(one.free_energy + mixing, abs=1e-4)


def test_the_order_of_three_unlike_species_does_not_matter(fluid):
    a, b, c = Mie(), Mie(sigma=1.1, epsilon=0.6), Mie(sigma=0.9, epsilon=0.8)
    ab, ac, bc = Mie(epsilon=0.5), Mie(sigma=0.95), Mie(epsilon=1.1)
    mus, order = np.array([-3.0, -4.0, -5.0]), [2, 0, 1]
    first = cdft.solve(model(fluid, a, ab, ac, b, bc, c), GRID, SLIT, 1.6, chemical_potential=mus)
    turned = model(fluid, c, ac, bc, a, ab, b)
    second = cdft.solve(turned, GRID, SLIT, 1.6, chemical_potential=mus[order])
    np.testing.assert_allclose(second.particles, first.particles[order], rtol=1e-3)


def test_both_ensembles_give_one_state_of_unlike_species(fluid):
    request = model(fluid, *UNLIKE), GRID, [SLIT, geometries.slit(strength=3)], 1.6
    opened = cdft.solve(*request, chemical_potential=[-3, -4])
    closed = cdft.solve(*request, particles=opened.particles)
    np.testing.assert_allclose(closed.chemical_potential, [-3, -4], atol=1e-3)
    np.testing.assert_allclose(closed.density, opened.density, atol=1e-3)
    assert closed.grand_potential == pytest.approx(opened.grand_potential, abs=1e-4)


def test_a_closed_mixture_demixes(fluid):
    grid, mixed = cdft.Grid((20, 0.5, 0.5), 0.5), model(fluid, Mie(), Mie(epsilon=0.4), Mie())
    state = cdft.solve(mixed, grid, None, 1.3, particles=[0.35 * grid.volume] * 2)
    fraction = state.density.sel(species="A") / state.density.sum("species")
    assert fraction.min() < 0.1 and fraction.max() > 0.9


def test_colours_at_fixed_n_fill_the_same_pores_as_one_fluid(fluid):
    def two_slits(x, y, z):
        return np.where(x < 7, geometries.slit(5)(x, y, z), geometries.slit(8)(x - 7, y, z))

    request = cdft.Grid((17, 0.25, 0.25)), two_slits, 0.8
    one = cdft.solve(coloured(fluid, 1), *request, particles=0.25)
    two = cdft.solve(coloured(fluid, 2), *request, particles=0.25 * COLOURS[0])
    np.testing.assert_allclose(two.density.sum("species"), one.density, atol=5e-3)


def test_the_force_at_fixed_n_is_the_slope_of_the_free_energy(fluid):
    def walls(d):
        return [geometries.slit(8, strength) for strength in (d, d * d)]

    request = model(fluid, *UNLIKE), GRID, walls, [0.95, 1, 1.05], 1.6
    result = cdft.mean_force(*request, particles=[0.1, 0.05])
    slope = result.potential_of_mean_force.differentiate("coordinate")[1].item()
    assert result.force[1] == pytest.approx(-slope, rel=2e-3)


@pytest.mark.parametrize("loading", [{"particles": [0.1, 0.05]}, {"chemical_potential": [-3, -4]}])
def test_derivatives_in_the_potentials_equal_finite_differences(fluid, loading):
    mixed = model(fluid, *UNLIKE).double()
    wave = torch.from_numpy(np.cos(0.2 * np.pi * GRID.axes[0])).view(GRID.shape)

    def results(height):
        found = cdft.solve(mixed, GRID, [height * wave, -wave], 1.6, tolerance=1e-8, **loading)
        density, *others = found.tensors
        return torch.hstack([density.square().sum(), *others]).cpu()

    height = torch.tensor(1.5, dtype=torch.float64, requires_grad=True)
    slopes = [torch.autograd.grad(each, height, retain_graph=True)[0] for each in results(height)]
    np.testing.assert_allclose(slopes, (results(1.501) - results(1.499)) / 0.002, 2e-3, 1e-5)


def test_colours_have_the_isotherm_and_the_transition_of_one_fluid(fluid):
    mus, x = np.linspace(-4.2, -3.2, 5), COLOURS[0]
    one = cdft.isotherm(coloured(fluid, 1), GRID, SLIT, 0.8, mus)
    shifts = 0.8 * np.log(x)
    two = cdft.isotherm(coloured(fluid, 2), GRID, SLIT, 0.8, mus[::-1, None] + shifts)
    assert two.particles.dims == ("branch", "species", "point") and len(one.transitions) == 1
    np.testing.assert_allclose(two.transitions, one.transitions + shifts[None], atol=1e-3)
    for name in ("particles", "excess", "bulk_density"):
        expected = one[name].values[..., None, :] * x[:, None]
        np.testing.assert_allclose(two[name], expected, rtol=2e-3, atol=1e-4)
    np.testing.assert_allclose(two.pressure, one.pressure, rtol=2e-3)
    np.testing.assert_allclose(two.chemical_potential.T, mus[:, None] + shifts)


def test_a_transition_driven_by_one_species_lies_where_the_two_states_cross(fluid):
    request = model(fluid, Mie(), Mie(epsilon=0.9)), GRID, SLIT, 0.8
    found = cdft.isotherm(*request, [[mu, -4.2] for mu in (-5.0, -4.0, -3.4)])
    ((mu_a, mu_b),) = found.transitions
    below, above = (
        cdft.solve(*request, chemical_potential=[mu_a + step, mu_b]) for step in (-0.005, 0.005)
    )
    assert mu_b == -4.2 and above.particles.sum() > 2 * below.particles.sum()


def test_loadings_that_do_not_fit_the_species_are_refused(fluid):
    request = coloured(fluid, 2), GRID, SLIT, 1.5
    with pytest.raises(ValueError, match="number of particles for each species"):
        cdft.solve(*request, particles=0.2)
    with pytest.raises(ValueError, match="must be positive"):
        cdft.solve(*request, particles=[0.2, 0])
    with pytest.raises(cdft.OutOfRangeError, match="do not fit"):
        cdft.solve(*request, particles=[0.4, 0.4])
    with pytest.raises(ValueError, match="for each species"):
        cdft.isotherm(*request, [-3, -2])
    with pytest.raises(ValueError, match="may fall while"):
        cdft.isotherm(*request, [[-3, -2], [-2, -3]])


def test_the_command_takes_a_number_of_particles_for_each_species(fluid, tmp_path, capsys):
    cdft.save(coloured(fluid, 2), tmp_path / "model")
    options = ["--model", str(tmp_path / "model"), "-o", str(tmp_path / "out"), "--side", "0.25"]
    assert main(["solve", "slit", *options, "--particles", "0.1", "0.15"]) == 0
    assert "particles           0.1 0.15" in capsys.readouterr().out
