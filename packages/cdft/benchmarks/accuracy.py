"""Print the accuracy table of docs/fluids.md, and draw its figure.

python packages/cdft/benchmarks/accuracy.py [MODEL] [--figure docs/images/fluid-accuracy.png]
"""

import argparse
import contextlib
import importlib.util
import itertools

import numpy as np
from matplotlib.figure import Figure
from peer import solve_with_feos
from references import DATASETS, OUTSIDE, md_field, rms, table

import cdft
import sim_data
from cdft.solver.landscape import Landscape
from cdft.training.validation import density_error, predict
from sim_data.fields import geometries
from sim_data.fields.potentials import Distance, Hard, Potential, Term

FAILURES = (ValueError, cdft.ConvergenceError)


def test_fields(fluid, axes):
    fields = list(cdft.read_fields(DATASETS / "test"))
    for spacing in sorted(fluid.trained.spacings):
        errors, loadings, failed, other_phase = [], [], 0, 0
        for field in fields:
            for view in field.views(spacing, fluid.slack)[:1]:
                try:
                    density, restarted = predict(fluid, view)
                except FAILURES:
                    failed += 1
                    continue
                errors.append(density_error(field, density))
                loadings.append(abs(density.sum() / view.density.sum() - 1))
                other_phase += restarted
                if spacing == min(fluid.trained.spacings):
                    axes.plot(view.density.flat[::7], density.flat[::7], "C0,")
        yield (
            f"{len(errors)} test fields at spacing {spacing} ({failed} more failed, "
            f"{other_phase} restarted in the simulation's phase): density RMSE "
            f"mean {np.mean(errors):.4f}, median {np.median(errors):.4f}, worst {max(errors):.3f}; "
            f"median error of N {np.median(loadings):.2%}"
        )
    axes.axline((0, 0), slope=1, color="k", linewidth=0.5)
    axes.set(xlabel="GCMC density", ylabel="predicted density", title="Test fields")


def peer_on_test_fields():
    """feos's PeTS functional at spacing 0.25, started from the simulated density."""
    errors, loadings = [], []
    for field in cdft.read_fields(DATASETS / "test"):
        request = field.grid, field.potential, field.temperature, field.chemical_potential
        with contextlib.suppress(RuntimeError):
            density = solve_with_feos(*request, initial=field.density)
            errors.append(density_error(field, density))
            loadings.append(abs(density.mean() / field.density.mean() - 1))
    print(
        f"feos solved {len(errors)} test fields: density RMSE mean {np.mean(errors):.4f}, median "
        f"{np.median(errors):.4f}, worst {max(errors):.3f}; N {np.median(loadings):.2%}"
    )


def solutes(fluid, _):
    """A fixed particle of the fluid itself costs the excess chemical potential."""
    grid, errors = cdft.Grid((8, 8, 8)), []
    for temperature, density in (
        (0.7, 0.8),
        (0.8, 0.75),
        (1.0, 0.65),
        (1.5, 0.4),
        (1.5, 0.8),
        (5, 0.6),
    ):
        mu = float(cdft.chemical_potential(fluid, density, temperature))
        request = geometries.solute(side=8), temperature
        state = cdft.solve(
            fluid, grid, *request, chemical_potential=mu, initial=np.full(grid.shape, density)
        )
        cost = state.grand_potential + grid.volume * cdft.pressure(fluid, density, temperature)
        errors.append(float((cost - mu) / temperature + np.log(density)))
    yield f"a solute like the solvent, against mu_ex / T: errors {np.round(errors, 3)}"


def cavity(fluid, _):
    """A hard cavity of radius 0.4 has room for one particle."""
    grid, counts, refused = cdft.Grid((4, 4, 4)), [], 0
    for centre, temperature in itertools.product((2.0, 2.09), (0.6, 1.0, 2.0, 10.0)):
        potential = Potential(grid.lengths, (Term(Distance((centre,) * 3), Hard(), 0.4, -1),))
        for level in (0, 2, 4, 6, 8, 12, 16, 24, 32, 45):
            try:
                request = fluid, grid, potential, temperature
                counts.append(
                    cdft.solve(*request, chemical_potential=level * temperature).particles
                )
            except FAILURES:
                refused += 1
    yield f"hard cavities: at most {max(counts):.3f} particles ({refused} of 80 refused)"


