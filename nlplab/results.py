"""Scoring predictions, and writing the files that runs, evaluations and scores have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from nlplab.data.rows import Rows, read_rows, row_hashes, write_rows
from nlplab.data.sources import locate
from nlplab.data.splits import sample_rows
from nlplab.data.tables import BATCH_ROWS, TableReader
from nlplab.errors import UserError
from nlplab.files import atomic, write_json
from nlplab.reports import terminal
from nlplab.reports.html import write_report
from nlplab.reports.sections import Section
from nlplab.reports.summaries import metrics_table, settings_table
from nlplab.stats.bootstrap import with_intervals

if TYPE_CHECKING:
    from nlplab.job import Job
    from nlplab.run_folder import RunFolder

ITEMS = "items.arrow"  # what mode=compare needs of each test item
ITEM_HASH = "item_hash"


@dataclass(frozen=True)
class Predicted:
    rows: pa.Table
    predictions: pa.Table


def read_test_rows(job: Job, reader: TableReader) -> Rows:
    data = job.config.data
    if not (data.test or data.dir or data.kind != "files"):
        raise UserError(f"mode={job.config.mode.kind} needs labelled rows. Add data.test=FILE.")
    sources = locate(job.task, job.context, reader)["test"]
    if not sources:
        raise UserError(f"Found no test rows in {data.dir or data.get('name')}. Name them with data.test=.")
    return sample_rows(read_rows(job.context, "test", reader, sources), data.max_rows, data.seed)


def write_results(
    job: Job,
    folder: RunFolder,
    splits: Mapping[str, Predicted],
    of_model: Sequence[Section] = (),
    of_training: Sequence[Section] = (),
) -> None:
    """metrics.json for all `splits`; predictions, items and the report for the one named test."""
    task, config, test = job.task, job.config, splits["test"]
    scorers = {name: task.scorer(task.items(one.rows, one.predictions)) for name, one in splits.items()}
    metrics: dict[str, dict[str, Any]] = {
        f"{split}/{name}": metric
        for split, scorer in scorers.items()
        for name, metric in with_intervals(scorer, config.report.resamples).items()
    }
    write_json(folder.path / "metrics.json", metrics)
    with atomic(folder.path / task.predictions_file) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        for start in range(0, len(test.rows), BATCH_ROWS):
            rows, predictions = test.rows.slice(start, BATCH_ROWS), test.predictions.slice(start, BATCH_ROWS)
            task.write_predictions(file, rows, predictions, first=start == 0)
    defining = [c.name for c in task.columns() if c.role != "id" and c.required and not c.sparse]
    hashes = row_hashes(test.rows, [name for name in defining if name in test.rows.column_names])
    write_rows(folder.path / ITEMS, [scorers["test"].items.append_column(ITEM_HASH, pa.array(hashes))])

    own = task.sections(test.rows, test.predictions, scorers["test"])
    sections = [
        section for section in (*of_model, *own, *of_training) if config.report.examples or not section.quotes_data
    ]
    sections.sort(key=lambda section: section.quotes_data)
    title = f"{config.task.kind}: {config.predictions if folder.kind == 'score' else config.model.kind}"
    sizes = ", ".join(terminal.counted(len(one.rows), f"{name} row") for name, one in splits.items())
    subtitle = f"{folder.path.name} · mode={folder.kind} · {sizes} · {folder.info['started'][:10]}"
    page = [metrics_table(metrics), *sections, *([] if folder.kind == "score" else [settings_table(config)])]
    write_report(folder.path / "report.html", title, subtitle, terminal.notes(), page)
    folder.record(notes=terminal.notes(), decision=task.decision)
    job.context.tracker.results(metrics, sections)
