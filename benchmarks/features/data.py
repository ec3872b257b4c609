"""sim-data."""

from functools import partial

from . import Job, cpu_feature, feature
from .molecules import pyscf_molecule


def rattled(count, folder):
    import ase.io
    from ase.build import molecule

    frames = [molecule("HCOOH") for _ in range(count)]
    for seed, atoms in enumerate(frames):
        atoms.rattle(0.03, seed=seed)
    ase.io.write(folder / "in.xyz", frames)
    return frames


@cpu_feature("sim-data label, formic acid", 1, "frames", "PySCF")
def label(count, folder, device):
    import sim_data

    frames = rattled(count, folder)

    def peer():
        scf = pyscf_molecule(frames[0]).RKS(xc="pbe").density_fit()
        scf.grids.level = 2
        scf.run(conv_tol=1e-8).Gradients().run(grid_response=True)

    call = partial(sim_data.label, frames, "out.zarr")
    return Job(call, "sim-data label in.xyz -o out.zarr", peer if count == 1 else None)


@cpu_feature("sim-data import", 1, "files")
def import_(count, folder, device):
    import shutil

    import sim_data

    files = [folder / f"{n}.chk" for n in range(count)]
    pyscf_molecule(rattled(1, folder)[0]).RKS(xc="pbe").density_fit().run(chkfile=str(files[0]))
    for file in files[1:]:
        shutil.copy(files[0], file)
    command = f"sim-data import {' '.join(file.name for file in files)} -o out.zarr"
    return Job(partial(sim_data.import_calculations, files, "out.zarr"), command)


@cpu_feature("sim-data geometries", 2, "frames")
def geometries(count, folder, device):
    import sim_data

    call = partial(sim_data.sample_geometries, rattled(1, folder)[0], count)
    return Job(call, f"sim-data geometries in.xyz -o out.xyz -n {count}")


@cpu_feature("sim-data conformers", 1, "carbons")
def conformers(count, folder, device):
    import sim_data

    return Job(lambda: sim_data.conformers(sim_data.from_smiles("C" * count + "N")))


@cpu_feature("sim-data oligothiophene", 100, "rings")
def oligothiophene(rings, folder, device):
    import sim_data

    call = partial(sim_data.oligothiophene, rings, seed=8)
    return Job(call, f"sim-data oligothiophene {rings} --seed 8 -o out.xyz")


@cpu_feature("sim-data read_molecules", 1000, "frames", "ASE")
def read_molecules(count, folder, device):
    import ase.io

    import sim_data

    rattled(count, folder)
    file = folder / "in.xyz"
    return Job(partial(sim_data.read_molecules, file), peer=partial(ase.io.read, file, ":"))


@feature("sim-data fields, 4,000 steps", 300, "particles", "OpenMM")
def fields(count, folder, device):
    import sim_data
    from sim_data.fields.geometries import solute

    potential = solute(1.3, side=round(2 * (count / 0.55) ** (1 / 3)) / 2)
    (folder / "in.json").write_text(potential.to_json())
    system = sim_data.FluidSystem(potential, (round(4 * potential.lengths[0]),) * 3, 1.4, count)
    options = {} if device == "cpu" else {"device": device}
    return Job(
        partial(sim_data.sample_field, system, 4000, **options),
        f"sim-data fields out.zarr --potential in.json --temperature 1.4 --particles {count} "
        "--steps 4000",
        partial(sim_data.sample_field, system, 4000, engine="openmm", platform="CPU"),
    )


@cpu_feature("sim-data states, 4,000 steps", 1, "states")
def states(count, folder, device):
    import sim_data

    systems = sim_data.random_states(count, seed=8, temperatures=[1.7])
    command = f"sim-data states out.zarr --count {count} --seed 8 --temperature 1.7 --steps 4000"
    return Job(partial(sim_data.write_states, "out.zarr", systems, 4000, seed=8), command)
