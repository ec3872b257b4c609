"""Solids whose pores fill one by one."""

import itertools

import numpy as np
import pytest

import cdft
from cdft.io.storage import create
from cdft.solver.external import voxel_potential
from cdft.solver.regions import Lattice
from sim_data import Fluid, Mie
from sim_data.fields import geometries

COLD = 0.7


def slits(*widths):
    """A grid, and slits side by side, with walls too thick for the fluid to feel through."""
    parts = []
    for width in widths:
        slit = geometries.slit(width, side=0.25)
        parts += [voxel_potential(slit, cdft.Grid(slit.lengths), COLD), np.full((6, 1, 1), np.inf)]
    values = np.concatenate(parts)
    return cdft.Grid((len(values) / 4, 0.25, 0.25)), values


def lining(depth, strength):
    """Walls at ``depth`` 0 that attract the fluid within."""
    return np.where(depth > 0, -strength * np.exp(-(depth**2) / 1.5), np.inf)


def from_every_start(fluid, grid, potential, sections, mu):
    """The minimum for each choice of the ``sections`` that start full."""
    return {
        full: cdft.solve(
            *(fluid, grid, potential, COLD),
            chemical_potential=mu,
            initial=np.where(np.take(full, sections), 0.75, 0.005),
            tolerance=1e-3,
        )
        for full in itertools.product([0, 1], repeat=sections.max() + 1)
    }


def test_the_narrower_of_two_slits_fills_first(released):
    state = cdft.solve(released, *slits(5, 8), COLD, chemical_potential=-3.75)
    assert state.particles == pytest.approx(0.1943, abs=2e-4)


@pytest.mark.parametrize("seed", range(2))
def test_sealed_pores_hold_what_each_holds_alone(fluid, seed):
    rng = np.random.default_rng(seed)
    widths, mu = rng.uniform(4, 11, 6), rng.uniform(-3.78, -3.66)
    whole = cdft.solve(fluid, *slits(*widths), COLD, chemical_potential=mu)
    parts = [cdft.solve(fluid, *slits(width), COLD, chemical_potential=mu) for width in widths]
    for name in ("particles", "grand_potential"):
        assert getattr(whole, name) == pytest.approx(sum(getattr(p, name) for p in parts), rel=1e-3)


def test_the_cost_does_not_grow_with_the_number_of_pores(fluid):
    few, many = (
        cdft.solve(fluid, *slits(*[5, 8] * count), COLD, chemical_potential=-3.75)
        for count in (1, 12)
    )
    assert many.particles == pytest.approx(12 * few.particles, rel=1e-3)
    assert many.iterations < 2 * few.iterations


@pytest.mark.parametrize("shape", ["cages with a window", "ink bottle", "patchy channel"])
def test_joined_pores_reach_the_lowest_of_all_minima(fluid, released, shape):
    fluid = released if "cages" in shape else fluid  # for which these cages have three minima
    grid = cdft.Grid((12.5, 8.5, 8.5) if "cages" in shape else (24, 12, 0.5), 0.5)
    x, y, z = np.meshgrid(*grid.axes, indexing="ij")
    radius = np.hypot(y - grid.lengths[1] / 2, z - grid.lengths[2] / 2)
    if "cages" in shape:
        depth = np.maximum(2.6 - np.hypot(x - 2.6, radius), 3.9 - np.hypot(x - 8.5, radius))
        potential, second, mu = lining(depth, np.where(x > 5, 1.2, 2)), x > 5, -3.66
    elif shape == "ink bottle":
        potential, second, mu = lining(np.where(x > 14, 5, 2) - radius, 1.4), x > 14, -3.6
    else:
        potential, second, mu = lining(2.5 - radius, np.where(x > 14, 0.3, 1.5)), x > 14, -3.5
    minima = from_every_start(fluid, grid, potential, second.astype(int), mu)
    empty, partly, full = (minima[key].grand_potential for key in [(0, 0), (1, 0), (1, 1)])
    assert partly < min(empty, full) - 0.1
    state = cdft.solve(fluid, grid, potential, COLD, chemical_potential=mu)
    assert state.grand_potential == pytest.approx(partly, abs=0.01)


