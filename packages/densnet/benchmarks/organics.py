"""Print the figures of docs/organics.md.

python packages/densnet/benchmarks/organics.py [MODEL] [--only CHECK ...]
"""

import argparse
from pathlib import Path

import numpy as np
from ase.units import Debye
from rdkit import Chem
from scipy.stats import spearmanr
from tblite.ase import TBLite

import densnet
from densnet.model.estimate import KCAL
from densnet.training.evaluation import score
from densnet.training.labels import Labels

ROOT = Path(__file__).parents[3]
DATA = ROOT / "packages" / "sim-data" / "datasets" / "organics"
SMILES = (ROOT / "recipes" / "organics" / "held_out.smi").read_text().split()[::2]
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
    "fluoride, chloride": "[F,Cl]",
}


def force_errors(model, items):
    found = model.predict([item.atoms for item in items])
    pairs = zip(found, items, strict=True)
    return [abs(each.forces - item.forces).mean(axis=1) / KCAL for each, item in pairs], found


def accuracy(model, test):
    errors = score(model, test)
    yield ", ".join(
        f"{k} {errors[k]:.3g}" for k in ("afe", "force_mae", "dipole_mae", "energy_mae")
    )
    forces, dipoles = [], []
    for item in test.items:
        atoms = item.atoms.copy()
        atoms.calc = TBLite(method="GFN2-xTB", verbosity=0)
        forces.append(abs(atoms.get_forces() - item.forces).mean() / KCAL)
        dipoles.append(np.linalg.norm(atoms.get_dipole_moment() - item.dipole) / Debye)
    yield f"GFN2-xTB: force_mae {np.mean(forces):.3g}, dipole_mae {np.mean(dipoles):.3g}"


def groups(model, test):
    """The force error at each group's heavy atoms, which come in the order of the SMILES string."""
    errors = force_errors(model, test.items)[0]
    molecules = [Chem.MolFromSmiles(each) for each in SMILES[: len(errors)]]
    for name, smarts in GROUPS.items():
        matches = [each.GetSubstructMatches(Chem.MolFromSmarts(smarts)) for each in molecules]
        own = [row[np.unique(m)] for row, m in zip(errors, matches, strict=True) if m]
        yield f"{name}, in {len(own)} molecules: {np.concatenate(own).mean():.2f}"


def estimate(model, test):
    strict = densnet.load(model.name)
    for name, labels in (("test", test), ("validation", Labels.read(DATA / "validation"))):
        errors, found = force_errors(model, labels.items)
        actual = np.array([each.mean() for each in errors])
        expected = np.array([each.force_errors.mean() / KCAL for each in found])
        refused = list(strict.faults(*strict.batch([item.atoms for item in labels.items])))
        yield (
            f"{name}: expected {expected.mean():.2f}, actual {actual.mean():.2f}, rank correlation "
            f"{spearmanr(expected, actual).statistic:.2f}; refused {len(refused)} of {len(actual)},"
            f" and {(actual[refused] > 3).sum()} of the {(actual > 3).sum()} above 3; "
            f"the worst answered has {np.delete(actual, refused).max():.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="organics")
    parser.add_argument("--only", nargs="+", help="the names of some of the functions")
    arguments = parser.parse_args()
    model, test = densnet.load(arguments.model, extrapolate=True), Labels.read(DATA / "test")
    for check in (accuracy, groups, estimate):
        if check.__name__ in (arguments.only or [check.__name__]):
            print(*check(model, test), sep="\n", flush=True)


if __name__ == "__main__":
    main()
