"""Run a model over many rows: batched by length, shared among the ranks, and put back in order."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
import torch

from nlplab import ranks
from nlplab.data.sampler import sorted_batches
from nlplab.hardware import Hardware, is_out_of_memory
from nlplab.reports.progress import progress

Output = TypeVar("Output")
# On a CPU the activations of a larger batch cost page faults and fall out of the cache.
BATCH_TOKENS = {"cpu": 2048, "mps": 8192, "cuda": 32768}


def logit_batch(hardware: Hardware) -> int:
    """The tokens in a batch whose model makes logits over a vocabulary."""
    return BATCH_TOKENS[hardware.device.type] // 2


def run_batches(
    function: Callable[[np.ndarray], Output], lengths: np.ndarray, hardware: Hardware, label: str, tokens: int | None
) -> Iterator[tuple[np.ndarray, Output]]:
    """This rank's batches and their outputs. The batches do not depend on the number of ranks, so outputs do not."""
    batches = list(sorted_batches(lengths, tokens or BATCH_TOKENS[hardware.device.type]))
    pending = batches[ranks.rank() :: ranks.size()][::-1]
    with progress(label, sum(map(len, pending))) as bar:
        while pending:
            rows = pending.pop()
            try:
                with torch.no_grad(), hardware.autocast():
                    output = function(rows)
            except (RuntimeError, MemoryError) as error:
                if len(rows) == 1 or not is_out_of_memory(error):
                    raise
                pending += np.array_split(rows, 2)
                continue
            yield rows, output
            bar.advance(len(rows), int(lengths[rows].sum()))


def map_rows(
    function: Callable[[np.ndarray], torch.Tensor | Sequence[Any]],
    lengths: np.ndarray,
    hardware: Hardware,
    label: str = "Predicting",
    tokens: int | None = None,
) -> Any:
    """`function(row numbers)` gives one output a row. Tensors come back as one array, anything else as a list."""
    mine = [(rows, _on_host(output)) for rows, output in run_batches(function, lengths, hardware, label, tokens)]
    parts = list(itertools.chain.from_iterable(ranks.gather(mine)))
    if not parts:
        return []
    restore = np.argsort(np.concatenate([rows for rows, _ in parts]))
    if isinstance(parts[0][1], np.ndarray):
        return np.concatenate([output for _, output in parts])[restore]
    outputs = [item for _, output in parts for item in output]
    return [outputs[index] for index in restore]


def _on_host(output: Any) -> Any:
    if not isinstance(output, torch.Tensor):
        return output
    return (output.float() if output.is_floating_point() else output).cpu().numpy()
