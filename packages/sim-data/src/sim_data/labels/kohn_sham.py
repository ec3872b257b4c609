"""The PySCF calculations behind a label."""

import warnings
from collections.abc import Sequence
from typing import Any

import ase
import numpy as np
from ase.data import chemical_symbols
from ase.units import Bohr, Hartree
from pyscf import dft, gto
from pyscf.lib.exceptions import BasisNotFoundError
from pyscf.scf import atom_ks

from ..shards import SampleRejected
from .gga import StoredGrid, xc_gradient
from .schema import Method

_HEAVIEST = 36  # past krypton, common bases assume a core potential
_ATOM_GRID = (120, 302)


def build(numbers: Sequence[int], positions: np.ndarray, method: Method) -> gto.Mole:
    """The PySCF molecule, with ``positions`` in angstrom."""
    if max(numbers) > _HEAVIEST:
        symbol = chemical_symbols[max(numbers)]
        raise ValueError(f"{symbol} is too heavy: all-electron labels go up to krypton")
    atom = list(zip(map(int, numbers), positions / Bohr, strict=True))
    try:
        with warnings.catch_warnings(action="ignore"):  # advice to install another package
            return gto.M(atom=atom, unit="bohr", basis=method.basis, spin=None, verbose=0)
    except (BasisNotFoundError, KeyError) as error:
        cause = " ".join(str(error).split())
        raise ValueError(f"basis {method.basis!r} is not available: {cause}") from None


def check_functional(method: Method) -> None:
    try:
        dft.libxc.parse_xc(method.functional)
    except (KeyError, ValueError, NotImplementedError):
        raise ValueError(f"PySCF knows no functional {method.functional!r}") from None


def calculate(atoms: ase.Atoms, method: Method) -> dict[str, Any]:
    """One sample of the label schema."""
    scf = dft.RKS(build(atoms.numbers.tolist(), atoms.positions, method), xc=method.functional)
    scf = scf.density_fit().set(chkfile=None, conv_check=False, max_cycle=method.max_cycles)
    scf._numint = StoredGrid()
    scf.with_df.build()  # stored integrals; a pure functional would recompute them every cycle

    # The early cycles need no fine grid, and the grid is most of their cost.
    scf.grids.level = 0
    scf.run(conv_tol=1e-4)
    scf.grids.level = method.grid_level
    scf.disp = f"d4:{method.functional}" if method.d4 else None
    scf.run(scf.make_rdm1(), conv_tol=1e-5, conv_tol_grad=5e-5)  # the gradient decides
    if not scf.converged:
        raise SampleRejected(f"the SCF did not converge in {method.max_cycles} cycles")

    return {
        "numbers": atoms.numbers,
        "positions": atoms.positions,
        "energy": scf.e_tot * Hartree,
        "forces": -_gradient(scf) * Hartree / Bohr,
        "dipole": scf.dip_moment(unit="AU", verbose=0) * Bohr,
        "orbitals": scf.mo_coeff[:, scf.mo_occ > 0],
    }


def _gradient(scf: dft.rks.RKS) -> np.ndarray:
    if dft.libxc.xc_type(scf.xc) != "GGA" or dft.libxc.is_hybrid_xc(scf.xc) or scf.do_nlc():
        return np.asarray(scf.nuc_grad_method().set(grid_response=True).kernel())
    without_xc = scf.copy().set(xc="")
    return np.asarray(without_xc.nuc_grad_method().kernel() + xc_gradient(scf))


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


def free_atom(number: int, method: Method) -> np.ndarray:
    """The density matrix of the spherical, fractionally occupied, spin-restricted atom."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        scf = atom_ks.AtomSphAverageRKS(build([number], np.zeros((1, 3)), method))
        scf.grids.atom_grid = _ATOM_GRID
        scf.run(xc=method.functional, chkfile=None, conv_tol=1e-10, max_cycle=200)
    if not scf.converged:
        raise RuntimeError(f"the SCF of the free {chemical_symbols[number]} atom did not converge")
    return np.asarray(scf.make_rdm1())
