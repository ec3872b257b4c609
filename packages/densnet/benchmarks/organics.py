"""Print the figures of docs/organics.md.

python packages/densnet/benchmarks/organics.py [MODEL] [--only CHECK ...] [--peer-python PATH]

uv installs SO3LR in an environment of its own, unless --peer-python names one that has it.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from functools import partial
from itertools import groupby
from pathlib import Path

import ase.io
import numpy as np
from ase.units import Debye
from guess import fock_builds
from harmonic_reference import compare_modes
from rdkit import Chem
from scipy.stats import spearmanr
from tblite.ase import TBLite

import densnet
from densnet.model.estimate import KCAL
from densnet.training.evaluation import score
from densnet.training.labels import Label, Labels

ROOT = Path(__file__).parents[3]
DATA = ROOT / "packages" / "sim-data" / "datasets" / "organics"
WORDS = (ROOT / "recipes" / "organics" / "held_out.smi").read_text().split()
SMILES, NAMES = WORDS[::2], WORDS[1::2]
PEER = ["--isolated", "--no-project", "--no-config", "--with=so3krates-torch==0.2.1"]
GROUPS = {
    "alkyl": "[CX4]",
    "benzene ring": "c1ccccc1",
    "heteroaromatic": "[a;!c]~a",
    "alcohol, ether": "[OX2;!$(OC=O)]",
    "acid, ester": "C(=O)O",
    "amide": "[#6](=O)[#7]",
    "amine": "[NX3;!$(NC=O);!$(N=O);!$(NS)]",
    "nitro": "[N+](=O)[O-]",
    "sulfonyl": "S(=O)=O",
    "other sulfur": "[#16;!$(S(=O)=O)]",
    "fluoride, chloride": "[F,Cl]",
}


def xtb(frames):
    for atoms in map(ase.Atoms, frames):
        atoms.calc = TBLite(method="GFN2-xTB", verbosity=0)
        results = atoms.get_potential_energy(), atoms.get_forces(), atoms.get_dipole_moment()
        yield Label(atoms, *results)


def so3lr_rows(frames, python):
    command = [python] if python else [os.environ.get("UV", "uv"), "run", *PEER]
    with tempfile.TemporaryDirectory() as folder:
        ase.io.write(file := f"{folder}/frames.xyz", frames)
        command += [Path(__file__).with_name("so3lr_peer.py"), file]
        done = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def so3lr(frames, python):
    rows = zip(frames, so3lr_rows(frames, python), strict=True)
    return [Label(atoms, *map(np.array, row[:3])) for atoms, row in rows]


class Checks:
    """Each public method yields the lines of one part of the page."""

    def __init__(self, name, python):
        self.model, self.strict = densnet.load(name, extrapolate=True), densnet.load(name)
        self.test, self.python = Labels.read(DATA / "test"), python

    def accuracy(self):
        yield f"{len(self.test.items)} molecules: afe {score(self.model, self.test)['afe']:.3g}"
        for name, pairs in self._beside_peers(self.test.items):
            forces = np.mean([abs(a.forces - b.forces).mean() for a, b in pairs]) / KCAL
            dipoles = np.mean([np.linalg.norm(a.dipole - b.dipole) for a, b in pairs]) / Debye
            yield f"{name}: force MAE {forces:.3g}, dipole {dipoles:.3g}"

    def conformers(self):
        """The errors of all energy differences between two conformers of one molecule."""
        for name, pairs in self._beside_peers(Labels.read(DATA / "conformers.zarr").items):
            errors = []
            for _, own in groupby(pairs, key=lambda pair: pair[1].atoms.numbers.tolist()):
                misses = np.array([a.energy - b.energy for a, b in own]) / KCAL
                errors += abs(misses - misses[:, None])[np.triu_indices(len(misses), 1)].tolist()
            yield f"{name}: {len(errors)} differences, MAE {np.mean(errors):.2f}"

    def pairs(self):
        for name, pairs in self._beside_peers(Labels.read(DATA / "pairs.zarr").items):
            energies = np.array([(a.energy, b.energy) for a, b in pairs]).reshape(-1, 3, 2)
            found, exact = (np.array([1, -1, -1]) @ energies / KCAL).T
            misses = (found - exact).round(1).tolist()
            yield f"{name}: binding MAE {abs(found - exact).mean():.2f}, from {misses}"
        yield f"DFT: {exact.round(1).tolist()}"

    def harmonic(self):
        for path in sorted((DATA / "harmonic").glob("*.zarr")):
            yield f"{path.stem}: {compare_modes(self.model, path)}"

    def groups(self):
        """The force error at each group's heavy atoms, which come in the SMILES string's order."""
        errors = self._force_errors(self.test.items)[0]
        molecules = [Chem.MolFromSmiles(each) for each in SMILES]
        for name, smarts in GROUPS.items():
            matches = [each.GetSubstructMatches(Chem.MolFromSmarts(smarts)) for each in molecules]
            own = [row[np.unique(m)] for row, m in zip(errors, matches, strict=True) if m]
            yield f"{name}, in {len(own)} molecules: {np.concatenate(own).mean():.2f}"

    def estimate(self):
        for name in ("test", "validation"):
            items = Labels.read(DATA / name).items
            errors, found = self._force_errors(items)
            actual = np.array([each.mean() for each in errors])
            expected = np.array([each.force_errors.mean() / KCAL for each in found])
            refused = list(self.strict.faults(*self.strict.batch([i.atoms for i in items])))
            yield (
                f"{name}: expected {expected.mean():.2f}, actual {actual.mean():.2f}, rank "
                f"correlation {spearmanr(expected, actual).statistic:.2f}; refused {len(refused)} "
                f"of {len(actual)}, and {(actual[refused] > 3).sum()} of the {(actual > 3).sum()} "
                f"above 3; the worst answered has {np.delete(actual, refused).max():.1f}"
            )

    def stability(self):
        """10 ps at 500 K, of which the first has a thermostat."""
        options = {"timestep": 1.0, "replicas": 1, "sample_every": 10, "frame_every": 100}
        self.strict.compile()
        for name, item in zip(NAMES, self.test.items, strict=True):
            try:
                run = densnet.simulate(self.strict, item.atoms, 500, 9000, **options)
            except (densnet.ExtrapolationError, densnet.UnstableRunError) as error:
                yield f"{name}: {error}"
                continue
            spread = 1e3 * float(run.total_energy.std()) / len(item.atoms)
            yield f"{name}: stable, and the energy's standard deviation is {spread:.2f} meV/atom"

    def guess(self):
        """On the four smallest test molecules."""
        smallest = sorted(self.test.items, key=lambda item: len(item.atoms))[:4]
        counts = [[fock_builds(i.atoms, m)[0] for m in (None, self.model)] for i in smallest]
        cold, warm = np.mean(counts, axis=0)
        yield f"{cold:.1f} to {warm:.1f} Fock builds, {1 - warm / cold:.0%} fewer"

    def speed(self):
        """A step of 16 aspirins. SO3LR gets the quicker of one at a time and all in one frame."""
        atoms, count = self.test.items[NAMES.index("aspirin")].atoms, 16
        run = partial(densnet.simulate, self.strict.compile(), atoms, 300, replicas=count)
        run(10, warm_up=0)
        start = time.perf_counter()
        frames = run(300, warm_up=0, frame_every=1).positions.values[0, :100]
        ours = (time.perf_counter() - start) / 300 / count
        moving, start = ase.Atoms(atoms, calculator=TBLite(verbosity=0)), time.perf_counter()
        for moving.positions in frames:  # each SCF starts from the last, as in MD
            moving.get_forces()
        theirs = (time.perf_counter() - start) / len(frames)
        apart = [ase.Atoms(atoms.numbers, atoms.positions + 40 * n) for n in range(count)]
        seconds = [row[3] for row in so3lr_rows([atoms, sum(apart[1:], apart[0])] * 8, self.python)]
        peer = min(np.median(seconds[2::2]), np.median(seconds[3::2]) / count)
        yield f"ms: ours {1e3 * ours:.2f}, GFN2-xTB {1e3 * theirs:.1f}, SO3LR {1e3 * peer:.1f}"

    def _beside_peers(self, items):
        """Each method's name, and pairs of its result and the label."""
        methods = self.model.predict, xtb, partial(so3lr, python=self.python)
        for name, method in zip(("ours", "GFN2-xTB", "SO3LR"), methods, strict=True):
            yield name, list(zip(method([item.atoms for item in items]), items, strict=True))

    def _force_errors(self, items):
        found = self.model.predict([item.atoms for item in items])
        pairs = zip(found, items, strict=True)
        return [abs(each.forces - item.forces).mean(axis=1) / KCAL for each, item in pairs], found


def main():
    every = [name for name in vars(Checks) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="organics")
    parser.add_argument("--only", nargs="+", choices=every, default=every)
    parser.add_argument("--peer-python", help="an interpreter that has so3krates-torch")
    arguments = parser.parse_args()
    checks = Checks(arguments.model, arguments.peer_python)
    for name in arguments.only:
        for line in getattr(checks, name)():
            print(f"{name}: {line}", flush=True)


if __name__ == "__main__":
    main()
