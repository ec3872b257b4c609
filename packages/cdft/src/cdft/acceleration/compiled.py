"""phi and its slopes as compiled code. One build serves every grid of a nominal spacing."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor

import cace_grid
from sim_data.compute import Cache, Function

from .. import functionals
from ..functionals.base import Functional, Spacing
from ..io.storage import FORMS, load, save

_WORTH_BUILDING_ASIDE = 5.0  # seconds of uncompiled work, after which a background build starts
_SOURCES = Path(__file__), Path(functionals.__file__).parent, Path(cace_grid.__file__).parent
CACHE = Cache("cdft", _SOURCES)
_SPENT: Counter[Path] = Counter()  # milliseconds of uncompiled work, for each missing build


def compile_functional(fluid: Functional) -> None:
    """Compile the model, unless its code is in the cache. Later solves then run faster."""
    if not is_built_in(fluid):
        raise ValueError(f"only the built-in forms can be compiled, and {fluid.form} is not one")
    for spacing in fluid.trained.spacings:
        CompiledSlopes(fluid, spacing).build()


def compile_saved(path: Path, device: str, dtype: str, spacing: str) -> None:
    """The entry point of the background process that makes a build."""
    CompiledSlopes(load(path, device=device, dtype=getattr(torch, dtype)), float(spacing)).build()


def is_built_in(functional: Functional) -> bool:
    """The cache cannot see changes to a user's code, so it would serve outdated builds of that."""
    return type(functional) in FORMS.values()


def example_inputs(functional: Functional, spacing: float) -> Tensor:
    """Weighted densities (species, m, points) of a rippled fluid, to trace and check a build."""
    totals = functional.spectra_at(functional.tensor([[0.0]] * 3), spacing).real.detach()
    ripple = functional.tensor(torch.arange(2053 * totals.numel(), device="cpu")).sin()
    return 0.3 * totals + 0.05 * ripple.view(*totals.shape[:-1], -1)


class CompiledSlopes:
    """The compiled `Functional.local_slopes`, for voxels of about this ``side``."""

    def __init__(self, functional: Functional, side: float) -> None:
        self.functional = functional
        self.nominal = min(functional.spacings, key=lambda spacing: abs(spacing / side - 1.1))
        # A build has the weights fixed in it, so none is used during training.
        frozen = not any(weight.requires_grad for weight in functional.parameters())
        real = not functional.tensor([]).is_meta
        self.wanted = CACHE.automatic and is_built_in(functional) and frozen and real

    def find(self) -> Function | None:
        return CACHE.find(self._path) if self.wanted else None

    def record_eager_time(self, seconds: float) -> None:
        """Count time spent without compiled code. Enough of it starts a build in the background."""
        if self.wanted:
            _SPENT[self._path] += round(1e3 * seconds)
            if _SPENT[self._path] > 1e3 * _WORTH_BUILDING_ASIDE:
                like = self.functional.tensor([])
                place = str(like.device), str(like.dtype).removeprefix("torch."), str(self.nominal)
                builder = f"{__name__}:compile_saved"
                CACHE.build_aside(self._path, partial(save, self.functional), builder, *place)

    def build(self) -> None:
        functional, nominal = self.functional, self.nominal

        def flat(weighted: Tensor, temperature: Tensor, sides: Tensor) -> Sequence[Tensor]:
            return functional.local_slopes(weighted, temperature, Spacing(nominal, sides))

        weighted = example_inputs(functional, nominal)
        example = weighted, functional.tensor([1.3]), functional.tensor([nominal])
        CACHE.build(self._path, flat, example, [[weighted.ndim - 1], [], []])

    @cached_property
    def _path(self) -> Path:
        functional = self.functional
        constants = functional.form, functional.settings, getattr(functional, "terms", None)
        return CACHE.path(functional, constants, self.nominal)
