"""gto-basis and cace-grid."""

from functools import partial

from . import Job, feature
from .molecules import pyscf_molecule


def chain(rings, device):
    import torch

    import sim_data

    atoms = sim_data.oligothiophene(rings, seed=8)
    return atoms, torch.tensor(atoms.positions / 0.529177, device=device)


@feature("gto-basis becke_quadrature", 1, "rings", "PySCF")
def quadrature(rings, folder, device):
    import gto_basis

    atoms, positions = chain(rings, device)
    call = partial(gto_basis.becke_quadrature, atoms.numbers, positions, 3)

    def peer():
        from pyscf import dft

        dft.Grids(pyscf_molecule(atoms)).build(sort_grids=False)

    return Job(call, peer=peer)


@feature("gto-basis expansion and gradient", 1, "rings", "PySCF")
def expansion(rings, folder, device):
    import numpy as np

    import gto_basis

    atoms, positions = chain(rings, device)
    mol, random = pyscf_molecule(atoms), np.random.default_rng(8)
    points = mol.atom_coords().repeat(1000, 0) + random.normal(0, 1.5, (1000 * mol.natm, 3))
    weights = random.normal(size=mol.nao)
    basis = gto_basis.Basis.from_pyscf(mol)
    field = basis.expansion(atoms.numbers, positions, positions.new_tensor(weights))

    def peer():
        for part in np.array_split(points, mol.natm):
            mol.eval_gto("GTOval_sph_deriv1", part) @ weights

    return Job(partial(field.with_gradient, points), peer=peer)


@feature("cace-grid Features", 30_000, "voxels", "torch's conv3d")
def features(voxels, folder, device):
    import torch

    import cace_grid

    module = cace_grid.Features(device=device)
    field = torch.rand(1, *[round(voxels ** (1 / 3) / 4) * 4] * 3, device=device)
    weights = torch.rand(20, 1, 7, 7, 7, device=device)

    def peer():
        padded = torch.nn.functional.pad(field, (3,) * 6, "circular")
        module.invariants(torch.nn.functional.conv3d(padded, weights)).cpu()

    return Job(partial(module, field), peer=peer)
