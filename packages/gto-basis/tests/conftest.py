import numpy as np
import pytest


@pytest.fixture(scope="session")
def pyscf():
    return pytest.importorskip("pyscf")


@pytest.fixture(scope="session")
def molecule(pyscf):
    """Build a bent, asymmetric HOSH in a named basis."""
    atoms = "O 0 0 0.1; H 1.7 0.3 0.5; S -1.2 2.8 -0.4; H -1.0 3.5 2.0"
    return lambda basis: pyscf.gto.M(atom=atoms, unit="bohr", basis=basis, verbose=0)


@pytest.fixture(scope="session")
def points():
    """More points than one tile holds, from on a nucleus to far outside."""
    random = np.random.default_rng(0)
    cloud = random.normal(size=(2500, 3)) * random.choice([0.3, 2.0, 12.0], size=(2500, 1))
    return np.vstack([cloud, [[0, 0, 0.1]]])
