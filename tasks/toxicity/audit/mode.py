"""mode=audit: identity swaps, false alarms, HateCheck and explanations, for a run or a Hugging Face classifier."""

from __future__ import annotations

from pathlib import Path

from nlplab import ranks
from nlplab.config.settings import DATA_SOURCES, as_list
from nlplab.data.rows import Rows, read_rows
from nlplab.data.sources import locate
from nlplab.data.splits import sample_rows
from nlplab.data.tables import TableReader
from nlplab.errors import UserError
from nlplab.files import write_csv, write_json
from nlplab.job import Job
from nlplab.predictor import Predictor
from nlplab.pretrained import Pretrained
from nlplab.reports import terminal
from nlplab.reports.html import write_report
from nlplab.reports.sections import Table
from nlplab.reports.summaries import with_interval
from nlplab.run_folder import RunFolder
from nlplab.runs import Run

from ..examples import text_column
from ..report import note_inferred
from ..task import Toxicity
from . import explain, hatecheck
from .false_alarms import audit_false_alarms
from .findings import Findings
from .subject import StockClassifier, score, toxic_columns
from .swaps import audit_swaps

DEFAULT_THRESHOLD = 0.5


def audit(job: Job) -> Run:
    config, task = job.config, job.task
    if not isinstance(task, Toxicity):
        raise UserError(f"mode=audit is for toxicity models, not task={config.task.kind}.")
    texts, rows = _chosen_texts(job), _labelled_rows(job)
    if config.hatecheck.file:
        rows["hatecheck"] = read_rows(job.context, "hatecheck", hatecheck.READER, [config.hatecheck.file])
    pretrained = None if config.run else Pretrained.find(config.model.name)
    columns = toxic_columns(pretrained, config.labels) if pretrained else []

    def work(folder: RunFolder) -> None:
        predictor = StockClassifier(job, pretrained, columns) if pretrained else job.load_predictor()
        threshold, resamples = _threshold(task, predictor, rows), config.report.resamples
        findings = [audit_swaps(predictor, threshold, resamples)]
        if "test" in rows:
            test = rows["test"].table
            scorer = task.scorer(task.items(test, predictor.predict_rows(test)))
            predictor.report_tallies("test")
            note_inferred(scorer)
            findings.append(audit_false_alarms(scorer, threshold, resamples))
        if "hatecheck" in rows:
            cases = rows["hatecheck"].table
            scores = score(predictor, cases["text"].to_pylist())
            findings.append(hatecheck.audit_hatecheck(cases, scores, threshold, resamples))
        findings.append(explain.explain(predictor, texts))
        ranks.once(lambda: _write(job, folder, findings, threshold))

    read = {name: one.content for name, one in rows.items()} | ({"model": pretrained.key} if pretrained else {})
    run = job.produce(read, work)
    table = _metrics_table(run.metrics)
    terminal.table("Audit, with 95% intervals", table.header, table.rows)
    terminal.result(f"Report: {run.path / 'report.html'}")
    return run


def _chosen_texts(job: Job) -> list[str]:
    if not job.config.input:
        return list(explain.BUILT_IN)
    reader = TableReader((text_column(job.task),), job.config.data.encoding, job.config.data.format)
    texts = ranks.once(lambda: next(reader.batches(reader.files(job.config.input)))["text"].to_pylist())
    if len(texts) > explain.MAX_TEXTS or max(len(text.split()) for text in texts) > explain.MAX_WORDS:
        raise UserError(
            f"{job.config.input} is too much to explain: the limits are {explain.MAX_TEXTS} texts of "
            f"{explain.MAX_WORDS} words. Choose fewer or shorter ones. Labelled rows go in data.test=FILE."
        )
    return texts


def _labelled_rows(job: Job) -> dict[str, Rows]:
    """The test rows, and dev where a threshold is still to be chosen. A run's own data is used if it is still there."""
    config, task, context = job.config, job.task, job.context
    named = [config.at(key) for key in DATA_SOURCES]
    inherited = config.run and named == [Run(Path(config.run)).config.at(key) for key in DATA_SOURCES]
    gone = inherited and not all(Path(str(path)).exists() for paths in named for path in as_list(paths))
    rows: dict[str, Rows] = {}
    if config.data.kind != "files" or (not gone and (inherited or any(named))):
        sources, wanted = locate(task, context, task.reader()), ["test"] if config.run else ["dev", "test"]
        if sources["train"] and not all(sources[name] for name in wanted):
            rows = task.splits(context).named()
        else:
            read = {name: read_rows(context, name, task.reader(), sources[name]) for name in wanted if sources[name]}
            rows = {name: sample_rows(one, config.data.max_rows, config.data.seed) for name, one in read.items()}
    if "test" not in rows:
        terminal.note("False alarms on real comments are not counted. For those, add data.test=FILE.")
    elif inherited and rows["test"].content != Run(Path(config.run)).info["data"]["test"]["hash"]:
        terminal.note("These test rows differ from those that the run was tested on: its files or settings changed.")
    return rows


def _threshold(task: Toxicity, predictor: Predictor, rows: dict[str, Rows]) -> float:
    if not task.config.run and task.threshold is None and "dev" in rows:
        task.decision = task.decide(rows["dev"].table, predictor.predict_rows(rows["dev"].table))
        predictor.report_tallies("dev")
    if task.threshold is not None:
        return task.threshold
    remedy = "Set task.threshold" if task.config.run else "Add data.dev=FILE to choose one, or set task.threshold"
    terminal.note(f"No threshold was chosen on dev, so {DEFAULT_THRESHOLD} is used. {remedy}.")
    return DEFAULT_THRESHOLD


def _metrics_table(metrics: dict[str, dict[str, float]]) -> Table:
    caption = "Brackets hold a 95% bootstrap interval: over the sentence templates for swaps, else over the rows."
    return Table("Summary", ["metric", "value"], [[n, with_interval(m)] for n, m in metrics.items()], caption=caption)


def _write(job: Job, folder: RunFolder, findings: list[Findings], threshold: float) -> None:
    config = job.config
    metrics = {name: metric for one in findings for name, metric in one.metrics.items()}
    write_json(folder.path / "metrics.json", metrics)
    for name, table in (item for one in findings for item in one.files.items()):
        if config.report.examples or not table.quotes_data:
            write_csv(folder.path / name, table.header, table.rows)
    sections = [s for one in findings for s in one.sections if config.report.examples or not s.quotes_data]
    title, subtitle = f"Audit: {config.run or config.model.name}", f"{folder.path.name} · threshold {threshold:.4f}"
    write_report(folder.path / "report.html", title, subtitle, terminal.notes(), [_metrics_table(metrics), *sections])
    folder.record(notes=terminal.notes(), decision={"threshold": threshold})
    job.context.tracker.results(metrics, sections)
