"""model=combination: pool the n-best lists of several systems, and choose by tuned weights or minimum Bayes risk."""

from __future__ import annotations

import itertools
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch

from nlplab.context import Context
from nlplab.data.splits import Splits
from nlplab.errors import UserError
from nlplab.files import write_csv
from nlplab.predictor import Predictor
from nlplab.reports import terminal
from nlplab.reports.sections import Section, Table
from nlplab.task import Task

from ..search import Search
from ..task import Translation
from ..techniques.settings import SELECTIONS, chains
from .ladder import COMBO, HEADER, ladder_rows, ladder_sections, steps_between, trainings_section
from .reranker import Reranker


class Combination(Predictor):
    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        super().__init__(task, folder, context)
        config, model = task.config, task.config.model
        if config.decode.n_best > 1 or config.ensemble.runs:
            raise UserError(
                "model=combination gives one translation a line. Leave out decode.n_best and ensemble.runs."
            )
        config.check_choice("model.selection", SELECTIONS)
        self.reranker = Reranker(folder, context, Search(**config.decode), model.n_best, model.max_length)
        self.random = torch.Generator().manual_seed(config.seed)
        self.items: dict[str, list[pa.Table]] = defaultdict(list)  # of each row of the ladder, on the latest split

    @classmethod
    def train(cls, task: Task, splits: Splits, context: Context) -> Path:
        from .recipe import CombinationRecipe  # it imports Lightning

        assert isinstance(task, Translation)
        return CombinationRecipe(task, splits, context).run()

    def predict_rows(self, rows: pa.Table) -> pa.Table:
        self.items.clear()
        return super().predict_rows(rows)

    def predict_table(self, rows: pa.Table) -> pa.Table:
        lead = self.reranker.lead
        pieces = lead.pieces(rows["source"].to_pylist())
        long = f"longer than {lead.max_length} tokens (model.max_length) and translated in pieces"
        self.tally(long, sum(len(line) > 1 for line in pieces))
        chosen, tables = self._choose([piece for line in pieces for piece in line]), {}
        for name in self._rows() if "target" in rows.column_names else [COMBO]:
            texts = iter(chosen[name])
            lines = [lead.target_language.join(itertools.islice(texts, len(line))) for line in pieces]
            tables[name] = pa.table({"translation": pa.array(lines, pa.large_string())})
            if "target" in rows.column_names:
                self.items[name].append(self.task.items(rows, tables[name]))
        return tables[COMBO]

    def sections(self) -> list[Section]:
        """The ladder on test, which training predicts last. It also goes to the terminal and to ladder.csv."""
        contents = self.reranker.contents
        scorers = {name: self.task.scorer(pa.concat_tables(parts)) for name, parts in self.items.items()}
        seconds = dict.fromkeys(scorers, contents["seconds"]) | {s["name"]: s["seconds"] for s in contents["systems"]}
        steps, resamples = steps_between(chains(self.task.config)), self.task.config.report.resamples
        rows = ladder_rows(scorers, seconds, len(contents["systems"]), steps, resamples)
        write_csv(self.folder.parent / "ladder.csv", HEADER, [list(row.values()) for row in rows])
        ladder = ladder_sections(rows)
        for table in (section for section in ladder if isinstance(section, Table)):
            terminal.table(f"{table.title}, on test", table.header, table.rows)
        names = [*contents["features"], *(f"first choice of {one['name']}" for one in contents["systems"])]
        weights = list(zip(names, contents["weights"], strict=True))
        caption = "Tuned on dev, so dev scores flatter the combination. Each is in its feature's own unit."
        tuned = Table("Re-ranking weights", ["feature", "weight"], weights, caption=caption)
        trainings = trainings_section(self.context.stages)
        return [*ladder, tuned, *[trainings] * bool(trainings.rows)]

    def _rows(self) -> list[str]:
        rival = "MBR" if self.task.config.model.selection == "mira" else "MIRA"
        return [*self.reranker.judges.systems, rival, COMBO]

    def _choose(self, sentences: list[str]) -> dict[str, list[str]]:
        """What each row of the ladder makes of each sentence."""
        chosen: dict[str, list[str]] = defaultdict(list)
        weights = np.array(self.reranker.contents["weights"])
        for pool, matrix in self.reranker.describe(sentences, self.random, "Combining"):
            picks = {**pool.firsts, "MIRA": pool.best(matrix @ weights), "MBR": pool.best(pool.consensus)}
            picks[COMBO] = picks[self.task.config.model.selection.upper()]
            for name, numbers in picks.items():
                chosen[name] += [pool.texts[number] for number in numbers]
        return chosen
