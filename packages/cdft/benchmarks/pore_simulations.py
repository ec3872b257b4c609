"""Equilibrium isotherms of model pores by Monte Carlo alone, for pore_sizes.py."""

from dataclasses import replace

import numpy as np

import cdft
from cdft.pores.gases import find_gas
from cdft.porosimetry.columns import vapour
from cdft.porosimetry.simulation import periodic_solid, sampled
from cdft.porosimetry.walls import WALLS
from sim_data.fields import MonteCarlo

KELVIN = {"nitrogen": 77.355, "argon": 87.3}
PRESSURES = np.concatenate([np.geomspace(1e-7, 0.03, 22), np.arange(1, 11) / 20, [0.6, 0.75, 0.9]])
MOVES = 1200  # per particle, to settle and again to measure
LOOP = 1.25  # the least ratio of two loadings that count as different phases


class Chain(MonteCarlo):
    def _reservoir_at(self, mus):
        """Try insertions all over the pore, where the usual choice would favour the first layer."""
        sites, levels = reservoir = super()._reservoir_at(np.ones(1))
        return type(reservoir)(sites, levels + (mus[0] - 1))

    def snapshot(self):
        """The positions, as fractions of the box times 2^32, and the energies in the pore."""
        positions, _, energies = self._particles
        return positions[:, : self.count].copy(), energies[: self.count].copy()

    def line_up(self, snapshots, axis):
        """Fill the box with these ``snapshots`` of a shorter one, end to end along the ``axis``."""
        for index, (positions, energies) in enumerate(snapshots):
            moved, rows = positions.astype(np.int64), slice(self.count, self.count + len(energies))
            moved[axis] = (moved[axis] % 2**32 + index * 2**32) // len(snapshots)
            self._particles[0][:, rows], self._particles[2][rows] = moved.astype(np.int32), energies
            self.count = rows.stop


def equilibrium(pore, temperature, mus):
    """The particles per pore volume, from an ascending and a descending run.

    Where the two are in different phases, both phases are put into one long pore, and the one that
    grows is the stable one.
    """
    solid, extent = periodic_solid(pore)
    chain, axis = Chain([solid], temperature), 2 * (pore.dimensions - 1)
    states = [(sampled(chain, mu, MOVES), chain.snapshot()) for mu in [*mus, *mus[::-1]]]
    longer = replace(solid, cell=solid.cell * np.where(np.arange(3) == axis, 4, 1)[:, None])
    loadings = []
    for mu, (low, film), (high, full) in zip(mus, states, states[::-1], strict=False):
        loadings.append((low + high) / 2)
        if high > LOOP * low + 10:
            contest = Chain([longer], temperature)
            contest.line_up([film, film, full, full], axis)
            loadings[-1] = high if sampled(contest, mu, MOVES) > 2 * (low + high) else low
    return np.array(loadings) / (extent * pore.volume)


def simulate(case, widths):
    """The excess mmol/cm^3 in pores of these ``widths``, for a kernel named WALL-GAS."""
    name, _, gas_name = case.rpartition("-")
    fluid, wall, gas = cdft.load(), WALLS[name], find_gas(gas_name)
    t = KELVIN[gas_name] / gas.epsilon
    bulk, mus = vapour(fluid, cdft.coexistence(fluid, t), PRESSURES)
    found = {}
    for width in widths:
        patches = (s * equilibrium(wall.pore(gas, width, d), t, t * mus) for s, d in wall.patches)
        found[str(width)] = ((sum(patches) - bulk) * 1660.54 / gas.sigma**3).round(4).tolist()
    return {"pressure": PRESSURES.tolist(), "loading": found}
