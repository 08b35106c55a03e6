import gzip
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn.utils.rnn import pack_sequence, unpack_sequence

import nlplab
from nlplab import UserError
from nlplab.data.tokens import Tokens
from nlplab.files import read_json
from nlplab.tasks.toxicity.bilstm import UNKNOWN, BiLstm
from nlplab.tasks.toxicity.preprocess import Preprocess, read_slang
from nlplab.tasks.toxicity.vectors import VectorFile, read_vectors
from tests.kit import check_model, read_csv

TEXTS = ["You are an idiot.", "", "NA", "https://only.example", "A lovely day at the harbour.", "word " * 300]


def test_it_learns_without_vectors_and_says_so(lstm):
    assert any("learns its embeddings" in note for note in lstm.info["notes"])
    rates = {float(row["lr"]) for row in read_csv(lstm.path / "history.csv") if row["lr"]}
    assert sorted(rates) == pytest.approx([0.00729, 0.0081, 0.009, 0.01])
    check_model("toxicity/lstm", lstm, TEXTS, score=lstm.metrics["test/auc"]["value"], beats=0.85)


def test_the_network_equals_packed_lstms_and_the_formula():
    torch.manual_seed(0)
    network, rows = BiLstm(torch.randn(9, 5), hidden=3, outputs=2).eval(), [[2, 3, 4, 5, 6], [7], [8, 2, 2]]
    packed = nn.LSTM(5, 3, num_layers=2, bidirectional=True)
    for name, weight in packed.named_parameters():
        kind, _, layer = name.removesuffix("_reverse").rpartition("_l")
        direction = "backwards" if name.endswith("_reverse") else "forwards"
        weight.data = network.get_parameter(f"layers.{layer}.{direction}.{kind}_l0")
    states = packed(pack_sequence([network.embedding(torch.tensor(row)) for row in rows], enforce_sorted=False))[0]
    h = torch.stack([torch.cat([row.amax(0), row.mean(0)]) for row in unpack_sequence(states)])
    expected = network.head(h + network.dense[0](h).relu() + network.dense[1](h).relu())
    torch.testing.assert_close(network(Tokens.of(rows)), expected)
    torch.testing.assert_close(network(Tokens.of([[]])), network(Tokens.of([[UNKNOWN]])))


def test_two_vector_files_are_joined_and_stay_frozen(small_lstm, every_parameter_learns):
    Path("fast.vec.gz").write_bytes(gzip.compress(b"3 2\nthe 1 2 \nunused 9 9 \nyou 3 4 \n"))
    with zipfile.ZipFile("glove.zip", "w") as archive:
        archive.writestr("glove.1d.txt", "the 0\n")
        archive.writestr("glove.3d.txt", '" 0 0 0\nthe 5 6 7\nis 8 9 10\n')
    with pytest.raises(UserError, match=r"Name one, as in glove\.zip.glove\.3d\.txt"):
        nlplab.run(*small_lstm, "model.vectors.files=glove.zip")
    files = "model.vectors.files=[fast.vec.gz,glove.zip/glove.3d.txt]"
    run = nlplab.run(*small_lstm, files, "model.dropout=0.3", "trainer.max_epochs=1", "trainer.precision=bf16")
    ids = read_json(run.path / "model/tokenizer.json")["model"]["vocab"]
    table = load_file(run.path / "model/model.safetensors")["embedding.weight"]
    rows = [table[ids[word]].tolist() for word in ("[PAD]", "the", "you", "is")]
    assert rows == [[0] * 5, [1, 2, 5, 6, 7], [3, 4, 0, 0, 0], [0, 0, 8, 9, 10]]
    assert any(f"fast.vec.gz covers {2 / (len(ids) - 2):.1%} of" in note for note in run.info["notes"])


def test_reading_vectors():
    Path("v.txt").write_text("null 1 2\nat name@x.example 0 0\nat 3 4\nat 5 6\nParis 7 8\nbad 1 x\n")
    table, known = read_vectors(VectorFile.named("v.txt"), ["NULL", "at", "paris"])
    assert (table.tolist(), known.tolist()) == ([[1, 2], [3, 4], [0, 0]], [True, True, False])
    with pytest.raises(UserError, match="line 6: this is not a word vector"):
        read_vectors(VectorFile.named("v.txt"), ["bad"])
    for content in (b"", np.random.default_rng(0).bytes(5000)):
        Path("v.bin").write_bytes(content)
        with pytest.raises(UserError, match="not a word vector"):
            read_vectors(VectorFile.named("v.bin"), ["at"])
    Path("cut.gz").write_bytes(gzip.compress(b"a 1 2\n" * 1000)[:-20])
    with pytest.raises(UserError, match="cut short"):
        read_vectors(VectorFile.named("cut.gz"), ["at"])


def test_slang_and_stars_with_every_step_on():
    clean = Preprocess(True, True, "space", True, True, True, *read_slang(None))
    assert clean("But U r full of Sh*t, @bob! f*** www.a.example *sigh*") == "but you r full of shit , @ fuck * sigh *"
    assert not set(" ".join(clean.expansions.values()).split()) & set(clean.expansions)


def test_a_slang_file_extends_the_table_and_is_stored_with_the_model(small_lstm):
    Path("own.tsv").write_text("numpty idiot\n")
    with pytest.raises(UserError, match=r"own\.tsv, line 1"):
        nlplab.run(*small_lstm, "model.slang.file=own.tsv")
    Path("own.tsv").write_text("Numpty\tidiot\nu\tthe\nfraud\n")
    run = nlplab.run(*small_lstm, "model.slang.file=own.tsv", "trainer.max_epochs=1")
    Path("own.tsv").unlink()
    ours, plain, other = nlplab.load(run.path).predict(["u numpty fr**d", "the idiot fraud", "you numpty frood"])
    assert ours == pytest.approx(plain, abs=1e-7)
    assert ours != pytest.approx(other, abs=1e-4)
