"""Predicting a folder's test file with a trained run, beside other libraries on the same weights."""

import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import sacrebleu
from sklearn.metrics import roc_auc_score

from benchmarks.harness import Bench, Finished, Row, Side, run_peer, run_python
from benchmarks.inputs import read_csv
from benchmarks.models import Models
from benchmarks.paths.training import encoder_flop
from nlplab.data.streams import read_lines
from nlplab.files import read_json

SAME_TEXT = "model.preprocess.remove_urls=false"
ONE_WINDOW = "task.max_windows=1"
FAR_OFF = 0.02  # the mean change of a score at which a peer no longer gives the same answers


def toxicity(bench: Bench, data: Path, models: Models) -> Row:
    run, export, file = models.run("toxicity"), models.export("toxicity", SAME_TEXT), data / "test.csv"
    sides = {"nlplab": bench.predict(run, file, SAME_TEXT, ONE_WINDOW)} | _transformers(bench, run, file)
    if not (export / "int8.onnx").exists():
        run_peer("toxicity_onnx.py", "prepare", export)
    sides |= {f"ONNX Runtime {kind}": _onnx(bench, kind, export, file) for kind in ("fp32", "int8")}
    ours, *peers = _beside(sides, "ONNX Runtime fp32")
    return Row("toxicity BERT", ours, peers, encoder_flop(run, 1) * sides["transformers"][0].facts()["tokens"])


def lstm(bench: Bench, data: Path, models: Models) -> Row:
    run, file = models.run("lstm"), data / "test.csv"
    sides = {
        "nlplab": bench.predict(run, file, ONE_WINDOW),
        "ONNX Runtime": _onnx(bench, "model", models.export("lstm"), file),
    }
    ours, *peers = _beside(sides, "ONNX Runtime")
    return Row("LSTM", ours, peers)


def one_text(bench: Bench, data: Path, models: Models) -> Row:
    """From Python, the mean wait for a text with the model loaded. From the command line, the wait for one line."""
    run, export, file = models.run("toxicity"), models.export("toxicity", SAME_TEXT), bench.scratch / "lines.txt"
    texts = read_csv(data / "test.csv").comment_text.str.split().str.join(" ")
    file.write_text("\n".join(texts if bench.api else texts[:1]), encoding="utf-8")

    def side(name: str, *arguments: object) -> Side:
        done = run_peer("one_text.py", *arguments, file)
        return done.side(name, f"mean score {done.facts()['score']:.3f}", None if bench.api else done.seconds)

    peers = [side("pipeline", "stock", export), side("pipeline in bf16", "tuned", export)]
    if bench.api:
        return Row("one text", side("nlplab", "nlplab", run), peers)
    done, output = bench.predict(run, file)
    return Row("one text", done.side("nlplab", f"mean score {_last_column(output).mean():.3f}", done.seconds), peers)


def cross_encoder(bench: Bench, data: Path, models: Models) -> Row:
    run, file = models.run("cross-encoder"), data / "test.csv"
    sides = {"nlplab": bench.predict(run, file, "model.both_orders=false")} | _transformers(bench, run, file)
    ours, *peers = _by_auc(sides, file)
    return Row("cross-encoder", ours, peers, encoder_flop(run, 1) * sides["transformers"][0].facts()["tokens"])


def bi_encoder(bench: Bench, data: Path, models: Models) -> Row:
    """The peer has no pair head: its score is the cosine."""
    run, file, output = models.run("bi-encoder"), data / "test.csv", bench.scratch / "peer.csv"
    peer = run_peer("pairs_sbert.py", "cosines", models.export("bi-encoder"), file, output)
    ours, *peers = _by_auc({"nlplab": bench.predict(run, file), "sentence-transformers": (peer, output)}, file)
    return Row("bi-encoder", ours, peers, encoder_flop(run) * peer.facts()["tokens"])


def embedding(bench: Bench, data: Path, models: Models) -> Row:
    """`encode` is in the Python API alone."""
    run, file, outputs = models.run("bi-encoder"), data / "test.csv", [bench.scratch / f"{n}.npy" for n in (1, 2)]
    done = run_python("-m", "benchmarks.api", "encode", run, file, outputs[0])
    peer = run_peer("pairs_sbert.py", "encode", models.export("bi-encoder"), file, outputs[1])
    ours = done.side(
        "nlplab", f"cosine to the peer's {np.prod([np.load(one) for one in outputs], 0).sum(1).mean():.4f}"
    )
    return Row("embedding", ours, [peer.side("sentence-transformers", "")], encoder_flop(run) * peer.facts()["tokens"])


