import numpy as np
import pytest

pyscf = pytest.importorskip("pyscf")


@pytest.mark.parametrize("basis", ["aug-cc-pvdz", "def2-qzvp", "sto-3g"])
@pytest.mark.parametrize(("centre", "dtype"), [(0, np.float64), (0, np.float32), (7, np.float32)])
def test_values_gradients_and_hessians_are_those_of_pyscf(basis, centre, dtype):
    from sim_data.labels.fast_engine.basis_values import BasisValues

    mol = pyscf.M(atom="S 0 0 0; O 0 1 1; H 1 0 0; H 0 2 1", basis=basis)
    points, along = np.random.default_rng(0).normal(size=(2, 101, 3))
    rows, values = BasisValues(mol)(points + centre, dtype, along.T)
    exact = mol.eval_gto("GTOval_sph_deriv2", points + centre).transpose(0, 2, 1)
    bends = np.einsum("abup,pb->aup", exact[[[4, 5, 6], [5, 7, 8], [6, 8, 9]]], along)
    found = np.zeros((7, mol.nao, len(points)))
    found[:, rows] = values
    np.testing.assert_allclose(found, np.vstack([exact[:4], bends]), rtol=1e-5, atol=3e-6)
    assert (len(rows) < mol.nao) == bool(centre)
