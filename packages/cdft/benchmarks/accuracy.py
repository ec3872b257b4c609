"""Print the accuracy table of docs/fluids.md, and draw its figure.

python packages/cdft/benchmarks/accuracy.py [MODEL] [--figure docs/images/fluid-accuracy.png]
"""

import argparse
import dataclasses
import functools

import numpy as np
from matplotlib.figure import Figure
from references import DATASETS, OUTSIDE, md_field, rms, table

import cdft
from sim_data import FluidSystem
from sim_data.fields import geometries
from sim_data.fields.particles import Particles
from sim_data.fields.potentials import Potential

FAILURES = (ValueError, cdft.ConvergenceError)


def density_error(field, density):
    """RMSE on 0.5 voxels. The product of the errors against each half-run leaves out the noise."""
    if density.shape == field.grid.shape:
        density = dataclasses.replace(field, halves=density[None]).coarsened().density
    first, second = density - field.coarsened().halves
    return np.sqrt(max(np.mean(first * second), 0))


def test_fields(fluid, axes):
    fields = list(cdft.read_fields(DATASETS / "test"))
    for spacing in sorted(fluid.trained.spacings):
        errors, loadings, failed, other_phase = [], [], 0, 0
        for field in fields:
            for view in field.views(spacing, fluid.slack)[:1]:
                request = fluid, view.grid, view.potential, view.temperature
                solve = functools.partial(
                    cdft.solve, *request, chemical_potential=view.chemical_potential
                )
                try:
                    solved = solve()
                    if not 0.5 < solved.particles / view.particles < 2:  # GCMC can be metastable
                        solved, other_phase = solve(initial=view.density), other_phase + 1
                except FAILURES:
                    failed += 1
                    continue
                errors.append(density_error(field, solved.density.values))
                loadings.append(abs(solved.particles / view.particles - 1))
                if spacing == min(fluid.trained.spacings):
                    axes.plot(view.density.flat[::7], solved.density.values.flat[::7], "C0,")
        yield (
            f"{len(errors)} test fields at spacing {spacing} ({failed} more failed, "
            f"{other_phase} restarted in the simulation's phase): density RMSE "
            f"mean {np.mean(errors):.4f}, median {np.median(errors):.4f}, worst {max(errors):.3f}; "
            f"median error of N {np.median(loadings):.2%}"
        )
    axes.axline((0, 0), slope=1, color="k", linewidth=0.5)
    axes.set(xlabel="GCMC density", ylabel="predicted density", title="Test fields")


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


def simulated_structure(density, temperature, side=8.0, frames=600):
    """|k| and S(k) for every wavevector of the box to k = 10, from a fresh canonical run."""
    system = FluidSystem(Potential((side,) * 3), (1, 1, 1), temperature, round(density * side**3))
    box, scratch = Particles(system, np.random.default_rng(0)), np.zeros((1, 1, 1))
    while box.count < system.particles:
        box.exchange(5.0, 5000, system.particles)
        box.advance(40, scratch)
    box.advance(2000, scratch)
    orders, total = np.arange(-12, 13), 0
    for _ in range(frames):
        box.advance(60, scratch)
        x, y, z = np.exp(2j * np.pi * orders[:, None] * box.position[:, None, : box.count] / 2**32)
        total += abs((x[:, None] * y) @ z.T) ** 2
    k = 2 * np.pi / side * np.linalg.norm(np.indices(total.shape) - 12, axis=0)
    return k[(k > 0) & (k <= 10)], total[(k > 0) & (k <= 10)] / frames / box.count


def structure(fluid, axes):
    for density, temperature in ((0.3, 1.5), (0.6, 1.2), (0.8, 0.8)):
        k, simulated = simulated_structure(density, temperature)
        predicted = cdft.structure_factor(fluid, density, temperature)
        shells = np.unique((k / 0.4).astype(int), return_inverse=True)[1]
        k, simulated, matched = (
            np.bincount(shells, values) / np.bincount(shells)
            for values in (k, simulated, predicted.interp(k=k).values)
        )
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
    rows, grid = table("colloid_force"), cdft.Grid((20, 20, 20), 0.5)
    result = cdft.mean_force(
        fluid, grid, geometries.colloids, rows["separation"], 1.2, particles=4600
    )
    axes.plot(rows["separation"], result.force, "C0", rows["separation"], rows["force_md"], "k.")
    axes.set(xlabel="separation", ylabel="force", title="Colloids")
    yield f"colloid force: RMSE {rms(result.force - rows['force_md']):.3f}"


def gyroid(fluid, axes):
    rows, grid = table("gyroid_isotherm"), cdft.Grid((16, 16, 16), 0.5)
    mus = rows["chemical_potential"]
    states = [
        cdft.solve(fluid, grid, geometries.gyroid(), 1.2, chemical_potential=mu) for mu in mus
    ]
    densities = np.array([state.particles for state in states]) / grid.volume
    axes.plot(mus, densities, "C0", mus, rows["box_density"], "k.")
    axes.set(xlabel="chemical potential", ylabel="box density", title="Gyroid")
    yield f"gyroid box density: worst error {abs(densities - rows['box_density']).max():.4f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="ljts")
    parser.add_argument("--figure")
    arguments = parser.parse_args()
    fluid = cdft.load(arguments.model)
    checks = [test_fields, capillary_condensation, structure]
    if OUTSIDE.is_dir():
        checks += [held_out_field, equation_of_state, binodal, interfaces, colloid_force, gyroid]
    figure = Figure((12, 10), layout="constrained")
    for check, axes in zip(checks, figure.subplots(3, 3).flat, strict=False):
        try:
            for line in check(fluid, axes):
                print(line, flush=True)
        except FAILURES as error:
            print(f"{check.__name__} failed: {error}")
    if arguments.figure:
        figure.savefig(arguments.figure, dpi=90)


if __name__ == "__main__":
    main()