def classifier(bench: Bench, data: Path, models: Models) -> Row:
    run, export, file = models.run("classifier"), models.export("classifier"), data / "test.csv"
    (done, output), labels = bench.predict(run, file), read_csv(file).label.to_numpy()
    peer = run_peer("pairs_sbert.py", "encode", export, file, logits := bench.scratch / "peer.npy")
    own = read_csv(output)["prediction" if bench.api else "label"].to_numpy()
    theirs = np.array(read_json(export / "classes.json"))[np.load(logits).argmax(1)]
    ours, peers = (f"accuracy {(found == labels).mean():.3f}" for found in (own, theirs))
    flop = encoder_flop(run) * peer.facts()["tokens"]
    return Row("classifier", done.side("nlplab", ours), [peer.side("sentence-transformers", peers)], flop)


def translation(bench: Bench, data: Path, models: Models) -> Row:
    return _translated(
        bench, data, bench.predict(models.run("translation"), data / "test.zh"), models.export("translation")
    )


def translation_base(bench: Bench, data: Path, models: Models) -> Row:
    """Every output has 30 tokens, and no hypothesis leaves the beam."""
    fixed = "decode.length_ratio=0", "decode.length_extra=30", "decode.margin=null"
    ours = bench.predict(models.run("base"), data / "test.zh", *fixed)
    return _translated(bench, data, ours, models.export("base"), "--length", 30)


def back_translation(bench: Bench, data: Path, models: Models) -> Row:
    """The stage has no command of its own, so the command line runs the same search through mode=predict."""
    run, file, output, beam = models.run("translation"), data / "test.zh", bench.scratch / "written.en", 4
    if bench.api:
        ours = run_python("-m", "benchmarks.api", "back_translate", run, file, output, beam), output
    else:
        ours = bench.predict(run, file, f"decode.beam={beam}")
    return _translated(bench, data, ours, models.export("translation"), "--beam", beam)


def _translated(bench: Bench, data: Path, own: tuple[Finished, Path], export: Path, *options: object) -> Row:
    sides = {"nlplab": own}
    for number, (name, flags) in enumerate({"CTranslate2": [], "CTranslate2, a batch a core": ["--parallel"]}.items()):
        output = bench.scratch / f"{number}.en"
        sides[name] = run_peer("translation_ctranslate2.py", export, data / "test.zh", output, *options, *flags), output
    references = [list(read_lines(data / "test.en"))]
    ours, *peers = (
        done.side(name, f"BLEU {sacrebleu.corpus_bleu(list(read_lines(output)), references, lowercase=True).score:.1f}")
        for name, (done, output) in sides.items()
    )
    return Row("translation", ours, peers)


def _transformers(bench: Bench, run: Path, file: Path) -> dict[str, tuple[Finished, Path]]:
    outputs = (bench.scratch / f"peer-{number}.csv" for number in itertools.count())
    return {
        name: (run_peer("encoder_predict.py", run / "model", file, output, *flags), output)
        for (name, flags), output in zip(bench.with_compiling("transformers"), outputs, strict=False)
    }


def _onnx(bench: Bench, kind: str, export: Path, file: Path) -> tuple[Finished, Path]:
    return run_peer("toxicity_onnx.py", kind, export, file, output := bench.scratch / f"{kind}.csv"), output


def _last_column(file: Path) -> np.ndarray:
    return read_csv(file).iloc[:, -1].to_numpy()


def _beside(sides: dict[str, tuple[Finished, Path]], exact: str) -> list[Side]:
    gaps = {name: np.abs(_last_column(output) - _last_column(sides[exact][1])) for name, (_, output) in sides.items()}
    return [
        replace(done.side(name, f"off by {gap.mean():.4f}, at most {gap.max():.3f}"), rival=bool(gap.mean() < FAR_OFF))
        for (name, (done, _)), gap in zip(sides.items(), gaps.values(), strict=True)
    ]


def _by_auc(sides: dict[str, tuple[Finished, Path]], file: Path) -> list[Side]:
    labels = read_csv(file).is_duplicate
    return [
        done.side(name, f"auc {roc_auc_score(labels, _last_column(out)):.3f}") for name, (done, out) in sides.items()
    ]
