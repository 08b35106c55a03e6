"""More training pairs, selected from a large mixed pool."""

import numpy as np

from nlplab.config.settings import Settings
from nlplab.context import Context
from nlplab.data.rows import Rows
from nlplab.data.splits import Splits, sample_rows
from nlplab.errors import UserError
from nlplab.reports.terminal import counted, note

from ..filtering.corpus import Corpus
from ..filtering.cross_entropy import lowest
from ..filtering.verdicts import Filter, keep_rows
from .monolingual import MAX_LM_SENTENCES


def select_pairs(context: Context, own: Filter, pool: Rows, splits: Splits) -> Rows:
    """The pool passes the rules of `own`, the training pairs' filter. The domain is its files, or else those pairs."""
    config = Settings(own.config)
    by_vectors = config.pool.method == "sentvec"
    config.put("filter.sentvec.method", (config.filter.sentvec.method or "trained") if by_vectors else None)
    config.put("filter.selection.method", None if by_vectors else "axelrod")
    config.put("filter.selection.keep", 1)
    selector = Filter(config, own.reader, own.training)
    if config.filter.domain.files:
        domain = selector.domain(context, None)
    else:
        domain = sample_rows(splits.train, MAX_LM_SENTENCES, config.data.seed)
    verdicts = selector.judge(context, Corpus([pool]), [splits.dev, splits.test], domain)
    scores = -verdicts.scores["similarity"] if by_vectors else verdicts.scores["cross_entropy"]
    kept = lowest(np.where(verdicts.codes == 0, scores, np.nan), config.pool.keep)
    left_out = verdicts.tally()
    left_out["beyond pool.keep"] = left_out.pop("kept") - int(kept.sum())
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.items() if count) or "none"
    if not kept.any():
        raise UserError(f"No pair of data.pool is left: {reasons}. Loosen the filter, or leave data.pool out.")
    note(f"Added {kept.sum():,} of the {counted(len(pool), 'pair')} of data.pool. Left out: {reasons}.")
    return keep_rows(context, "pool", pool, kept)
