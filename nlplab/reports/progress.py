"""Progress with time left and tokens/s: a live bar in a terminal, a line now and then in a log."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.progress import BarColumn, Progress, TextColumn

from nlplab.reports import terminal

SECONDS_BETWEEN_LOG_LINES = 30
_open_parts: list[tuple[Bar, float]] = []  # each with where its bar will stand when it ends


class Bar:
    def __init__(self, label: str, total: int | None, unit: str, done: int, live: Progress | None) -> None:
        self.label, self.total, self.unit, self.detail = label, total, unit, ""
        self.done: float = done
        self._live, self._first, self._tokens = live, done, 0
        self._start = self._logged = time.perf_counter()
        self._task = live.add_task(label, total=total, completed=done, status="") if live else None

    def advance(self, amount: float = 1, tokens: int = 0) -> None:
        self.done += amount
        self._tokens += tokens
        if self._live and self._task is not None:
            self._live.update(self._task, completed=self.done, status=self._status())
        elif terminal.shows_progress() and time.perf_counter() - self._logged > SECONDS_BETWEEN_LOG_LINES:
            self._logged = time.perf_counter()
            terminal.say(f"{self.label}: {self._status()}")

    @contextmanager
    def part(self, amount: int) -> Iterator[None]:
        """The next `amount` of the work. A bar that is opened meanwhile moves this one instead of being drawn."""
        end = self.done + amount
        _open_parts.append((self, end))
        try:
            yield
        finally:
            _open_parts.pop()
        self.advance(end - self.done)

    def _status(self) -> str:
        seconds = max(time.perf_counter() - self._start, 1e-9)
        parts = [f"{self.done:,.0f}{f'/{self.total:,}' if self.total else ''} {self.unit}"]
        if self.total and self.done > self._first:
            parts.append(f"{terminal.duration(seconds * (self.total - self.done) / (self.done - self._first))} left")
        if self._tokens:
            parts.append(f"{self._tokens / seconds:,.0f} tokens/s")
        return " · ".join(filter(None, [*parts, self.detail]))


class _Inner(Bar):
    """It fills what is left of the outer bar's open part."""

    def __init__(self, outer: Bar, end: float, total: int | None) -> None:
        super().__init__(outer.label, total, outer.unit, 0, None)
        self._outer, self._scale, self._end = outer, (end - outer.done) / (total or float("inf")), end

    def advance(self, amount: float = 1, tokens: int = 0) -> None:
        self.done += amount
        self._outer.advance(min(amount * self._scale, self._end - self._outer.done), tokens)


@contextmanager
def progress(label: str, total: int | None, unit: str = "rows", done: int = 0) -> Iterator[Bar]:
    if _open_parts:
        yield _Inner(*_open_parts[-1], total)
        return
    with ExitStack() as drawn:
        live = None
        if terminal.shows_progress() and terminal.messages.is_terminal:
            columns = TextColumn("{task.description}", markup=False), BarColumn(12), TextColumn("{task.fields[status]}")
            # Standard output is left alone: predictions may be going there.
            live = Progress(
                *columns, console=terminal.messages, transient=True, refresh_per_second=2, redirect_stdout=False
            )
            drawn.enter_context(live)
        yield Bar(label, total, unit, done, live)
