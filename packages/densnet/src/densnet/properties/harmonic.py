"""Minima of the energy, and the harmonic vibrations about them."""

import ase
import numpy as np
import torch
import xarray as xr
from ase import units
from ase.optimize import BFGS
from scipy.linalg import null_space

from ..model.calculator import Calculator
from ..model.trained import Model
from ..modes.assignment import assigned, wavenumbers_of
from ..modes.structure import bond_matrix
from ..modes.thermochemistry import SADDLE

_ATOMS_AT_ONCE = {"cpu": 400}
_MOST_ATOMS = 1000
_KM_PER_MOL = 42.256 / units.Debye**2  # the IR intensity of 1 e^2 / amu
_SADDLE_ATTEMPTS = 5
# Force constants in eV/A^2: along a bond, between the ends of a bond angle, between bonded atoms in
# any direction, and on each atom.
_SPRINGS = 30.0, 6.0, 1.0, 0.05


def relax(model: Model, atoms: ase.Atoms, fmax: float = 1e-3, steps: int = 1000) -> ase.Atoms:
    """A copy of ``atoms``, moved downhill until no force exceeds ``fmax`` eV/A."""
    if not fmax > 0:
        raise ValueError(f"fmax must be positive, got {fmax}")
    _check(model, atoms)
    relaxed = atoms.copy()
    relaxed.calc = Calculator(model)
    optimiser = BFGS(relaxed, logfile=None, maxstep=0.12)
    optimiser.H0 = _spring_hessian(relaxed)
    if not optimiser.run(fmax=fmax, steps=steps):
        largest = np.linalg.norm(relaxed.get_forces(), axis=1).max()
        raise RuntimeError(
            f"no minimum after {steps} steps: a force of {largest:.2g} eV/A is left, above "
            f"{fmax:g}. Allow a larger fmax, or start from another geometry"
        )
    return relaxed


def vibrations(model: Model, atoms: ase.Atoms, *, optimise: bool = True) -> xr.Dataset:
    """Harmonic frequencies, IR intensities and atomic polar tensors.

    The molecule is first relaxed to a nearby minimum, and is pushed off any saddle point that its
    symmetry holds it on. With ``optimise=False`` the geometry is used as given, and an imaginary
    frequency appears as a negative one.

    The result has ``wavenumber`` (cm^-1), ``intensity`` (km/mol) and ``displacement`` for each
    mode. The atomic polar tensors, in e, are the variable ``born_charges``. ``assignment``
    names each mode's main motions, and ``share`` gives them all. ``wavenumber`` is harmonic, and
    ``fundamental`` is an empirical estimate of the measured band.
    """
    if atoms.constraints:
        raise ValueError(
            "vibrations applies no constraints: use ASE's Infrared for part of a molecule"
        )
    for _ in range(_SADDLE_ATTEMPTS):
        atoms = relax(model, atoms) if optimise else atoms
        modes = normal_modes(atoms, *derivatives(model, atoms))
        if not optimise or not (modes.wavenumber < -SADDLE).any():
            theory = model.card.get("energies", model.card["theory"])
            return assigned(modes, theory).assign_attrs(model=model.name)
        downhill = modes.displacement.values[0]
        atoms.positions += 0.1 * downhill / np.linalg.norm(downhill)
    raise RuntimeError(
        "the optimisation keeps ending on a saddle point: start from another geometry"
    )


