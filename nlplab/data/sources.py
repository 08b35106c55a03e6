"""Which files hold each split: those named, those in data.dir, a Hub data set's, or the task's sample."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nlplab.config.settings import Settings, as_list
from nlplab.data.tables import SPLIT_STEMS, TableReader
from nlplab.errors import UserError, suggest
from nlplab.reports.terminal import note

if TYPE_CHECKING:
    from nlplab.context import Context
    from nlplab.task import Task


def locate(task: Task, context: Context, reader: TableReader) -> dict[str, list[str]]:
    """The sources of train, dev and test; an empty list where there is none."""
    data = task.config.data
    named = {split: [str(source) for source in as_list(data[split])] for split in SPLIT_STEMS}
    if data.kind == "hub":
        return _from_hub(context, data, named, reader)
    folder = Path(data.dir) if data.dir else None
    if data.kind == "sample" and (folder or any(named.values())):
        raise UserError("data=sample and your own files exclude each other. Leave out one of them.")
    if not folder and not any(named.values()):
        if task.sample is None:
            raise UserError("This task has no built-in sample. Give data.train=FILE or data.dir=FOLDER.")
        note(
            f"This is the built-in sample ({task.sample_description}), so its scores say nothing about real data. "
            "Pass your own files with data.train=FILE or data.dir=FOLDER."
        )
        folder = task.sample
    if folder is None:
        return named
    where = f" Download it from {data.source}." if "source" in data else ""
    if not folder.is_dir():
        raise UserError(f"data.dir={folder} is not a folder. For a single file use data.train=FILE.{where}")
    stems = _stems(data, reader)
    found = {split: named[split] or as_list(reader.find(folder, stems[split])) for split in SPLIT_STEMS}
    if not found["train"] and context.training:
        raise UserError(f"{folder} holds no file named {stems['train'][0]}. Name it with data.train=FILE.{where}")
    return found


def submission_source(data: Settings, reader: TableReader) -> str | None:
    """A competition's unlabelled test file."""
    stems = _stems(data, reader).get("submission")
    return reader.find(Path(data.dir), stems) if stems else None


def _stems(data: Settings, reader: TableReader) -> Mapping[str, list[str]]:
    """A preset names the files of a download, which has no dev file. A folder that has one is the user's own."""
    is_download = "stems" in data and data.dir and not reader.find(Path(data.dir), SPLIT_STEMS["dev"])
    return data.stems if is_download else SPLIT_STEMS


def _from_hub(
    context: Context, data: Settings, named: dict[str, list[str]], reader: TableReader
) -> dict[str, list[str]]:
    import datasets

    from nlplab import ranks

    def export() -> dict[str, list[str]]:
        datasets.disable_progress_bars()
        cache = context.cache.place("hub", "downloads")
        try:
            loaded = datasets.load_dataset(data.name, data.subset, revision=data.revision, cache_dir=str(cache))
        except (OSError, ValueError, RuntimeError) as error:
            reason = str(error).splitlines()[0]
            raise UserError(f"Cannot load data.name={data.name}: {reason} Check the id and the network.") from error
        context.cache.adopt(cache)
        sources: dict[str, list[str]] = {}
        for split, stems in SPLIT_STEMS.items():
            sources[split] = []
            for name in named[split] or [stem for stem in stems if stem in loaded][:1]:
                if name not in loaded:
                    raise UserError(f"{data.name} has no split '{name}'. {suggest(name, loaded)}")
                if not named[split] and _labels_hidden(loaded[name]):
                    note(f"The labels of {data.name}'s {name} split are hidden, so that split is not used.")
                    continue
                table = _HubSplit(loaded[name], reader)
                sources[split].append(str(context.stage(f"hub-{split}", _write, split=table).path / f"{name}.parquet"))
        return sources

    return ranks.once(export)


def _labels_hidden(split: Any) -> bool:
    return any(hasattr(kind, "int2str") and split.unique(name) == [-1] for name, kind in split.features.items())


class _HubSplit:
    def __init__(self, dataset: Any, reader: TableReader) -> None:
        self.dataset = dataset
        # A class label is stored as a number, but categories and task.positive speak of its name.
        named = {h for column in reader.columns if column.kind == "category" or column.positive for h in column.headers}
        self.named = sorted(name for name, kind in dataset.features.items() if name in named and hasattr(kind, "names"))
        self.key = [dataset._fingerprint, str(dataset.split), self.named]


def _write(context: Context, folder: Path, split: _HubSplit) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    table = split.dataset.data.table
    for name in split.named:
        names = pa.array(split.dataset.features[name].names).take(table[name])
        table = table.set_column(table.column_names.index(name), name, names)
    pq.write_table(table, folder / f"{split.dataset.split}.parquet")
