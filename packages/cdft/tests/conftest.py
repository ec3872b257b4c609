from pathlib import Path

import pytest

import cdft


@pytest.fixture(scope="session")
def fluid(device):
    return cdft.load("ljts", device=device)


@pytest.fixture(scope="session")
def released(device):
    """The ljts of release 0.1.0, a functional of voxel means."""
    return cdft.load(Path(__file__).parents[3] / "tests" / "stored" / "ljts", device=device)


@pytest.fixture(scope="session")
def datasets(all_datasets):
    return all_datasets / "ljts"
