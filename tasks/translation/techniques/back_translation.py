"""Back-translation (Sennrich et al. 2016), and the weighted n-best lists of joint training (Zhang et al. 2018).

A model of the opposite direction writes sources for human sentences. One translation each is back-translation.
"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from scipy.special import softmax

from nlplab import ranks
from nlplab.context import Context
from nlplab.data.rows import Rows, write_rows
from nlplab.files import atomic
from nlplab.reports.progress import progress

from ..pairs import WEIGHT
from ..search import Search
from ..transformer import Transformer
from ..translator import Candidate

PART_LINES = 8192  # translated and saved together: all that memory holds, and all that a kill loses
TAG = "\x02 "  # marks a source as synthetic (Caswell et al. 2019). BPE spells it as one byte that real text lacks


def synthetic_pairs(sentences: Sequence[str], found: Sequence[Sequence[Candidate]], tag: str) -> pa.Table:
    """Each translation's weight is its probability, normalised over its sentence's list."""
    weights = [softmax([one.log_probability for one in options]) for options in found]
    columns = {
        "source": pa.array([tag + one.text for options in found for one in options], pa.string()),
        "target": pa.array(
            [text for text, options in zip(sentences, found, strict=True) for _ in options], pa.string()
        ),
    }
    return pa.table({**columns, WEIGHT: np.concatenate(weights).astype(np.float32)})


def back_translate(
    context: Context, folder: Path, text: Rows, model: Path, search: Search, tagged: bool, max_length: int, seed: int
) -> None:
    """A stage that writes rows.arrow. `text` has one column, in the language that `model` reads."""
    translator = Transformer.open(model, context, max_length)
    parts = {start: folder / "checkpoints" / f"{start}.arrow" for start in range(0, len(text), PART_LINES)}
    missing = ranks.once(lambda: [start for start, file in parts.items() if not file.exists()])
    done = len(text) - sum(min(PART_LINES, len(text) - start) for start in missing)
    with progress("Back-translating", len(text), "lines", done) as bar:
        for start in missing:
            sentences = text.table.column(0).slice(start, PART_LINES).to_pylist()
            state = np.random.SeedSequence([seed, start, ranks.rank()]).generate_state(1)[0]
            with bar.part(len(sentences)):
                found = translator.n_best(sentences, search, torch.Generator().manual_seed(int(state)))
            if ranks.rank() == 0:
                parts[start].parent.mkdir(exist_ok=True)
                with atomic(parts[start]) as draft:
                    write_rows(draft, [synthetic_pairs(sentences, found, TAG * tagged)])
    if ranks.rank() == 0:
        # Not mapped: Arrow's threads may let go of a file only after this folder is due to be renamed.
        write_rows(folder / "rows.arrow", (pa.ipc.open_file(file.read_bytes()).read_all() for file in parts.values()))


def real_copies(pairs: int, sentences: int, ratio: float) -> int:
    """How often the real `pairs` are repeated, so that there are about `ratio` back-translated `sentences` for each."""
    return max(1, round(sentences / ratio / pairs))
