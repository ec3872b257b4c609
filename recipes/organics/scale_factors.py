"""Fit the scale factors by which `densnet.vibrations` estimates fundamentals.

python recipes/organics/scale_factors.py FUNDAMENTALS.json [--model organics] [--write]

The file lists molecules, each with its numbers, rough positions and measured fundamentals. The
errors printed are cross-validated: each molecule is predicted by a fit to all the others.
"""

import argparse
import json
from pathlib import Path

import ase
import numpy as np
from scipy.optimize import least_squares

import densnet
from densnet.modes.assignment import FACTORS, Composition

KINDS = list(json.loads(FACTORS.read_bytes())["factors"])
LOWEST = 400.0  # cm^-1; softer modes are neither fitted nor scored
NOISE = 15.0  # cm^-1; a larger error counts by its size, and not its square
PRIOR = 0.03  # the difference from 1 that costs a factor as much as one error of that size


def errors(factors, molecules):
    scaled = dict(zip(KINDS, factors, strict=True))
    return np.concatenate(
        [(np.sort(modes.scaled(scaled)) - seen)[seen > LOWEST] for modes, seen in molecules]
    )


def fit(molecules, start):
    def residuals(factors):
        return np.append(errors(factors, molecules) / NOISE, (factors - 1) / PRIOR)

    return least_squares(residuals, start, loss="soft_l1", xtol=1e-4).x


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fundamentals", type=Path)
    parser.add_argument("--model", default="organics")
    parser.add_argument("--write", action="store_true", help="replace the shipped factors")
    arguments, molecules, names = parser.parse_args(), [], []
    model = densnet.load(arguments.model)
    for record in json.loads(arguments.fundamentals.read_bytes()):
        try:
            modes = densnet.vibrations(model, ase.Atoms(record["numbers"], record["positions"]))
        except (densnet.ExtrapolationError, RuntimeError) as error:
            print(f"{record['smiles']} is left out: {error}")
        else:
            molecules.append((Composition(modes), np.array(record["fundamentals"])))
            names.append(record["smiles"])
    best, left_out = fit(molecules, np.ones(len(KINDS))), []
    for index, name in enumerate(names):
        factors = fit(molecules[:index] + molecules[index + 1 :], best)
        left_out.append(abs(errors(factors, [molecules[index]])))
        print(f"{name}: {left_out[-1].mean():.0f}")
    harmonic, corrected = abs(errors(np.ones(len(KINDS)), molecules)), np.concatenate(left_out)
    print(
        f"{len(corrected)} bands of {len(names)} molecules, MAE in cm^-1: harmonic "
        f"{harmonic.mean():.1f}, cross-validated {corrected.mean():.1f}"
    )
    theory = {key: model.card["theory"][key] for key in ("functional", "basis")}
    factors = dict(zip(KINDS, best.round(4).tolist(), strict=True))
    text = json.dumps({"theory": theory, "factors": factors}, indent=1)
    print(text)
    if arguments.write:
        FACTORS.write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
