from pathlib import Path

import pytest

import cdft


@pytest.fixture(scope="session")
def fluid(device):
    return cdft.load("ljts", device=device)


@pytest.fixture(scope="session")
def datasets():
    return Path(__file__).parents[2] / "sim-data" / "datasets" / "ljts"
