"""What noise costs with each engine, for a liquid in a potential with no symmetry.

OPENMM_CPU_THREADS=1 python packages/sim-data/benchmarks/sampler_noise.py
"""

import time

from sim_data import FluidSystem, sample_field
from sim_data.fields.potentials import Distance, Gaussian, Potential, Term

BUMPS = ((1.3, 2.1, 6.2), 2.0), ((5.1, 6.6, 3.4), -1.5), ((6.9, 0.8, 1.1), 1.0)


def main():
    terms = tuple(Term(Distance(centre), Gaussian(height, 1.0)) for centre, height in BUMPS)
    system = FluidSystem(Potential((8, 8, 8), terms), (16, 16, 16), 1.2, particles=320)
    sample_field(system, 1000)  # compile
    for engine, platform, steps in (("numba", None, 100_000), ("openmm", "CPU", 30_000)):
        start = time.process_time()
        field = sample_field(system, steps, engine=engine, platform=platform)
        seconds = time.process_time() - start
        cost = field.noise**2 * seconds
        print(f"{engine}: {steps / seconds:,.0f} steps/s, variance x core-seconds {cost:.4f}")


if __name__ == "__main__":
    main()
