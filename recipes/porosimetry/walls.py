"""Fit the patches of a wall in cdft/porosimetry/walls.py to a non-porous solid's standard isotherm.

python recipes/porosimetry/walls.py silica-cylinder 25 45
python recipes/porosimetry/walls.py carbon-slit 23

The numbers are the candidates for the wall's epsilon, in K.
"""

import sys
from dataclasses import replace

import numpy as np
import torch
from scipy.optimize import nnls

import cdft
from cdft.porosimetry.columns import columns, vapour
from cdft.porosimetry.walls import WALLS

# Nitrogen at 77 K, as p / p0 and mmol/g, from the tables that pyGAPS distributes.
# LiChrospher Si-1000: M. Jaroniec, M. Kruk and J. P. Olivier, Langmuir 15, 5410 (1999).
SILICA = {
    1.02e-5: 0.0277, 2.89e-5: 0.0415, 1.11e-4: 0.0647, 3.37e-4: 0.0871, 1.01e-3: 0.1120,
    3.02e-3: 0.1401, 0.01: 0.1759, 0.03: 0.2150, 0.06: 0.2463, 0.1: 0.2740, 0.2: 0.3237,
    0.3: 0.3656, 0.4: 0.4071, 0.5: 0.4515, 0.6: 0.5020, 0.7: 0.5639, 0.8: 0.6474,
}  # fmt: skip
# Cabot BP280: M. Kruk, M. Jaroniec and K. P. Gadkaree, J. Colloid Interface Sci. 192, 250 (1997).
CARBON = {
    9.9e-6: 0.0328, 3.1e-5: 0.0558, 1.07e-4: 0.0971, 3e-4: 0.1470, 1.07e-3: 0.2166,
    2.86e-3: 0.2658, 0.0105: 0.3229, 0.0303: 0.3682, 0.0599: 0.4016, 0.1: 0.4338, 0.2: 0.5033,
    0.301: 0.5795, 0.4: 0.6563, 0.5: 0.7363, 0.6: 0.8236, 0.7: 0.9338, 0.799: 1.0999,
}  # fmt: skip
# Each standard, its BET area in m^2/g, and its patches' whole wells in nitrogen's epsilon.
STANDARDS = {
    "silica-cylinder": (SILICA, 26.1, np.linspace(4.8, 12.3, 6)),
    "carbon-slit": (CARBON, 40.1, np.linspace(8.3, 12.3, 3)),
}

name, *epsilons = sys.argv[1:]
standard, area, wells = STANDARDS[name]
fluid, gas = cdft.load(dtype=torch.float64), cdft.GASES["N2"]
phases = cdft.coexistence(fluid, 77.355 / gas.epsilon)
pressures, measured = np.array(list(standard.items())).T
density, mus = vapour(fluid, phases, pressures)
for epsilon in map(float, epsilons):
    flat = replace(WALLS[name], shape="slit", epsilon=epsilon)
    # The sheets below the surface deepen the well of the first by a fifth.
    depths = (wells / (1.2 * np.pi * flat.pore(gas, 1).strength) - 1.2).round(2)
    pores = [flat.pore(gas, 7.0, depth) for depth in depths]
    excess = np.array([each.loading[0] for each in columns(fluid, phases, mus, pores)]) - density
    films = excess * pores[0].inner_radius / gas.sigma**2 * 0.166054 * area  # in mmol/g
    areas, misfit = nnls((films / measured).T, np.ones(len(measured)))
    print(f"epsilon {epsilon} K: depths {depths}, shares {(areas / areas.sum()).round(3)}")
    print(f"  RMS {misfit / len(measured) ** 0.5:.1%}, with {areas.sum():.2f} times the BET area")
    print("  fitted / measured:", (areas @ films / measured).round(2))
