import gzip
from pathlib import Path

import pyarrow as pa
import pytest

import nlplab
from nlplab import UserError
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.job import Job
from tests.tasks.translation.parts import sample, write, write_pairs

PAIRS = [("你好，世界。", "Hello, you, there."), ("他说“好”。", '"Good", he said.'), ("空", "null")]


def job(*overrides):
    return Job(compose(Command.parse(["task=translation", *overrides])))


def read(source, *overrides, labelled=True):
    reader = job(*overrides).task.reader(labelled)
    return [tuple(row.values()) for row in pa.concat_tables(reader.batches(reader.files(str(source)))).to_pylist()]


def splits(*overrides):
    one = job(*overrides)
    return one.task.splits(one.context)


def test_a_prefix_or_either_file_names_the_pair(tmp_path):
    prefix = write_pairs(tmp_path / "news.v1", PAIRS)
    assert read(prefix) == read(f"{prefix}.zh") == read(f"{prefix}.en") == PAIRS
    assert read(prefix, "task.source=en", "task.target=zh") == [pair[::-1] for pair in PAIRS]
    assert read(prefix, labelled=False) == [pair[:1] for pair in PAIRS]
    for language in ("zh", "en"):
        Path(f"packed.{language}.gz").write_bytes(gzip.compress(Path(f"{prefix}.{language}").read_bytes()))
    assert read("packed") == PAIRS


def test_only_lf_ends_a_line():
    odd = [("一\u2028二\u2029三", "a\rb\x0cc\x85d"), ("", ""), ("四", "e\tf")]
    write(Path("a.zh"), ["\ufeff" + odd[0][0], "", odd[2][0]], "\r\n")
    write(Path("a.en"), [pair[1] for pair in odd])
    assert read("a") == odd


@pytest.mark.parametrize("counts", [(3, 2), (2, 3), (8192, 8193), (9000, 20)])
def test_unequal_sides_are_refused_with_both_counts(counts):
    write(Path("a.zh"), ["好"] * counts[0])
    write(Path("a.en"), ["good"] * counts[1])
    with pytest.raises(UserError, match=f"a.zh has {counts[0]:,} lines but a.en has {counts[1]:,}"):
        read("a")


def test_blank_lines_after_one_side_are_counted_and_misalign_nothing(tmp_path, capsys):
    prefix = write_pairs(tmp_path / "a", PAIRS)
    write(Path("a.en"), [*(pair[1] for pair in PAIRS), "", " "])
    assert read(prefix) == PAIRS
    assert "a.en: skipped 2 blank lines at the end" in capsys.readouterr().err
    write(Path("out.txt"), ["x", "", "z", ""])
    found = job().task.read_predictions(Path("out.txt"), pa.table({"target": ["a", "b", "c"]}))
    assert found["translation"].to_pylist() == ["x", "", "z"]


def test_one_side_in_the_other_language_gets_a_note(capsys):
    read(write(Path("in.txt"), ["good morning"]), labelled=False)
    assert "in.txt should be in zh, but looks like en" in capsys.readouterr().err
    job().task.read_predictions(write(Path("out.txt"), ["早上好"]), pa.table({"target": ["good morning"]}))
    assert "out.txt should be in en, but looks like zh" in capsys.readouterr().err


def test_tables():
    body = ["\t".join(pair) for pair in PAIRS]
    assert read(write(Path("bare.tsv"), body)) == read(write(Path("bare.txt"), body)) == PAIRS
    assert read(write(Path("named.tsv"), ["EN\tzh", *(f"{en}\t{zh}" for zh, en in PAIRS)])) == PAIRS
    own = write(Path("own.csv"), ["id,原文,译文", "1,好,good"])
    assert read(own, "data.columns.source=原文", "data.columns.target=译文") == [("好", "good")]
    assert read("bare.tsv", labelled=False) == [pair[:1] for pair in PAIRS]


def test_a_first_line_of_input_is_never_a_header():
    assert read(write(Path("in.txt"), ["source", "a\tb", ""]), labelled=False) == [("source",), ("a\tb",), ("",)]


