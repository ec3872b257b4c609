"""Simulate the training shards of `ljts` whose systems the command line cannot describe.

python recipes/ljts/extend.py FOLDER [--rounds 7] [--quiet-rounds 6] [--workers N]

Shards that exist are skipped. A larger --rounds adds more random frameworks, and a larger
--quiet-rounds more long runs of walls, tubes, slabs and uniform states.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import sim_data
from sim_data.fields import geometries
from sim_data.fields.potentials import Distance, Gaussian, Linear, Potential, Term, Waves

HOT = np.geomspace(2.3, 10.5, 24).round(3).tolist()
COLD = np.linspace(0.54, 0.9, 19).round(3).tolist()
COOL = np.geomspace(0.62, 1.3, 16).round(3).tolist()
COLDEST = [0.54, 0.56, 0.58, 0.6]
# The side in voxels, the temperatures, the number of systems and the moves, in each round.
FRAMEWORKS = {
    "12": (12, None, 150, 4_000_000),
    "16": (16, None, 150, 6_000_000),
    "20": (20, None, 45, 8_000_000),
    "cold-12": (12, COLD, 45, 16_000_000),
    "cold-16": (16, COLD, 30, 20_000_000),
}


def condensation(temperature):
    """The chemical potential at which liquid and vapour coexist, to about 0.02."""
    return np.interp(temperature, [0.6, 0.7, 0.8, 0.9, 1.1], [-3.75, -3.52, -3.34, -3.2, -3.0])


def solutes(count, seed):
    """A fixed particle of the fluid itself, around which the density is rho g(r)."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        t = round(0.62 * 8 ** rng.random() ** 2.5, 3)
        mu = condensation(t) + 0.05 + (4 * t - 2) * rng.random() ** 1.6
        yield sim_data.FluidSystem(geometries.solute(side=7), (28,) * 3, t, None, round(mu, 3))


def slabs(count, seed):
    """Liquid beside its vapour, held in place by one long and weak wave."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        t, height = round(rng.uniform(0.62, 1.1), 3), round(0.15 * 8 ** rng.random(), 3)
        wave = Term(Waves(((1, 0, 0),), (1.0,), (0.0,)), Linear(height))
        mu = round(condensation(t) + height * rng.uniform(-0.3, 0.3), 3)
        yield sim_data.FluidSystem(Potential((18, 8, 8), (wave,)), (72, 1, 1), t, None, mu)


def smooth(count, seed):
    """Wide bumps and wells, in fluid from near the critical point upwards."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        t, terms = round(0.8 * 2.5 ** rng.random(), 3), []
        for _ in range(3):
            plane = Distance((round(rng.uniform(0, 18), 2), 0, 0), "x")
            bump = Gaussian(round(rng.uniform(-1.5, 4), 2), round(rng.uniform(0.6, 1.8), 2))
            terms.append(Term(plane, bump))
        mu = round(condensation(t) + rng.uniform(0, 1.5) * t, 3)
        yield sim_data.FluidSystem(Potential((18, 8, 8), tuple(terms)), (72, 1, 1), t, None, mu)


def near_coexistence(count, seed):
    """Uniform liquid and vapour on either side of condensation, and past the critical point."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        t, dilute = round(rng.uniform(0.62, 1.45), 3), bool(rng.random() < 0.4)
        distance = (0.03 + 0.5 * rng.random() ** 1.5) * (-1 if dilute else t)
        mu = round(condensation(t) + distance + 0.6 * max(t - 1.1, 0), 3)
        yield sim_data.FluidSystem(Potential((8.0,) * 3), (1, 1, 1), t, None, mu, dilute)


def shards(rounds, quiet_rounds=0):
    """Each shard's name, which ends in its seed; its writer; its systems by seed; and its steps."""
    fields, states, pores = sim_data.write_fields, sim_data.write_states, sim_data.write_pores
    planar = partial(sim_data.random_systems, symmetry="planar")

    def frameworks(folder, index):
        for place, (kind, (side, temperatures, count, steps)) in enumerate(FRAMEWORKS.items()):
            systems = partial(sim_data.random_pores, count, side=side, temperatures=temperatures)
            yield f"{folder}/frameworks-{kind}-{1000 + 10 * index + place}", pores, systems, steps

    yield "train/states-21", states, partial(sim_data.random_states, 90, temperatures=HOT), 15_000
    yield "train/planar-22", fields, partial(planar, 120, temperatures=HOT), 10_000
    yield "train/solutes-23", fields, partial(solutes, 50), 25_000
    yield "train/slabs-24", fields, partial(slabs, 40), 40_000
    yield "train/smooth-25", fields, partial(smooth, 40), 20_000
    yield "train/planar-26", fields, partial(planar, 30, temperatures=COLDEST), 20_000
    yield (
        "train/states-27",
        states,
        partial(sim_data.random_states, 24, temperatures=COLDEST),
        20_000,
    )
    yield "train/states-28", states, partial(near_coexistence, 90), 50_000
    yield "train/states-29", states, partial(sim_data.random_states, 130), 40_000
    yield from frameworks("validation", 0)
    for index in range(1, rounds + 1):
        yield from frameworks("train", index)
    for first in range(2000, 2000 + 10 * quiet_rounds, 10):
        axial = partial(sim_data.random_systems, symmetry="axial", temperatures=COOL)
        yield f"train/axial-{first}", fields, partial(axial, 40), 60_000
        yield f"train/slabs-{first + 1}", fields, partial(slabs, 14), 120_000
        yield f"train/planar-{first + 2}", fields, partial(planar, 50), 80_000
        yield f"train/states-{first + 3}", states, partial(sim_data.random_states, 70), 80_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--quiet-rounds", type=int, default=6)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with sim_data.process_pool(arguments.workers) as pool:
        for name, write, systems, steps in shards(arguments.rounds, arguments.quiet_rounds):
            if not (path := arguments.folder / f"{name}.zarr").exists():
                seed = int(name.rpartition("-")[2])
                shard = write(path, list(systems(seed=seed)), steps, seed=seed, executor=pool)
                print(f"{path}: {shard.sizes['sample']} runs", flush=True)


if __name__ == "__main__":
    main()
