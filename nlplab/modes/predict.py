"""mode=predict: stream a file through a run's model."""

import io
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa

from nlplab import ranks
from nlplab.data.streams import COMPRESSIONS
from nlplab.data.tables import TableReader
from nlplab.errors import UserError
from nlplab.files import atomic
from nlplab.job import Job
from nlplab.predictor import Predictor
from nlplab.reports import terminal
from nlplab.reports.progress import progress
from nlplab.runs import Run


def predict(job: Job) -> Run:
    config, reader = job.config, job.task.reader(labelled=False)
    files = reader.files(config.input)
    ranks.once(lambda: check_output(config.output, files, config.overwrite))
    batches = shared_batches(reader, files)
    first = next(batches)  # a bad file is refused before the model loads
    stream_predictions(job.load_predictor(), chain([first], batches), config.output)
    return Run(Path(config.output))


def shared_batches(reader: TableReader, files: list[Path]) -> Iterator[pa.Table]:
    """The first rank reads, since only one can read standard input, and every rank gets each batch."""
    stream = reader.batches(files)
    while (rows := ranks.once(lambda: next(stream, None))) is not None:
        yield rows


def stream_predictions(predictor: Predictor, batches: Iterable[pa.Table], output: str) -> None:
    start, count = time.perf_counter(), 0
    with ExitStack() as opened:
        file = opened.enter_context(open_output(output)) if ranks.rank() == 0 else None
        bar = opened.enter_context(progress("Predicting", None))
        for rows in batches:
            with bar.part(len(rows)):
                predictions = predictor.predict_chunk(rows)
            if file:
                predictor.task.write_predictions(file, rows, predictions, first=count == 0)
                file.flush()
            count += len(rows)
    predictor.report_tallies("input")
    if output != "-":
        terminal.say(
            f"Wrote {terminal.counted(count, 'prediction')} to {output} in {time.perf_counter() - start:.2f} s."
        )


def check_output(output: str, inputs: list[Path], overwrite: bool) -> None:
    path = Path(output)
    if path.suffix.lower() in (".xlsx", ".parquet", ".zip", *COMPRESSIONS):
        raise UserError(f"output={output} would hold plain text, which its name denies. Name a .csv or .txt file.")
    if output == "-" or not path.exists():
        return
    if path.is_dir():
        raise UserError(f"output={output} is a folder. Name a file.")
    if any(file.exists() and path.samefile(file) for file in inputs):
        raise UserError(f"output={output} is the input file. Choose another name.")
    if path.is_file() and not overwrite:
        raise UserError(f"{output} exists. Choose another output=, or add overwrite=true.")


@contextmanager
def open_output(output: str) -> Iterator[IO[str]]:
    """Standard output for `-`. A file appears only once it is complete."""
    path = Path(output)
    if output == "-":
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        yield sys.stdout
    elif path.exists() and not path.is_file():  # a pipe or /dev/null must not be replaced
        with path.open("w", encoding="utf-8", newline="") as file:
            yield file
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
            yield file
