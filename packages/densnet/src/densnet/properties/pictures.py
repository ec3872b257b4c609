"""Pictures of a density and its potential, in the plane that best fits the heavy atoms."""

from collections.abc import Mapping

import ase
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, LogNorm, SymLogNorm
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.tri import Triangulation
from scipy.spatial import KDTree

from ..modes.structure import bond_matrix
from .electrostatics import Function, Surface

_PIXELS = 150
_IN_PLANE = 0.4  # A; an atom further from the plane is drawn faintly
_GAP = 1.0  # A; no surface is drawn across a wider gap between its points


def _plane(atoms: ase.Atoms) -> tuple[np.ndarray, np.ndarray]:
    """The centre, and the rows of the two axes in the plane and of its normal."""
    weights = np.where(atoms.numbers > 1, 1, 1e-3)
    centre = np.average(atoms.positions, axis=0, weights=weights)
    arms = atoms.positions - centre
    axes = np.linalg.eigh(arms.T * weights @ arms)[1].T[::-1]
    return centre, np.array([*axes[:2], np.cross(*axes[:2])])


def _draw_molecule(ax: Axes, atoms: ase.Atoms, places: np.ndarray, opacity: np.ndarray) -> None:
    """Black bonds and symbols with a white edge, which show on any colour."""
    for pair in np.argwhere(np.triu(bond_matrix(atoms))):
        alpha = opacity[pair].min()
        edge = [withStroke(linewidth=2, foreground="white", alpha=alpha)]
        ax.plot(*places[pair, :2].T, "k", linewidth=0.8, alpha=alpha, path_effects=edge)
    for symbol, (x, y, _), alpha in zip(atoms.symbols, places, opacity, strict=True):
        edge = [withStroke(linewidth=3, foreground="white", alpha=alpha)]
        ax.text(
            x, y, symbol, ha="center", va="center_baseline", size=8, alpha=alpha, path_effects=edge
        )
    ax.set(aspect="equal", xlabel="Å")


def slice_figure(functions: Mapping[str, Function], atoms: ase.Atoms, margin: float) -> Figure:
    """One panel for each of the named ``functions``."""
    centre, axes = _plane(atoms)
    places, border = (atoms.positions - centre) @ axes.T, max(margin, 1.0)
    u, v = (np.linspace(x.min() - border, x.max() + border, _PIXELS) for x in places.T[:2])
    points = (centre + u[:, None] * axes[0] + v[:, None, None] * axes[1]).reshape(-1, 3)
    scales = {
        "total": (LogNorm(1e-3, 1e2, clip=True), "total density / e Å⁻³"),
        "deformation": (SymLogNorm(0.03, vmin=-1, vmax=1), "deformation density / e Å⁻³"),
        "potential": (SymLogNorm(1, vmin=-10, vmax=10), "electrostatic potential / V"),
        "error": (SymLogNorm(1e-3, vmin=-0.03, vmax=0.03), "error against DFT / e Å⁻³"),
    }
    figure = Figure((4.4 * len(functions), 3.8), layout="constrained")
    for ax, name in zip(figure.subplots(1, len(functions)), functions, strict=True):
        values, (norm, title) = functions[name](points).reshape(_PIXELS, -1), scales[name]
        colours, extent = "viridis" if name == "total" else "RdBu", (u[0], u[-1], v[0], v[-1])
        image = ax.imshow(
            values, colours, norm, extent=extent, origin="lower", interpolation="bilinear"
        )
        figure.colorbar(image, shrink=0.7, format="%g")
        _draw_molecule(ax, atoms, places, np.where(abs(places[:, 2]) < _IN_PLANE, 1, 0.45))
        ax.set_title(title)
    return figure


def surface_figure(surface: Surface, atoms: ase.Atoms) -> Figure:
    """The potential on the surface, seen from either side of the plane."""
    (centre, axes), figure = _plane(atoms), Figure((9, 4.2), layout="constrained")
    panels, norm = (
        figure.subplots(1, 2),
        CenteredNorm(halfrange=abs(surface.potential).max(initial=0.01)),
    )
    for ax, side, title in zip(panels, (1, -1), ("front", "back"), strict=True):
        view = axes.T * [side, 1, side]
        points = (surface.points - centre) @ view
        seen = _visible(points)
        mesh = Triangulation(*points[seen, :2].T)
        corners = points[seen][mesh.triangles, :2]
        mesh.set_mask(np.linalg.norm(corners - np.roll(corners, 1, 1), axis=2).max(1) > _GAP)
        image = ax.tripcolor(
            mesh, surface.potential[seen], cmap="RdBu", norm=norm, shading="gouraud"
        )
        _draw_molecule(ax, atoms, (atoms.positions - centre) @ view, np.ones(len(atoms)))
        ax.set_title(title)
    figure.colorbar(image, ax=panels, label="potential where the density is 0.001 e/bohr³ / V")
    return figure


def _visible(points: np.ndarray) -> np.ndarray:
    """Whether no other point lies well in front of each, as seen down the z axis."""
    pairs = KDTree(points[:, :2]).query_pairs(_GAP / 3, output_type="ndarray")
    front = points[:, 2].copy()
    np.maximum.at(front, pairs.ravel(), points[pairs[:, ::-1].ravel(), 2])
    return np.asarray(points[:, 2] > front - 1.3 * _GAP)
