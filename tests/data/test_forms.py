"""Every form that people save a table in, and every usual mistake, for each reader of each task."""

import contextlib
import csv
import functools
import gzip
import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nlplab
from nlplab import UserError
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.data.tables import TableReader
from nlplab.job import Job
from nlplab.reports import terminal
from nlplab.tasks.pairs.texts import text_columns
from nlplab.tasks.toxicity.audit import hatecheck
from nlplab.tasks.translation.human.documents import read_origins
from nlplab.tasks.translation.human.ratings import read_ratings

IDS = ["007", "8", "9", "10", "11"]
TEXTS = ["NA", "null", "123", 'she said "café",\nthen left; twice', "${oc.env:HOME} <script>"]
OTHERS = ["one", "two", "three", "four", "five"]
BINARY, FRACTIONS, CLASSES = [0, 1, 0, 1, 1], [0.5, 0.25, 1.0, 0.0, 0.125], ["a", "b", "NA", "b", "007"]


@pytest.fixture(autouse=True, scope="module")
def in_empty_folder(tmp_path_factory):
    """One for all: making a folder for each of these tests would take longer than the tests."""
    with contextlib.chdir(tmp_path_factory.mktemp("forms")):
        yield


@functools.cache
def task(name, encoding="utf-8", *overrides):
    return Job(compose(Command.parse([f"task={name}", f"data.encoding={encoding}", *overrides]))).task


def through(reader, path):
    return pa.concat_tables(reader.batches(reader.files(str(path)))).to_pydict()


def rows_of(name, *overrides, labelled=True):
    return lambda path, encoding: through(task(name, encoding, *overrides).reader(labelled), path)


def predictions_of(name, **rows):
    return lambda path, encoding: task(name).read_predictions(path, pa.table(rows)).to_pydict()


def dedupe(path, encoding):
    return through(TableReader(text_columns(task("pairs").config.data.columns), encoding), path)


def origins(path, encoding):
    found = read_origins(path, encoding)
    return {"document": [one.document for one in found], "language": [one.language for one in found]}


@dataclass
class Case:
    read: Callable
    file: dict  # each header with its cells; the last is needed
    expected: dict
    any_encoding: bool = True

    @property
    def rows(self):
        return [list(self.file), *map(list, zip(*self.file.values(), strict=True))]

    def check(self, path, encoding="utf-8"):
        found = self.read(Path(path), encoding)
        assert {name: found[name] for name in self.expected} == self.expected


