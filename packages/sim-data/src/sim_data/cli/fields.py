"""The ``sim-data fields``, ``sim-data states`` and ``sim-data pores`` commands."""

import argparse
import math
from collections.abc import Callable, Sequence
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
    _register_pores(subparsers)


def _register_pores(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "pores",
        help="simulate fluid in atomistic frameworks, in any cell",
        description="Simulate the density of a fluid in frameworks of atoms, at fixed chemical "
        "potential, and write one Zarr shard, in reduced units. Repeat an interrupted command to "
        "resume it.",
    )
    add = parser.add_argument
    add(
        "--steps",
        type=int,
        help="per field: Monte Carlo moves for numba (default: 4000000), "
        "or MD steps for openmm (default: 100000)",
    )
    add("--engine", choices=("numba", "openmm"), help="default: numba")
    add("--platform", help="an OpenMM platform (default: its fastest)")
    _add_shared(parser, "0.55 to 10")
    add = parser.add_argument_group("random frameworks").add_argument
    add("--count", type=int, help="number of fields, three to a framework (default: 18)")
    add("--side", type=int, help="voxels of 0.2 to 0.25 along each edge of a cell (default: 16)")
    add = parser.add_argument_group(
        "one given framework, at each temperature and chemical potential"
    ).add_argument
    add("--framework", type=Path, nargs="+", help="a JSON file, or one for each species")
    add("--chemical-potential", type=float, nargs="+", default=[])
    add("--spacing", type=float, help="the largest voxel size (default: 0.25)")
    parser.set_defaults(run=_pores)


def _add_shared(parser: argparse.ArgumentParser, temperatures: str = "0.6 to 2.6") -> None:
    add = parser.add_argument
    add("output", type=Path, help="the Zarr store to write")
    add("--pair", nargs="+", default=["lj"], help=f"{PAIR_HELP} (default: lj)")
    add(
        "--temperature",
        type=float,
        nargs="+",
        help=f"one or more (default: random, {temperatures})",
    )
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
    systems = _given(arguments) if arguments.potential else _random(arguments)
    names = "steps", "seed", "engine", "platform", "device", "workers"
    _write_fields(sim_data.write_fields, systems, arguments, names)


def _write_fields(
    write: Callable[..., Any],
    systems: list[Any],
    arguments: argparse.Namespace,
    names: Sequence[str],
) -> None:
    """Call ``write`` with the options of these ``names``, on the chosen pool."""
    options = {name: getattr(arguments, name) for name in names}
    with chosen_pool(arguments) as pool:
        shard = write(arguments.output, systems, **options, executor=pool, progress=True)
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
    from ..fields.system import FluidSystem

    if (
        arguments.count is not None
        or arguments.symmetry
        or arguments.canonical
        or arguments.crowded
    ):
        raise ValueError("--count, --symmetry, --canonical and --crowded are for random potentials")
    loadings: list[tuple[Any, Any]] = [(count, None) for count in arguments.particles]
    fluid = sim_data.read_fluid(arguments.pair)
    loadings += [(None, mu) for mu in _chemical_potentials(arguments, fluid.species)]
    if not (arguments.temperature and loadings):
        raise ValueError("--potential needs --temperature, and --particles or --chemical-potential")
    potential = Potential.read(arguments.potential)
    shape = _shape(potential.lengths, arguments)
    return [
        FluidSystem(potential, shape, temperature, count, mu, arguments.start_empty, fluid)
        for temperature in arguments.temperature
        for count, mu in loadings
    ]


def _chemical_potentials(arguments: argparse.Namespace, species: int) -> list[Any]:
    """The chemical potential of each state: a number, or a tuple for a mixture."""
    from ..fields.system import one_or_tuple

    mus = arguments.chemical_potential
    if len(mus) % species:
        raise ValueError(
            f"this mixture needs its chemical potentials in groups of {species}, "
            "one for each species"
        )
    return [one_or_tuple(mus[start : start + species]) for start in range(0, len(mus), species)]


def _pores(arguments: argparse.Namespace) -> None:
    systems = _given_pores(arguments) if arguments.framework else _random_pores(arguments)
    names = "steps", "seed", "engine", "platform", "workers"
    _write_fields(sim_data.write_pores, systems, arguments, names)


def _random_pores(arguments: argparse.Namespace) -> list[Any]:
    from ..fields.pairs import LENNARD_JONES

    if arguments.chemical_potential or arguments.spacing is not None:
        raise ValueError("--chemical-potential and --spacing need --framework")
    if sim_data.read_fluid(arguments.pair) != LENNARD_JONES:
        raise ValueError("random frameworks hold the Lennard-Jones fluid: --pair needs --framework")
    return sim_data.random_pores(
        18 if arguments.count is None else arguments.count,
        seed=arguments.seed,
        side=16 if arguments.side is None else arguments.side,
        temperatures=arguments.temperature,
    )


def _given_pores(arguments: argparse.Namespace) -> list[Any]:
    from ..fields.system import one_or_tuple

    if arguments.count is not None or arguments.side is not None:
        raise ValueError("--count and --side are for random frameworks")
    if not (arguments.temperature and arguments.chemical_potential):
        raise ValueError("--framework needs --temperature and --chemical-potential")
    fluid = sim_data.read_fluid(arguments.pair)
    solids = list(map(sim_data.Framework.read, arguments.framework))
    shape = _shape([math.hypot(*vector) for vector in solids[0].cell], arguments)
    return [
        sim_data.PoreSystem(one_or_tuple(solids), shape, temperature, mu, fluid)
        for temperature in arguments.temperature
        for mu in _chemical_potentials(arguments, fluid.species)
    ]


def _shape(lengths: Sequence[float], arguments: argparse.Namespace) -> tuple[int, int, int]:
    from ..fields.voxels import grid_shape

    return grid_shape(lengths, 0.25 if arguments.spacing is None else arguments.spacing)
