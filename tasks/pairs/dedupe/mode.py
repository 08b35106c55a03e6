"""The command: check it, read the texts, open the model, and write each row's group."""

from __future__ import annotations

import csv
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nlplab.cache import GB
from nlplab.config.settings import Settings
from nlplab.data.tables import BATCH_ROWS, TableReader
from nlplab.errors import UserError
from nlplab.files import inert
from nlplab.job import Job
from nlplab.keys import digest
from nlplab.modes.predict import check_output, open_output
from nlplab.pretrained import Pretrained
from nlplab.reports.terminal import counted, note, say
from nlplab.runs import Run

from ..task import EVEN_ODDS, Pairs
from ..texts import joined_text, text_columns
from .catalogue import Catalogue

if TYPE_CHECKING:
    from ..encodings import Encodings
    from ..matcher import BiMatcher

# For the memory estimate: the libraries, a base-size model and its batches; and a text's share of the index's graph
# and of the bookkeeping, a neighbour's share of the candidate pairs, and the copies of the texts themselves.
FIXED_BYTES, BYTES_PER_TEXT, BYTES_PER_NEIGHBOUR, TEXT_COPIES = 1.5 * GB, 500, 100, 4


def dedupe(job: Job) -> Run:
    config = job.config
    _check(job)
    reader = TableReader(text_columns(config.data.columns), config.data.encoding, config.data.format)
    files = reader.files(config.input)
    check_output(config.output, files, config.overwrite)
    rows = _read(reader, files, config)
    key = digest([_weights_key(job), config.model.max_length])
    catalogue = Catalogue.open(Path(config.index.dir), key) if config.index.dir else Catalogue(key)
    known_groups = catalogue.texts["group"].to_numpy().max(initial=-1) + 1

    from .search import add_texts, new_texts  # torch takes seconds to import, so mistakes are refused first

    encodings, head, threshold = _open_model(job, key)
    new, numbers = new_texts(catalogue, rows)
    size = len(catalogue.texts) + len(new)
    _check_memory(config, size, catalogue.texts.nbytes + rows.nbytes, encodings.tower.vector_width)
    if len(pc.unique(ids := pa.chunked_array([*catalogue.texts["id"].chunks, *new["id"].chunks]))) < len(ids):
        note("Different texts share an id, so a representative may be ambiguous; groups are not. Give each its own.")
    floor = head.saved.min_cosine if head and config.min_cosine is None else config.min_cosine
    add_texts(catalogue, new, encodings, head, config.only("neighbours").replace(threshold=threshold, min_cosine=floor))
    _write(config.output, rows, numbers, catalogue)
    groups, sizes = np.unique(catalogue.texts["group"].to_numpy()[numbers], return_counts=True)
    measure = "probability" if head else "cosine"
    say(
        f"{counted(len(rows), 'text')} in {counted(len(groups), 'group')}, at a {measure} of {threshold:.3g} or more. "
        f"{counted(int((sizes > 1).sum()), 'group')} of several; the largest has {sizes.max():,}."
    )
    if config.index.dir:
        say(f"{counted(int(sizes[groups < known_groups].sum()), 'text')} joined a group of the index.")
    if config.index.out:
        catalogue.save(Path(config.index.out))
        say(f"Saved the index. Query it with index.dir={config.index.out}")
    return Run(Path(config.output))


def _check(job: Job) -> None:
    config = job.config
    if not isinstance(job.task, Pairs) or config.model.kind not in ("bert", *["ulmfit"] * bool(config.run)):
        raise UserError(
            "mode=dedupe needs a model that encodes texts one by one: a run of task=pairs with model=bert or "
            "model=ulmfit, or model.name=ENCODER without a run."
        )
    if config.run and config.model.get("name") != Run(Path(config.run)).config.model.get("name"):
        raise UserError("run= and model.name= each name a model. Leave out one of them.")
    if config.out:
        raise UserError("mode=dedupe has no out=. Name the groups with output=FILE and an index with index.out=FOLDER.")
    config.check_range("neighbours", 1, 1000, whole=True)
    config.check_range("threshold", 1e-6, 1, optional=True)
    config.check_range("cosine_threshold", 1e-6, 1)
    config.check_range("min_cosine", -1, 1, optional=True)
    config.check_range("memory_gb", FIXED_BYTES / GB)
    config.check_range("model.max_length", 5, whole=True)
    if config.index.out and ((out := Path(config.index.out)).is_file() or any(out.glob("*"))):
        raise UserError(f"{out} is not empty. Choose a new folder for index.out=.")
    if config.index.out and Path(config.output).resolve().is_relative_to(Path(config.index.out).resolve()):
        raise UserError("output= lies in index.out=, which must hold the index alone. Choose another place for it.")


