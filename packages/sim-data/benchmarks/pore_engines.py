"""Monte Carlo against OpenMM's dynamics, for three fluids in a random triclinic framework.

OPENMM_CPU_THREADS=1 python packages/sim-data/benchmarks/pore_engines.py [FLUID ...]
"""

import sys
import time
from dataclasses import replace

import numpy as np

from sim_data import Fluid, Mie, PoreSystem, random_pores, sample_pore

SHAPE = (6, 6, 6)
MD_STEPS = {"Lennard-Jones": 120_000, "Mie 16-6": 120_000, "mixture": 20_000}
MIXTURE = Fluid(Mie(), Mie(epsilon=0.7, sigma=0.85))


def timed(system, steps, **options):
    start = time.process_time()
    return sample_pore(system, steps, **options), time.process_time() - start


def main(names):
    solid = random_pores(1, seed=0)[0].solid
    smaller = replace(solid, sigmas=0.92 * solid.sigmas, epsilons=0.84 * solid.epsilons)
    systems = {
        "Lennard-Jones": PoreSystem(solid, SHAPE, 1.3, -5.5),
        "Mie 16-6": PoreSystem(solid, SHAPE, 1.3, -5.5, Fluid(Mie(16))),
        "mixture": PoreSystem((solid, smaller), SHAPE, 1.3, (-6.0, -5.5), MIXTURE),
    }
    for name in names or systems:
        system = systems[name]
        sample_pore(system, 1_000_000)  # compile
        fast = timed(system, 20_000_000)
        slow = timed(system, MD_STEPS[name], engine="openmm", platform="CPU")
        for engine, (found, seconds) in (("numba", fast), ("openmm", slow)):
            counts = map("{:.3f} +- {:.3f}".format, found.particles, found.particle_error)
            print(f"{name}, {engine}: N = {', '.join(counts)} in {seconds:.0f} s")
        difference = np.linalg.norm(slow[0].density - fast[0].density)
        print(f"{name}: the densities differ by {difference / np.linalg.norm(fast[0].density):.1%}")


if __name__ == "__main__":
    main(sys.argv[1:])
