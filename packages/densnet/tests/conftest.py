import pytest
import torch

import densnet


@pytest.fixture(scope="session")
def datasets(all_datasets):
    return all_datasets / "ethanol"


@pytest.fixture(scope="session")
def model(device):
    return densnet.load("ethanol", device=device)


@pytest.fixture(scope="session")
def precise(device):
    return densnet.load("ethanol", device=device, dtype=torch.float64)


@pytest.fixture
def ethanol():
    """Build a seeded, distorted ethanol."""
    from ase.build import molecule

    def build(seed=0, shift=(0, 0, 0)):
        atoms = molecule("CH3CH2OH")
        atoms.rattle(0.04, seed=seed)
        atoms.translate(shift)
        return atoms

    return build
