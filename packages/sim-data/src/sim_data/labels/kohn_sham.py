"""The PySCF calculations behind a label."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import ase
import numpy as np
from ase.data import chemical_symbols
from ase.units import Bohr, Hartree
from pyscf import dft, gto, lib
from pyscf.gto.basis import parse_cp2k, parse_nwchem
from pyscf.lib.exceptions import BasisNotFoundError
from pyscf.scf import atom_ks

from ..jobs.shards import SampleRejected
from .fast_engine import gga_scf
from .guess import Converged, Start
from .samples import density_points
from .schema import Method

_HEAVIEST = 36  # past krypton, common basis sets assume an effective core potential
_SAME_ORBITALS = 2e-3  # radians; another grid, or exact integrals, rotate the orbitals less
_ATOM_GRID = (120, 302)  # radial and angular points for a free atom


def build(numbers: Sequence[int], positions: np.ndarray, method: Method) -> gto.Mole:
    """The PySCF molecule, with ``positions`` in angstrom."""
    if max(numbers) > _HEAVIEST:
        symbol = chemical_symbols[max(numbers)]
        raise ValueError(
            f"{symbol} is too heavy: reference calculations support the elements H to Kr"
        )
    atom = list(zip(map(int, numbers), positions / Bohr, strict=True))
    try:
        with (
            warnings.catch_warnings(action="ignore"),  # advice to install another package
            # The basis may come from a dataset or a model, and PySCF would evaluate any line of it
            # that it cannot parse as Python.
            lib.temporary_env(parse_nwchem, DISABLE_EVAL=True),
            lib.temporary_env(parse_cp2k, DISABLE_EVAL=True),
        ):
            return gto.M(atom=atom, unit="bohr", basis=method.basis, spin=None, verbose=0)
    except (BasisNotFoundError, KeyError, ValueError) as error:
        cause = " ".join(str(error).split())
        raise ValueError(f"basis {method.basis!r} is not available: {cause}") from None


def check_functional(method: Method) -> None:
    try:
        dft.libxc.parse_xc(method.functional)
    except (KeyError, ValueError, NotImplementedError):
        raise ValueError(f"PySCF knows no functional {method.functional!r}") from None


def calculate(atoms: ase.Atoms, method: Method, start: Start = None) -> dict[str, Any]:
    """Compute the label of one molecule, as a sample of the `LABELS` schema."""
    scf = dft.RKS(build(atoms.numbers.tolist(), atoms.positions, method), xc=method.functional)
    scf = scf.density_fit().set(chkfile=None, conv_check=False, max_cycle=method.max_cycles)
    scf.grids.level = method.grid_level
    engine, (energy, gradient, orbitals) = _solve(scf, start, method.engine)
    if isinstance(start, Converged):
        overlap = scf.get_ovlp()
        outside = start.orbitals - orbitals @ (orbitals.T @ overlap @ start.orbitals)
        if np.linalg.norm(outside.T @ overlap @ outside, 2) > _SAME_ORBITALS**2:
            raise ValueError(
                f"{start.source} is not a converged {method.functional} calculation: "
                "name the functional that it used"
            )
    if method.d4:
        scf.disp = "d4"
        energy += scf.get_dispersion()
        gradient = gradient + scf.Gradients().get_dispersion()
    return {
        "numbers": atoms.numbers,
        "positions": atoms.positions,
        "energy": energy * Hartree,
        "forces": -gradient * Hartree / Bohr,
        "dipole": scf.dip_moment(dm=2 * orbitals @ orbitals.T, unit="AU", verbose=0) * Bohr,
        "orbitals": orbitals,
        "density": sampled_density(scf.mol, orbitals),
        "engine": engine,
    }


def sampled_density(mol: gto.Mole, orbitals: np.ndarray) -> np.ndarray:
    """The density at `density_points`, rounded to three bytes so that it compresses."""
    points, volumes = density_points(mol.atom_coords() * Bohr)
    values = mol.eval_gto("GTOval", points.reshape(-1, 3) / Bohr) @ orbitals
    mantissa, exponent = np.frexp(2 * np.square(values).sum(axis=1) / Bohr**3)
    return np.ldexp(np.rint(mantissa * 2**16), exponent - 16).reshape(volumes.shape)


def _solve(scf: dft.rks.RKS, start: Start, engine: str) -> tuple[str, gga_scf.Solution]:
    """The name of the engine that converged the SCF, and its solution."""
    if engine == "fast" and gga_scf.is_pure_gga(scf.xc):
        with suppress(SampleRejected, np.linalg.LinAlgError):
            return "fast", gga_scf.solve(scf, start)
    return "pyscf", _solve_with_pyscf(scf, start)


def _solve_with_pyscf(scf: dft.rks.RKS, start: Start) -> gga_scf.Solution:
    scf.with_df.build()  # store the integrals, which a pure functional would recompute each cycle
    if isinstance(start, Converged):
        density = 2 * start.orbitals @ start.orbitals.T
    elif start:
        density = gga_scf.initial_guess(scf.mol, start)
    else:  # the early cycles need no fine grid, and the grid is most of their cost
        level, scf.grids.level = scf.grids.level, 0
        density, scf.grids.level = scf.run(conv_tol=1e-4).make_rdm1(), level
    tolerance = gga_scf.TOLERANCE * (scf.mol.nelectron / 2) ** 0.5
    scf.run(density, conv_tol=1e-5, conv_tol_grad=tolerance)  # the gradient is the stricter test
    if not scf.converged:
        raise SampleRejected(f"the SCF did not converge in {scf.max_cycle} cycles")
    gradient = scf.Gradients().set(grid_response=True).kernel()
    return gga_scf.Solution(scf.e_tot, gradient, scf.mo_coeff[:, scf.mo_occ > 0])


def shells(number: int, method: Method) -> list[dict[str, Any]]:
    """An element's orbital basis: each function is Y_lm r^l sum_k c_k exp(-a_k r^2), r in bohr."""
    atom = build([number], np.zeros((1, 3)), method)
    found = []
    for shell in range(atom.nbas):
        l, exponents = int(atom.bas_angular(shell)), atom.bas_exp(shell)
        for contraction in atom.bas_ctr_coeff(shell).T * gto.gto_norm(l, exponents):
            found.append(
                {"l": l, "exponents": exponents.tolist(), "coefficients": contraction.tolist()}
            )
    return found


@cache
def free_atom(number: int, method: Method) -> np.ndarray:
    """The density matrix of the spherical, fractionally occupied, spin-restricted atom."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        scf = atom_ks.AtomSphAverageRKS(build([number], np.zeros((1, 3)), method))
        scf.grids.atom_grid = _ATOM_GRID
        scf.run(xc=method.functional, chkfile=None, conv_tol=1e-10, max_cycle=200)
    if not scf.converged:
        raise RuntimeError(f"the SCF of the free {chemical_symbols[number]} atom did not converge")
    return np.asarray(scf.make_rdm1())
