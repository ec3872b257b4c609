"""phi and its slopes as compiled code. One build serves every grid of a nominal spacing."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import torch
from torch import Tensor

import cace_grid
from sim_data.compute import Cache, Function

from ..functionals.base import Functional, Spacing
from ..io.storage import load, save

_WORTH_BUILDING_ASIDE = 5.0  # seconds of eager work
_CACHE = Cache("cdft", [Path(__file__).parents[1] / "functionals", Path(cace_grid.__file__).parent])
_SPENT: Counter[Path] = Counter()  # milliseconds


def compile_functional(fluid: Functional) -> None:
    """Build the model's faster code, unless it is in the cache. Later solves then use it."""
    for spacing in fluid.trained.spacings:
        LocalCode(fluid, spacing).build()


def compile_saved(path: Path, device: str, dtype: str, spacing: str) -> None:
    LocalCode(load(path, device=device, dtype=getattr(torch, dtype)), float(spacing)).build()


class LocalCode:
    """The build of `Functional.local_slopes` for voxels of about this ``side``."""

    def __init__(self, functional: Functional, side: float) -> None:
        self.functional = functional
        self.nominal = min(functional.spacings, key=lambda spacing: abs(spacing / side - 1.1))
        # A build holds the weights, so none is used during training.
        frozen = not any(weight.requires_grad for weight in functional.parameters())
        self.wanted = frozen and _CACHE.automatic and not next(functional.parameters()).is_meta

    def find(self) -> Function | None:
        return _CACHE.find(self._path) if self.wanted else None

    def count(self, seconds: float) -> None:
        """Add eager work. Enough of it starts a build, which nothing waits for."""
        if self.wanted:
            _SPENT[self._path] += round(1e3 * seconds)
            if _SPENT[self._path] > 1e3 * _WORTH_BUILDING_ASIDE:
                like = self.functional.tensor([])
                place = str(like.device), str(like.dtype).removeprefix("torch."), str(self.nominal)
                builder = f"{__name__}:compile_saved"
                _CACHE.build_aside(self._path, partial(save, self.functional), builder, *place)

    def build(self) -> None:
        functional, nominal = self.functional, self.nominal

        def flat(weighted: Tensor, temperature: Tensor, sides: Tensor) -> Sequence[Tensor]:
            return functional.local_slopes(weighted, temperature, Spacing(nominal, sides))

        totals = functional.stencil((nominal,) * 3)[1].sum(-1, keepdim=True)
        ripple = functional.tensor(torch.arange(2053 * totals.numel(), device="cpu")).sin()
        weighted = 0.3 * totals + 0.05 * ripple.view(*totals.shape[:-1], -1)
        example = weighted, functional.tensor([1.3]), functional.tensor([nominal])
        _CACHE.build(self._path, flat, example, [[weighted.ndim - 1], [], []])

    @cached_property
    def _path(self) -> Path:
        functional = self.functional
        constants = functional.form, functional.settings, getattr(functional, "terms", None)
        return _CACHE.path(functional, constants, self.nominal)
