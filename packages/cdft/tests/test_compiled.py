import shutil

import numpy as np
import pytest
import torch

import cdft
from cdft.acceleration import compiled
from sim_data.fields import geometries


@pytest.mark.skipif(not shutil.which("g++"), reason="no C++ compiler")
@pytest.mark.skipif(torch.__version__ < "2.16", reason="older torch runs eagerly")
def test_solves_go_on_while_their_code_is_built_and_then_agree(fluid, monkeypatch):
    def densities():
        grids = [cdft.Grid(sides) for sides in ((5, 0.25, 0.25), (5, 5, 5))]
        states = (
            cdft.solve(fluid, g, geometries.gyroid(5), 1.5, chemical_potential=-2) for g in grids
        )
        return np.concatenate([state.density.values.ravel() for state in states])

    monkeypatch.delenv("CDFT_COMPILE")
    monkeypatch.setattr(compiled, "_WORTH_BUILDING_ASIDE", 0)
    eager, code = densities(), compiled.CompiledSlopes(fluid, 0.25)
    assert code.find() is None
    with compiled.CACHE._builders[code._path] as builder:
        assert builder.wait() == 0
    assert code.find() is not None
    monkeypatch.setattr(type(fluid), "local_slopes", None)
    np.testing.assert_allclose(densities(), eager, atol=1e-3)

    changed = cdft.load(device=fluid.bulk.device)
    changed.bulk[0, 0] += 0.1
    assert compiled.CompiledSlopes(changed, 0.25).find() is None
