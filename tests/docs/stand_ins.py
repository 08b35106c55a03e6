"""Stand-ins for what a command in the docs takes for granted: the reader's files, the Hub's models and data sets.

A file is made from the task's sample, and what kind it is follows from its key and its ending, never from its name.
"""

import gzip
import shutil
import zipfile

import pandas as pd

from nlplab.config.settings import takes_path
from nlplab.job import Job
from tests.kit import ROOT, TOXICITY_SAMPLE, tiny_encoder
from tests.tasks.augmentation.generators import save_generators, save_wordnet
from tests.tasks.translation.human.simulated import rate
from tests.tasks.translation.test_pretrained import marian, nllb

ROWS = {"train": 120, "dev": 6, "test": 6}
# A Hub id stands for the first kind of tiny model that has a word of it, or else for an encoder.
KINDS = {"nllb": ["nllb"], "marian": ["opus-mt", "wmt19", "t5"], "bart": ["bart"], "gpt2": ["gpt", "instruct"]}


def save_tiny_models(root):
    texts = [text for file in ROOT.glob("tasks/*/sample/train.csv") for text in file.read_text("utf-8").splitlines()]
    tiny_encoder(root / "encoder", texts, num_hidden_layers=2, hidden_size=16)
    save_generators(root, texts)
    save_wordnet(root / "wordnet")
    for build in (marian, nllb):
        for part in build(root):
            part.save_pretrained(root / build.__name__)
    return root


def tiny_model(root, hub_id):
    return root / next((kind for kind, words in KINDS.items() if any(w in hub_id.lower() for w in words)), "encoder")


def is_run(key, value):
    return key.endswith(("run", "runs")) or (key.endswith("name") and takes_path(key) and value.isupper())


class StandIns:
    """The files of one command."""

    def __init__(self, config):
        self.config, self.task = config, Job(config).task
        self.languages = [config.task[side] for side in ("source", "target") if side in config.task]

    def make(self, key, path):
        split = "train" if key.endswith(("train", "pool", "files")) or "mono" in key else "test"
        if self.config.mode.kind == "assess" and key == "input":
            self._ratings(path)
        elif path.exists() or key.endswith("name"):
            return
        elif key.endswith("dir"):
            for split in ROWS:
                self._file(path / (split if self.languages else f"{split}.csv"), split)
        elif "vectors" in key:
            self._vectors(path)
        else:
            self._file(path, split)

    def hub_data_set(self, *_, **__):
        import datasets

        def table(split):
            if self.languages:
                return {"translation": self._rows(split).to_dict("records")}
            rows = self._rows(split)
            return {"text": rows[self._text_column(rows)].tolist(), **rows.to_dict("list")}

        return datasets.DatasetDict({split: datasets.Dataset.from_dict(table(split), split=split) for split in ROWS})

    def _rows(self, split):
        sample = self.task.sample or TOXICITY_SAMPLE
        if self.languages:
            sides = zip(self.languages, ("en", "zh") if self.languages[0] == "en" else ("zh", "en"), strict=True)
            files = {language: sample / f"{split}.{own}" for language, own in sides}
            rows = pd.DataFrame({language: file.read_text("utf-8").splitlines() for language, file in files.items()})
            named = {self.config.data.columns[side]: self.config.task[side] for side in ("source", "target")}
            return rows.assign(**{name: rows[language] for name, language in named.items() if name}).head(ROWS[split])
        rows = pd.read_csv(sample / f"{split}.csv", dtype=str, keep_default_na=False).head(ROWS[split])
        texts, labels = rows[self._text_column(rows)], rows.filter(regex="^(target|is_duplicate|label)$").iloc[:, 0]
        for column in (*self.task.columns(), *self.task.prediction_columns()):
            if column.required and not set(column.headers) & set(rows):
                if column.positive:
                    labels = labels.map(lambda label, own=column: own.positive[0] if float(label) >= 0.5 else "other")
                rows[column.headers[0]] = (
                    rows.index if column.role == "id" else texts if column.kind == "text" else labels
                )
        if self.config.data.split_by:
            rows[self.config.data.split_by] = rows.index // 3
        return rows.assign(text=texts) if self.config.mode.kind == "dedupe" else rows

    @staticmethod
    def _text_column(rows):
        return rows.filter(regex="text$|question1").columns[0]

    def _file(self, path, split):
        rows, encoding = self._rows(split), self.config.data.encoding
        kind = self.config.data.format or path.suffix[1:]
        path.parent.mkdir(parents=True, exist_ok=True)
        if self.languages and not kind:  # a parallel corpus's prefix
            for language in self.languages:
                self._lines(path.with_suffix(f".{language}"), rows[language])
        elif kind in (*self.languages, "txt"):
            self._lines(
                path,
                rows[kind] if kind in rows else rows.iloc[:, 0] if self.languages else rows[self._text_column(rows)],
            )
        elif kind == "xlsx":
            rows.to_excel(path, index=False)
        elif kind == "parquet":
            rows.to_parquet(path)
        elif kind == "jsonl":
            rows.to_json(path, orient="records", lines=True)
        else:
            rows.to_csv(path, sep="\t" if kind == "tsv" else ",", index=False, encoding=encoding)

    def _lines(self, path, texts):
        path.write_text("".join(f"{text}\n" for text in texts), encoding=self.config.data.encoding)

    @staticmethod
    def _vectors(path):
        text = b"the 1 2\nyou 3 4\n"
        if path.parent.suffix == ".zip":
            with zipfile.ZipFile(path.parent, "w") as archive:
                archive.writestr(path.name, text)
        else:
            path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)

    def _ratings(self, path):
        """A campaign's raters hand in their pages. A file holds scores as WMT published them."""
        if path.is_dir():
            rate(path)
        else:
            rows = [f"{name} {n} {50 + n} {n / 10} 2" for name in ("first", "second") for n in range(1, 20)]
            self._lines(path, ["SYS SID RAW.SCR Z.SCR N", *rows])


def remove(path):
    shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