def mixture(fluid, *epsilons):
    """The pure fluid's functional, for species that differ only in how they attract."""
    mixed = create("two-grid", 0, fluid=Fluid(*(Mie(epsilon=e) for e in epsilons)).to_json())
    mixed = mixed.to(fluid.bulk.device).requires_grad_(False)
    mixed.inherit(fluid)
    mixed.trained = fluid.trained
    return mixed


def test_the_more_stable_of_two_liquids_fills_a_pore(fluid):
    """The ideal gas is rich in A, but the liquid rich in B is more stable."""
    request, mus = (mixture(fluid, 0.9, 0.6, 1.1), *slits(6), 0.8), [-2.7, -3.3]
    first, second = (
        cdft.solve(
            *request,
            chemical_potential=mus,
            initial=np.multiply.outer(start, np.ones(request[1].shape)),
        )
        for start in ([0.7, 0.01], [0.01, 0.7])
    )
    assert second.grand_potential < first.grand_potential - 0.01
    state = cdft.solve(*request, chemical_potential=mus)
    np.testing.assert_allclose(state.particles, second.particles, rtol=1e-3)


def test_a_mixture_fills_its_pores_one_by_one(fluid):
    mixed = mixture(fluid, 1.0, 0.9)
    whole, narrow, wide = (
        cdft.solve(mixed, *slits(*widths), COLD, chemical_potential=[-3.95, -3.95])
        for widths in [(5, 10), (5,), (10,)]
    )
    assert narrow.particles.sum() > 3 * wide.particles.sum()
    np.testing.assert_allclose(whole.particles, narrow.particles + wide.particles, rtol=1e-3)


@pytest.mark.parametrize("count", [2, 9])
def test_an_isotherm_reports_each_transition(fluid, released, count):
    """The loops overlap, and two points step over both of them."""
    mus = np.linspace(-4.2, -3.4, count)
    found = cdft.isotherm(fluid, *slits(5, 8), COLD, mus)
    alone = [cdft.isotherm(fluid, *slits(width), COLD, mus).transitions[0] for width in (5, 8)]
    np.testing.assert_allclose(found.transitions, alone, atol=1e-3)
    earlier = cdft.isotherm(released, *slits(5, 8), COLD, mus)
    np.testing.assert_allclose(earlier.transitions, [-3.821, -3.695], atol=1e-3)
    swept = cdft.sweep(fluid, *slits(5, 8), [COLD], mus)
    np.testing.assert_allclose(found.particles.sel(branch="equilibrium"), swept.particles[0], 1e-3)


@pytest.mark.parametrize(("particles", "full"), [(0.19, 0), (0.327, 1)])
def test_a_fixed_amount_fills_the_pore_that_it_fits(fluid, particles, full):
    grid, potential = slits(5, 8)
    in_wide = np.arange(grid.shape[0])[:, None, None] >= slits(5)[0].shape[0]
    start = np.where(in_wide == full, 0.7, 0.01)
    expected = cdft.solve(fluid, grid, potential, COLD, particles=particles, initial=start)
    state = cdft.solve(fluid, grid, potential, COLD, particles=particles)
    assert state.free_energy == pytest.approx(expected.free_energy, abs=1e-4)
    assert state.density.where(in_wide == full).sum() > 0.9 * state.density.sum()


@pytest.mark.parametrize("seed", range(5))
def test_the_cheapest_region_is_the_best_of_all_subsets(seed):
    rng = np.random.default_rng(seed)
    lattice = Lattice(cdft.Grid((2, 1.5, 0.5), 0.5), rng.random((4, 3, 1)) < 0.9)
    costs, tensions = rng.normal(size=lattice.size), 2 * rng.random(len(lattice.areas))

    def energy(regions):
        cut = regions[..., lattice.edges[0]] != regions[..., lattice.edges[1]]
        return regions @ costs + cut @ (tensions * lattice.areas)

    subsets = np.array(list(itertools.product([False, True], repeat=lattice.size)))
    assert energy(lattice.cheapest_region(costs, tensions)) == pytest.approx(energy(subsets).min())
