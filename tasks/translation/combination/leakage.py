"""Refusing runs that may have learnt the dev or test sentences of a combination.

A run folder holds a digest of each split, but none of its training text. So a run is known to be clean or is refused.
"""

from collections.abc import Iterator
from pathlib import Path

from nlplab.config.settings import Settings
from nlplab.data.splits import Splits
from nlplab.errors import UserError
from nlplab.reports.terminal import note
from nlplab.runs import Run


def check_runs(config: Settings, splits: Splits) -> None:
    """Of `model.runs`, `model.name`, and the runs that those were started from."""
    names = [*config.model.runs, *filter(None, [config.model.name])]
    doubtful = [str(run.path) for name in names for run in _lineage(name) if not _is_clean(run, config, splits)]
    if not doubtful:
        return
    problem = f"{', '.join(dict.fromkeys(doubtful))} may have learnt sentences of this dev or test set"
    if not config.model.trust_runs:
        raise UserError(
            f"{problem}, as they were not removed from its training data. Give the dev and test set that it was "
            "trained with, under task.remove_overlap=true. If you know that it never saw these, add "
            "model.trust_runs=true."
        )
    note(f"{problem}, which would flatter the scores (model.trust_runs).")


def _lineage(name: object) -> Iterator[Run]:
    """A run and those that it was started from, as far as they can still be found."""
    seen = set()
    while name and ((path := Path(str(name))) / "run.json").is_file() and path.resolve() not in seen:
        seen.add(path.resolve())
        yield Run(path)
        name = Run(path).config.model.name


def _is_clean(run: Run, config: Settings, splits: Splits) -> bool:
    if not run.config.model.get("fine_tune", True):
        return True
    its = {name: split["hash"] for name, split in run.info["data"].items()}
    train, dev, test = (rows.content for rows in (splits.train, splits.dev, splits.test))
    if (its["dev"], its["test"]) == (dev, test):
        return run.config.task.remove_overlap
    # Or it learnt these very pairs, which are clear of dev and test, and no monolingual text.
    only_pairs = its.keys() == {"train", "dev", "test"}
    return config.task.remove_overlap and only_pairs and its["train"] == train and its["dev"] != test
