"""Inputs of any size, with short or long texts, cut from public data that nlplab's speed was not tuned on.

Each function returns rows in a fixed random order. docs/performance.md lists the files that `root` must hold.
"""

import csv
import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from nlplab.data.streams import read_lines

SENTENCES_IN_A_REVIEW, LONG_COMMENT, TUNED_COMMENTS = 4, 400, 2000  # the second in characters


def sentiments(root: Path, long: bool) -> pd.DataFrame:
    """SST-2's sentences, or several of one label joined."""
    rows = read_tsv(root / "classification/sst2/train.tsv")
    if long:
        numbers = rows.groupby("label").cumcount() // SENTENCES_IN_A_REVIEW
        rows = rows.groupby([rows.label, numbers]).text.agg(" ".join).reset_index("label")
    return _shuffled(rows)


def labelled_comments(root: Path, long: bool) -> pd.DataFrame:
    if long:
        rows = sentiments(root, long)
        return _with_ids(pd.DataFrame({"comment_text": rows.text, "target": (rows.label == "Negative") * 1.0}))
    cases = _shuffled(read_csv(root / "toxicity/hatecheck.csv"))
    return _with_ids(pd.DataFrame({"comment_text": cases.test_case, "target": (cases.label_gold == "hateful") * 1.0}))


def comments(root: Path, long: bool) -> pd.DataFrame:
    if not long:
        return labelled_comments(root, long)
    rows = read_csv(root / "toxicity/civil_comments_text.csv.gz")[TUNED_COMMENTS:]
    return _shuffled(rows[rows.comment_text.str.len() > LONG_COMMENT])


def scored_comments(root: Path, long: bool) -> pd.DataFrame:
    """HateXplain's labels and identities, drawn a million times."""
    rows = read_csv(root / "toxicity/hatexplain/train.csv").drop(columns="comment_text")
    return _with_ids(rows.sample(10**6, replace=True, random_state=0))


def pairs(root: Path, long: bool) -> pd.DataFrame:
    names = ["paws_wiki_dev"] if long else ["quora/dev", "quora/test"]
    rows = pd.concat(read_csv(root / f"pairs/{name}.csv.gz") for name in names)
    return _with_ids(_shuffled(rows)[["question1", "question2", "is_duplicate"]])


def translations(root: Path, long: bool) -> pd.DataFrame:
    names = ["pdc", "ntrex", "newstest2018"] if long else ["msctd", "msctd-train-lowercased"]
    rows = [pair for name in names for pair in read_parallel(root / "translation/mixed" / name)]
    return _shuffled(pd.DataFrame(rows, columns=["zh", "en"]).drop_duplicates("zh").drop_duplicates("en"))


def write_folder(folder: Path, rows: pd.DataFrame, sizes: dict[str, int]) -> None:
    """Splits of these sizes. Sentence pairs that run out are repeated, with a number before each."""
    folder.mkdir(parents=True)
    for (name, size), end in zip(sizes.items(), np.cumsum(list(sizes.values())), strict=True):
        if "zh" not in rows:
            rows[end - size : end].to_csv(folder / f"{name}.csv", index=False)
            continue
        numbered = itertools.islice(enumerate(itertools.cycle(zip(rows.zh, rows.en, strict=True))), end - size, end)
        marked = (
            (f"{n} {zh}", f"{n} {en}") if sum(sizes.values()) > len(rows) else (zh, en) for n, (zh, en) in numbered
        )
        write_parallel(folder / name, marked)


def read_csv(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, na_filter=False)


def read_tsv(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, sep="\t", names=["label", "text"], quoting=csv.QUOTE_NONE, na_filter=False, dtype=str)


def read_parallel(prefix: Path | str) -> list[tuple[str, str]]:
    files = (Path(f"{prefix}.{language}") for language in ("zh", "en"))
    zh, en = (read_lines(file if file.exists() else Path(f"{file}.gz")) for file in files)
    return list(zip(zh, en, strict=True))


def write_parallel(prefix: Path, rows: Iterable[tuple[str, str]]) -> Path:
    with open(f"{prefix}.zh", "w", encoding="utf-8") as zh, open(f"{prefix}.en", "w", encoding="utf-8") as en:
        for source, target in rows:
            zh.write(source + "\n")
            en.write(target + "\n")
    return prefix


def _shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(frac=1, random_state=0).reset_index(drop=True)


def _with_ids(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.reset_index(drop=True).assign(id=range(len(rows)))
