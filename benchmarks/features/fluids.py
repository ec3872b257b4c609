"""cdft."""

import sys
from functools import partial

from . import PACKAGES, Job, build, cpu_feature, dataset, feature

TEMPERATURE, MU = 1.3, -2.4
STATE = f"--temperature {TEMPERATURE} --chemical-potential {MU}"


def porous(voxels, folder):
    """Random solutes, with no symmetry, on a grid of about so many voxels."""
    import numpy as np

    import cdft
    from sim_data.fields.potentials import Distance, Potential, Term, TwelveSix
    from sim_data.fields.voxels import boltzmann_average

    side = round(voxels ** (1 / 3) / 2) / 2
    centres = np.random.default_rng(8).uniform(0, side, (4, 3)).tolist()
    terms = tuple(Term(Distance(tuple(centre)), TwelveSix(0.8, 1.2)) for centre in centres)
    potential, grid = Potential((side,) * 3, terms), cdft.Grid((side,) * 3)
    (folder / "in.json").write_text(potential.to_json())
    return grid, potential, boltzmann_average(potential, grid.lengths, grid.shape, TEMPERATURE)


def load(device, dtype="float32", compiled=False):
    import torch

    import cdft

    fluid = cdft.load(device=device, dtype=getattr(torch, dtype))
    if compiled:
        build(partial(cdft.compile_functional, fluid))
    return fluid


def solve(voxels, folder, device, dtype="float32", compiled=False):
    import cdft

    grid, _, energy = porous(voxels, folder)

    def peer():
        sys.path.append(str(PACKAGES / "cdft" / "benchmarks"))
        from peer import solve_with_feos

        solve_with_feos(grid, energy, TEMPERATURE, MU)

    call = partial(
        cdft.solve, load(device, dtype, compiled), grid, energy, TEMPERATURE, chemical_potential=MU
    )
    return Job(call, f"cdft solve in.json {STATE}" if dtype == "float32" else None, peer)


feature("cdft solve", 14_000, "voxels", "feos")(solve)
feature("cdft solve, compiled", 14_000, "voxels", "feos")(partial(solve, compiled=True))
feature("cdft solve, float64", 14_000, "voxels", "feos")(partial(solve, dtype="float64"))


@feature("cdft solve, with a gradient", 14_000, "voxels")
def gradient(voxels, folder, device):
    import torch

    import cdft

    grid, _, energy = porous(voxels, folder)
    request = load(device), grid, torch.tensor(energy, requires_grad=True), TEMPERATURE
    return Job(lambda: cdft.solve(*request, chemical_potential=MU).tensors.particles.backward())


@feature("cdft solvation", 14_000, "voxels")
def solvation(voxels, folder, device):
    import cdft

    request = load(device), *porous(voxels, folder)[:2], TEMPERATURE, MU
    command = f"cdft solvation in.json {STATE} {MU} 1"
    return Job(partial(cdft.solvation_free_energy, *request), command)


@feature("cdft invert", 100_000, "voxels")
def invert(voxels, folder, device):
    import numpy as np

    import cdft

    grid, _, energy = porous(voxels, folder)
    np.save(folder / "in.npy", density := 0.3 * np.exp(-energy.clip(-1) / TEMPERATURE))
    lengths = " ".join(map(str, grid.lengths))
    return Job(
        partial(cdft.potential_from_density, load(device), grid, density, TEMPERATURE),
        f"cdft invert in.npy --lengths {lengths} --temperature {TEMPERATURE}",
    )


def slit(width=5):
    import cdft
    from sim_data.fields import geometries

    potential = geometries.slit(width, side=0.25)
    return cdft.Grid(potential.lengths), potential


@feature("cdft isotherm, a slit", 4, "points")
def isotherm(count, folder, device):
    import numpy as np

    import cdft

    return Job(
        partial(cdft.isotherm, load(device), *slit(), 0.9, np.linspace(-5, -3.3, count)),
        "cdft isotherm slit --width 5 --side 0.25 --temperature 0.9 "
        f"--chemical-potential -5 -3.3 {count}",
    )