PAIRS = {"id": IDS, "question1": TEXTS, "question2": OTHERS}
GOLD = ["hateful", "non-hateful"] * 2 + ["hateful"]
# A task's labelled reader serves train, evaluate, score, augment, filter and audit.
CASES = {
    "toxicity": Case(
        rows_of("toxicity"),
        {"id": IDS, "male": FRACTIONS, "target": BINARY, "comment_text": TEXTS},
        {"id": IDS, "text": TEXTS, "target": BINARY, "identity:male": FRACTIONS},
    ),
    "toxicity predict": Case(
        rows_of("toxicity", labelled=False), {"id": IDS, "comment_text": TEXTS}, {"id": IDS, "text": TEXTS}
    ),
    "toxicity predictions": Case(
        predictions_of("toxicity", id=IDS[::-1]),
        {"id": IDS, "prediction": FRACTIONS},
        {"prediction": FRACTIONS[::-1]},
        any_encoding=False,
    ),
    "hatecheck": Case(
        lambda path, encoding: through(hatecheck.READER, path),
        {"functionality": CLASSES, "label_gold": GOLD, "test_case": TEXTS},
        {"text": TEXTS, "label": GOLD},
        any_encoding=False,
    ),
    "pairs": Case(rows_of("pairs"), {"is_duplicate": BINARY, **PAIRS}, {**PAIRS, "is_duplicate": BINARY}),
    "pairs predict": Case(rows_of("pairs", labelled=False), PAIRS, PAIRS),
    "pairs predictions": Case(
        predictions_of("pairs", id=IDS),
        {"test_id": IDS, "is_duplicate": FRACTIONS},
        {"is_duplicate": FRACTIONS},
        any_encoding=False,
    ),
    "tickets": Case(
        rows_of("pairs"),
        {"id": IDS, "duplicate_of": ["", "007", "", "9", ""], "text": TEXTS},
        {"id": IDS, "question1": TEXTS, "original": ["007", "007", "9", "9", "11"]},
    ),
    "dedupe": Case(dedupe, {"id": IDS, "text": TEXTS}, {"id": IDS, "text1": TEXTS}),
    "augmentation": Case(rows_of("augmentation"), {"label": CLASSES, "text": TEXTS}, {"label": CLASSES, "text": TEXTS}),
    "augmentation predict": Case(rows_of("augmentation", labelled=False), {"id": IDS, "text": TEXTS}, {"text": TEXTS}),
    "augmentation predictions": Case(
        predictions_of("augmentation", text=TEXTS, label=CLASSES),
        {"text": TEXTS, "confidence": FRACTIONS, "label": CLASSES},
        {"label": CLASSES, "confidence": FRACTIONS},
        any_encoding=False,
    ),
    "translation": Case(
        rows_of("translation", "task.source=de"), {"en": OTHERS, "de": TEXTS}, {"source": TEXTS, "target": OTHERS}
    ),
    "translation predict": Case(
        rows_of("translation", "task.source=de", labelled=False), {"id": IDS, "de": TEXTS}, {"source": TEXTS}
    ),
    "ratings": Case(
        lambda path, encoding: read_ratings([path], [], encoding).table.to_dict("list"),
        {"UserID": CLASSES, "SystemID": TEXTS, "SegmentID": IDS, "Type": ["TGT"] * 5, "Score": FRACTIONS},
        {"rater": CLASSES, "system": TEXTS, "segment": IDS, "score": FRACTIONS},
    ),
    "documents": Case(origins, {"origlang": OTHERS, "document": TEXTS}, {"document": TEXTS, "language": OTHERS}),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


def text(rows, **options):
    content = io.StringIO()
    csv.writer(content, **{"lineterminator": "\n", **options}).writerows(rows)
    return content.getvalue()


def save(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def recast(rows, kind, write):
    return [[write(cell) if type(cell) is kind else cell for cell in row] for row in rows]


def objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def workbook(rows, top=0, left=0):
    book = openpyxl.Workbook()
    for y, row in enumerate(rows, top + 1):
        for x, cell in enumerate(row, left + 1):
            book.active.cell(y, x, int(cell) if cell in ("123", "8", "9") else cell)
    book.save(content := io.BytesIO())
    return content.getvalue()


def parquet(rows):
    pq.write_table(pa.Table.from_pylist(objects(rows)), content := io.BytesIO())
    return content.getvalue()


def zipped(rows):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", text(rows))
    return content.getvalue()


FORMS = {
    "clean.csv": text,
    "bom.csv": lambda rows: "\ufeff" + text(rows),
    "crlf.csv": lambda rows: text(rows).replace("\n", "\r\n"),
    "cr.csv": lambda rows: text(rows).replace("\n", "\r"),
    "cr.tsv": lambda rows: text(rows, delimiter="\t").replace("\n", "\r"),
    "semicolons.csv": lambda rows: text(recast(rows, float, lambda x: str(x).replace(".", ",")), delimiter=";"),
    "tabs.tsv": lambda rows: text(rows, delimiter="\t"),
    "tabs.csv": lambda rows: text(rows, delimiter="\t"),
    "all quoted.tsv": lambda rows: text(rows, delimiter="\t", quoting=csv.QUOTE_ALL),
    "spaces.csv": lambda rows: "".join(", ".join(text([[c, ""]])[:-2] for c in row) + "\n" for row in rows),
    "header.csv": lambda rows: text([[f" {name.upper().replace('_', ' ')} " for name in rows[0]], *rows[1:]]),
    "reordered.csv": lambda rows: text([["extra", *row[::-1], ""] for row in rows]),
    "empty rows.csv": lambda rows: text([[], rows[0], [], rows[1], [""] * len(rows[0]), *rows[2:], []]),
    "joined.csv": lambda rows: text([*rows[:3], rows[0], *rows[3:]]),
    "title.csv": lambda rows: "Export, May\n\n" + text(rows),
    "true and false.csv": lambda rows: text(recast(rows, int, bool)),
    "yes and no.csv": lambda rows: text(recast(rows, int, ["no", "Yes"].__getitem__)),
    "我的 文件 (1)/数据.CSV": text,
    "plain.xlsx": lambda rows: workbook(recast(rows, int, bool)),
    "title.xlsx": lambda rows: workbook([["Export"], [], *rows[:2], [], *rows[2:]], top=2, left=1),
    "lines.jsonl": lambda rows: "".join(json.dumps(one) + "\n" for one in objects(rows)),
    "array.json": lambda rows: "\ufeff" + json.dumps(objects(rows), indent=1),
    "a.parquet": parquet,
    "a.csv.gz": lambda rows: gzip.compress(text(rows).encode()),
    "a.zip": zipped,
}


@each_case
@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(case, form):
    case.check(save(form, FORMS[form](case.rows)))


@each_case
@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "latin-1"])
def test_another_encoding_is_refused_until_it_is_named(case, encoding):
    path = save("a.csv", text([[*row, "é" * (n == 2)] for n, row in enumerate(case.rows)]).encode(encoding))
    remedy = "data.encoding=" if case.any_encoding else "as UTF-8"
    with pytest.raises(UserError, match=rf"a\.csv, line {1 if encoding == 'utf-16' else 3}: .*{remedy}"):
        case.check(path)
    if case.any_encoding:
        case.check(path, encoding)


@each_case
@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_every_skipped_row_is_counted(case, name):
    header, first, *rest = case.rows
    rows = [["Export"], header, first, [], header, [""] * len(header), *rest]
    with terminal.fresh_notes(False):
        case.check(save(name, text(rows) if name == "a.csv" else workbook(rows)))
        skipped = ["1 line above the header", "2 empty rows", "1 repeated header"]
        assert terminal.notes() == [f"{name}: skipped {what}." for what in skipped]


