"""The last stage of a combination: gather its models in one folder, and tune the features' weights on dev."""

from pathlib import Path
from typing import Any

import numpy as np
import torch

from nlplab import ranks
from nlplab.config.settings import Settings
from nlplab.context import Context, copy_model
from nlplab.data.rows import Rows
from nlplab.errors import UserError
from nlplab.files import write_json

from ..metrics import bleu_metric, statistics
from ..search import Search
from . import mira
from .reranker import CONTENTS, Reranker


def tune_weights(
    context: Context,
    folder: Path,
    folders: dict[str, Path],
    contents: dict[str, Any],
    dev: Rows,
    search: Search,
    settings: Settings,
    tokenizer: str,
    seed: int,
) -> None:
    def assemble() -> None:
        for name, source in folders.items():
            copy_model(source, folder / name)
        write_json(folder / CONTENTS, contents)

    ranks.once(assemble)
    reranker = Reranker(folder, context, search, settings.n_best, settings.max_length)
    # A line that is translated in pieces has no reference for each piece.
    sources, references = dev.table["source"].to_pylist(), dev.table["target"].to_pylist()
    whole = [row for row, pieces in enumerate(reranker.lead.pieces(sources)) if len(pieces) == 1]
    if not whole:
        raise UserError("No dev sentence fits model.max_length, so there is nothing to tune on. Raise it.")
    metric, random = bleu_metric(tokenizer), torch.Generator().manual_seed(seed)
    lists, counts = list[np.ndarray](), list[np.ndarray]()
    for pool, matrix in reranker.describe([sources[row] for row in whole], random, "Pooling dev"):
        own = [references[whole[len(lists) + owner]] for owner in pool.owners]
        counts += pool.lists(statistics(metric, pool.texts, own))
        lists += pool.lists(matrix)
    if ranks.rank() == 0:
        alone = np.eye(lists[0].shape[1])[len(contents["features"]) :]  # weights that copy one system
        weights = mira.tune(lists, counts, list(alone), **settings.mira, seed=seed)
        write_json(folder / CONTENTS, {**contents, "weights": weights.tolist()})
