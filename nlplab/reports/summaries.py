"""The report sections that tasks share: metrics, curves, calibration and settings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nlplab.config.settings import Settings, is_runtime
from nlplab.reports import terminal
from nlplab.reports.sections import Lines, Section, Table

Metrics = Mapping[str, Mapping[str, Any]]
MAX_STAGES_CHARTED = 8
CALIBRATION_BINS = 10


def with_interval(metric: Mapping[str, Any] | None) -> str:
    if not metric:
        return "–"
    value, low, high = (terminal.cell_text(float(metric[end])) for end in ("value", "low", "high"))
    return f"{value}  [{low}, {high}]"


def metrics_table(metrics: Metrics) -> Table:
    splits = list(dict.fromkeys(key.partition("/")[0] for key in metrics))
    names = list(dict.fromkeys(key.partition("/")[2] for key in reversed(splits) for key in _of(metrics, key)))
    rows = [[name, *(with_interval(metrics.get(f"{split}/{name}")) for split in splits)] for name in names]
    caption = "Brackets hold a 95% bootstrap interval over the rows. It does not cover the noise of training."
    return Table("Metrics", ["metric", *splits], rows, caption=caption)


def _of(metrics: Metrics, split: str) -> list[str]:
    return [key for key in metrics if key.startswith(f"{split}/")]


def show_metrics(metrics: Metrics) -> None:
    table = metrics_table(metrics)
    terminal.table("Metrics, with 95% intervals", table.header, table.rows)


def curves(history: Sequence[Mapping[str, Any]], objectives: Sequence[str]) -> list[Section]:
    sections: list[Section] = []
    # A stage's rows are contiguous and its steps rise, so a falling step starts another stage of the same name.
    trainings: list[list[Mapping[str, Any]]] = []
    for row in history:
        if not trainings or row["stage"] != trainings[-1][-1]["stage"] or row["step"] < trainings[-1][-1]["step"]:
            trainings.append([])
        trainings[-1].append(row)
    for rows in trainings[:MAX_STAGES_CHARTED]:
        label = f" ({rows[0]['stage']})" if len(trainings) > 1 else ""
        for title, keys in (("Loss", ["train/loss", "dev/loss"]), ("Dev score", [f"dev/{o}" for o in objectives])):
            series = {key: points for key in keys if (points := [(r["epoch"], r[key]) for r in rows if key in r])}
            if series:
                sections.append(Lines(title + label, "epoch", next(iter(series)) if len(series) == 1 else "", series))
    return sections


def calibration(scores: np.ndarray, observed: Mapping[str, np.ndarray], remark: str = "") -> Lines:
    """The mean of each of `observed` against the mean score, in bins of equally many rows."""
    bins = [rows for rows in np.array_split(np.argsort(scores), CALIBRATION_BINS) if len(rows)]
    series = {
        name: [(float(scores[rows].mean()), float(values[rows].mean())) for rows in bins]
        for name, values in observed.items()
    }
    caption = f"Each point is a tenth of the test rows. On the dashed line, a score means what it says. {remark}"
    label = next(iter(observed)) if len(observed) == 1 else "observed"
    return Lines("Calibration", "mean score", label, series, diagonal=True, caption=caption.strip())


def settings_table(config: Settings) -> Table:
    shown = [(key, value) for key, value in config.leaves() if not is_runtime(key) and "_target_" not in key]
    return Table("Settings", ["key", "value"], [[key, str(value)] for key, value in shown if value is not None])
