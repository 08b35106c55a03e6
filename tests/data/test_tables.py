import csv
import gzip
import io
import json
import lzma
import zipfile
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlplab import UserError
from nlplab.data import records
from nlplab.data.columns import Column
from nlplab.data.tables import TableReader
from nlplab.reports import terminal

COLUMNS = (
    Column("id", ("id",), role="id", required=False),
    Column("text", ("comment_text",)),
    Column("target", ("target",), "fraction", "label"),
)
HEADER = ["id", "comment_text", "target"]
ROWS = [["007", "NA", "0"], ["8", "null", "1"], ["9", "123", "0.5"], ["10", 'she said "hi",\nthen left; 再见', "1"]]
EXPECTED = [{"id": id_, "text": text, "target": float(target)} for id_, text, target in ROWS]


def read(name, content=None, columns=COLUMNS, **options):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return pa.concat_tables(TableReader(columns, **options).batches([Path(name)])).to_pylist()


def as_csv(rows=(HEADER, *ROWS), **options):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **options}).writerows(rows)
    return text.getvalue()


def test_parquet_excel_and_zip():
    table = pa.table({"target": [row["target"] for row in EXPECTED], "id": [row[0] for row in ROWS]})
    pq.write_table(table.append_column("comment_text", [[row[1] for row in ROWS]]), "a.parquet")
    book = openpyxl.Workbook()
    for row in (["A title"], HEADER, ROWS[0], [8, "null", 1], [9, 123, 0.5], ROWS[3]):
        book.active.append(row)
    book.save("a.xlsx")
    for name in ("a.parquet", "a.xlsx"):
        with zipfile.ZipFile(f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write(name)
            archive.writestr(f"__MACOSX/._{name}", "")
        assert read(name) == read(f"{name}.zip") == EXPECTED


def test_quotes_are_literal_in_plain_tsv():
    texts = ['"opens only', 'closes only"', '"whole"', 'a "word" inside']
    content = "comment_text\ttarget\n" + "".join(f"{text}\t1\n" for text in texts)
    assert [row["text"] for row in read("a.tsv", content)] == texts
    for name in ("one column.tsv", "one column.txt"):
        assert [
            row["text"] for row in read(name, content.replace("\ttarget", "").replace("\t1", ""), COLUMNS[:2])
        ] == texts


def test_only_lf_ends_a_line_and_blank_lines_are_rows():
    texts = ["one\u2028two\u2029three", "", "lone\rreturn", "a, b"]
    rows = read("a.txt", "\n".join(texts) + "\n", COLUMNS[:2])
    assert rows == [{"text": text, "id": str(index)} for index, text in enumerate(texts)]


def test_a_file_without_header():
    columns = (Column("label", ("label",), "category", "label"), Column("text", ("text",)))
    with terminal.fresh_notes(False):
        rows = read("a.tsv", "call\tWho, me?\t\ntext\tWhere?\n", columns, headerless=("label", "text"))
        assert terminal.notes() == ["a.tsv: found no header, so every line is read as label, text."]
    assert rows == [{"label": "call", "text": "Who, me?"}, {"label": "text", "text": "Where?"}]


def test_json_keeps_numbers_as_written_and_finds_inner_and_late_keys(monkeypatch):
    columns = (Column("id", ("id",)), Column("zh", ("translation.zh",)), Column("late", ("late",)))
    monkeypatch.setattr(records, "STDIN_KEY_LINES", 1)
    lines = ['{"id": 1.10, "translation": {"zh": "好"}}', '{"id": 7, "late": "x"}']
    expected = [{"id": "1.10", "zh": "好", "late": ""}, {"id": "7", "zh": "", "late": "x"}]
    assert read("a.json", "\n".join(lines), columns) == read("b.json", f"[{','.join(lines)}]", columns) == expected


def test_own_labels():
    columns = (Column("target", ("status",), "fraction", "label", positive=("removed", "2")),)
    assert [row["target"] for row in read("a.csv", "status\n Removed\nkept\n2.0\n", columns)] == [1, 0, 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "id,comment_text,target\n1,a,0\n2,b,\n", "line 3: target is empty"),
        ("a.csv", "id,comment_text,target\n1,a,spam\n", "line 2: target is 'spam'"),
        ("a.csv", "comment_text,target,Target\na,0,1\n", "two columns"),
        ("a.csv", "comment_text,target\na,0\n".encode("utf-16-le"), "line 1: this is not utf-8"),
        ("a.jsonl", '{"comment_text": "a", "target": 1}\n[1]\n', "line 2"),
        ("a.json", "[1]", "no list of objects"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.csv.bz2", b"BZh9 and then no bzip", "cut short or damaged"),
        ("a.csv.xz", lzma.compress(as_csv().encode())[:-20], "cut short or damaged"),
        ("a.tar.gz", gzip.compress(b"a.csv"), "Unpack it"),
        ("a.xls", b"\xd0\xcf", r"Save it as \.xlsx"),
    ],
    ids=range(11),
)
def test_bad_files_name_the_line_and_cause(name, content, message):
    with pytest.raises(UserError, match=message):
        read(name, content)


