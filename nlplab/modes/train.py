"""mode=train: read, run the model's recipe, then test the saved model as any user would load it."""

import shutil
import time
from pathlib import Path

from nlplab import ranks
from nlplab.context import copy_model
from nlplab.data.sources import submission_source
from nlplab.data.splits import Splits
from nlplab.files import write_csv, write_json
from nlplab.job import Job
from nlplab.modes.predict import shared_batches, stream_predictions
from nlplab.predictor import Predictor
from nlplab.reports import terminal
from nlplab.reports.summaries import curves, show_metrics
from nlplab.results import Predicted, write_results
from nlplab.run_folder import RunFolder
from nlplab.runs import Run

SUBMISSION = "submission.csv"


def train(job: Job) -> Run:
    splits = job.task.splits(job.context)
    terminal.say("Rows: " + ", ".join(f"{len(rows):,} {name}" for name, rows in splits.named().items()) + ".")
    data = {name: rows.content for name, rows in splits.named().items()}
    run = job.produce(data, lambda folder: _train(job, splits, folder))
    if not job.config.get("in_sweep"):
        show_metrics(run.metrics)
        folders = [f"--config-dir={folder}" for folder in job.config.config_dirs]
        command = terminal.command_line(*folders, "mode=predict", f"run={run.path}", "input=FILE", "output=FILE")
        if (run.path / SUBMISSION).exists():
            terminal.result(f"Submit:  {run.path / SUBMISSION}")
        terminal.result(f"Report:  {run.path / 'report.html'}\nPredict: {command}")
    return run


def _train(job: Job, splits: Splits, folder: RunFolder) -> None:
    task, context = job.task, job.context
    trained = task.predictor_class().train(task, splits, context)
    ranks.once(lambda: copy_model(trained, folder.path / "model"))
    predictor = task.predictor_class()(task, folder.path / "model", context)
    start = time.perf_counter()
    predicted = task.test(predictor, splits, context)
    seconds = time.perf_counter() - start
    _write_submission(job, predictor, folder.path / SUBMISSION)
    ranks.once(lambda: _write(job, splits, folder, predictor, predicted, seconds))


def _write_submission(job: Job, predictor: Predictor, file: Path) -> None:
    """A competition's preset names its unlabelled test file in data.stems.submission."""
    data, reader = job.config.data, job.task.reader(labelled=False)
    if source := submission_source(data, reader):
        batches = shared_batches(reader, reader.files(source))
        if job.config.toy:
            batches = iter([next(batches).slice(0, data.max_rows)])
        stream_predictions(predictor, batches, str(file))


def _write(
    job: Job, splits: Splits, folder: RunFolder, predictor: Predictor, predicted: dict[str, Predicted], seconds: float
) -> None:
    context, model = job.context, folder.path / "model"
    write_json(model / "decision.json", job.task.decision)
    if splits.record:
        shutil.copyfile(splits.record, folder.path / "splits.csv")
    columns = list(dict.fromkeys(["stage", "step", "epoch", *(key for row in context.history for key in row)]))
    write_csv(folder.path / "history.csv", columns, ([row.get(key) for key in columns] for row in context.history))
    stages = [
        {"name": s.name, "key": s.key, "reused": s.reused, "seconds": s.seconds, **s.info} for s in context.stages
    ]
    folder.record(
        data={name: {"rows": len(rows), "hash": rows.content} for name, rows in splits.named().items()},
        device=context.device_description(),
        timings={"train_steps": sum(s.get("train_seconds", 0) for s in stages), "predict_dev_and_test": seconds},
        counts=context.counts,
        stages=stages,
    )
    write_results(job, folder, predicted, predictor.sections(), curves(context.history, job.task.objectives))
