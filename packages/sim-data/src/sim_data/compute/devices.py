"""Choosing a device, and keeping an accelerator busy without waiting for it."""

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

Device = torch.device | str
Function = Callable[..., Sequence[Tensor]]
_log = logging.getLogger("sim_data")


def checked_device(device: Device) -> torch.device:
    """``device`` as a torch device, if this machine has it."""
    try:
        return torch.empty(0, device=device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"the device {str(device)!r} is not available: {reason}") from None


def to_device(values: Any, device: Device, dtype: torch.dtype | None = None) -> Tensor:
    """Copy host ``values`` to ``device``, without waiting for the device's queued work."""
    return torch.tensor(values, dtype=dtype, device="cpu").to(device, non_blocking=True)


def agree(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    """Whether two sets of single-precision results differ only by rounding."""
    pairs = ((a.double(), b.double()) for a, b in zip(first, second, strict=True))
    return all(bool((a - b).norm() <= 1e-3 * (b.norm() + b.numel() ** 0.5)) for a, b in pairs)


def replayed(function: Function, *example: Tensor) -> Function:
    """``function`` as one CUDA graph, for arguments shaped like the ``example``.

    Launching many small kernels one by one takes far longer than running them. On other devices, or
    if the graph cannot be recorded or gives another result, ``function`` itself is returned.
    """
    if not example[0].is_cuda:
        return function
    inputs = [each.clone() for each in example]
    with torch.cuda.device(inputs[0].device):
        graph, main, side = torch.cuda.CUDAGraph(), torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        try:
            with torch.cuda.stream(side):  # libraries set themselves up in the first calls
                expected = [function(*inputs) for _ in range(3)][-1]
                with torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"):
                    outputs = function(*inputs)
        except RuntimeError as error:
            _log.warning("going on without a CUDA graph: %s", str(error).partition("\n")[0])
            return function
        finally:
            main.wait_stream(side)

    def replay(*arguments: Tensor) -> Sequence[Tensor]:
        for slot, argument in zip(inputs, arguments, strict=True):
            slot.copy_(argument)
        graph.replay()
        return [each.clone() for each in outputs]

    # The graph reads tensors that the function owns, so the function must stay alive.
    replay.function = function  # type: ignore[attr-defined]
    return replay if agree(replay(*example), expected) else function
