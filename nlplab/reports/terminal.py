"""Messages, progress bars and tables. Results go to standard output and everything else to standard error."""

import logging
import os
import re
import shlex
import subprocess
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nlplab import ranks

messages = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
_notes: list[str] = []
_show_progress = False


def _printable(text: str) -> Text:
    """Text from a user's file must not drive the terminal, and one without Unicode must not stop the job."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    plain = re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "�", text)
    return Text(plain.encode(encoding, "replace").decode(encoding))


def say(text: str, style: str | None = None) -> None:
    if ranks.rank() == 0:
        messages.print(_printable(text), style=style)


def error(text: str) -> None:
    say(f"Error: {text}", style="red")


def note(text: str) -> None:
    """Something that the user should know about the result. It is said once, and kept in the report."""
    if text not in _notes:
        _notes.append(text)
        say(f"Note: {text}", style="yellow")


def shows_progress() -> bool:
    return _show_progress and ranks.rank() == 0


def notes() -> list[str]:
    return list(_notes)


@contextmanager
def fresh_notes(show_progress: bool) -> Iterator[None]:
    """The span of one job."""
    global _notes, _show_progress
    before = _notes, _show_progress
    _notes, _show_progress = [], show_progress
    try:
        yield
    finally:
        _notes, _show_progress = before


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Hide the libraries' advice, which is meant for their direct users. NLPLAB_DEBUG=1 shows it."""
    with warnings.catch_warnings():
        if os.environ.get("NLPLAB_DEBUG"):
            yield
            return
        warnings.simplefilter("ignore")
        before = logging.root.manager.disable
        logging.disable(logging.WARNING)
        try:
            yield
        finally:
            logging.disable(before)


def result(text: str) -> None:
    if ranks.rank() == 0:
        Console(soft_wrap=True).print(_printable(text))


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    if ranks.rank() == 0:
        drawn = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name in header:
            drawn.add_column(_printable(name), overflow="fold")
        for row in rows:
            drawn.add_row(*(_printable(cell_text(cell)) for cell in row))
        console = Console()
        console.width = console.width if console.is_terminal else 200
        console.print(Text("\n") + _printable(title), style="bold")
        console.print(drawn)
        console.print()


def cell_text(value: Any) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, float):
        return f"{value:.2f}" if abs(value) >= 10 else f"{value:.4f}"
    return f"{value:,}" if type(value) is int else str(value)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, whole = divmod(round(seconds), 60)
    return (
        f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min " * (minutes > 0) + f"{whole} s"
    )


def command_line(*arguments: str) -> str:
    return shell_line("python", "-m", "nlplab", *arguments)


def shell_line(*words: str) -> str:
    """A command that can be pasted into this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