def inversion(fluid, _):
    """V / T from the density of a 12 sigma box. The halves' product leaves out the noise."""
    for path in sorted((DATASETS / "checks").glob("bumps-*.zarr")):
        (fine,) = cdft.read_fields(path)
        for spacing in fluid.trained.spacings:
            field, t = fine.views(spacing, fluid.slack)[0], fine.temperature
            seen = (field.halves > 1e-3).all(axis=0)
            found = [
                cdft.potential_from_density(fluid, field.grid, h, t).values for h in field.halves
            ]
            levels = (field.potential - np.array(found))[:, seen] / t
            first, second = levels - levels.mean(axis=1, keepdims=True)
            mu = np.average(levels.mean(axis=0), weights=field.density[seen])
            yield (
                f"inversion at T = {t}, spacing {spacing}: V / T RMSE "
                f"{max(np.mean(first * second), 0) ** 0.5:.3f} ({rms((first + second) / 2):.3f} "
                f"with the noise), mu / T off by {mu - field.chemical_potential / t:+.3f}"
            )


def capillary_condensation(fluid, axes):
    fields = list(cdft.read_fields(DATASETS / "checks" / "slit-filling.zarr"))
    fields += cdft.read_fields(DATASETS / "checks" / "slit-emptying.zarr")
    spacing, temperature = min(fluid.trained.spacings), fields[0].temperature
    grid = cdft.Grid((10, spacing, spacing), spacing)
    result = cdft.isotherm(fluid, grid, geometries.slit(), temperature, np.linspace(-4.4, -3.2, 61))
    loading = result.particles / grid.volume
    axes.plot(loading.chemical_potential, loading[:2].T)
    points = [(field.chemical_potential, field.density.mean()) for field in fields]
    axes.plot(*np.transpose(points), "k.")
    axes.set(xlabel="chemical potential", ylabel="box density", title=f"Slit, T = {temperature}")
    misses = [abs(loading.interp(chemical_potential=mu) - rho).min() for mu, rho in points]
    yield f"slit isotherm, box density against the nearer branch: RMSE {rms(misses):.4f}"


def structure(fluid, axes):
    """Against fresh canonical runs, which no training state shares a seed or a density with."""
    for density, temperature in ((0.3, 1.5), (0.6, 1.2), (0.8, 0.8)):
        box = sim_data.FluidSystem(
            Potential((8, 8, 8)), (1, 1, 1), temperature, round(512 * density)
        )
        state = sim_data.sample_state(box, 30_000, seed=1)
        kept = state["wavenumber"] <= 10
        k, simulated = state["wavenumber"][kept], state["structure_factor"][kept]
        predicted = cdft.structure_factor(fluid, state["density"], temperature)
        matched = predicted.interp(k=k).values
        axes.plot(predicted.k, predicted, "C0", k, simulated, "k.")
        errors = matched / simulated - 1
        yield (
            f"S(k) at density {density}, T = {temperature}: relative error RMS "
            f"{np.sqrt(np.nanmean(errors**2)):.1%}, worst {np.nanmax(abs(errors)):.1%}"
        )
    axes.set(xlabel="k", ylabel="S(k)", xlim=(0, 10), title="Structure factor")


def held_out_field(fluid, axes):
    grid, potential, density = md_field()
    solved = cdft.solve(fluid, grid, potential, 1.5, particles=208).density.values
    axes.plot(density.ravel(), solved.ravel(), ",")
    axes.set(xlabel="MD density", ylabel="predicted density", title="The paper's field, T = 1.5")
    yield f"the paper's held-out field: density RMSE {rms(solved - density):.4f}"


def equation_of_state(fluid, axes):
    rows = table("equation_of_state")
    rows = rows[(rows["density"] <= 0.8) & (rows["temperature"] <= fluid.trained.temperatures[-1])]
    predicted = cdft.pressure(fluid, rows["density"], rows["temperature"])
    densities = np.linspace(0, 0.8, 80)
    for temperature in np.unique(rows["temperature"]):
        axes.plot(densities, cdft.pressure(fluid, densities, temperature), "C0", linewidth=1)
    axes.plot(rows["density"], rows["pressure"], "k.", markersize=3)
    axes.set(xlabel="density", ylabel="pressure", ylim=(-0.8, 3), title="Isotherms")
    error = rms(predicted - rows["pressure"])
    yield f"pressure, {len(rows)} states to density 0.8: RMSE {error:.4f}"


