"""The ``sim-data geometries`` and ``sim-data label`` commands."""

import argparse
import sys

import sim_data


def register(commands: argparse._SubParsersAction) -> None:
    sample = commands.add_parser("geometries", help="thermal geometries from GFN2-xTB MD")
    sample.add_argument("molecule", help="a file that ASE reads; MD starts from its last frame")
    sample.add_argument("-o", "--output", required=True, help="extended XYZ file to write")
    sample.add_argument("-n", "--count", type=int, default=100, help="frames (100)")
    sample.add_argument("-T", "--temperature", type=float, default=600.0, help="K (600)")
    sample.add_argument("--interval", type=int, default=60, help="fs between frames (60)")
    sample.add_argument("--seed", type=int, default=0)
    sample.set_defaults(run=_sample)

    label = commands.add_parser("label", help="DFT orbitals, energies, forces and dipoles")
    label.add_argument("geometries", help="a file that ASE reads; every frame is labelled")
    label.add_argument("-o", "--output", required=True, help="Zarr store; repeat to resume")
    label.add_argument("--functional", default="pbe", help="any that PySCF knows (pbe)")
    label.add_argument("--basis", default="aug-cc-pvdz", help="any that PySCF knows (aug-cc-pvdz)")
    label.add_argument("--d4", action="store_true", help="add D4 dispersion")
    label.add_argument("--grid-level", type=int, default=2, help="PySCF's grid level (2)")
    label.add_argument("--max-cycles", type=int, default=60, help="SCF cycles allowed (60)")
    label.add_argument("--workers", type=int, help="cores to use (all)")
    label.set_defaults(run=_label)


def _sample(arguments: argparse.Namespace) -> None:
    import ase.io

    with sim_data.atomic_path(arguments.output) as draft:
        frames = sim_data.sample_geometries(
            sim_data.read_molecules(arguments.molecule)[-1],
            arguments.count,
            temperature=arguments.temperature,
            interval=arguments.interval,
            seed=arguments.seed,
        )
        ase.io.write(draft, frames, format="extxyz")
    print(f"{len(frames)} geometries in {arguments.output}")


def _label(arguments: argparse.Namespace) -> int:
    method = sim_data.Method(
        arguments.functional,
        arguments.basis,
        arguments.d4,
        arguments.grid_level,
        arguments.max_cycles,
    )
    molecules = sim_data.read_molecules(arguments.geometries)
    shard = sim_data.label(
        molecules, arguments.output, method, workers=arguments.workers, progress=True
    )
    print(f"{shard.sizes['sample']} of {len(molecules)} labels in {arguments.output}")
    for frame, reason in shard.attrs["rejected"].items():
        print(f"frame {frame} was left out: {reason}", file=sys.stderr)
    return 1 if shard.attrs["rejected"] else 0
