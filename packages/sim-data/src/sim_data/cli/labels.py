"""The ``sim-data`` commands for molecules."""

import argparse
import functools
import sys
from typing import Any

import sim_data

from .console import add_pool, chosen_pool


def register(commands: argparse._SubParsersAction) -> None:
    sample = commands.add_parser("geometries", help="thermal geometries from GFN2-xTB MD")
    sample.add_argument("molecule", help="a geometry file; each geometry in it starts a trajectory")
    sample.add_argument("-o", "--output", required=True, help="extended XYZ file; repeat to resume")
    sample.add_argument("-n", "--count", type=int, default=100, help="total frames (default: 100)")
    sample.add_argument(
        "-T", "--temperature", type=float, default=600.0, help="in K (default: 600)"
    )
    sample.add_argument("--interval", type=int, default=60, help="fs between frames (default: 60)")
    sample.add_argument("--seed", type=int, default=0)
    sample.set_defaults(run=_sample)

    label = commands.add_parser(
        "label", help="reference DFT calculations (labels): orbitals, energies, forces, dipoles"
    )
    label.add_argument("geometries", help="a geometry file; every geometry in it is labelled")
    label.add_argument(
        "--no-orbitals", action="store_true", help="keep only samples of the density"
    )
    label.set_defaults(run=_label)

    finished = commands.add_parser(
        "import", help="labels from PySCF checkpoints, molden or fchk files"
    )
    finished.add_argument("files", nargs="+", help="files with one finished calculation each")
    finished.set_defaults(run=_import)
    for command in (label, finished):
        command.add_argument("-o", "--output", required=True, help="Zarr store; repeat to resume")
        add_method(command)

    chain = commands.add_parser("oligothiophene", help="build an alpha-linked thiophene chain")
    chain.add_argument("rings", type=int)
    chain.add_argument("-o", "--output", required=True, help="extended XYZ file to write")
    chain.add_argument(
        "--torsions", type=float, nargs="+", help="S-C-C-S angles in degrees (default: random)"
    )
    chain.add_argument(
        "--syn", type=float, default=0.2, help="fraction of syn links (default: 0.2)"
    )
    chain.add_argument("--seed", type=int, default=0)
    chain.set_defaults(run=_chain)


def add_method(command: argparse.ArgumentParser) -> None:
    """Add the options that `chosen_method` and `chosen_pool` read."""
    add = functools.partial(command.add_argument, default=argparse.SUPPRESS)
    add("--functional", help="any that PySCF knows (default: pbe)")
    add("--basis", help="any that PySCF knows (default: aug-cc-pvdz)")
    add("--d4", action="store_true", help="add D4 dispersion")
    add("--grid-level", type=int, help="PySCF's grid level (default: 2)")
    add("--engine", help="fast (default), this package's SCF for pure GGAs; or pyscf")
    add("--max-cycles", type=int, help="SCF cycles allowed (default: 60)")
    add_pool(command)


def chosen_method(arguments: argparse.Namespace) -> "sim_data.Method":
    """The level of theory from the command line, with `Method`'s defaults for the rest."""
    names = vars(sim_data.Method())
    return sim_data.Method(**{key: value for key, value in vars(arguments).items() if key in names})


def _chain(arguments: argparse.Namespace) -> None:
    options = {"syn": arguments.syn, "seed": arguments.seed}
    chain = sim_data.oligothiophene(arguments.rings, arguments.torsions, **options)
    sim_data.write_molecules(arguments.output, [chain])
    print(f"{chain.get_chemical_formula()} in {arguments.output}")


def _sample(arguments: argparse.Namespace) -> None:
    atoms, names = sim_data.read_molecules(arguments.molecule), ("temperature", "interval", "seed")
    options = {name: getattr(arguments, name) for name in names}
    frames = sim_data.sample_geometries(atoms, arguments.count, **options, output=arguments.output)
    sources = f", from {len(atoms)} trajectories" if len(atoms) > 1 else ""
    print(f"{len(frames)} geometries in {arguments.output}{sources}")


def _label(arguments: argparse.Namespace) -> int:
    job = functools.partial(sim_data.label, orbitals=not arguments.no_orbitals)
    return _store(job, sim_data.read_molecules(arguments.geometries), arguments)


def _import(arguments: argparse.Namespace) -> int:
    sim_data.check_method(chosen_method(arguments), [])
    from ..labels.importing import import_calculations, named_basis

    if "basis" not in arguments and (basis := named_basis(arguments.files[0])):
        arguments.basis = basis
    return _store(import_calculations, arguments.files, arguments)


def _store(job: Any, source: Any, arguments: argparse.Namespace) -> int:
    """Run a labelling job and print its summary. The exit status is 1 if a label was left out."""
    output, method = arguments.output, chosen_method(arguments)
    with chosen_pool(arguments) as pool:
        shard = job(source, output, method, workers=arguments.workers, executor=pool, progress=True)
    count = shard.sizes["sample"]
    print(f"{count} of {count + len(shard.attrs['rejected'])} labels in {output}")
    for frame, reason in shard.attrs["rejected"].items():
        print(f"frame {frame} was left out: {reason}", file=sys.stderr)
    return 1 if shard.attrs["rejected"] else 0
