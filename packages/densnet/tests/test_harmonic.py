import ase
import ase.build
import ase.io
import numpy as np
import pytest
from ase.vibrations import Infrared
from numpy.testing import assert_allclose

import densnet
import spectra
from densnet.cli import main
from densnet.properties.harmonic import normal_modes


def test_a_charged_spring_has_its_exact_frequency_and_intensity():
    bond = np.outer([0, 0, -1, 0, 0, 1], [0, 0, -1, 0, 0, 1])
    atoms = ase.Atoms("H2", [[0, 0, 0], [0, 0, 1]], masses=[2, 2])
    modes = normal_modes(atoms, 1.0 * bond, np.hstack([-np.eye(3), np.eye(3)]))
    assert_allclose(modes.wavenumber, [521.47], rtol=1e-4)  # sqrt(eV / A^2 / amu) / 2 pi c
    assert_allclose(modes.intensity, [974.88], rtol=1e-3)  # e^2 / amu


def test_differentiation_agrees_with_ases_finite_differences(precise, ethanol, tmp_path):
    modes = densnet.vibrations(precise, ethanol())
    atoms = ase.Atoms(modes.numbers.values, modes.positions.values)
    atoms.calc = densnet.Calculator(precise)
    theirs = Infrared(atoms, name=str(tmp_path / "ir"), delta=1e-3)
    theirs.run()
    assert_allclose(modes.wavenumber, theirs.get_frequencies().real[6:], atol=0.5)
    assert_allclose(modes.intensity[2:], 42.256 * theirs.intensities[8:], rtol=0.01, atol=0.05)
    assert_allclose(modes.born_charges.sum("atom"), 0, atol=1e-8)


def test_a_saddle_is_left_or_shown(model):
    atoms = densnet.relax(model, ase.build.molecule("CH3CH2OH"))
    atoms.set_dihedral(0, 1, 2, 3, 0)
    assert densnet.vibrations(model, atoms, optimise=False).wavenumber[0] < -100
    assert densnet.vibrations(model, atoms).wavenumber[0] > 100


def test_an_unfinished_optimisation_raises(model, ethanol):
    with pytest.raises(RuntimeError, match="no minimum after 2 steps"):
        densnet.relax(model, ethanol(), steps=2)


def test_the_commands_write_what_others_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["relax", "ethanol"]) == main(["modes", "ethanol"]) == 0
    assert abs(ase.io.read("ethanol-relaxed.xyz").get_forces()).max() < 1e-3
    assert 3650 < spectra.read_sticks("ethanol-modes/modes.csv")[0].max() < 3750
    assert ase.io.read("ethanol-modes/geometry.xyz").arrays["born_charges"].shape == (9, 9)
    assert main(["relax", "ethanol"]) == main(["modes", "ethanol"]) == 1
