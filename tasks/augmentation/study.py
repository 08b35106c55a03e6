"""mode=study: every augmenter on the same samples of the data, beside the controls that it has to beat."""

from __future__ import annotations

import gc
import itertools

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nlplab import ranks
from nlplab.config.settings import Settings, as_list
from nlplab.errors import UserError, suggest
from nlplab.job import Job
from nlplab.reports import terminal
from nlplab.run_folder import RunFolder
from nlplab.runs import Run

from . import report
from .augmenters.augmenter import SHARED_KEYS, Augmenter
from .classifiers.network import Network
from .classifiers.recipe import Recipe
from .defaults import defaults, judges_encoder
from .metrics import fidelity, type_token_ratio
from .pipeline import Pipeline, Trial, fit_and_save
from .splits import LabelledSplits, classes_of, read_splits
from .task import Augmentation
from .verdict import Outcome, show_study, write_study

UNCONDITIONED = "_unconditioned"
EXAMPLES_OF_AN_ARM = 4


def study(job: Job) -> Run:
    config, context = job.config, job.context
    if not isinstance(job.task, Augmentation):
        raise UserError("mode=study compares augmenters. Add task=augmentation.")
    if config.augmenter.kind != "none":
        raise UserError(f"A study takes a list of augmenters. Write 'study.arms=[none,{config.augmenter.kind}]'.")
    config.check_range("study.repeats", 1, whole=True)
    sizes, splits = _sizes(config), read_splits(job.task, context)
    augmenters = _augmenters(job, [str(name) for name in (*config.study.arms, config.study.control)])
    recipe, judge = _recipe(job, config), _judge(job)
    if judge is None:
        terminal.note("There is no study.judge.model, so fidelity is not measured.")

    def work(folder: RunFolder) -> None:
        grid = list(itertools.product(sizes, range(config.seed, config.seed + config.study.repeats), augmenters))
        outcomes, written = [], []
        for number, (size, seed, name) in enumerate(grid, 1):
            label = f"{name}-{size or 'all'}-seed{seed}"
            trial = Pipeline(augmenters[name], recipe).trial(context, label, splits, size, seed)
            outcomes.append(_outcome(name, size, seed, trial, splits))
            written.append(pa.concat_tables(one.rows.table for one in trial.synthetic))
            terminal.say(f"Trial {number} of {len(grid)}, {label}: accuracy {outcomes[-1].correct.mean():.4f}")
            gc.collect()  # Lightning's cycles would keep each trial's weights
        accuracy = _judge_all(job, judge, splits, outcomes, written) if judge else None
        ranks.once(lambda: write_study(job, folder, outcomes, accuracy))

    run = job.produce({name: rows.content for name, rows in splits.named().items()}, work)
    show_study(run)
    return run


def _sizes(config: Settings) -> list[int | None]:
    sizes = [None if size == "all" else size for size in as_list(config.data.per_class)] or [None]
    if not all(size is None or (type(size) is int and size > 0) for size in sizes):
        raise UserError(f"data.per_class={config.data.per_class} is not valid. Write 'data.per_class=[10,50,all]'.")
    return list(dict.fromkeys(sizes))


def _augmenters(job: Job, names: list[str]) -> dict[str, Augmenter]:
    """Every arm is checked before the first one runs, and all that cannot are named at once."""
    for name in job.config.study.settings:  # those of a mistyped arm would be ignored
        _arm(job.config, name)
    ready, problems = {}, []
    for name in dict.fromkeys(names):
        try:
            ready[name] = Augmenter.of(_arm(job.config, name), job.context)
        except UserError as error:
            problems.append(f"The arm {name} cannot run. {error}")
    if problems:
        others = f"'study.arms=[{','.join(ready)}]'"
        raise UserError(
            "\n".join([*problems, f"Set an arm's keys with +study.settings.ARM.KEY=VALUE, or add {others}."])
        )
    return ready


def _arm(config: Settings, name: str) -> Settings:
    """The job's settings with this augmenter: its defaults, the keys that all share, then `study.settings.NAME`."""
    kind = name.removesuffix(UNCONDITIONED)
    if not kind.isidentifier():
        raise UserError(f"'{name}' is not the name of an augmenter.")
    augmenter = defaults(config, f"augmenter={kind}").augmenter.replace(**config.augmenter.only(*SHARED_KEYS))
    changes = [leaf for key in (kind, name) for leaf in Settings(config.study.settings.get(key)).leaves()]
    known = dict(augmenter.leaves())
    for key, value in [*changes, *[("conditioned", False)] * (kind != name)]:
        if key not in known or "_target_" in key:
            raise UserError(f"{kind} has no setting '{key}'. {suggest(key, known)}")
        augmenter.put(key, value)
    return config.replace(augmenter=augmenter)


def _recipe(job: Job, config: Settings) -> Recipe:
    return config.model.locate().recipe.of(config, job.context)


def _judge(job: Job) -> Recipe | None:
    """It is trained as that model is by default, not by the few-shot protocol of the arms."""
    wanted = job.config.study.judge
    if wanted.model is None:
        return None
    config = defaults(job.config, f"model={wanted.model}")
    config.trainer["fast_dev_run"] = job.config.trainer.fast_dev_run
    config.model["name"] = wanted.name or judges_encoder(job.config, wanted.model)
    return _recipe(job, config)


def _outcome(name: str, size: int | None, seed: int, trial: Trial, splits: LabelledSplits) -> Outcome:
    first = trial.synthetic[0]
    new, drawn = first.rows.table, sum(one.counts.get("drawn", 0) for one in trial.synthetic)
    measures = {"fidelity": np.nan, **{f"diversity_{n}": type_token_ratio(new["text"].to_pylist(), n) for n in (1, 3)}}
    for measure, count in (("copy_rate", "copies"), ("unusable_rate", "unusable")):
        measures[measure] = sum(one.counts.get(count, 0) for one in trial.synthetic) / drawn if drawn else np.nan
    return Outcome(
        name,
        size,
        seed,
        rows_per_class=len(first.originals) / len(classes_of(first.originals.table)),
        steps=trial.steps,
        correct=pc.equal(trial.predictions["label"], splits.test.table["label"]).to_numpy(),
        measures=measures,
        examples=report.examples(first.originals.table, new, EXAMPLES_OF_AN_ARM),
    )


def _judge_all(
    job: Job, judge: Recipe, splits: LabelledSplits, outcomes: list[Outcome], written: list[pa.Table]
) -> float | None:
    """Fill in each fidelity, and return the judge's own accuracy. It has seen extra labels, so it only measures."""
    if not any(map(len, written)):
        return None
    context, tables = job.context, [splits.test.table, *written]
    inputs = {
        "recipe": judge.suited_to(len(splits.train)),
        "train": splits.train,
        "dev": splits.dev,
        "seed": job.config.seed,
    }
    network = Network.load(context.stage("judge", fit_and_save, on_devices=True, **inputs).path)
    shares = []
    for table in tables:
        judged = network.predict(judge.encode(table), context.hardware)["label"].to_pylist() if len(table) else []
        shares.append(fidelity(table["label"].to_pylist(), judged))
    for outcome, share in zip(outcomes, shares[1:], strict=True):
        outcome.measures["fidelity"] = share
    return shares[0] if splits.folds is None else None  # with folds it has seen the test rows
