"""The models of a combination, opened from one folder: they propose hypotheses and describe them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from nlplab.context import Context
from nlplab.errors import UserError
from nlplab.files import read_json
from nlplab.reports.progress import progress

from ..bpe import Bpe
from ..filtering.ngram import NgramModel
from ..filtering.sentvec import TrainedSentVec
from ..model import TranslationModel
from ..search import Search
from ..techniques.predictor import Deliberation
from ..techniques.settings import FEATURES
from ..transformer import Transformer
from .features import Features, Judges
from .pooling import Pool

CONTENTS = "combination.json"  # `systems` (each with `name`, `kind` and `seconds`), `features` and `weights`
SENTENCES_AT_ONCE = 512  # each has dozens of hypotheses, with a vector for each


def model_class(kind: str) -> type[TranslationModel]:
    if kind == "pretrained":
        from ..pretrained import FineTuned  # it imports transformers

        return FineTuned
    return Deliberation if kind == "deliberation" else Transformer


class Reranker:
    def __init__(self, folder: Path, context: Context, search: Search, n_best: int, max_length: int) -> None:
        self.contents = read_json(folder / CONTENTS)
        if unknown := [name for name in self.contents["features"] if name not in FEATURES]:
            raise UserError(f"{folder / CONTENTS} names the unknown feature {unknown[0]}. Upgrade nlplab.")
        self.search = replace(search, n_best={"beam": min(n_best, search.beam), "greedy": 1}.get(search.method, n_best))
        systems = {
            one["name"]: model_class(one["kind"]).open(folder / f"system-{number}", context, max_length)
            for number, one in enumerate(self.contents["systems"], 1)
        }
        held = {path.name: path for path in folder.iterdir()}
        self.judges = Judges(
            systems,
            {name: Transformer.open(held[name], context, max_length) for name in ("r2l", "backward") if name in held},
            (NgramModel.load(held["lm"]), Bpe.load(held["lm"])) if "lm" in held else None,
            TrainedSentVec(held["sentvec"], max_length).embedder(context) if "sentvec" in held else None,
        )
        self.lead = next(iter(systems.values()))

    def describe(
        self, sources: Sequence[str], random: torch.Generator, label: str
    ) -> Iterator[tuple[Pool, np.ndarray]]:
        """The pooled hypotheses and their features (N, F), for a few hundred sentences at a time."""
        with progress(label, len(sources), "sentences") as bar:
            for start in range(0, len(sources), SENTENCES_AT_ONCE):
                part = sources[start : start + SENTENCES_AT_ONCE]
                with bar.part(len(part)):
                    described = self._describe(part, random)
                yield described

    def _describe(self, sources: Sequence[str], random: torch.Generator) -> tuple[Pool, np.ndarray]:
        found = {}
        with progress("Describing", len(self.judges.systems) + 1, "passes") as bar:
            for name, system in self.judges.systems.items():
                with bar.part(1):
                    found[name] = system.n_best(sources, self.search, random)
            pool = Pool.of(sources, found)
            with bar.part(1):
                return pool, Features(self.judges, pool, self.search).matrix(self.contents["features"])
