"""Grand-canonical Monte Carlo of methane by `raspa3`, the program in conda-forge's raspa3.

Three choices make version 3.0.29 faster:

- The solid's potential is a tricubic grid. PyPI's `raspalib` 3.1.0 has no option for a grid.
- The grid sums over periodic images, so the box need only be twice the gas's cutoff wide.
- Swaps use configurational bias, which accepts ten times as many as plain swaps do in full MFI.
"""

import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import ase.data
import numpy as np

from cdft.pores.gases import find_gas
from sim_data.fields import LENNARD_JONES
from sim_data.fields.pores.solids import cell_widths

PROGRAM = shutil.which("raspa3")
METHANE = find_gas("methane")
GAS_CUTOFF = LENNARD_JONES.cutoff * METHANE.sigma
SPACING = 0.4  # of the energy grid, in A
MOVES = {"TranslationProbability": 0.25, "SwapProbability": 1.0}
# RASPA requires the critical point, but ignores it in the sampling if given a fugacity coefficient.
MOLECULE = {
    "CriticalTemperature": 190.564,
    "CriticalPressure": 4599200.0,
    "AcentricFactor": 0.01142,
    "Type": "rigid",
    "pseudoAtoms": [["CH4", [0.0, 0.0, 0.0]]],
}


def cif(atoms):
    """RASPA reads every atom from a CIF with no symmetry, and takes the label as its type."""
    names = ["length_a", "length_b", "length_c", "angle_alpha", "angle_beta", "angle_gamma"]
    lines = ["data_solid"]
    lines += [f"_cell_{n} {v:.6f}" for n, v in zip(names, atoms.cell.cellpar(), strict=True)]
    lines += ["_symmetry_space_group_name_Hall 'P 1'", "_symmetry_Int_Tables_number 1", "loop_"]
    lines += [f"_atom_site_{n}" for n in ("label", "type_symbol", "fract_x", "fract_y", "fract_z")]
    for symbol, (x, y, z) in zip(atoms.symbols, atoms.get_scaled_positions(), strict=True):
        lines.append(f"{symbol} {symbol} {x:.8f} {y:.8f} {z:.8f}")
    return "\n".join(lines) + "\n"


def force_field(solid):
    """RASPA honours both cutoffs, although its log prints the solid's for both."""
    elements = sorted(solid.atoms.symbols.species())
    masses = {each: ase.data.atomic_masses[ase.data.atomic_numbers[each]] for each in elements}
    sites = [{"name": e, "framework": True, "element": e, "mass": m} for e, m in masses.items()]
    sites.append({"name": "CH4", "framework": False, "element": "C", "mass": 16.043})
    parameters = {each: solid.parameters[each] for each in elements}
    parameters["CH4"] = METHANE.sigma, METHANE.epsilon
    return {
        "MixingRule": "Lorentz-Berthelot",
        "CutOffFrameworkVDW": solid.cutoff,
        "CutOffMoleculeVDW": GAS_CUTOFF,
        "TruncationMethod": "shifted",
        "TailCorrections": False,
        "UseInterpolationGrids": ["CH4"],
        "InterpolationScheme": 3,
        "SpacingVDWGrid": SPACING,
        "SpacingCoulombGrid": 4.0,  # built even without charges, and slow at the default spacing
        "NumberOfGridTestPoints": 10,
        "PseudoAtoms": [site | {"charge": 0.0} for site in sites],
        "SelfInteractions": [
            {"name": name, "type": "lennard-jones", "parameters": [epsilon, sigma]}
            for name, (sigma, epsilon) in parameters.items()
        ],
    }


def simulation(solid, temperature, bar, fugacity_coefficient, schedule):
    system = {
        "Type": "Framework",
        "Name": "solid",
        "NumberOfUnitCells": [
            int(n) for n in np.ceil(2 * GAS_CUTOFF / cell_widths(solid.atoms.cell[:]))
        ],
        "ChargeMethod": "None",
        "ExternalTemperature": temperature,
        "ExternalPressure": 1e5 * bar,
    }
    gas = {"Name": "methane", "FugacityCoefficient": fugacity_coefficient, **MOVES}
    return {
        "SimulationType": "MonteCarlo",
        "RandomSeed": 1 + round(1e3 * bar),
        **schedule,
        "Systems": [system],
        "Components": [gas | {"CreateNumberOfMolecules": 0}],
    }


def run(solid, temperature, bar, fugacity_coefficient, *, settling, cycles, print_every):
    """The log of one run from an empty solid, and its core-seconds."""
    schedule = {
        "NumberOfInitializationCycles": settling,
        "NumberOfCycles": cycles,
        "PrintEvery": print_every,
    }
    inputs = {
        "simulation": simulation(solid, temperature, bar, fugacity_coefficient, schedule),
        "force_field": force_field(solid),
        "methane": MOLECULE,
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "solid.cif").write_text(cif(solid.atoms))
        for stem, content in inputs.items():
            (folder / f"{stem}.json").write_text(json.dumps(content))
        start, environment = children_seconds(), os.environ | {"OMP_NUM_THREADS": "1"}
        done = subprocess.run(PROGRAM, cwd=folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"raspa3 ended with {done.returncode}: {done.stdout}{done.stderr}")
        return next(folder.glob("output/*.txt")).read_text("utf-8"), children_seconds() - start


def children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def set_up(solid, temperature):
    """RASPA's version, and the core-seconds in which it starts and builds the energy grid."""
    log, seconds = run(solid, temperature, 1.0, 1.0, settling=0, cycles=5, print_every=5)
    return re.search(r"RASPA (\S+)", log)[1], seconds


def sample(solid, temperature, bar, fugacity_coefficient, *, settling, cycles, blocks):
    """Each block's mean loading in mol/kg, and the core-seconds of the run with its `set_up`."""
    length = cycles // blocks
    log, seconds = run(
        solid,
        temperature,
        bar,
        fugacity_coefficient,
        settling=settling,
        cycles=blocks * length + 1,
        print_every=length,
    )
    # RASPA's own error has only five blocks, so take differences of its running mean instead.
    reports = re.split(r"(?m)^Current cycle", log)[1:]
    means = [float(re.search(r"mol/kg +\( *(\S+)", report)[1]) for report in reports]
    return np.diff(means * (length * np.arange(blocks + 1) + 1)) / length, seconds
