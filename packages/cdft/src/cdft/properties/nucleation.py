"""The critical nucleus: a droplet in supersaturated vapour, or a bubble in superheated liquid."""

import math
from dataclasses import dataclass, field

import numpy as np
import xarray as xr
from scipy.optimize import brentq

from ..functionals.base import Functional
from ..functionals.validity import SMOOTHING, OutOfRangeError
from ..solver.minimiser import ConvergenceError
from .bulk import Isotherm, spinodal
from .interfaces import Interface, in_double_precision, interface
from .spherical import SphericalFunctional

# The unit of each field of a `Nucleus`, or None for text.
UNITS = {
    "kind": None,
    "supersaturation": "1",
    "pressure": "epsilon/sigma^3",
    "chemical_potential": "epsilon",
    "bulk_density": "sigma^-3",
    "laplace_pressure": "epsilon/sigma^3",
    "excess_particles": "1",
    **dict.fromkeys(["radius", "classical_radius"], "sigma"),
    **dict.fromkeys(["tension", "planar_tension"], "epsilon/sigma^2"),
    **dict.fromkeys(["barrier", "classical_barrier"], "epsilon"),
}
LARGEST_RADIUS = 60.0  # by classical theory
_FARTHEST = 160.0  # the largest radius of the sphere that is solved
_MARGIN = 12.0  # of bulk fluid around the nucleus, at first
_RIM, _QUIET = 3.0, 1e-5  # within this distance of the boundary, the profile must have decayed
_TOLERANCE, _MOST_ITERATIONS = 1e-9, 200
_LONGEST_STEP, _LARGEST_CHANGE = 0.7, 0.12  # in ln(rho); in rho, relative to the nucleus's contrast
_RELAXED = 0.02  # a step in ln(rho)
# These shape only the first guess.
_SQUARE_GRADIENT = 3.0  # the coefficient of k^2 in -T c2(k), roughly
_CORRELATION_LENGTHS = 12.0  # of bulk fluid around the nucleus


@dataclass(frozen=True)
class Nucleus:
    """A critical "droplet" or "bubble", as ``kind`` says, with its ``density`` over the radius r.

    ``pressure`` and ``bulk_density`` are those of the metastable phase around it, and
    ``supersaturation`` is that pressure over the vapour pressure. ``barrier`` is the work to form
    the nucleus, and ``excess_particles`` the particles that it adds. ``laplace_pressure`` is how
    much higher the new phase's pressure is at this chemical potential. ``radius`` is that of the
    equimolar surface, and ``tension`` the surface tension at the surface of tension. Classical
    nucleation theory takes the ``planar_tension`` for its barrier and radius.
    """

    density: xr.DataArray = field(repr=False)
    kind: str
    temperature: float
    supersaturation: float
    pressure: float
    chemical_potential: float
    bulk_density: float
    barrier: float
    radius: float
    excess_particles: float
    laplace_pressure: float
    tension: float
    planar_tension: float
    classical_barrier: float
    classical_radius: float


def nucleus(
    fluid: Functional,
    temperature: float,
    *,
    supersaturation: float | None = None,
    pressure: float | None = None,
    chemical_potential: float | None = None,
) -> Nucleus:
    """The spherical saddle point of the grand potential in an unbounded metastable phase.

    Give that phase's ``pressure``, its ``chemical_potential``, or its ``supersaturation``, the
    ratio of its pressure to the vapour pressure. Above saturation the nucleus is a droplet. Below
    it, also at a negative pressure, the nucleus is a bubble.

    Raises `OutOfRangeError` past the spinodal or for a radius over 60, and `ConvergenceError` if
    no saddle point with exactly one unstable direction is found.
    """
    given = [each for each in (supersaturation, pressure, chemical_potential) if each is not None]
    if len(given) != 1 or not math.isfinite(given[0]):
        raise ValueError("give exactly one finite supersaturation, pressure or chemical potential")
    fluid = in_double_precision(fluid)
    planar, curve = interface(fluid, temperature), Isotherm(fluid, temperature)
    saturated, tension = planar.phases, planar.surface_tension
    if supersaturation is not None:
        pressure = supersaturation * saturated.pressure
    name = "chemical_potential" if pressure is None else "pressure"
    value = given[0] if pressure is None else pressure
    is_droplet = value > getattr(saturated, name)
    outer = _density_at(curve, name, value, is_liquid=not is_droplet)
    mu, outer_pressure = _state(curve, outer).values()
    inner = _density_at(curve, "chemical_potential", mu, is_liquid=is_droplet)
    laplace = _state(curve, inner)["pressure"] - outer_pressure
    if not laplace > 2 * tension / LARGEST_RADIUS:
        raise OutOfRangeError(
            f"so near saturation, the nucleus has a radius above the limit of {LARGEST_RADIUS:g}, "
            "where classical theory is accurate: move further from the vapour pressure "
            f"{saturated.pressure:.4g}"
        )
    classical = 2 * tension / laplace
    sphere, density, barrier = _unbounded_saddle(curve, planar, outer, inner, classical)
    fluid.trained.check_uniform(_smoothed_peak(sphere, density), temperature)
    excess = float(sphere.volumes @ (density - outer))
    coords = {"r": ("r", sphere.radii, {"units": "sigma"})}
    attrs = {"units": "sigma^-3", "model": fluid.name}
    return Nucleus(
        density=xr.DataArray(density, coords, "r", "density", attrs),
        kind="droplet" if is_droplet else "bubble",
        temperature=float(temperature),
        supersaturation=outer_pressure / saturated.pressure,
        pressure=outer_pressure,
        chemical_potential=mu,
        bulk_density=outer,
        barrier=barrier,
        radius=math.cbrt(3 * excess / (4 * math.pi * (inner - outer))),
        excess_particles=excess,
        laplace_pressure=laplace,
        tension=math.cbrt(3 * barrier * laplace**2 / (16 * math.pi)),
        planar_tension=tension,
        classical_barrier=4 * math.pi / 3 * tension * classical**2,
        classical_radius=classical,
    )


