"""What all pair models share once trained: calibration, the prior, and the rule for empty questions."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.tables import BATCH_ROWS
from nlplab.data.tokenizer import Tokenizer
from nlplab.errors import UserError
from nlplab.files import read_json
from nlplab.inference import map_rows
from nlplab.predictor import Predictor
from nlplab.pretrained import ENCODER
from nlplab.reports import terminal
from nlplab.reports.progress import progress
from nlplab.reports.sections import Section
from nlplab.task import Task

from . import report
from .bi_encoder import BiEncoder
from .encodings import Encodings
from .examples import distinct_questions
from .prior import LABEL, logit_shift
from .texts import is_blank

MODEL_FILE = "model.json"
EMPTY_PROBABILITY = 0.001  # not 0, which one wrong label would turn into a huge log loss
ENCODING_SHARE = 0.8  # of a bi-encoder's time, for the progress bar


class Matcher(Predictor):
    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        super().__init__(task, folder, context)
        self.saved = Settings(read_json(folder / MODEL_FILE))
        task.config.check_range("model.max_length", 5, whole=True)
        self.tokenizer = Tokenizer(folder / ENCODER, min(task.config.model.max_length, self.saved.positions))
        self.cut_remark = f"cut to {self.tokenizer.max_length} tokens (model.max_length)"

    @abstractmethod
    def logits(self, rows: pa.Table) -> np.ndarray:
        """The network's own, before calibration."""

    def predict_table(self, rows: pa.Table) -> pa.Table:
        fitted, prior = self.saved.calibration, self.task.config.task.prior
        # The model records the rate that it assumes, so one that learnt the correction is not corrected twice.
        shift = 0 if prior is None else logit_shift(fitted.rate, prior)
        probabilities = expit(fitted.scale * self.logits(rows).astype(float) + fitted.bias + shift)
        empty = pc.or_(is_blank(rows["question1"]), is_blank(rows["question2"])).to_numpy()
        self.tally(f"given a probability of {EMPTY_PROBABILITY}, as a question is empty", int(empty.sum()))
        return pa.table({LABEL: np.where(empty, EMPTY_PROBABILITY, probabilities)})

    def sections(self) -> list[Section]:
        return report.of_training(self.context.stages)


class BiMatcher(Matcher):
    """A model whose questions can be encoded ahead of time, and so searched."""

    def __init__(self, task: Task, folder: Path, context: Context) -> None:
        super().__init__(task, folder, context)
        task.config.check_range("task.memory_mb", 0)
        self.network = self.load_network().to(context.hardware.device).eval()
        self.encodings = Encodings(self.network.tower, self.tokenizer, context.hardware, task.config.task.memory_mb)

    @abstractmethod
    def load_network(self) -> BiEncoder: ...

    def logits(self, rows: pa.Table) -> np.ndarray:
        questions, pairs = distinct_questions(rows)
        tokens, cut = self.tokenizer.encode(questions.to_pylist())
        if cut:
            self.tally(self.cut_remark, int((tokens.lengths[pairs] == self.tokenizer.max_length).any(1).sum()))
        lengths, read = tokens.lengths[pairs].max(1), self.encodings.states
        with progress("Predicting", len(rows)) as bar:
            with bar.part(round(ENCODING_SHARE * len(rows))):
                self.encodings.read_ahead(tokens)
            with bar.part(len(rows) - round(bar.done)):
                return map_rows(lambda batch: self.network(tokens, pairs[batch], read), lengths, self.context.hardware)

    def encode(self, texts: Iterable[str]) -> np.ndarray:
        """One unit vector a text, so that a dot product is a cosine."""
        texts = texts if isinstance(texts, str) else list(texts)
        if isinstance(texts, str) or not all(isinstance(text, str) for text in texts):
            raise UserError("encode takes a list of strings. For one text, write encode([text])[0].")
        places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
        distinct, vectors = list(places), np.empty((len(places), self.network.tower.vector_width), np.float32)
        with terminal.fresh_notes(show_progress=False), terminal.quiet_libraries():
            for start in range(0, len(distinct), BATCH_ROWS):
                part = slice(start, start + BATCH_ROWS)
                vectors[part], cut = self.encodings.vectors(distinct[part], keep_states=False)
                self.tally(self.cut_remark, cut)
            self.report_tallies("input")
        return vectors[[places[text] for text in texts]]
