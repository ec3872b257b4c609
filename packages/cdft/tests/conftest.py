import pytest

import cdft


@pytest.fixture(scope="session")
def fluid(device):
    return cdft.load("ljts", device=device)


@pytest.fixture(scope="session")
def datasets(all_datasets):
    return all_datasets / "ljts"
