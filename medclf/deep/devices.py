"""Where and in what precision a network runs."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import nn

from medclf.core.allocator import memory_kept
from medclf.core.errors import MedclfError, UsageError
from medclf.deep.depthwise import speed_up_depthwise
from medclf.deep.pointwise import speed_up_pointwise

# torch keeps its seed and its thread count per process, so networks take turns.
_lock = threading.Lock()


def pick_device(name: str | None) -> torch.device:
    """The device that `--device` names; without one, CUDA, else MPS, else the CPU."""
    # A card is counted even where its driver is too old for torch to use it.
    cards = torch.cuda.device_count() if torch.cuda.is_available() else 0
    found = [f"cuda:{index}" for index in range(cards)]
    found += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    wanted = {"auto": found[0], "cuda": "cuda:0"}.get(given := (name or "auto").lower(), given)
    if wanted not in found:
        raise UsageError(f"--device {name} is not on this machine. It has: {', '.join(found)}.")
    return torch.device(wanted)


def placed(network: nn.Module, device: torch.device) -> nn.Module:
    """The network on the device, with the layout and the kernels that are quickest there."""
    if device.type == "cpu":
        speed_up_depthwise(network)
        cpu = torch.cpu.get_capabilities()
        if cpu.get("avx512_f") and "AMD" in cpu.get("cpu_name", ""):
            speed_up_pointwise(network)
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16; emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def precision(device: torch.device, *, mixed: bool) -> AbstractContextManager[object]:
    """A block in which products are in bfloat16 if that is allowed and faster, else in float32."""
    if mixed and has_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    if device.type == "cuda":  # by default cuDNN rounds float32 to 10 bits
        return torch.backends.cudnn.flags(enabled=True, allow_tf32=False)
    return nullcontext()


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