def _state(curve: Isotherm, density: float) -> dict[str, float]:
    mu, pressure, _ = (curve.temperature * each.item() for each in curve.at(np.array([density])))
    return {"chemical_potential": mu, "pressure": pressure}


def _density_at(curve: Isotherm, name: str, value: float, is_liquid: bool) -> float:
    """The liquid or the vapour, stable or not, whose pressure or chemical potential is given."""
    vapour_end, liquid_end = spinodal(curve.fluid, curve.temperature)
    ends = (liquid_end, curve.density[-1]) if is_liquid else (1e-100, vapour_end)
    low, high = (_state(curve, density)[name] for density in ends)
    if not low < value < high:
        words, phase = name.replace("_", " "), "liquid" if is_liquid else "vapour"
        cause = "is unstable, and changes phase with no barrier, past its spinodal at"
        if is_liquid and value >= high:
            cause = "is denser than the model's range past"
        limit = low if value <= low else high
        raise OutOfRangeError(
            f"the {phase} at temperature {curve.temperature:g} {cause} a {words} of {limit:.4g}, "
            f"but {value:.4g} is needed: choose a state nearer to saturation"
        )
    return math.exp(brentq(lambda u: _state(curve, math.exp(u))[name] - value, *np.log(ends)))


def _unbounded_saddle(
    curve: Isotherm, planar: Interface, outer: float, inner: float, radius: float
) -> tuple[SphericalFunctional, np.ndarray, float]:
    """The saddle point and its barrier, in a sphere so large that its boundary has no effect."""
    radii, density = _first_guess(curve, planar, outer, inner, radius)
    reach = radii[-1]
    while reach < _FARTHEST:
        sphere = SphericalFunctional(curve.fluid, curve.temperature, outer, reach)
        density, barrier = _saddle(sphere, np.interp(sphere.radii, radii, density, right=outer))
        radii, deviation = sphere.radii, abs(density - outer)
        if deviation[radii > reach - _RIM].max() < _QUIET * deviation.max():
            return sphere, density, curve.temperature * barrier
        reach += max(reach - radius, _MARGIN)
    raise OutOfRangeError(
        f"the nucleus reaches past the limit of {_FARTHEST:g} from its centre, since the state is "
        "too near the spinodal or the critical point: choose one further from them"
    )


def _first_guess(
    curve: Isotherm, planar: Interface, outer: float, inner: float, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Radii, and the classical nucleus on them with the planar interface's width.

    Near the spinodal, the guess becomes faint and as wide as the correlation length, as in the
    square-gradient theory of Cahn and Hilliard.
    """
    stiffness = curve.at(np.array([outer]))[2].item()
    correlation = math.sqrt(_SQUARE_GRADIENT * outer / (curve.temperature * stiffness))
    limit = spinodal(curve.fluid, curve.temperature)[outer > inner]
    saturated = planar.phases.liquid_density if outer > inner else planar.phases.vapour_density
    contrast = (inner - outer) * min(1, 2 * (limit - outer) / (limit - saturated))
    radius, length = max(radius, correlation), max(planar.width / math.log(9), correlation)
    radii = np.linspace(0, radius + max(_MARGIN, _CORRELATION_LENGTHS * correlation), 1000)
    return radii, outer + contrast * (1 - np.tanh((radii - radius) / length)) / 2


def _saddle(sphere: SphericalFunctional, density: np.ndarray) -> tuple[np.ndarray, float]:
    """Newton's method in ln(rho), uphill along the softest mode and downhill along all others.

    Returns the density, and its grand potential over T relative to the bulk fluid.
    """
    for _ in range(_MOST_ITERATIONS):
        excess, direct = sphere.evaluate(density)
        ideal = np.log(density / sphere.bulk)
        imbalance, scale = ideal - direct, np.sqrt(density / sphere.volumes)
        hessian = np.eye(len(density)) + scale[:, None] * sphere.hessian(density) * scale
        curvatures, modes = np.linalg.eigh(hessian)
        if abs(imbalance).max() < _TOLERANCE:
            barrier = excess + float(sphere.volumes @ (density * (ideal - 1) + sphere.bulk))
            if curvatures[0] < 0 < min(curvatures[1], barrier):
                return density, barrier
            break
        amounts = -modes.T @ (density / scale * imbalance) / abs(curvatures)
        amounts[0] *= -1
        changes = modes * amounts * (scale / density)[:, None]
        climb, descent = changes[:, 0], changes[:, 1:].sum(1)
        # The softest mode's small curvature is right only once the other modes have relaxed.
        parts = (climb, descent) if abs(descent).max() < _RELAXED else (descent,)
        contrast = abs(density - sphere.bulk).max()
        limits = np.minimum(_LONGEST_STEP, _LARGEST_CHANGE * contrast / density)
        step = sum(each / max(1, abs(each / limits).max()) for each in parts)
        if not np.isfinite(step).all():
            break
        density = density * np.exp(step)
    raise ConvergenceError(
        "no critical nucleus was found, as a saddle point with one unstable direction: change the "
        "temperature a little, or choose a state nearer to saturation"
    )


def _smoothed_peak(sphere: SphericalFunctional, density: np.ndarray) -> float:
    """The highest `local_density`, by which the model's range is stated."""
    r = sphere.radii / SMOOTHING
    weights = r * (np.exp(-0.5 * (r[:, None] - r) ** 2) - np.exp(-0.5 * (r[:, None] + r) ** 2))
    return float((weights @ density / weights.sum(1)).max())
