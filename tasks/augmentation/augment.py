"""mode=augment: write new labelled rows for a file."""

import json
from pathlib import Path

import numpy as np

from nlplab import ranks
from nlplab.data.rows import Rows, read_rows
from nlplab.data.sources import locate
from nlplab.data.splits import sample_rows
from nlplab.errors import UserError
from nlplab.job import Job
from nlplab.modes.predict import check_output, open_output
from nlplab.reports import terminal
from nlplab.runs import Run

from .augmenters.augmenter import Augmenter
from .splits import none_of, per_class
from .task import Augmentation, write_columns

SEPARATORS = {"": ",", ".csv": ",", ".tsv": "\t"}


def augment(job: Job) -> Run:
    config, context, data = job.config, job.context, job.config.data
    if not isinstance(job.task, Augmentation) or config.augmenter.kind == "none":
        raise UserError("mode=augment needs task=augmentation and an augmenter, such as augmenter=bert_prepend.")
    if Path(config.output).suffix.lower() not in (*SEPARATORS, ".jsonl"):
        raise UserError(f"output={config.output} has no format that can be written. Name a .csv, .tsv or .jsonl file.")
    reader = job.task.reader()
    sources = locate(job.task, context, reader)
    if not sources["train"]:
        raise UserError("There are no rows to augment. Give data.train=FILE.")
    files = [file for named in sources.values() for source in named for file in reader.files(source)]
    ranks.once(lambda: check_output(config.output, files, config.overwrite))
    train = read_rows(context, "train", reader, sources["train"])
    dev = read_rows(context, "dev", reader, sources["dev"]) if sources["dev"] else none_of(train)
    train = Rows(train.table.append_column("row", [np.arange(len(train))]), train.key)
    train, dev = (
        per_class(sample_rows(r, data.max_rows, data.seed), data.per_class, config.seed) for r in (train, dev)
    )

    synthetic = Augmenter.of(config, context).augment(context, config.augmenter.kind, train, dev, config.seed)
    synthetic.report()
    new = synthetic.rows.table
    columns = new.set_column(2, "parent", train.table["row"].take(new["parent"])).to_pydict()
    ranks.once(lambda: _write(config.output, columns))
    if config.output != "-":
        rows = terminal.counted(len(new), "new row")
        terminal.say(f"Generated {rows} from {len(train):,} in {synthetic.seconds:.2f} s. They are in {config.output}.")
    return Run(Path(config.output))


def _write(output: str, columns: dict[str, list[object]]) -> None:
    """This is a training file, so its texts stay exact, even one that a spreadsheet would take for a formula."""
    suffix = Path(output).suffix.lower()
    with open_output(output) as file:
        if suffix in SEPARATORS:
            write_columns(file, columns, header=True, separator=SEPARATORS[suffix])
        else:
            for row in zip(*columns.values(), strict=True):
                print(json.dumps(dict(zip(columns, row, strict=True)), ensure_ascii=False), file=file)