def derivatives(model: Model, atoms: ase.Atoms) -> tuple[np.ndarray, np.ndarray]:
    """The Hessian [3n, 3n] in eV/A^2 and the dipole derivatives [3, 3n] in e, by autograd."""
    _check(model, atoms)
    # Each copy of the molecule gives the gradient of one component of the forces or the dipole.
    picks = torch.eye(3 * len(atoms) + 3, dtype=torch.float64, device=model.device)
    copies = min(len(picks), max(1, _ATOMS_AT_ONCE.get(model.device.type, 20_000) // len(atoms)))
    graph, positions = model.batch([atoms] * copies)
    rows: list[torch.Tensor] = []
    with torch.enable_grad():
        bonds = model.network.bonds(graph, positions)
        _, forces, atomic_dipoles = model.network(graph, positions.requires_grad_(), bonds, True)
        outputs = torch.cat([-forces.view(copies, -1), graph.sum(atomic_dipoles)], dim=1)
        for part in picks.split(copies):
            picked = (outputs[: len(part)] * part).sum()
            rows += torch.autograd.grad(picked, positions, retain_graph=True)
    jacobian = torch.cat(rows).view(-1, 3 * len(atoms))[: len(picks)].numpy(force=True)
    return (jacobian[:-3] + jacobian[:-3].T) / 2, jacobian[-3:]


def normal_modes(
    atoms: ase.Atoms, hessian: np.ndarray, dipole_derivatives: np.ndarray
) -> xr.Dataset:
    """The vibrations that these `derivatives` imply, with translation and rotation projected out.

    ``wavenumber`` (cm^-1), ``intensity`` (km/mol) and ``displacement`` have the axis ``mode``.
    ``born_charges`` (atom, dipole, xyz) holds the atomic polar tensors, in e. ``positions`` are in
    A and ``masses`` in amu.
    """
    roots = np.sqrt(atoms.get_masses()).repeat(3)
    arms = atoms.positions - atoms.get_center_of_mass()
    rigid = [np.tile(axis, len(atoms)) for axis in np.eye(3)]
    rigid += [np.cross(axis, arms).ravel() for axis in np.eye(3)]
    # A linear molecule has only two rotations, and so one more internal coordinate.
    internal = null_space(np.array(rigid) * roots, rcond=2e-3) / roots[:, None]
    eigenvalues, vectors = np.linalg.eigh(internal.T @ hessian @ internal)
    shapes = internal @ vectors
    wavenumber = wavenumbers_of(eigenvalues)
    intensity = _KM_PER_MOL * ((dipole_derivatives @ shapes) ** 2).sum(axis=0)
    polar_tensors = dipole_derivatives.reshape(3, -1, 3).swapaxes(0, 1)
    displacement = shapes.T.reshape(len(eigenvalues), len(atoms), 3)
    return xr.Dataset(
        {
            "wavenumber": ("mode", wavenumber, {"units": "cm^-1"}),
            "intensity": ("mode", intensity, {"units": "km/mol"}),
            "displacement": (("mode", "atom", "xyz"), displacement, {"units": "amu^-1/2"}),
            "born_charges": (("atom", "dipole", "xyz"), polar_tensors, {"units": "e"}),
            "hessian": (("row", "column"), hessian, {"units": "eV/A^2"}),
            "positions": (("atom", "xyz"), atoms.positions.copy(), {"units": "A"}),
            "numbers": ("atom", atoms.numbers.copy()),
            "masses": ("atom", atoms.get_masses(), {"units": "amu"}),
        },
        coords={"xyz": list("xyz"), "dipole": list("xyz")},
    )


def check_size(atoms: ase.Atoms) -> None:
    if len(atoms) > _MOST_ATOMS:
        raise ValueError(
            f"a Hessian may have {_MOST_ATOMS} atoms, but this has {len(atoms)}: use a part of it"
        )


def _check(model: Model, atoms: ase.Atoms) -> None:
    check_size(atoms)
    model.predict(atoms)  # refuses all that the model cannot treat


def _spring_hessian(atoms: ase.Atoms) -> np.ndarray:
    """An initial Hessian with stiff bonds and soft torsions. It saves two thirds of the steps."""
    (bond, angle, isotropic, floor), own = _SPRINGS, np.eye(len(atoms), dtype=bool)
    vectors, bonded = atoms.positions[:, None] - atoms.positions, bond_matrix(atoms).astype(float)
    lengths = np.linalg.norm(vectors, axis=2) + own
    along = np.where(bonded, bond, angle * (bonded @ bonded > 0)) / lengths**2
    blocks = -np.einsum("ij,ijx,ijy->ijxy", along, vectors, vectors)
    blocks -= np.multiply.outer(isotropic * bonded, np.eye(3))
    blocks[own] = floor * np.eye(3) - blocks.sum(axis=1)
    return blocks.swapaxes(1, 2).reshape(3 * len(atoms), -1)