MISTAKES = {
    "quote.csv": (lambda rows: text(rows[:2]) + '"open,' + text(rows[2:]), "line 3: a quote .* doubled"),
    "ragged.csv": (lambda rows: text([*rows[:2], [*rows[2], "more"]]), r"line 3: \d cells, but the header has"),
    "empty.csv": (lambda rows: "", "is empty. Check"),
    "blank.xlsx": (lambda rows: workbook([]), "is empty. Check"),
    "empty.json": (lambda rows: "[]", "is empty. Check"),
    "header.csv": (lambda rows: text(rows[:1]), "no rows. Check"),
    "cut.csv.gz": (lambda rows: gzip.compress(text(rows).encode())[:-12], "cut short.* again"),
    "cut.zip": (lambda rows: zipped(rows)[:-30], "cut short.* again"),
    "cut.xlsx": (lambda rows: workbook(rows)[:-30], "cut short.* again"),
    "cut.parquet": (lambda rows: parquet(rows)[:-30], "cut short.* again"),
    "cut.json": (lambda rows: json.dumps(objects(rows), indent=1)[:-3], r"line \d\d: this is not valid JSON"),
}


@each_case
@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_names_the_file_the_line_and_the_remedy(case, name):
    write, message = MISTAKES[name]
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        case.check(save(name, write(case.rows)))


@pytest.mark.parametrize("name", [name for name in CASES if name != "documents"])  # whose columns are all optional
@pytest.mark.parametrize("form", ["clean.csv", "plain.xlsx", "lines.jsonl", "a.parquet"])
def test_a_missing_column_lists_those_found(name, form):
    header, *rows = CASES[name].rows
    with pytest.raises(UserError, match=f"{form} has no column .* are: {', '.join(header[:-1])}, mine. "):
        CASES[name].check(save(form, FORMS[form]([[*header[:-1], "mine"], *rows])))


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("toxicity", "target"),
        ("toxicity", "male"),
        ("pairs", "is_duplicate"),
        ("pairs predictions", "is_duplicate"),
        ("ratings", "Score"),
        ("hatecheck", "label_gold"),
    ],
)
@pytest.mark.parametrize(("form", "place"), [("clean.csv", "line 7"), ("title.xlsx", "row 11")])
def test_a_label_out_of_range_is_named(name, column, form, place):
    rows = CASES[name].rows
    rows[5][rows[0].index(column)] = 101.0
    place = "line 6" if name == "pairs predictions" and form == "clean.csv" else place  # it holds no line break
    with pytest.raises(UserError, match=rf"{form}, {place}: {column} is '101.*, which is not .*Correct it"):
        CASES[name].check(save(form, FORMS[form](rows)))


LINES = {
    "clean": lambda content: content.encode(),
    "bom": lambda content: content.encode("utf-8-sig"),
    "crlf": lambda content: content.replace("\n", "\r\n").encode(),
    "cr": lambda content: content.replace("\n", "\r").encode(),
    "unended": lambda content: content[:-1].encode(),
}


@pytest.mark.parametrize("form", LINES)
def test_files_of_lines_read_alike(form):
    lines = ["NA", '"null', "", "123", 'a, b;\t"c"', "好 ${x}"]
    content = LINES[form]("".join(line + "\n" for line in lines))
    for name in ("a.txt", "a.de", "a.en"):
        save(name, content)
    for name in ("toxicity predict", "augmentation predict", "translation predict", "dedupe"):
        assert lines in CASES[name].read("a.txt", "utf-8").values()
    assert CASES["translation"].read("a", "utf-8") == {"source": lines, "target": lines}
    assert predictions_of("translation", target=lines)(Path("a.en"), None) == {"translation": lines}


@pytest.mark.parametrize("encoding", ["gb18030", "utf-16", "latin-1"])
def test_aligned_files_and_trec_labels_take_an_encoding(encoding):
    for name in ("a.de", "a.en", "a.label"):
        save(name, "HUM:ind Who ?\nLOC:city Which café ?\n".encode(encoding))
    for case, path in (("translation", "a"), ("augmentation", "a.label")):
        with pytest.raises(UserError, match=r"a\.\w+, line [12]: .*data\.encoding="):
            CASES[case].read(path, "utf-8")
    assert CASES["translation"].read("a", encoding)["source"][1] == "LOC:city Which café ?"
    expected = {"text": ["Who ?", "Which café ?"], "label": ["Human", "Location"]}
    assert CASES["augmentation"].read("a.label", encoding) == expected


def test_labels_alone_are_enough_to_score_pairs_in_any_form():
    save("p.csv", text([["id", "is_duplicate"], ["007", 0.25], ["8", 0.75]]))
    for form in ("title.csv", "a.parquet", "array.json"):
        test = save(form, FORMS[form]([["id", "is_duplicate"], ["007", 0], ["8", 1]]))
        run = nlplab.run("mode=score", "task=pairs", f"data.test={test}", "predictions=p.csv", "report.resamples=20")
        assert run.metrics["test/accuracy"]["value"] == 1