def binodal(fluid, axes):
    rows = table("coexistence")
    rows = rows[rows["temperature"] <= 1.0]
    matched, curve = cdft.phase_diagram(fluid, rows["temperature"]), cdft.phase_diagram(fluid)
    for name in ("liquid_density", "vapour_density"):
        axes.plot(curve[name], curve.temperature, "C0", rows[name], rows["temperature"], "k.")
        yield f"{name}, T <= 1: worst error {abs(matched[name] - rows[name]).max():.4f}"
    axes.plot(curve.attrs["density"], curve.attrs["temperature"], "C0o")
    axes.set(xlabel="density", ylabel="temperature", title="Binodal")
    yield f"critical temperature {curve.attrs['temperature']:.3f}"


def interfaces(fluid, axes):
    rows = table("coexistence")
    rows = rows[(rows["temperature"] >= 0.7) & (rows["temperature"] <= 0.9)]
    tensions = [cdft.interface(fluid, value).surface_tension for value in rows["temperature"]]
    errors = tensions / rows["surface_tension_fit"] - 1
    yield f"surface tension, T = 0.7 to 0.9: errors {errors.min():+.1%} to {errors.max():+.1%}"

    profiles, spacing, errors = table("slab_profiles"), min(fluid.trained.spacings), []
    grid = cdft.Grid((spacing, spacing, 24), spacing)
    step = np.where(abs(grid.axes[2] - 12) < 5, 0.7, 0.02).reshape(grid.shape)
    for temperature in np.unique(profiles["temperature"]):
        rows = profiles[profiles["temperature"] == temperature]
        loading = 276 / 36 * spacing**2
        slab = cdft.solve(fluid, grid, None, temperature, particles=loading, initial=step)
        half = slab.density.values.reshape(48, -1).mean(1)[:24]
        axes.plot(rows["z"], half, "C0", rows["z"], rows["density"], "k.")
        errors.append(f"{rms(half - rows['density']):.4f} at T = {temperature}")
    axes.set(xlabel="z", ylabel="density", title="Liquid slabs")
    yield f"slab profiles: RMSE {', '.join(errors)}"


def colloid_force(fluid, axes):
    rows = table("colloid_force")
    for spacing in fluid.trained.spacings:
        request = fluid, cdft.Grid((20, 20, 20), spacing), geometries.colloids, rows["separation"]
        force = cdft.mean_force(*request, 1.2, particles=4600).force
        yield f"colloid force at spacing {spacing}: RMSE {rms(force - rows['force_md']):.3f}"
    axes.plot(rows["separation"], force, "C0", rows["separation"], rows["force_md"], "k.")
    axes.set(xlabel="separation", ylabel="force", title="Colloids")


def gyroid(fluid, axes):
    rows = table("gyroid_isotherm")
    mus = rows["chemical_potential"]
    for spacing in fluid.trained.spacings:
        grid = cdft.Grid((16, 16, 16), spacing)
        potential = Landscape.of(fluid, geometries.gyroid(), grid, 1.2)
        states = [cdft.solve(fluid, grid, potential, 1.2, chemical_potential=mu) for mu in mus]
        densities = np.array([state.particles for state in states]) / grid.volume
        worst = abs(densities - rows["box_density"]).max()
        yield f"gyroid box density at spacing {spacing}: worst error {worst:.4f}"
    axes.plot(mus, densities, "C0", mus, rows["box_density"], "k.")
    axes.set(xlabel="chemical potential", ylabel="box density", title="Gyroid")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="ljts")
    parser.add_argument("--figure")
    parser.add_argument("--only", nargs="+", help="the names of some of the functions")
    arguments = parser.parse_args()
    fluid = cdft.load(arguments.model)
    checks = [test_fields, capillary_condensation, structure]
    if OUTSIDE.is_dir():
        checks += [held_out_field, equation_of_state, binodal, interfaces, colloid_force, gyroid]
    figure = Figure((12, 10), layout="constrained")
    panels = [*zip(checks, figure.subplots(3, 3).flat, strict=False)]
    panels += [(check, None) for check in (solutes, cavity, inversion)]
    for check, axes in panels:
        if arguments.only and check.__name__ not in arguments.only:
            continue
        try:
            for line in check(fluid, axes):
                print(line, flush=True)
        except FAILURES as error:
            print(f"{check.__name__} failed: {error}")
    if importlib.util.find_spec("feos") and "peer_on_test_fields" in (arguments.only or ()):
        peer_on_test_fields()
    if arguments.figure:
        figure.savefig(arguments.figure, dpi=90)


if __name__ == "__main__":
    main()
