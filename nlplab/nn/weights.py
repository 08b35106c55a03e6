"""Saving weights, and making room for saved ones."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode


def save_weights(weights: dict[str, Tensor], file: Path) -> None:
    """safetensors, with a full disk raised as the OSError that it is, and the usual file permissions."""
    file.touch()
    mode = file.stat().st_mode
    try:
        save_file(
            {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}, file, {"format": "pt"}
        )
    except SafetensorError as error:
        if any(f"os error {number}" in str(error) for number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)):
            raise OSError(errno.ENOSPC, str(error), str(file)) from error
        raise
    file.chmod(mode)


def save_stock(model: Any, folder: Path) -> None:
    """`save_pretrained`, which writes the weights for their owner alone, with the usual file permissions."""
    model.save_pretrained(folder)
    for weights in folder.glob("*.safetensors"):
        shutil.copymode(folder / "config.json", weights)


@contextmanager
def without_weights() -> Iterator[None]:
    """Modules built here wait for `load_state_dict(..., assign=True)`."""
    with torch.device("meta"), _SkipDrawing():
        yield


class _SkipDrawing(TorchFunctionMode):
    """Even on the meta device, drawing weights imports sympy or torch's compiler, which takes up to seconds."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        draws = getattr(func, "__module__", None) == nn.init.__name__
        return kwargs["tensor"] if draws else func(*args, **kwargs or {})
