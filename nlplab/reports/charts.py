"""The geometry of the SVG charts. The template draws them: a plotting library would take longer than `mode=score`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from nlplab.reports.sections import Intervals, Lines

MAX_POINTS = 400


@dataclass(frozen=True)
class Axis:
    ticks: list[float]
    start: float  # pixels of the first and the last tick
    end: float

    @classmethod
    def over(cls, values: Iterable[float], start: float, end: float) -> Axis:
        """About five round ticks that span `values`."""
        finite = [value for value in values if math.isfinite(value)] or [0.0]
        low, high = min(finite), max(finite)
        if high - low < 1e-9:
            low, high = low - (abs(low) or 1) / 10, high + (abs(high) or 1) / 10
        magnitude = 10 ** math.floor(math.log10((high - low) / 5))
        step = next(magnitude * size for size in (1, 2, 5, 10) if magnitude * size * 6 >= high - low)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        return cls([index * step for index in range(first, last + 1)], start, end)

    def __call__(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def line_chart(section: Lines) -> tuple[Axis, Axis, dict[str, list[tuple[float, float]]]]:
    """The axes, and each series in pixels."""
    series = {name: [p for p in points if math.isfinite(p[1])] for name, points in section.series.items()}
    every = [(0.0, 0.0), (1.0, 1.0)] if section.diagonal else [point for points in series.values() for point in points]
    x, y = Axis.over((point[0] for point in every), 62, 440), Axis.over((point[1] for point in every), 230, 12)
    thinned = {name: points[:: 1 + len(points) // MAX_POINTS] for name, points in series.items()}
    return x, y, {name: [(x(a), y(b)) for a, b in points] for name, points in thinned.items()}


def interval_axis(section: Intervals) -> Axis:
    values = [value for _, *ends in section.rows for value in ends]
    return Axis.over(values if section.reference is None else [*values, section.reference], 30, 610)
