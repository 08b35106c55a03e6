"""The toxicity sections of a report: bias by identity, calibration and the worst errors."""

import pyarrow as pa

from nlplab.reports.sections import Section, Table, Text
from nlplab.reports.summaries import calibration
from nlplab.reports.terminal import note

from .identities import INFERRED
from .metrics import Identity, JigsawScorer

WORST_ERRORS = 10
_AUCS = ["subgroup AUC", "BPSN AUC", "BNSP AUC"]


def listed(scorer: JigsawScorer) -> list[Identity]:
    """The file's own identities, or those of the word list that occur."""
    return [one for one in scorer.identities if one.members.any() or not one.name.endswith(INFERRED)]


def note_inferred(scorer: JigsawScorer) -> None:
    if any(one.name.endswith(INFERRED) for one in scorer.identities):
        note(
            "The test rows have no identity columns, so mentions are inferred from an English word list. "
            "It misses indirect ones, and takes 'white' in 'White House' for one."
        )


def note_what_is_missing(scorer: JigsawScorer, min_rows: int) -> None:
    scored = {identity.name for identity in scorer.scored}
    left_out = ", ".join(one.name.removesuffix(INFERRED) for one in listed(scorer) if one.name not in scored)
    rule = f"at least {min_rows} toxic and {min_rows} non-toxic test rows"
    note_inferred(scorer)
    if scorer.toxic.all() or not scorer.toxic.any():
        note("The test rows are all of one class, so no AUC is defined.")
    elif not scorer.identities:
        note("There is no bias score: the test rows have none of the columns in task.identities.")
    elif not listed(scorer):
        note("There is no bias score: no test row mentions an identity.")
    elif not scored:
        note(f"There is no bias score: no identity has {rule} ({left_out}).")
    elif left_out:
        note(f"The bias score covers {len(scored)} identities. Left out, for lack of {rule}: {left_out}.")


def sections(rows: pa.Table, scorer: JigsawScorer, threshold: float | None) -> list[Section]:
    parts: list[Section] = []
    if threshold is not None:
        parts.append(Text("Threshold", [f"Precision, recall and the share flagged count scores from {threshold:.4f}."]))
    if listed(scorer):
        parts.append(_identities(scorer))
    if "text" in rows.column_names:
        parts += [_worst(rows, scorer, toxic=False), _worst(rows, scorer, toxic=True)]
    if scorer.scores.min() >= 0 and scorer.scores.max() <= 1:
        parts.append(
            calibration(scorer.scores, {"mean target": rows["target"].to_numpy(), "share toxic": scorer.toxic})
        )
    return parts


def _identities(scorer: JigsawScorer) -> Table:
    scored, body = {identity.name for identity in scorer.scored}, []
    for one in listed(scorer):
        aucs = scorer.identity_aucs(one) if one.name in scored else [None] * 3
        body.append([one.name, one.toxic, one.harmless, *aucs])
    body.sort(key=lambda row: (row[0] not in scored, row[4] or 0))
    caption = (
        "Subgroup: within the identity's rows. BPSN: low means false alarms on the identity. "
        "BNSP: low means missed abuse of it. A dash marks too few rows to score."
    )
    return Table("Bias by identity", ["identity", "toxic", "non-toxic", *_AUCS], body, _AUCS, caption=caption)


def _worst(rows: pa.Table, scorer: JigsawScorer, toxic: bool) -> Table:
    chosen = scorer.ranking.positives[:WORST_ERRORS] if toxic else scorer.ranking.negatives[::-1][:WORST_ERRORS]
    body = [[float(scorer.scores[i]), *(rows[name][i].as_py() for name in ("target", "text"))] for i in chosen.tolist()]
    title = "Toxic rows with the lowest scores" if toxic else "Non-toxic rows with the highest scores"
    return Table(title, ["score", "target", "text"], body, quotes_data=True)
