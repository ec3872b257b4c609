"""The spectra of `densnet ir` over ten seeds, beside a long run from a Langevin warm-up.

python packages/densnet/benchmarks/convergence.py [MOLECULE] [--plain 400] [--seeds 10]
"""

import argparse

import numpy as np

import densnet
import spectra
from densnet.cli.infrared import FROM_MODES
from densnet.cli.inputs import read_candidate

REGIONS = (700, 1150), (1150, 1600), (2700, 3300), (3400, 3900)  # cm^-1
STRONG = 0.25  # of the largest area


def regions(spectrum):
    """The area and the centre of each region."""
    parts = [spectrum.sel(wavenumber=slice(*ends)) for ends in REGIONS]
    areas = np.array([part.integrate("wavenumber") for part in parts])
    return areas, [(part * part.wavenumber).integrate("wavenumber") for part in parts] / areas


def plain_run(model, ensemble, replicas):
    """The regions' means over ten batches, and their standard errors."""
    starts = densnet.thermal_starts(ensemble, replicas, 0.5)
    for atoms in starts:
        atoms.set_array("momenta", None)
        atoms.info.clear()
    run = densnet.simulate(model, starts, 300, 1000, 0.5, replicas, warm_up=400)
    found = [regions(spectra.infrared(run.dipole[n::10], window="tukey")) for n in range(10)]
    return np.mean(found, axis=0), np.std(found, axis=0, ddof=1) / 10**0.5


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("molecule", nargs="?", default="ethanol")
    parser.add_argument("--plain", type=int, default=400, help="replicas of the long run")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--replicas", type=int, default=FROM_MODES["replicas"])
    arguments = parser.parse_args()
    model = densnet.model_for(atoms := read_candidate(arguments.molecule))
    ensemble, found, tables = densnet.ensemble(model, atoms, 300), [], []
    for seed in range(arguments.seeds):
        starts = densnet.thermal_starts(ensemble, arguments.replicas, FROM_MODES["timestep"], seed)
        settings = FROM_MODES | {"replicas": len(starts), "frame_every": 3}
        run = densnet.simulate(model, starts, 300, seed=seed, **settings)
        found.append(regions(spectrum := densnet.thermal_spectrum(run)))
        tables.append(ensemble.bands(spectrum))
    print("peak / cm^-1 | seeds | area | its scatter | stated error | position's scatter | stated")
    for position in tables[0].position[tables[0].area > STRONG * tables[0].area.max()].values:
        near = [table.isel(peak=abs(table.position - position).argmin("peak")) for table in tables]
        names = "area", "area_error", "position", "position_error"
        rows = [
            [each[name] for name in names] for each in near if abs(each.position - position) < 40
        ]
        (area, error, _, shift), spread = np.mean(rows, axis=0), np.std(rows, axis=0, ddof=1)
        print(
            f"{position:.0f} | {len(rows)} | {area:.1f} | {spread[0] / area:.1%} | "
            f"{error / area:.1%} | {spread[2]:.1f} | {shift:.1f}",
            flush=True,
        )
    (areas, centres), (spread, _) = np.mean(found, axis=0), np.std(found, axis=0, ddof=1)
    print(f"regions' areas {areas.round(1)}, scatter {(spread / areas).round(3)}", flush=True)
    print(f"centres {centres.round(1)}", flush=True)
    if arguments.plain:
        for name, mean, error in zip(
            ("areas", "centres"), *plain_run(model, ensemble, arguments.plain), strict=True
        ):
            print(f"plain run: {name} {mean.round(1)} +- {error.round(1)}")


if __name__ == "__main__":
    main()
