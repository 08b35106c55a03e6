"""The device that a rank uses, and the fastest safe precision on it."""

from __future__ import annotations

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np
import torch

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.errors import UserError

DTYPES = {"32-true": torch.float32, "bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX, DEFAULT_MMAP_MAX = -1, -3, -4, 65536  # from glibc


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str  # Lightning's name for it
    int8: bool = False  # weights that no longer learn may be multiplied in 8 bits
    count: int = 1  # the job's devices

    @classmethod
    def choose(cls, trainer: Settings) -> Hardware:
        _tune_heap()
        devices = device_list(trainer)
        device = devices[ranks.local_rank() % len(devices)]
        if device.type == "cuda":
            torch.cuda.set_device(device)
            torch.backends.cudnn.allow_tf32 = False  # or an LSTM in fp32 keeps only ten bits
        if trainer.precision == "16-mixed" and device.type == "cpu":
            raise UserError("trainer.precision=16-mixed needs a GPU. On a CPU use auto, 32-true or bf16-mixed.")
        if trainer.precision != "auto":
            return cls(device, trainer.precision, count=ranks.started())
        x86 = device.type == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        return cls(device, best_precision(device), x86, ranks.started())

    @property
    def dtype(self) -> torch.dtype:
        return DTYPES[self.precision]

    def autocast(self) -> AbstractContextManager[object]:
        mixed = self.dtype != torch.float32
        return torch.autocast(self.device.type, self.dtype if mixed else torch.bfloat16, enabled=mixed)

    def __str__(self) -> str:
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type
        return f"{name}{f' × {self.count}' if self.count > 1 else ''}, {self.precision}"


def on_device(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """A plain copy would first wait for all the work that a GPU has been given."""
    return torch.from_numpy(values).to(device, non_blocking=device.type == "cuda")


def large_table(rows: int, like: torch.Tensor) -> torch.Tensor:
    """Empty rows like those of `like`. Unlike torch, numpy asks Linux for huge pages, which spare page faults."""
    if not like.is_cpu:
        return like.new_empty(rows, like.shape[1])
    return torch.from_numpy(np.empty((rows, like.shape[1]), like.numpy().dtype))


def _tune_heap() -> None:
    # oneDNN keeps a kernel for each tensor shape, 1,024 of them by default. Packed batches rarely repeat a shape,
    # and those small, long-lived blocks fragment the heap until it is five times what training uses.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    # glibc hands a step's activations back to the system, and the next step pays a page fault for each 4 KB of them.
    _mallopt(M_MMAP_THRESHOLD, 2**25)
    _mallopt(M_TRIM_THRESHOLD, 2**30)


@contextmanager
def reusing_large_blocks() -> Iterator[None]:
    """For training, whose steps all need the same blocks. One past the 32 MB above would be mapped anew each time."""
    _mallopt(M_MMAP_MAX, 0)
    try:
        yield
    finally:
        _mallopt(M_MMAP_MAX, DEFAULT_MMAP_MAX)


def _mallopt(option: int, value: int) -> None:
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(option, value)


def best_precision(device: torch.device) -> str:
    """bf16 only where the chip has it: emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"
    if device.type == "cpu":
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
        if native and torch.backends.cpu.get_cpu_capability() == "AVX512":
            return "bf16-mixed"
    return "32-true"


def device_list(trainer: Settings) -> list[torch.device]:
    """This node's devices, one per local rank."""
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}
    kind = trainer.accelerator
    if kind in ("auto", "gpu"):
        kind = next((name for name, count in present.items() if count), "cpu" if kind == "auto" else "cuda")
    wanted = trainer.devices
    if ranks.started() > 1 and not isinstance(wanted, list):
        wanted = int(os.environ["LOCAL_WORLD_SIZE"])
    if wanted in ("auto", -1):
        wanted = present.get(kind, 1)
    numbers = wanted if isinstance(wanted, list) else list(range(wanted))
    if kind == "cpu":
        return [torch.device("cpu")] * len(numbers)
    if max(numbers, default=0) >= present[kind]:
        raise UserError(
            f"trainer.devices={trainer.devices} needs more {kind} devices than the {present[kind]} found. "
            "Lower it, or set trainer.accelerator=cpu."
        )
    return [torch.device(kind, number) for number in numbers]


def is_out_of_memory(error: BaseException) -> bool:
    phrases = ("out of memory", "can't allocate memory", "not enough memory")  # CUDA and MPS; the CPU allocator
    return isinstance(error, MemoryError | torch.OutOfMemoryError) or any(text in str(error) for text in phrases)
