"""Simulate the training shards of `ljts` whose systems the command line cannot describe.

python recipes/ljts/extend.py FOLDER [--rounds 6] [--workers N]

Shards that exist are skipped, and a larger --rounds adds more random frameworks.
"""

import argparse
from pathlib import Path

import numpy as np

import sim_data
from sim_data.fields import geometries
from sim_data.fields.potentials import Distance, Gaussian, Linear, Potential, Term, Waves

HOT = np.geomspace(2.3, 10.5, 24).round(3).tolist()
COLD = np.linspace(0.54, 0.9, 19).round(3).tolist()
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


def solutes(rng, count):
    """A fixed particle of the fluid itself, around which the density is rho g(r)."""
    for _ in range(count):
        t = round(0.62 * 8 ** rng.random() ** 2.5, 3)
        mu = condensation(t) + 0.05 + (4 * t - 2) * rng.random() ** 1.6
        yield sim_data.FluidSystem(geometries.solute(side=7), (28,) * 3, t, None, round(mu, 3))


def slabs(rng, count):
    """Liquid beside its vapour, held in place by one long and weak wave."""
    for _ in range(count):
        t, height = round(rng.uniform(0.62, 1.1), 3), round(0.15 * 8 ** rng.random(), 3)
        wave = Term(Waves(((1, 0, 0),), (1.0,), (0.0,)), Linear(height))
        mu = round(condensation(t) + height * rng.uniform(-0.3, 0.3), 3)
        yield sim_data.FluidSystem(Potential((18, 8, 8), (wave,)), (72, 1, 1), t, None, mu)


def smooth(rng, count):
    """Wide bumps and wells, in fluid from near the critical point upwards."""
    for _ in range(count):
        t, terms = round(0.8 * 2.5 ** rng.random(), 3), []
        for _ in range(3):
            plane = Distance((round(rng.uniform(0, 18), 2), 0, 0), "x")
            bump = Gaussian(round(rng.uniform(-1.5, 4), 2), round(rng.uniform(0.6, 1.8), 2))
            terms.append(Term(plane, bump))
        mu = round(condensation(t) + rng.uniform(0, 1.5) * t, 3)
        yield sim_data.FluidSystem(Potential((18, 8, 8), tuple(terms)), (72, 1, 1), t, None, mu)


def shards(rounds):
    """Each shard's name, the function that writes it, its systems, its steps and its seed."""
    fields, states, pores = sim_data.write_fields, sim_data.write_states, sim_data.write_pores
    rng, walls = np.random.default_rng, sim_data.random_systems

    def frameworks(kind, seed):
        side, temperatures, count, steps = FRAMEWORKS[kind]
        systems = lambda: sim_data.random_pores(  # noqa: E731
            count, seed=seed, side=side, temperatures=temperatures
        )
        return pores, systems, steps, seed

    def round_of(index, folder):
        for place, kind in enumerate(FRAMEWORKS):
            seed = 1000 + 10 * index + place
            yield f"{folder}/frameworks-{kind}-{seed}", *frameworks(kind, seed)

    hot = {"temperatures": HOT}
    yield "train/states-21", states, lambda: sim_data.random_states(90, seed=21, **hot), 15_000, 21
    yield from round_of(1, "train")
    yield (
        "train/planar-22",
        fields,
        lambda: walls(120, seed=22, symmetry="planar", **hot),
        10_000,
        22,
    )
    yield "train/solutes-23", fields, lambda: list(solutes(rng(23), 50)), 25_000, 23
    yield from round_of(0, "validation")
    yield "train/slabs-24", fields, lambda: list(slabs(rng(24), 40)), 40_000, 24
    yield "train/smooth-25", fields, lambda: list(smooth(rng(25), 40)), 20_000, 25
    cold = {"temperatures": [0.54, 0.56, 0.58, 0.6]}
    yield (
        "train/planar-26",
        fields,
        lambda: walls(30, seed=26, symmetry="planar", **cold),
        20_000,
        26,
    )
    yield "train/states-27", states, lambda: sim_data.random_states(24, seed=27, **cold), 20_000, 27
    for index in range(2, rounds + 1):
        yield from round_of(index, "train")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=6)
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    with sim_data.process_pool(arguments.workers) as pool:
        for name, write, systems, steps, seed in shards(arguments.rounds):
            if not (path := arguments.folder / f"{name}.zarr").exists():
                shard = write(path, systems(), steps, seed=seed, executor=pool)
                print(f"{path}: {shard.sizes['sample']} runs", flush=True)


if __name__ == "__main__":
    main()
