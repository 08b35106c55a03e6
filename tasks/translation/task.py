"""The translation task: its files, metrics and predictions."""

import csv
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import pyarrow as pa

from nlplab.config.settings import Settings, as_list
from nlplab.context import Context
from nlplab.data.columns import Column
from nlplab.data.rows import Rows, read_rows
from nlplab.data.splits import Splits, sample_rows
from nlplab.data.tables import headers
from nlplab.errors import UserError
from nlplab.files import inert
from nlplab.predictor import Predictor
from nlplab.reports.sections import Section
from nlplab.reports.terminal import note
from nlplab.results import Predicted
from nlplab.stats.scorer import Scorer
from nlplab.task import Task

from . import report
from .filtering.verdicts import Filter
from .flags import flags_section
from .languages import Language, one_line
from .metrics import BLEU_TOKENIZERS, TranslationScorer, bleu_metric, sentence_items, tokenizer_for
from .reader import SIDES, ParallelReader, note_blank_end, read_segments
from .techniques.pool import select_pairs
from .techniques.settings import check_training, mono_sides, uses_sample

N_BEST_HEADER = ("line", "rank", "score", "log_probability", "translation")


@dataclass(frozen=True)
class SplitsWithText(Splits):
    mono: dict[str, Rows] = field(default_factory=dict)  # text in one language, as mono-source and mono-target

    def named(self) -> dict[str, Rows]:
        return {**super().named(), **self.mono}


