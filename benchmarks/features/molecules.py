"""densnet."""

from functools import partial

from . import Job, build, cpu_feature, dataset, feature


def frames(model, count, folder):
    import ase.io

    found = [model.example() for _ in range(count)]
    for seed, atoms in enumerate(found):
        atoms.rattle(0.015, seed=seed)
    ase.io.write(folder / "in.xyz", found)
    return found


def chain(rings, folder, device):
    import densnet
    import sim_data

    atoms = sim_data.oligothiophene(rings, seed=8)
    atoms.write(folder / "in.xyz")
    return densnet.load("polythiophene", device=device), atoms


def pyscf_molecule(atoms):
    import pyscf

    atom = list(zip(atoms.symbols, atoms.positions, strict=True))
    return pyscf.M(atom=atom, basis="aug-cc-pvdz", verbose=0)


def predict(count, folder, device, dtype="float32", compiled=False):
    import torch

    import densnet

    model = densnet.load("ethanethiol", device=device, dtype=getattr(torch, dtype))
    if compiled:
        build(model.compile)
    command = "densnet predict in.xyz -o out.xyz" if dtype == "float32" else None
    return Job(partial(model.predict, frames(model, count, folder)), command)


feature("densnet predict, one molecule", 1, "frame", larger=False)(predict)
feature("densnet predict, one, compiled", 1, "frame", larger=False)(partial(predict, compiled=True))
feature("densnet predict, many", 150, "frames")(predict)
feature("densnet predict, many, compiled", 150, "frames")(partial(predict, compiled=True))
feature("densnet predict, float64", 150, "frames")(partial(predict, dtype="float64"))


@feature("densnet predict, a chain", 50, "rings")
def predict_chain(rings, folder, device):
    model, atoms = chain(rings, folder, device)
    return Job(partial(model.predict, atoms), "densnet predict in.xyz")


@feature("densnet density", 50_000, "points", "PySCF")
def density(count, folder, device):
    import numpy as np

    model, atoms = chain(2, folder, device)
    points = np.random.default_rng(0).uniform(-6, 6, (count, 3))

    def peer():
        from pyscf.dft import numint

        mol = pyscf_molecule(atoms)
        for part in np.array_split(points / 0.529177, count // 5000):
            numint.eval_rho(mol, numint.eval_ao(mol, part), np.ones((mol.nao,) * 2), hermi=1)

    return Job(lambda: model.predict(atoms).density(points), peer=peer)


@feature("densnet cube", 40_000, "points")
def cube(count, folder, device):
    import numpy as np

    import densnet

    model, atoms = chain(2, folder, device)
    spacing = (np.prod(np.ptp(atoms.positions, axis=0) + 6) / count) ** (1 / 3)
    call = partial(densnet.write_cubes, model, atoms, "out", spacing=spacing)
    return Job(call, f"densnet cube in.xyz --spacing {spacing}")


@feature("densnet charges", 1, "rings")
def charges(rings, folder, device):
    model, atoms = chain(rings, folder, device)
    return Job(lambda: model.predict(atoms).hirshfeld_charges(), "densnet charges in.xyz")


@feature("densnet relax", 1, "rings")
def relax(rings, folder, device):
    import densnet

    model, atoms = chain(rings, folder, device)
    return Job(partial(densnet.relax, model, atoms, 0.005), "densnet relax in.xyz --fmax 0.005")


@feature("densnet modes", 1, "rings", "ASE's Infrared")
def modes(rings, folder, device):
    from ase.vibrations import Infrared

    import densnet

    model, atoms = chain(rings, folder, device)
    atoms.calc = densnet.Calculator(model)
    call = partial(densnet.vibrations, model, atoms, optimise=False)
    return Job(call, "densnet modes in.xyz --as-given", lambda: Infrared(atoms).run())


def md(steps, folder, device, compiled=False):
    from ase import units
    from ase.md.verlet import VelocityVerlet

    import densnet

    model, atoms = chain(3, folder, device)
    walker = atoms.copy()
    if compiled:
        build(model.compile)
    walker.calc = densnet.Calculator(model)
    return Job(
        partial(densnet.simulate, model, atoms, steps=steps, replicas=1, warm_up=0),
        f"densnet md in.xyz --steps {steps} --warm-up 0",
        partial(VelocityVerlet(walker, 0.5 * units.fs).run, steps),
    )


feature("densnet md, three rings", 30, "steps", "ASE's Verlet")(md)
feature("densnet md, compiled", 30, "steps", "ASE's Verlet")(partial(md, compiled=True))


@feature("densnet ir, 60 steps", 12, "replicas")
def ir(replicas, folder, device):
    import densnet
    import spectra

    model = densnet.load("ethanethiol", device=device)

    def call():
        run = densnet.simulate(model, model.example(), 300, 60, 1.0, replicas, warm_up=0)
        spectra.fit_peaks(spectra.infrared(run.dipole))

    options = f"--steps 60 --timestep 1 --warm-up 0 --replicas {replicas}"
    return Job(call, f"densnet ir ethanethiol {options}")


@feature("densnet initial_guess", 1, "rings", larger=False)
def guess(rings, folder, device):
    import densnet

    model, atoms = chain(rings, folder, device)
    return Job(partial(densnet.initial_guess, pyscf_molecule(atoms), model))


def some_labels(count, folder):
    import sim_data

    shard = max(sim_data.open_labels(dataset("ethanol/train")), key=lambda s: len(s.sample))
    part = shard.isel(sample=slice(count)).drop_encoding()
    part.to_zarr(folder / "in.zarr", zarr_format=2, write_empty_chunks=True)
    return folder / "in.zarr"


@feature("densnet train, 20 + 20 steps", 4, "labels")
def train(count, folder, device):
    import densnet

    data, recipe = some_labels(count, folder), densnet.Recipe(20, 20)
    return Job(
        partial(densnet.train, data, "out", recipe=recipe, device=device),
        "densnet train in.zarr -o out --density-steps 20 --energy-steps 20",
    )


@feature("densnet evaluate", 1, "labels")
def evaluate(count, folder, device):
    import densnet

    request = densnet.load("ethanol", device=device, extrapolate=True), some_labels(count, folder)
    call = partial(densnet.evaluate, *request, fitting=False)
    return Job(call, "densnet evaluate ethanol in.zarr --no-fitting")


@cpu_feature("densnet learn, the least budget", 2, "atoms", larger=False)
def learn(_, folder, device):
    import densnet
    import sim_data

    method = sim_data.Method(basis="6-31g")
    return Job(partial(densnet.learn, "Cl", "out", 0.01, method=method, device=device))
