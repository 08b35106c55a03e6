"""BLEU and chrF as sacreBLEU defines and tokenises them, as functions of the sums of each sentence's counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import sacrebleu
from sacrebleu.metrics import BLEU, CHRF

from nlplab.errors import UserError
from nlplab.stats.scorer import Scorer

from .languages import Language
from .ngram_matches import clipped_matches, ngram_totals

BLEU_TOKENIZERS = ("13a", "intl", "char", "none", "zh", "ja-mecab", "ko-mecab")  # the others download a model
BLEU_COLUMNS = ["length", "reference_length", *(f"{kind}_{n}" for kind in ("matches", "total") for n in (1, 2, 3, 4))]
CHRF_COLUMNS = [f"chrf_{kind}_{n}" for n in range(1, 7) for kind in ("total", "reference", "matches")]
CHRF_BETA = 2
SENTENCES_AT_ONCE = 256  # their n-grams stay in the CPU's cache


def tokenizer_for(language: Language) -> str:
    own = {"zh": "zh", "ja": "ja-mecab", "ko": "ko-mecab"}
    return own.get(language.base, "char" if language.characters_per_word else "13a")


def bleu_metric(tokenizer: str) -> BLEU:
    try:
        return BLEU(tokenize=tokenizer, force=True)
    except RuntimeError as error:  # MeCab is missing
        raise UserError(
            f'BLEU needs the tokenizer {tokenizer}. Run pip install "sacrebleu[{tokenizer[:2]}]", or set '
            "task.bleu_tokenizer=char."
        ) from error


def statistics(metric: BLEU | CHRF, outputs: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """(sentences, counts), in the order of BLEU_COLUMNS or CHRF_COLUMNS."""
    parts = (slice(start, start + SENTENCES_AT_ONCE) for start in range(0, len(outputs), SENTENCES_AT_ONCE))
    texts = ([*outputs[part], *references[part]] for part in parts)
    return np.concatenate(
        [_bleu_counts(metric, one) if isinstance(metric, BLEU) else _chrf_counts(one) for one in texts]
    )


def _bleu_counts(metric: BLEU, texts: list[str]) -> np.ndarray:
    words, numbers = [metric._preprocess_segment(text).split() for text in texts], dict[str, int]()
    symbols = np.array([numbers.setdefault(word, len(numbers)) for text in words for word in text], np.int64)
    lengths = np.array([len(text) for text in words]).reshape(2, -1)
    return np.hstack([lengths.T, clipped_matches(symbols, lengths, 4), ngram_totals(lengths[0], 4)])


def _chrf_counts(texts: list[str]) -> np.ndarray:
    texts = ["".join(text.split()) for text in texts]
    symbols = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    lengths = np.array([len(text) for text in texts]).reshape(2, -1)
    own, references = ngram_totals(lengths, 6)
    counts = own * (references > 0), references, clipped_matches(symbols, lengths, 6)
    return np.stack(counts, 2).reshape(len(own), -1)


def sentence_items(outputs: Sequence[str], references: Sequence[str], tokenizer: str) -> pa.Table:
    columns: dict[str, np.ndarray] = {}
    signatures = {}
    for name, metric, names in (("bleu", bleu_metric(tokenizer), BLEU_COLUMNS), ("chrf", CHRF(), CHRF_COLUMNS)):
        columns |= dict(zip(names, statistics(metric, outputs, references).T.copy(), strict=True))
        metric.num_refs = 1  # for the signature
        # Without the version, so that runs from before an upgrade can still be compared.
        signatures[name] = str(metric.get_signature()).partition("|version:")[0]
    return pa.table(columns, metadata=signatures)


def bleu(sums: np.ndarray) -> np.ndarray:
    """(..., 10) summed statistics to BLEU from 0 to 100, with sacreBLEU's default smoothing."""
    length, reference, matches, totals = sums[..., 0], sums[..., 1], sums[..., 2:6], sums[..., 6:10]
    smoothed = np.where(matches > 0, matches, 0.5 ** np.cumsum(matches == 0, axis=-1))
    with np.errstate(divide="ignore", invalid="ignore"):
        score = 100 * np.exp(np.minimum(0, 1 - reference / length) + np.log(smoothed / totals).mean(-1))
    return np.where(matches.any(-1) & totals.all(-1), score, 0.0)


def chrf(sums: np.ndarray) -> np.ndarray:
    """(..., 18) summed statistics to chrF from 0 to 100. Orders that one side lacks are left out of the means."""
    totals, references, matches = sums[..., 0::3], sums[..., 1::3], sums[..., 2::3]
    orders = np.maximum(1, ((totals > 0) & (references > 0)).sum(-1))
    precision, recall = ((matches / np.maximum(counts, 1e-16)).sum(-1) / orders for counts in (totals, references))
    return 100 * (1 + CHRF_BETA**2) * precision * recall / np.maximum(CHRF_BETA**2 * precision + recall, 1e-16)


def dev_bleu(facts: Mapping[str, Any], metric: str = "bleu") -> float | None:
    """Of the weights that a training kept, from its stage's facts. None if it did not score dev."""
    return facts.get("average_dev" if facts.get("averaged") else "dev", {}).get(metric)


class TranslationScorer(Scorer):
    def __init__(self, items: pa.Table) -> None:
        super().__init__(items)
        self.bleu_counts, self.chrf_counts = (
            np.stack([items[name].to_numpy() for name in names], axis=1).astype(float)
            for names in (BLEU_COLUMNS, CHRF_COLUMNS)
        )
        for name in ("bleu", "chrf"):
            self.signatures[name] = f"{items.schema.metadata[name.encode()].decode()}|version:{sacrebleu.__version__}"

    def __call__(self, weights: np.ndarray) -> dict[str, np.ndarray]:
        return {"bleu": bleu(weights @ self.bleu_counts), "chrf": chrf(weights @ self.chrf_counts)}
