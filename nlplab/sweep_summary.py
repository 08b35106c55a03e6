"""A sweep's table, summary.csv and report.html, built from its job folders."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

from nlplab.errors import UserError, suggest
from nlplab.files import write_csv
from nlplab.reports import terminal
from nlplab.reports.html import write_report
from nlplab.reports.sections import Intervals, Section, Table
from nlplab.runs import Run
from nlplab.stats.paired import Difference, compare_systems
from nlplab.systems import find_runs, load_systems, setting_of, task_of

SHOWN_TEST_METRICS = 3


@dataclass
class Setting:
    values: dict[str, Any]
    runs: list[dict[str, float]]  # the metrics of each finished job
    failed: int = 0

    def mean_and_sd(self, metric: str) -> tuple[float, float]:
        values = [run[metric] for run in self.runs if metric in run]
        return statistics.fmean(values or [math.nan]), statistics.stdev(values) if len(values) > 1 else math.nan

    def shown(self, metric: str) -> str:
        mean, sd = self.mean_and_sd(metric)
        return terminal.cell_text(mean) + ("" if math.isnan(sd) else f"\u00a0±\u00a0{terminal.cell_text(sd)}")


def summarise(sweep: Run, config_dirs: Sequence[str]) -> None:
    records, finished = sweep.info["jobs"], []
    settings: dict[str, Setting] = {}
    for job, record in zip(sweep.jobs, records.values(), strict=True):
        values = setting_of(record["settings"])
        setting = settings.setdefault(str(values), Setting(values, []))
        if record["error"] or not (job.path / "metrics.json").exists():
            setting.failed += 1
        else:
            setting.runs.append({name: metric["value"] for name, metric in job.metrics.items()})
            finished.append(job)
    rows = list(settings.values())
    metrics = list(dict.fromkeys(name for row in rows for run in row.runs for name in run))
    keys = list(rows[0].values) if rows else []
    deciding, tested, order = [], [], "in the order run"
    if finished:
        task = task_of(finished[0], config_dirs)
        everywhere = [name for name in metrics if all(name in run for row in rows for run in row.runs)]
        deciding = [f"dev/{name}" for name in task.objectives if f"dev/{name}" in everywhere][:1]
        tested = [name for name in task.objectives if f"test/{name}" in everywhere]
        for metric in deciding:  # never by a test metric: choosing by it would spoil it
            sign = 1 if metric.removeprefix("dev/") in task.lower_is_better else -1
            rows.sort(key=lambda row: sign * row.mean_and_sd(metric)[0] if row.runs else math.inf)
            order = f"best first by {metric}"

    def front(row: Setting) -> list[Any]:
        return [*(v if isinstance(v, int | float) else str(v) for v in row.values.values()), len(row.runs), row.failed]

    columns = [*keys, "runs", "failed"]
    write_csv(
        sweep.path / "summary.csv",
        [*columns, *(f"{metric}{part}" for metric in metrics for part in ("_mean", "_sd"))],
        ([*front(row), *(part for metric in metrics for part in row.mean_and_sd(metric))] for row in rows),
    )

    def table(title: str, names: list[str]) -> Table:
        body = [[*map(str, front(row)), *map(row.shown, names)] for row in rows]
        return Table(title, [*columns, *names], body, caption=f"Mean ± sd over seeds and folds, {order}.")

    tests = [metric for metric in metrics if metric.startswith("test/")]
    main = table("Settings", [*deciding, *tests[:SHOWN_TEST_METRICS]])
    sections: list[Section] = [main, *(_spread(rows, metric) for metric in deciding), table("All metrics", metrics)]
    against = _against_baseline(sweep, finished[0], tested[0], config_dirs) if tested else []
    sections[1:1] = against
    if failures := [[name, record["error"]] for name, record in records.items() if record["error"]]:
        sections.insert(1, Table("Failed jobs", ["job", "error"], failures))
    compare = terminal.command_line("mode=compare", f"runs=[{sweep.path}]")
    advice = [f"To see which differences are more than noise: {compare}"] * (len(rows) > 1)
    subtitle = f"{terminal.counted(len(rows), 'setting')}, {terminal.counted(len(records), 'job')}"
    write_report(sweep.path / "report.html", f"Sweep: {sweep.path.resolve().name}", subtitle, advice, sections)
    terminal.table(main.caption.removesuffix("."), main.header, main.rows)
    for section in against:
        if isinstance(section, Table):
            terminal.table(section.title, section.header, section.rows)
    terminal.result("\n".join([f"Report: {sweep.path / 'report.html'}", *advice]))


def _against_baseline(sweep: Run, job: Run, metric: str, config_dirs: Sequence[str]) -> list[Section]:
    """What each setting is worth beside `report.baseline`, on the test rows. Also written to differences.csv."""
    report = job.config.report
    if not (baseline := report.get("baseline")):
        return []
    try:
        runs = find_runs([sweep.path])
        if baseline not in runs:
            raise UserError(f"report.baseline={baseline} is not a finished setting. {suggest(baseline, runs)}")
        scorers = load_systems(runs, config_dirs).scorers
    except UserError as error:
        terminal.note(f"No table of differences. {error}")
        return []
    if not (pairs := [(baseline, name) for name in scorers if name != baseline]):
        return []
    found = compare_systems(scorers, [metric], report.resamples, pairs=pairs)
    write_csv(sweep.path / "differences.csv", [field.name for field in fields(Difference)], map(astuple, found))
    title, bars = f"Test {metric}, minus that of {baseline}", [(d.b, d.difference, d.low, d.high) for d in found]
    rows = [[*bar, one.p] for bar, one in zip(bars, found, strict=True)]
    table = Table(
        title, ["setting", "difference", "low", "high", "p"], rows, caption="95% intervals; Holm-corrected p."
    )
    return [table, Intervals("The same, drawn", metric, bars, reference=0)]


def _spread(rows: Sequence[Setting], metric: str) -> Intervals:
    bars = []
    for row in rows:
        if values := [run[metric] for run in row.runs]:
            label = " ".join(f"{key}={value}" for key, value in row.values.items()) or "all jobs"
            bars.append((label, statistics.fmean(values), min(values), max(values)))
    return Intervals(f"{metric} by setting", f"{metric}: the mean, and the range over seeds and folds", bars)
