import itertools
from pathlib import Path

import numpy as np
import pytest

import nlplab
from nlplab import UserError
from nlplab.tasks.pairs.bert_tower import BertTower
from nlplab.tasks.pairs.dedupe.grouping import Grouping
from tests.kit import read_csv, write_csv


def group(table, size, known=(), neighbours=None):
    """Group by a table of scores; all other pairs score 0."""

    def score(pairs):
        return np.array([table.get((min(pair), max(pair)), 0.0) for pair in pairs.tolist()])

    grouping = Grouping(np.array(known, int), size, score, 0.5)
    pairs = grouping.candidates(np.array(neighbours or list(table)))
    grouping.place(pairs, score(pairs))
    return grouping.representatives.tolist()


def test_one_bad_link_chains_nothing():
    cliques = {pair: 0.9 for members in (range(4), range(4, 8)) for pair in itertools.combinations(members, 2)}
    leaders = group(cliques | {(3, 4): 0.7}, 8)
    assert len(set(leaders[:4])) == len(set(leaders[4:])) == 1
    assert leaders[0] != leaders[4]
    leaders = group({(n, n + 1): 0.9 for n in range(29)}, 30)
    assert all(abs(text - leader) <= 1 for text, leader in enumerate(leaders))


def test_a_group_of_5000_outgrows_the_neighbour_lists_at_linear_cost():
    scored = []
    grouping = Grouping(np.empty(0, int), 5000, lambda pairs: scored.append(len(pairs)) or np.ones(len(pairs)), 0.5)
    texts = np.repeat(np.arange(5000), 5)
    pairs = grouping.candidates(np.stack([texts, (texts + np.tile([1, 2, 3, 50, 700], 5000)) % 5000], 1))
    grouping.place(pairs, np.ones(len(pairs)))
    assert len(set(grouping.representatives)) == 1
    assert sum(scored) < 5000


def test_new_texts_must_match_a_known_group_s_representative():
    table = {(0, 2): 0.8, (1, 2): 0.9, (1, 3): 0.9, (3, 4): 0.9}
    assert group(table, 5, known=[0, 0], neighbours=[(2, 1), (3, 1), (4, 3)]) == [0, 0, 0, 3, 3]


def dedupe(*overrides):
    return read_csv(nlplab.run("mode=dedupe", "output=groups.csv", "overwrite=true", *overrides).path)


def test_a_run_confirms_each_member_and_encodes_each_text_once(bert_run, questions, monkeypatch):
    encoded, states = [], BertTower.states
    monkeypatch.setattr(BertTower, "states", lambda self, tokens: encoded.append(len(tokens)) or states(self, tokens))
    texts = [*questions, "", "", *[questions[0].upper()] * 5000]
    Path("texts.txt").write_text("\n".join(texts) + "\n")
    rows = dedupe(f"run={bert_run.path}", "input=texts.txt", "trainer.precision=32")
    assert sum(encoded) == len(questions)
    assert list(rows[0]) == ["id", "group", "representative", "score"]
    assert [row["id"] for row in rows] == list(map(str, range(len(texts))))
    assert {row["group"] for row in rows[-5000:]} == {"0"}
    assert all(row["representative"] == row["id"] for row in rows[len(questions) : len(questions) + 2])
    members = [row for row in rows[: len(questions)] if row["id"] != row["representative"]]
    pairs = [(texts[int(row["id"])], texts[int(row["representative"])]) for row in members]
    expected = nlplab.load(bert_run.path, "trainer.precision=32").predict(pairs)
    assert len(members) > 20
    assert min(expected) > 0.495
    assert [float(row["score"]) for row in members] == pytest.approx(expected, abs=5e-3)
    assert all(row["group"] == rows[int(row["representative"])]["group"] for row in rows)

    strict = dedupe(f"run={bert_run.path}", "input=texts.txt", "trainer.precision=32", "min_cosine=1")
    assert len({row["group"] for row in strict}) == len(questions) + 2

    capped = dedupe(
        f"run={bert_run.path}", "input=texts.txt", "trainer.precision=32", "cache.dir=tiny", "cache.max_gb=0"
    )
    assert [row["group"] for row in capped] == [row["group"] for row in rows]


def test_a_run_groups_texts_under_bf16(bert_run, questions):
    Path("texts.txt").write_text("\n".join([*questions[:20], questions[0].upper()]) + "\n")
    rows = dedupe(f"run={bert_run.path}", "input=texts.txt", "trainer.precision=bf16")
    assert rows[0]["group"] == rows[-1]["group"]
    assert len({row["group"] for row in rows}) > 1


def test_an_encoder_alone_builds_an_index_that_new_texts_query(pair_encoder):
    def tickets(name, *rows):
        write_csv(name, [dict(zip(("Ticket ID", "Subject", "Body"), row, strict=True)) for row in rows])
        return f"input={name}", f"model.name={pair_encoder}", "threshold=0.999"

    # The tokenizer cuts punctuation off anyway, so these differ as texts but not as vectors.
    old = [("007", "printer", "jams, why?"), ("=8", "printer", "no colour"), ("9", "printer", "jams , why ?")]
    rows = dedupe(*tickets("old.csv", *old), "index.out=index")
    assert [tuple(row.values())[:3] for row in rows] == [("007", "0", "007"), ("'=8", "1", "'=8"), ("9", "0", "007")]
    new = [
        ("a", "wifi", "slow?"),
        ("b", "printer", "jams ,why?"),
        ("c", "wifi", "slow ?"),
        ("d", "Printer", "no colour"),
    ]
    rows = dedupe(*tickets("new.csv", *new), "index.dir=index", "index.out=larger")
    assert [(row["group"], row["representative"]) for row in rows] == [
        ("2", "a"),
        ("0", "007"),
        ("2", "a"),
        ("1", "'=8"),
    ]
    assert dedupe(*tickets("one.csv", ("e", "wifi", "slow\t?")), "index.dir=larger")[0]["group"] == "2"
    assert dedupe(*tickets("one.csv", ("f", "moon", "far")))[0]["representative"] == "f"

    typed = tickets("one.csv", ("e", "wifi", "slow"))
    for mistake, message in (
        ("index.dir=index model.pooling=cls", "another model"),
        ("index.out=index", "not empty"),
        ("index.dir=absent", "not a whole index"),
        ("memory_gb=1.5", "over memory_gb"),
        ("overwrite=false", "exists"),
        ("data.columns.text=[subject,details]", "no column 'details'"),
    ):
        with pytest.raises(UserError, match=message):
            dedupe(*typed, *mistake.split())
    Path("index/vectors.usearch").write_bytes(Path("index/vectors.usearch").read_bytes()[:-40])
    with pytest.raises(UserError, match="not a whole index"):
        dedupe(*typed, "index.dir=index")
