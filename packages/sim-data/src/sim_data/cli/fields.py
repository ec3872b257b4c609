"""The ``sim-data fields`` and ``sim-data states`` commands."""

import argparse
from pathlib import Path
from typing import Any

import sim_data

from .console import add_pool, chosen_pool

PAIR_HELP = (
    "lj, wca, mie:n=15,m=6,epsilon=1,sigma=1,cutoff=2.5, or a table of distance and energy; "
    "for a binary mixture give A and B, or A-A, A-B and B-B"
)


def register(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "fields",
        help="simulate density fields of a simple fluid",
        description="Simulate density fields and write them as one Zarr shard, in "
        "reduced units. Repeat an interrupted command to resume it.",
    )
    add = parser.add_argument
    add("--steps", type=int, default=50_000, help="MD steps per field (default: %(default)s)")
    add("--engine", choices=("numba", "openmm", "torch"), help="default: numba, or torch on a GPU")
    add("--device", help="cuda runs many copies of each box on the GPU")
    add("--platform", help="an OpenMM platform (default: its fastest)")
    add("--spacing", type=float, help="voxel size (default: 0.25; random: 0.21 to 0.25)")
    _add_shared(parser)
    add = parser.add_argument_group("random potentials").add_argument
    add("--count", type=int, help="number of fields (default: 16)")
    add("--symmetry", choices=("none", "planar", "axial", "cubic"), help="lowers the noise")
    add("--crowded", action="store_true", help="only dense fluid at steep walls")
    add("--canonical", action="store_true", help="fix N, not the chemical potential")
    add = parser.add_argument_group(
        "one given potential, at each temperature and loading"
    ).add_argument
    add("--potential", type=Path, help="a JSON file of terms")
    add("--particles", type=int, nargs="+", default=[])
    add("--chemical-potential", type=float, nargs="+", default=[])
    add("--start-empty", action="store_true", help="follow the adsorption branch")
    parser.set_defaults(run=_simulate)

    parser = subparsers.add_parser(
        "states",
        help="simulate the uniform fluid's pressure, energy and S(k)",
        description="Simulate grand-canonical states of the uniform fluid and write them as "
        "one Zarr shard. Repeat an interrupted command to resume it.",
    )
    add = parser.add_argument
    add("--count", type=int, default=100, help="number of random states (default: %(default)s)")
    add(
        "--chemical-potential",
        type=float,
        nargs="+",
        help="simulate these values at each temperature, in place of random states",
    )
    add("--start-empty", action="store_true", help="with --chemical-potential, begin as a vapour")
    add("--steps", type=int, default=20_000, help="MD steps per state (default: %(default)s)")
    _add_shared(parser)
    parser.set_defaults(run=_states)


def _add_shared(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("output", type=Path, help="the Zarr store to write")
    add("--pair", nargs="+", default=["lj"], help=f"{PAIR_HELP} (default: lj)")
    add("--temperature", type=float, nargs="+", help="one or more (default: random, 0.6 to 2.6)")
    add("--seed", type=int, default=0)
    add_pool(parser)


def _states(arguments: argparse.Namespace) -> None:
    from ..fields.uniform import empty_box, random_states, write_states

    seed, temperatures, mus = arguments.seed, arguments.temperature, arguments.chemical_potential
    fluid = sim_data.read_fluid(arguments.pair)
    if not mus and arguments.start_empty:
        raise ValueError("--start-empty needs --chemical-potential")
    if not mus:
        systems = random_states(arguments.count, seed=seed, temperatures=temperatures, fluid=fluid)
    elif temperatures:
        systems = [
            empty_box(t, mu, arguments.start_empty, fluid) for t in temperatures for mu in mus
        ]
    else:
        raise ValueError("--chemical-potential needs --temperature")
    options = {"seed": seed, "workers": arguments.workers, "progress": True}
    with chosen_pool(arguments) as pool:
        shard = write_states(arguments.output, systems, arguments.steps, **options, executor=pool)
    _report(shard, "state", arguments.output)


def _report(shard: Any, kind: str, path: Path) -> None:
    for index, reason in shard.attrs["rejected"].items():
        print(f"{kind} {index} was left out: {reason}")
    print(f"{shard.sizes['sample']} {kind}s are in {path}")


def _simulate(arguments: argparse.Namespace) -> None:
    from ..fields.dataset import write_fields

    systems = _given(arguments) if arguments.potential else _random(arguments)
    names = "steps", "seed", "engine", "platform", "device", "workers"
    options = {name: getattr(arguments, name) for name in names}
    with chosen_pool(arguments) as pool:
        shard = write_fields(arguments.output, systems, **options, executor=pool, progress=True)
    _report(shard, "field", arguments.output)


def _random(arguments: argparse.Namespace) -> list[Any]:
    from ..fields.random_systems import random_systems

    if arguments.particles or arguments.chemical_potential or arguments.start_empty:
        raise ValueError("--particles, --chemical-potential and --start-empty need --potential")
    return random_systems(
        16 if arguments.count is None else arguments.count,
        seed=arguments.seed,
        symmetry=arguments.symmetry or "none",
        canonical=arguments.canonical,
        temperatures=arguments.temperature,
        spacing=arguments.spacing,
        crowded=arguments.crowded,
        hard_walls=arguments.engine != "openmm",
        fluid=sim_data.read_fluid(arguments.pair),
    )


def _given(arguments: argparse.Namespace) -> list[Any]:
    from ..fields.potentials import Potential
    from ..fields.system import FluidSystem, one_or_tuple
    from ..fields.voxels import grid_shape

    if (
        arguments.count is not None
        or arguments.symmetry
        or arguments.canonical
        or arguments.crowded
    ):
        raise ValueError("--count, --symmetry, --canonical and --crowded are for random potentials")
    loadings: list[tuple[Any, Any]] = [(count, None) for count in arguments.particles]
    fluid, mus = sim_data.read_fluid(arguments.pair), arguments.chemical_potential
    if len(mus) % fluid.species:
        raise ValueError(
            f"this mixture needs its chemical potentials in groups of {fluid.species}, "
            "one for each species"
        )
    starts = range(0, len(mus), fluid.species)
    loadings += [(None, one_or_tuple(mus[start : start + fluid.species])) for start in starts]
    if not (arguments.temperature and loadings):
        raise ValueError("--potential needs --temperature, and --particles or --chemical-potential")
    potential = Potential.read(arguments.potential)
    shape = grid_shape(potential.lengths, 0.25 if arguments.spacing is None else arguments.spacing)
    return [
        FluidSystem(potential, shape, temperature, count, mu, arguments.start_empty, fluid)
        for temperature in arguments.temperature
        for count, mu in loadings
    ]