class Translation(Task):
    objectives = ("bleu", "chrf")
    sample = Path(__file__).with_name("sample")
    sample_description = "synthetic Chinese and English from a small model-written grammar"
    predictions_file = "predictions.txt"

    def __init__(self, config: Settings) -> None:
        super().__init__(config)
        for side in SIDES:
            if not re.fullmatch(r"[A-Za-z][\w-]*", str(config.task[side])):
                raise UserError(f"task.{side}={config.task[side]} is not valid. Give a language code, such as de.")
        self.source, self.target = Language(str(config.task.source)), Language(str(config.task.target))
        if self.source == self.target:
            raise UserError(f"task.source and task.target are both {self.source.code}. Set both, to two languages.")
        if config.task.bleu_tokenizer is not None:
            config.check_choice("task.bleu_tokenizer", BLEU_TOKENIZERS)
        self.bleu_tokenizer: str = config.task.bleu_tokenizer or tokenizer_for(self.target)
        if config.mode.kind in ("train", "evaluate"):
            bleu_metric(self.bleu_tokenizer)  # a missing tokenizer must show before the long work, not after
        _check_decoding(config)
        if config.mode.kind == "train":
            check_training(config)
        self.filter = Filter(config, self.reader(), self.training())
        self.notes_overlap = not config.task.remove_overlap
        self._lines_written = 0

    def columns(self) -> list[Column]:
        names, columns = self.config.data.columns, []
        for side, language, usual in (("source", self.source, "src"), ("target", self.target, "tgt")):
            accepted = headers(names[side], language.code, f"translation.{language.code}", side, usual)
            columns.append(Column(side, accepted, role="input" if side == "source" else "label"))
        return columns

    def reader(self, labelled: bool = True) -> ParallelReader:
        plain, languages = super().reader(labelled), (self.source.code, self.target.code)
        return ParallelReader(plain.columns, plain.encoding, plain.format, SIDES, languages=languages)

    def disjoint_columns(self) -> list[str]:
        return list(SIDES)

    def splits(self, context: Context) -> Splits:
        config, sides = self.config, mono_sides(self.config) if context.training else []
        more = {f"mono-{side}": (config.data.mono[side], f"mono.{config.task[side]}", [side]) for side in sides}
        if config.data.pool or config.pool.required:
            more["pool"] = config.data.pool, "pool", list(SIDES)
        read = {name: self._read_more(context, name, *how) for name, how in more.items()}
        if unused := [f"data.mono.{side}" for side in SIDES if config.data.mono[side] and side not in sides]:
            note(f"{' and '.join(unused)}: not used, as nothing in model.techniques reads it.")
        splits = super().splits(context)
        splits = replace(splits, train=self.filter.kept_rows(context, splits.train, splits.dev, splits.test))
        added = [select_pairs(context, self.filter, read.pop("pool"), splits)] if "pool" in read else []
        return SplitsWithText(Rows.join([splits.train, *added]), splits.dev, splits.test, splits.record, read)

    def test(self, predictor: Predictor, splits: Splits, context: Context) -> dict[str, Predicted]:
        return super().test(predictor, Splits(splits.train, splits.dev, splits.test), context)

    def _read_more(self, context: Context, name: str, given: object, in_sample: str, sides: list[str]) -> Rows:
        assert self.sample and (given or uses_sample(self.config))
        reader, data = self.reader(), self.config.data
        reader = replace(reader, columns=tuple(column for column in reader.columns if column.name in sides))
        sources = list(map(str, as_list(given or self.sample / in_sample)))
        return sample_rows(read_rows(context, name, reader, sources), data.max_rows, data.seed)

    def items(self, rows: pa.Table, predictions: pa.Table) -> pa.Table:
        return sentence_items(predictions["translation"].to_pylist(), rows["target"].to_pylist(), self.bleu_tokenizer)

    def scorer(self, items: pa.Table) -> TranslationScorer:
        return TranslationScorer(items)

    def sections(self, rows: pa.Table, predictions: pa.Table, scorer: Scorer) -> list[Section]:
        assert isinstance(scorer, TranslationScorer)
        sections = report.sections(rows, predictions, scorer)
        if "source" in rows.column_names:
            texts = rows["source"].to_pylist(), predictions["translation"].to_pylist()
            sections.insert(1, flags_section(*texts, self.source.base, self.target.base))
        return sections

    def prediction_columns(self) -> list[Column]:
        return [Column("translation", ("translation",))]

    def write_predictions(self, file: IO[str], rows: pa.Table, predictions: pa.Table, first: bool) -> None:
        if "n_best" not in predictions.column_names:
            file.writelines(one_line(text) + "\n" for text in predictions["translation"].to_pylist())
            return
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        if first:
            self._lines_written = 0
            writer.writerow(N_BEST_HEADER)
        for line, options in enumerate(predictions["n_best"].to_pylist(), self._lines_written + 1):
            for rank, one in enumerate(options, 1):
                writer.writerow(
                    [line, rank, f"{one['score']:.4f}", f"{one['log_probability']:.4f}", inert(one["text"])]
                )
        self._lines_written += len(predictions)

    def read_predictions(self, path: Path, rows: pa.Table) -> pa.Table:
        lines = list(read_segments(path, None))
        if len(lines) < len(rows) or any(map(str.strip, lines[len(rows) :])):
            raise UserError(
                f"{path} has {len(lines):,} lines, but the test set has {len(rows):,}. Give one translation a line, "
                "and keep blank lines."
            )
        if len(lines) > len(rows):
            note_blank_end(path, len(lines) - len(rows))
        translations = pa.array(lines[: len(rows)], pa.large_string())
        self.reader().check_languages(pa.table({"target": translations}), [path])
        return pa.table({"translation": translations})


def _check_decoding(config: Settings) -> None:
    decode, mode = config.decode, config.mode.kind
    config.check_choice("decode.method", ("beam", "greedy", "sample"))
    for key in ("beam", "n_best", "length_extra"):
        config.check_range(f"decode.{key}", 1, 1000, whole=True)
    config.check_range("task.max_characters", 1, whole=True, optional=True)
    config.check_range("decode.top_k", 1, whole=True, optional=True)
    config.check_range("decode.margin", 0.01, optional=True)
    config.check_range("decode.length_penalty", 0, 10)
    config.check_range("decode.length_ratio", 0, 100)
    config.check_range("decode.temperature", 0.01, 100)
    if decode.n_best > {"beam": decode.beam, "greedy": 1}.get(decode.method, decode.n_best):
        raise UserError(f"decode.n_best={decode.n_best} needs decode.method=beam with decode.beam at least as large.")
    if decode.n_best > 1 and mode in ("train", "evaluate"):
        raise UserError("decode.n_best is for mode=predict. Leave it out here.")
    if config.ensemble.runs and mode in ("train", "export"):
        raise UserError("ensemble.runs is for mode=predict and mode=evaluate. Leave it out here.")