def test_sgml():
    for name, texts in (("src.zh", ["甲 & 乙", "丙"]), ("ref.en", ["A &amp; B", "1 < 2 &copy"])):
        segments = [f'<seg id="{number}">{text}</seg>' for number, text in enumerate(texts)]
        write(Path(f"test-zhen-{name}.sgm"), ['<doc docid="x">', "<p>", *segments, "</p>", "</doc>"])
    assert read("test-zhen") == read("test-zhen-ref.en.sgm") == [("甲 & 乙", "A & B"), ("丙", "1 < 2 &copy")]
    with pytest.raises(UserError, match="line 1: a <seg> is not closed"):
        read(write(Path("open.sgm"), ["<seg>甲", "乙</seg>"]), labelled=False)


def test_mistakes_are_named(tmp_path):
    with pytest.raises(UserError, match="look swapped"):
        read(write_pairs(tmp_path / "swapped", PAIRS, ("en", "zh")))
    with pytest.raises(UserError, match=r"swapped\.tsv look swapped"):
        read(write(Path("swapped.tsv"), ["zh\ten", *(f"{en}\t{zh}" for zh, en in PAIRS)]))
    write(Path("half.zh"), ["好"])
    with pytest.raises(UserError, match=r"neither half nor half\.en"):
        read("half")
    with pytest.raises(UserError, match="one language only"):
        read("half.zh")
    with pytest.raises(UserError, match="is empty"):
        read(write(Path("empty.txt"), []), labelled=False)


def test_several_corpora_are_joined_and_overlap_is_removed(tmp_path, capsys):
    write_pairs(tmp_path / "a", [("一", "one"), ("二", "two"), ("五", "")])
    write(Path("b.tsv"), ["三\tthree", "四\tFOUR", "六\tsix"])
    write_pairs(tmp_path / "dev", [("二", "2")])
    write_pairs(tmp_path / "test", [("肆", "four")])
    files = ["data.train=[a,b.tsv]", "data.dev=dev", "data.test=test"]
    assert splits(*files).train.table["target"].to_pylist() == ["one", "three", "six"]
    said = capsys.readouterr().err
    assert "Removed 3 of 6 training pairs: 1 empty, 2 overlap" in said
    assert "flatters" not in said
    assert len(splits(*files, "task.remove_overlap=false").train) == 5
    with pytest.raises(UserError, match="No training pair is left"):
        splits("data.train=dev", "data.dev=dev", "data.test=test")


def test_held_out_rows_of_a_large_corpus_are_capped(tmp_path):
    write_pairs(tmp_path / "a", [(f"第{n}句", f"sentence {n}") for n in range(30_000)])
    assert [len(rows) for rows in splits("data.train=a").named().values()] == [26_000, 2000, 2000]


def test_wmt17_is_read_in_the_hubs_layout(tmp_path):
    import pyarrow.parquet as pq

    (folder := tmp_path / "wmt17").mkdir()
    for split, own in (("train", "train"), ("validation", "dev"), ("test", "test")):
        pairs = [{"en": en, "zh": zh} for zh, en in zip(sample(f"{own}.zh"), sample(f"{own}.en"), strict=True)]
        pq.write_table(pa.table({"translation": pairs[:20]}), folder / f"{split}.parquet")
    found = splits("data=wmt17", f"data.name={folder}", "data.subset=null")
    assert found.dev.table.to_pydict() == {"source": sample("dev.zh")[:20], "target": sample("dev.en")[:20]}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.source=en", "both en"),
        ("task.source=../zh", "language code"),
        ("decode.beam=0", "decode.beam=0"),
        ("decode.n_best=9", "at least as large"),
        ("decode.n_best=2", "for mode=predict"),
        ("model.heads=3", "multiple of model.heads"),
        ("optim.noam_factor=3", "count of steps"),
        ("model.bpe.source_size=300", "cannot hold"),
        ("filter.selection.method=more_lewis", "moore_lewis"),
    ],
)
def test_bad_settings_are_refused(override, message):
    with pytest.raises(UserError, match=message):
        nlplab.run("task=translation", override)
