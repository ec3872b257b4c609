"""The analytic PeTS functional of feos 0.11, which needs `feos` and `si-units` from PyPI."""

import functools

import numpy as np
from scipy.optimize import brentq


@functools.cache
def bulk_state(temperature, chemical_potential):
    """The densest state that has this chemical potential. Sigma is 1 A, and epsilon 1 K."""
    import feos
    import si_units as si

    record = feos.PureRecord(feos.Identifier(name="LJTS"), 1.0, sigma=1.0, epsilon_k=1.0)
    functional = feos.HelmholtzEnergyFunctional.pets(feos.Parameters.new_pure(record))

    def state(density):
        return feos.State(functional, temperature * si.KELVIN, density=density * unit())

    def gap(density):
        residual = state(density).chemical_potential(feos.Contributions.Residual) / si.RGAS
        return temperature * np.log(density) + (residual / si.KELVIN)[0] - chemical_potential

    densities = np.geomspace(1e-12, 1, 400)
    low = np.flatnonzero([gap(density) < 0 for density in densities])[-1]
    return state(brentq(gap, *densities[low : low + 2], xtol=1e-18))


def unit():
    import si_units as si

    return 1 / si.ANGSTROM**3 / si.NAV


def solve_with_feos(grid, potential, temperature, chemical_potential, initial=None):
    """Anderson mixing, to a like residual. An ``initial`` density first gets damped steps."""
    import feos
    import si_units as si

    lengths = [side * si.ANGSTROM for side in grid.lengths]
    box = feos.Grid.periodical_3d(list(grid.shape), lengths, [90 * si.DEGREES] * 3)
    bulk, solver, start = bulk_state(temperature, chemical_potential), feos.DFTSolver(), []
    if initial is not None:
        start = [np.maximum(initial, 1e-20).astype(float)[None] * unit()]
        solver = solver.picard_iteration(log=True, tol=1e-3, max_iter=30, damping_coefficient=0.03)
    energy = np.minimum(potential, 45 * temperature).astype(float)[None] * si.KELVIN * si.KB
    solver = solver.anderson_mixing(log=True, tol=1e-4, mmax=10, max_iter=500)
    return (feos.PoreProfile(box, bulk, energy, *start).solve(solver).density / unit())[0]
