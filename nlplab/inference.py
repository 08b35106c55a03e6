"""Run a model over many rows: batched by length, shared among the ranks, and put back in order."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch

from nlplab import ranks
from nlplab.data.sampler import BATCH_TOKENS, sorted_batches
from nlplab.hardware import Hardware, is_out_of_memory
from nlplab.reports.progress import progress


def logit_batch(hardware: Hardware) -> int:
    """The tokens in a batch whose model makes logits over a vocabulary."""
    return BATCH_TOKENS[hardware.device.type] // 2


def run_batches[Output](
    function: Callable[[np.ndarray], Output],
    lengths: np.ndarray,
    hardware: Hardware,
    label: str,
    tokens: int | None,
    in_pairs: bool = False,
) -> Iterator[tuple[np.ndarray, Output]]:
    """This rank's batches and their outputs. The batches do not depend on the number of ranks, so outputs do not.

    `in_pairs` runs two batches at a time on a CPU, each on half of the cores. Cores then seldom wait for each other.
    `function` must be safe to call from two threads.
    """
    budget, paired = tokens or BATCH_TOKENS[hardware.device.type], in_pairs and hardware.device.type == "cpu"
    if paired:  # a small job too should keep both halves busy, unless it is so small that reading the weights counts
        budget = min(budget, max(budget // 8, int(lengths.sum()) // 2 + 1))
    batches = list(sorted_batches(lengths, budget))[ranks.rank() :: ranks.size()]
    run = partial(_run, function, hardware)
    paired = paired and min(len(batches), torch.get_num_threads()) > 1
    with progress(label, sum(map(len, batches))) as bar, _two_workers() if paired else nullcontext(map) as each:
        for rows, output in itertools.chain.from_iterable(each(run, batches)):
            yield rows, output
            bar.advance(len(rows), int(lengths[rows].sum()))


def _run[Output](
    function: Callable[[np.ndarray], Output], hardware: Hardware, rows: np.ndarray
) -> list[tuple[np.ndarray, Output]]:
    """One batch, or its halves if memory runs out."""
    try:
        with torch.no_grad(), hardware.autocast():
            return [(rows, function(rows))]
    except (RuntimeError, MemoryError) as error:
        if len(rows) == 1 or not is_out_of_memory(error):
            raise
    return [part for half in np.array_split(rows, 2) for part in _run(function, hardware, half)]


@contextmanager
def _two_workers() -> Iterator[Any]:
    cores = torch.get_num_threads()
    workers = ThreadPoolExecutor(2, initializer=torch.set_num_threads, initargs=(cores // 2,))
    try:
        yield workers.map
    finally:
        workers.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)  # the workers' number would hold for every later thread


def map_rows(
    function: Callable[[np.ndarray], torch.Tensor | Sequence[Any]],
    lengths: np.ndarray,
    hardware: Hardware,
    label: str = "Predicting",
    tokens: int | None = None,
    in_pairs: bool = False,
) -> Any:
    """`function(row numbers)` gives one output a row. Tensors come back as one array, anything else as a list."""
    done = run_batches(function, lengths, hardware, label, tokens, in_pairs)
    mine = [(rows, _on_host(output)) for rows, output in done]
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
