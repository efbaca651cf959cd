"""Where and in what precision a network runs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from medclf.core.allocator import memory_kept
from medclf.core.errors import MedclfError, UsageError

# torch keeps its seed and its thread count per process, so networks take turns.
_lock = threading.Lock()


def pick_device(name: str | None) -> torch.device:
    """The device that `--device` names; without one, CUDA, else MPS, else the CPU."""
    found = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    found += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    wanted = {"auto": found[0], "cuda": "cuda:0"}.get(given := (name or "auto").lower(), given)
    if wanted not in found:
        raise UsageError(f"--device {name} is not on this machine. It has: {', '.join(found)}.")
    return torch.device(wanted)


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def precision(device: torch.device, *, mixed: bool) -> torch.autocast:
    """A block in which products are in bfloat16, if that is allowed and faster."""
    if mixed and has_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return torch.autocast("cpu", enabled=False)


@contextmanager
def running(threads: int) -> Iterator[None]:
    """Lock torch and set its thread count; restore that and its random state afterwards."""
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    with _lock, torch.random.fork_rng(gpus), memory_kept():
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise MedclfError(
                "The GPU ran out of memory. Lower --param batch or size, or give --device cpu."
            ) from error
        finally:
            torch.set_num_threads(before)