def _read(reader: TableReader, files: list[Path], config: Settings) -> pa.Table:
    parts, count, size = [], 0, 0
    for batch in reader.batches(files):
        columns = {"id": batch["id"], "text": joined_text(batch)}
        parts.append(pa.table({name: column.cast(pa.large_string()) for name, column in columns.items()}))
        count, size = count + len(batch), size + parts[-1].nbytes
        _check_memory(config, count, size, width=0)
    rows = pa.concat_tables(parts)
    if not config.index.out or pc.any(pc.not_equal(rows["text"], "")).as_py():
        return rows
    raise UserError(f"Every text in {files[0]} is empty, so there is nothing to index. Check data.columns.text.")


def _check_memory(config: Settings, texts: int, text_bytes: int, width: int) -> None:
    vectors = 2 * width * (3 if config.index.out or config.index.dir else 1)  # saving and loading copy the index
    each = BYTES_PER_TEXT + vectors + BYTES_PER_NEIGHBOUR * config.neighbours
    if (needed := (FIXED_BYTES + texts * each + TEXT_COPIES * text_bytes) / GB) > config.memory_gb:
        raise UserError(
            f"{counted(texts, 'text')} would take about {needed:.2f} GB of memory, over memory_gb={config.memory_gb}. "
            "Raise that, or lower neighbours."
        )


def _weights_key(job: Job) -> object:
    config = job.config
    if config.run:
        return Run(Path(config.run)).info["id"]
    return [Pretrained.find(config.model.name), config.model.pooling]


def _open_model(job: Job, key: str) -> tuple[Encodings, BiMatcher | None, float]:
    import torch

    from nlplab.data.tokenizer import Tokenizer
    from nlplab.nn.state_cache import StateCache

    from ..bert_tower import POOLINGS, BertTower
    from ..encodings import Encodings
    from ..matcher import BiMatcher

    config, context = job.config, job.context
    threshold = config.threshold or config.task.threshold
    if not config.run:
        config.check_choice("model.pooling", POOLINGS)
        pretrained = Pretrained.find(config.model.name)
        tokenizer = Tokenizer.from_pretrained(context, pretrained, min(config.model.max_length, pretrained.max_length))
        tower = BertTower.open(pretrained, config.model.pooling).settled(context)
        return Encodings(tower, tokenizer, context.hardware, memory_mb=0), None, threshold or config.cosine_threshold
    head = job.load_predictor()
    assert isinstance(head, BiMatcher) and isinstance(job.task, Pairs)
    # The head reads token states, which are too large for memory. The cache keeps them, up to its cap.
    states_key = digest([key, context.hardware.precision, context.hardware.int8, type(head)])
    head.encodings.store = StateCache(context.cache, states_key, torch.float16, head.network.tower.state_width)
    # The threshold with the best F1 is often below a half, and most neighbours are not duplicates.
    return head.encodings, head, threshold or max(job.task.threshold, EVEN_ODDS)


def _write(output: str, rows: pa.Table, numbers: np.ndarray, catalogue: Catalogue) -> None:
    ids = catalogue.texts["id"].combine_chunks()
    groups, leaders, scores = (catalogue.texts[name].to_numpy() for name in ("group", "representative", "score"))
    with open_output(output) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "group", "representative", "score"])
        for start in range(0, len(rows), BATCH_ROWS):
            part = numbers[start : start + BATCH_ROWS]
            own, leading = rows["id"].slice(start, BATCH_ROWS).to_pylist(), ids.take(leaders[part]).to_pylist()
            columns = map(inert, own), groups[part].tolist(), map(inert, leading), scores[part].round(4).tolist()
            writer.writerows(zip(*columns, strict=True))
