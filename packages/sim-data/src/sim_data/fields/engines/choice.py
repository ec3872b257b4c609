"""Choosing the simulation engine."""

from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from typing import TYPE_CHECKING, Self

import numpy as np

from ..system import FluidSystem

if TYPE_CHECKING:
    from .particles import Particles

NAMES = ("numba", "openmm", "torch")


@dataclass(frozen=True)
class Engine:
    """An engine's name, with a ``platform`` for OpenMM or a ``device`` for torch."""

    name: str = "numba"
    platform: str | None = None
    device: str | None = None

    @classmethod
    def chosen(cls, name: str | None, platform: str | None, device: object) -> Self:
        """Check a choice. The default is numba, or torch for a ``device`` other than the CPU."""
        name = name or ("numba" if device is None or str(device) == "cpu" else "torch")
        if name not in NAMES:
            raise ValueError(f"the engine must be one of {', '.join(NAMES)}, got {name!r}")
        if platform is not None and name != "openmm":
            raise ValueError("a platform can only be chosen for the openmm engine")
        if str(device or "cpu") != "cpu" and name != "torch":
            raise ValueError("a device can only be chosen for the torch engine")
        engine = cls(name, platform, str(device or "cpu") if name == "torch" else None)
        engine.programs()
        if engine.device:
            from ...compute.devices import checked_device

            checked_device(engine.device)
        return engine

    def programs(self) -> dict[str, str]:
        """The versions of the libraries that this engine uses."""
        try:
            return {name: version(name) for name in ("numpy", "numba", self.name)}
        except PackageNotFoundError as error:
            raise ImportError(f"{error.name} is missing: install sim-data[{self.name}]") from None

    def box(self, system: FluidSystem, seed: int) -> "Particles":
        """An empty box. The torch engine starts from a box that numba has filled."""
        if self.name == "openmm":
            from .openmm_particles import OpenMMParticles

            return OpenMMParticles(system, np.random.default_rng(seed), self.platform)
        from .particles import Particles

        return Particles(system, np.random.default_rng(seed))