@feature("cdft sweep, a slit", 4, "points")
def sweep(count, folder, device):
    import numpy as np

    import cdft

    mus = np.linspace(-4, -2, count // 2)
    return Job(
        partial(cdft.sweep, load(device), *slit(), [1.3, 1.7], mus),
        "cdft sweep slit --width 5 --side 0.25 --temperature 1.3 1.7 "
        f"--chemical-potential -4 -2 {count // 2}",
    )


@feature("cdft isotherm, krypton in nanotubes", 2, "pressures")
def gas_isotherm(count, folder, device):
    import numpy as np
    from ase.build import nanotube

    import cdft

    tubes = nanotube(12, 12, length=4, vacuum=2.5)
    tubes.pbc = True
    tubes.write(folder / "in.cif")
    request = tubes, {"C": (3.4, 28.0)}, "krypton", 290, np.geomspace(0.5, 20, count)
    return Job(
        partial(cdft.gas_isotherm, load(device), *request),
        "cdft isotherm in.cif --atoms C:3.4:28 --gas krypton --temperature 290 "
        f"--pressure 0.5 20 --points {count}",
    )


@feature("cdft force", 1, "points")
def force(count, folder, device):
    import numpy as np

    import cdft
    from sim_data.fields.geometries import colloids

    path = cdft.Grid(colloids().lengths, 0.5), colloids, np.linspace(5, 8, count)
    return Job(
        partial(cdft.mean_force, load(device), *path, TEMPERATURE, chemical_potential=MU),
        f"cdft force --separation 5 8 {count} {STATE}",
    )


@feature("cdft selectivity", 1, "points")
def selectivity(count, folder, device):
    import numpy as np

    import cdft

    path = PACKAGES.parent / "tests" / "stored" / "mixture"
    request = *slit(4), 1.6, 0.1, np.linspace(0.2, 0.8, count)
    return Job(
        partial(cdft.selectivity, cdft.load(path, device=device), *request),
        f"cdft selectivity slit --model '{path}' --width 4 --side 0.25 --temperature 1.6 "
        f"--density 0.1 --fraction 0.2 0.8 {count}",
    )


@feature("cdft eos", 1000, "states")
def eos(count, folder, device):
    import numpy as np

    import cdft

    call = partial(cdft.pressure, load(device), np.linspace(0.01, 0.8, count), TEMPERATURE)
    return Job(call, f"cdft eos --temperature {TEMPERATURE} --density 0.01 0.8 {count}")


@feature("cdft phases", 2, "temperatures")
def phases(count, folder, device):
    import numpy as np

    import cdft

    temperatures = np.linspace(0.71, 1.03, count).tolist()
    command = f"cdft phases --temperature {' '.join(map(str, temperatures))}"
    return Job(partial(cdft.phase_diagram, load(device), temperatures), command)


@feature("cdft interface", 1, "temperature", larger=False)
def interface(_, folder, device):
    import cdft

    return Job(partial(cdft.interface, load(device), 0.87), "cdft interface --temperature 0.87")


@feature("cdft structure", 1, "state", larger=False)
def structure(_, folder, device):
    import cdft

    call = partial(cdft.structure_factor, load(device), 0.7, TEMPERATURE)
    return Job(call, f"cdft structure --density 0.7 --temperature {TEMPERATURE}")


def some_fields(count, folder):
    import sim_data

    shards = sim_data.FIELDS.open(dataset("ljts/train"))
    shard = max((each for each in shards if each.sizes["z"] > 1), key=lambda s: len(s.sample))
    rows = [n % len(shard.sample) for n in range(count)]
    part = shard.isel(sample=rows).drop_encoding().assign_coords(sample=range(count))
    chunks = {"density": {"chunks": (8, *part.density.shape[1:])}}
    part.to_zarr(folder / "in.zarr", zarr_format=2, write_empty_chunks=True, encoding=chunks)
    return folder / "in.zarr"


@feature("cdft train, 30 steps", 20, "fields")
def train(count, folder, device):
    import cdft

    call = partial(cdft.train, some_fields(count, folder), "out", cdft.Recipe(steps=30))
    return Job(partial(call, device=device), "cdft train in.zarr -o out --steps 30")


@feature("cdft validate", 1, "fields")
def validate(count, folder, device):
    import cdft

    fluid, data = load(device), some_fields(count, folder)
    return Job(lambda: cdft.validate(fluid, cdft.read_fields(data)))


@cpu_feature("cdft learn, the least budget", 1, "fluid", larger=False)
def learn(_, folder, device):
    import cdft

    return Job(partial(cdft.learn, "wca", "out", (1.5, 1.7), 0.01, device=device))
