"""The pairs sections of a report: the test rows, the phases of training, and what the data give away."""

from collections.abc import Sequence

import pyarrow as pa

from nlplab.reports.sections import Section, Table, Text
from nlplab.reports.summaries import calibration
from nlplab.stages import Stage

from . import selection_bias
from .metrics import PairScorer

WORST_ERRORS = 10


def of_test_rows(rows: pa.Table, scorer: PairScorer, threshold: float) -> list[Section]:
    counts = [[int(((scorer.labels == a) & (scorer.flagged == b)).sum()) for b in (True, False)] for a in (True, False)]
    body = [["duplicate", *counts[0]], ["not a duplicate", *counts[1]]]
    caption = f"Accuracy and F1 count a pair as a duplicate from a probability of {threshold:.4f}."
    remark = ""
    if scorer.prior is not None:
        remark = f"These are meant for {scorer.prior:.1%} duplicates; the test pairs hold {scorer.labels.mean():.1%}."
    sections: list[Section] = [
        Table("At the threshold", ["test pairs", "flagged", "not flagged"], body, caption=caption),
        calibration(scorer.probabilities, {"share of duplicates": scorer.labels}, remark),
    ]
    if {"question1", "question2"} <= set(rows.column_names):
        for title, ranked in (
            ("Duplicates with the lowest probabilities", scorer.ranking.positives),
            ("Other pairs with the highest probabilities", scorer.ranking.negatives[::-1]),
        ):
            worst = ranked[:WORST_ERRORS]
            texts = (rows[name].take(worst).to_pylist() for name in ("question1", "question2"))
            pairs = list(zip(scorer.probabilities[worst].tolist(), *texts, strict=True))
            sections.append(Table(title, ["probability", "question 1", "question 2"], pairs, quotes_data=True))
    return sections


def of_training(stages: Sequence[Stage]) -> list[Section]:
    sections: list[Section] = []
    if phases := [stage for stage in stages if "auc" in stage.info.get("dev", {})]:
        sections.append(_phases(phases))
    for stage in stages:
        if "graph" in stage.info:
            caption = "A bucket is a set of questions joined by duplicate pairs. A contradiction is a non-duplicate "
            caption += "pair inside one; it links no buckets."
            counts = [[name.replace("_", " "), count] for name, count in stage.info["graph"].items()]
            sections.append(Table("The duplicate graph", ["in the training pairs", "count"], counts, caption=caption))
        if stage.name == selection_bias.STAGE:
            sections.append(_bias(stage))
    return sections


def _phases(stages: Sequence[Stage]) -> Table:
    body = []
    for stage in stages:
        dev, train = (stage.info["dev"].get(name) for name in ("log_loss", "train_log_loss"))
        gap = None if dev is None else dev - train
        body.append([stage.name, stage.info["steps"], stage.info["dev"]["auc"], dev, train, gap])
    caption = (
        "At each phase's best checkpoint. Train is a sample of the training pairs, scored as dev is and weighted to "
        "the same duplicate rate. A gap that widens while dev stands still is overfitting."
    )
    header = ["phase", "steps", "dev AUC", "dev log loss", "train log loss", "gap"]
    return Table("Phases and the train/dev gap", header, body, caption=caption)


def _bias(stage: Stage) -> Text:
    found = stage.info
    auc = "" if found["frequency_auc"] is None else f" and an AUC of {found['frequency_auc']:.3f}"
    paragraphs = [
        f"How often each question occurs, without any of its words, gets a test log loss of "
        f"{found['frequency_log_loss']:.3f}{auc}. Always guessing the training rate gets "
        f"{found['base_rate_log_loss']:.3f}. The difference comes from how the pairs were picked; no model is told it.",
        f"{found['test_pairs_with_a_training_question']:.1%} of the test pairs hold a question that is also in train. "
        "A model can remember such questions, which flatters its score.",
    ]
    return Text("Selection bias", paragraphs)