def packed(*parts):
    return gzip.compress("".join(parts).encode(), 1)


def huge_parquet():
    pq.write_table(pa.table({"comment_text": ["a", "x" * 16_000_001], "target": [0, 1]}), content := io.BytesIO())
    return content.getvalue()


def stray_cell():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CL1048576"] = "x"
    book.save(content := io.BytesIO())
    return content.getvalue()


PAST_A_LIMIT = {
    "line.csv.gz": (lambda: packed("comment_text,target\n", "x" * 16_000_001), "line 2: over 16,000,000"),
    "cells.csv.gz": (
        lambda: packed("comment_text,target\n", "\n" * 20, f'"{"x" * 10**6}\n",' * 17),
        "line 22.*over 16,000,000",
    ),
    "row.parquet": (huge_parquet, "row 2: over 16,000,000"),
    "wide.csv": (lambda: "comment_text,target" + ",x" * 20_000 + "\na,1\n", "over 20,000 columns"),
    "stray.xlsx": (stray_cell, "over 30,000,000 cells.*stray cell"),
}


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_a_file_past_a_limit_is_refused(name):
    write, message = PAST_A_LIMIT[name]
    with pytest.raises(UserError, match=message):
        read(name, write())


def test_files_that_are_read_whole_have_a_size_limit(monkeypatch):
    monkeypatch.setattr(records, "MAX_ARRAY_BYTES", 10_000)
    monkeypatch.setattr(records, "MAX_WORKBOOK_BYTES", 10_000)
    with pytest.raises(UserError, match="Save it as JSON Lines"):
        read("a.json", json.dumps([{"comment_text": "x" * 10_000, "target": 1}]))
    openpyxl.Workbook().save("a.xlsx")
    with pytest.raises(UserError, match="unpacks to over"):
        read("a.xlsx")


def test_batches_are_bounded_in_size_as_well_as_in_rows():
    Path("a.txt").write_text(("x" * 1_000_000 + "\n") * 20)
    assert [len(batch) for batch in TableReader(COLUMNS[:2]).batches([Path("a.txt")])] == [16, 4]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.text('ab ,;"\t\n\u2028=é', max_size=8), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
    st.permutations(range(3)),
)
def test_what_a_csv_writer_wrote_is_read_back(tmp_path_factory, texts, separator, ending, order):
    rows = [[row[place] for place in order] for row in (HEADER, *([n, text, 1] for n, text in enumerate(texts)))]
    content = as_csv(rows, delimiter=separator, lineterminator=ending)
    assert [row["text"] for row in read(tmp_path_factory.getbasetemp() / "a.csv", content)] == texts


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([b"comment_text", b"target", *(bytes([byte]) for byte in b'1a,;"\t\r\n\0\xff{}[]: ')])),
    st.sampled_from(["csv", "tsv", "txt", "json", "xlsx", "parquet", "csv.gz", "zip"]),
    st.sampled_from([b"", b"comment_text,target\n", b"comment_text\ttarget\n"]),
)
def test_any_bytes_give_rows_or_a_message(tmp_path_factory, pieces, suffix, header):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    try:
        assert all(0 <= row["target"] <= 1 for row in read(path, header + b"".join(pieces)))
    except UserError as error:
        assert str(path) in str(error)
