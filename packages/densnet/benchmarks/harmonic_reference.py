"""PySCF's Hessian and dipole derivatives, from central differences of few labels.

A label's mirror images are free. So one displacement can hold a direction of every symmetry
species, and resorcinol needs 26 labels in place of 84. This makes a reference, if it is missing,
and compares the model with it:

python packages/densnet/benchmarks/harmonic_reference.py MODEL SYMMETRIC_GEOMETRY OUTPUT.zarr
"""

import itertools
import sys
import tempfile
from pathlib import Path

import ase
import ase.io
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import densnet
import sim_data
from densnet.properties.harmonic import derivatives, normal_modes

STEP = 0.015  # A, for each symmetry species
STRONG = 0.2  # of the strongest band's intensity


def symmetries(atoms):
    """The mirrorings of axes that leave the molecule alike: on vectors, and on displacements."""
    found = []
    for signs in itertools.product((1, -1), repeat=3):
        matches = cdist(atoms.positions, atoms.positions * signs) < 0.02
        if matches.any(axis=1).all():
            found.append((np.diag(signs), np.kron(matches, np.diag(signs))))
    return found


def displaced(model, atoms):
    """Pairs of geometries about PySCF's minimum, found by one Newton step from the model's."""
    atoms = densnet.relax(model, atoms, 1e-4)
    atoms.positions -= atoms.get_center_of_mass()
    atoms.positions = atoms.positions @ atoms.get_moments_of_inertia(vectors=True)[1].T
    with tempfile.TemporaryDirectory() as folder:
        method = sim_data.Method(**model.card["theory"])
        forces = sim_data.label(
            atoms, f"{folder}/one.zarr", method, workers=1
        ).forces.values.ravel()
    hessian, slopes = derivatives(model, atoms)
    shapes = normal_modes(atoms, hessian, slopes).displacement.values.reshape(-1, forces.size)
    step = shapes.T @ np.linalg.solve(shapes @ hessian @ shapes.T, shapes @ forces)
    operations = [matrix for _, matrix in symmetries(atoms)]
    centre = np.mean(operations, axis=0) @ (atoms.positions.ravel() + step)

    rng, internal = np.random.default_rng(0), np.linalg.qr(shapes.T).Q
    mixture = np.tensordot(rng.normal(size=len(operations)), operations, 1)
    levels, vectors = np.linalg.eigh(internal.T @ mixture @ internal)
    species = np.split(vectors, np.flatnonzero(np.diff(levels) > 1e-3) + 1, axis=1)
    moves = np.zeros((max(each.shape[1] for each in species), forces.size))
    for each in species:
        turn = np.linalg.qr(rng.normal(size=(len(moves), each.shape[1]))).Q
        moves += STEP * turn @ (internal @ each).T
    return [
        ase.Atoms(atoms.numbers, (centre + sign * move).reshape(-1, 3))
        for move in moves
        for sign in (1, -1)
    ]


def reference_modes(path):
    """The `normal_modes` of a stored reference, and its molecule."""
    shard = sim_data.open_labels(path)[0]
    atoms = ase.Atoms(shard.numbers.values[0], shard.positions.values.mean(axis=0))
    moves, forces, dipoles = (
        (values[::2] - values[1::2]).reshape(len(values) // 2, -1)
        for values in (shard.positions.values, shard.forces.values, shard.dipole.values)
    )
    images = [
        (moves @ big.T, np.hstack([-forces @ big.T, dipoles @ small]))
        for small, big in symmetries(atoms)
    ]
    slopes = np.linalg.lstsq(*map(np.vstack, zip(*images, strict=True)), rcond=1e-3)[0]
    return normal_modes(atoms, (slopes[:, :-3] + slopes[:, :-3].T) / 2, slopes[:, -3:].T), atoms


def compare_modes(model, path, lowest=400):
    """Modes are matched by their shapes. Modes within 15 cm^-1 mix, so they count as one band."""
    theirs, atoms = reference_modes(path)
    ours = densnet.vibrations(model, atoms)
    shapes = [
        each.displacement.values * atoms.get_masses()[:, None] ** 0.5 for each in (theirs, ours)
    ]
    order = linear_sum_assignment(np.einsum("max,nax->mn", *shapes) ** 2, maximize=True)[1]
    kept = theirs.wavenumber.values > lowest
    theirs, ours = theirs.isel(mode=kept), ours.isel(mode=order[kept])
    shifts = abs(ours.wavenumber - theirs.wavenumber).values
    bands = np.cumsum(np.diff(theirs.wavenumber, prepend=0) > 15)
    exact, found = (np.bincount(bands, each.intensity) for each in (theirs, ours))
    strong = exact > STRONG * exact.max()
    misses = abs(found[strong] / exact[strong] - 1)
    return (
        f"{len(shifts)} frequencies: MAE {shifts.mean():.1f}, worst {shifts.max():.1f} cm^-1; "
        f"{len(misses)} strong bands: mean error {misses.mean():.1%}, worst {misses.max():.1%}"
    )


if __name__ == "__main__":
    name, geometry, output = sys.argv[1:]
    model = densnet.load(name)
    if not Path(output).exists():
        frames = displaced(model, ase.io.read(geometry))
        sim_data.label(frames, output, sim_data.Method(**model.card["theory"]), progress=True)
    print(compare_modes(model, output, lowest=0))
