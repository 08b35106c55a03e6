"""Predicting a folder's test file with a trained run, beside other libraries on the same weights."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import sacrebleu
from sklearn.metrics import roc_auc_score

from benchmarks.harness import OUTPUT, VECTORS, Bench, Finished, Row, Side, first_facts, run_peer, run_python
from benchmarks.inputs import read_csv
from benchmarks.models import Models
from benchmarks.paths.training import SBERT, bilstm_flop, encoder_flop
from nlplab.data.streams import read_lines
from nlplab.files import read_json
from nlplab.runs import Run

SAME_TEXT = "model.preprocess.remove_urls=false"
ONE_WINDOW = "task.max_windows=1"
FAR_OFF = 0.02  # the mean change of a score at which a peer no longer gives the same answers


def toxicity(bench: Bench, data: Path, models: Models) -> Row:
    run, export, file = models.run("toxicity"), models.export("toxicity", SAME_TEXT), data / "test.csv"
    sides = {"nlplab": bench.predict(run, file, SAME_TEXT, ONE_WINDOW)} | _transformers(bench, run, file)
    sides |= _optimised_onnx(bench, export, file, OUTPUT)
    ours, *peers = _beside(sides, "ONNX Runtime fp32")
    return Row("toxicity BERT", ours, peers, encoder_flop(run, 1) * sides["transformers"][0].facts()["tokens"])


def lstm(bench: Bench, data: Path, models: Models) -> Row:
    run, file = models.run("lstm"), data / "test.csv"
    output = bench.scratch / "peer.csv"
    peer = run_peer("encoder_onnx.py", "model", models.export("lstm"), file, output)
    sides = {"nlplab": bench.predict(run, file, ONE_WINDOW), "ONNX Runtime": (peer, output)}
    ours, *peers = _beside(sides, "ONNX Runtime")
    return Row("LSTM", ours, peers, bilstm_flop(Run(run)) * peer.facts()["tokens"])


def one_text(bench: Bench, data: Path, models: Models) -> Row:
    """From Python, the mean wait for a text with the model loaded. From the command line, the wait for one line."""
    run, export, file = models.run("toxicity"), models.export("toxicity", SAME_TEXT), bench.scratch / "lines.txt"
    texts = read_csv(data / "test.csv").comment_text.str.split().str.join(" ")
    file.write_text("\n".join(texts if bench.api else texts[:1]), encoding="utf-8")

    def side(name: str, done: Finished) -> Side:
        return done.side(name, f"mean score {done.facts()['score']:.3f}", None if bench.api else done.seconds)

    tuned = replace(bench, compiling=bench.compiling and bench.api).peers("tuned", "one_text.py", "tuned", export, file)
    peers = [side("pipeline", run_peer("one_text.py", "stock", export, file))]
    peers += [side(f"pipeline, {name}", done) for name, (done, _) in tuned.items()]
    if bench.api:
        ours = side("nlplab", run_peer("one_text.py", "nlplab", run, file))
        return Row("one text", ours, peers, bench.flop_to_predict(run, file) / len(texts))
    done, output = bench.predict(run, file)
    ours = done.side("nlplab", f"mean score {_last_column(output).mean():.3f}", done.seconds)
    return Row("one text", ours, peers, bench.flop_to_predict(run, file))


def cross_encoder(bench: Bench, data: Path, models: Models) -> Row:
    run, file = models.run("cross-encoder"), data / "test.csv"
    sides = {"nlplab": bench.predict(run, file, "model.both_orders=false")} | _transformers(bench, run, file)
    ours, *peers = _by_auc(sides, file)
    return Row("cross-encoder", ours, peers, encoder_flop(run, 1) * sides["transformers"][0].facts()["tokens"])


def bi_encoder(bench: Bench, data: Path, models: Models) -> Row:
    """The peer has no pair head: its score is the cosine."""
    run, file = models.run("bi-encoder"), data / "test.csv"
    sides = bench.peers(SBERT, "pairs_sbert.py", "cosines", models.export("bi-encoder"), file, OUTPUT)
    ours, *peers = _by_auc({"nlplab": bench.predict(run, file)} | sides, file)
    return Row("bi-encoder", ours, peers, encoder_flop(run) * first_facts(sides)["tokens"])


def ulmfit(bench: Bench, data: Path, models: Models) -> Row:
    """The peer has no pair head: its score is the cosine."""
    run, file = models.run("ulmfit"), data / "test.csv"
    sides = bench.peers("nn.LSTM loop", "ulmfit_predict.py", run / "model", file, OUTPUT)
    ours, *peers = _by_auc({"nlplab": bench.predict(run, file)} | sides, file)
    return Row("ULMFiT", ours, peers, bench.flop_to_predict(run, file))


def embedding(bench: Bench, data: Path, models: Models) -> Row:
    """`encode` is in the Python API alone."""
    run, export, file = models.run("bi-encoder"), models.export("bi-encoder"), data / "test.csv"
    if not (onnx := export.with_name("bi-encoder-onnx")).exists():
        run_peer("pairs_sbert.py", "export", export, onnx)
    own = bench.scratch / "nlplab.npy"
    sides = {"nlplab": (run_python("-m", "benchmarks.api", "encode", run, file, own), own)}
    sides |= bench.peers(SBERT, "pairs_sbert.py", "encode", export, file, VECTORS)
    sides |= _optimised_onnx(bench, onnx, file, VECTORS)
    exact = np.load(sides["ONNX Runtime fp32"][1])
    cosines = {name: (np.load(output) * exact).sum(1).mean() for name, (_, output) in sides.items()}
    ours, *peers = (
        replace(done.side(name, f"cosine to fp32 {cosines[name]:.4f}"), rival=bool(1 - cosines[name] < FAR_OFF))
        for name, (done, _) in sides.items()
    )
    return Row("embedding", ours, peers, encoder_flop(run) * sides[SBERT][0].facts()["tokens"])


def classifier(bench: Bench, data: Path, models: Models) -> Row:
    run, export, file = models.run("classifier"), models.export("classifier"), data / "test.csv"
    (done, output), classes = bench.predict(run, file), np.array(read_json(export / "classes.json"))
    sides = bench.peers(SBERT, "pairs_sbert.py", "encode", export, file, VECTORS)

    def accuracy(found: np.ndarray) -> str:
        return f"accuracy {(found == read_csv(file).label.to_numpy()).mean():.3f}"

    ours = done.side("nlplab", accuracy(read_csv(output)["prediction" if bench.api else "label"].to_numpy()))
    peers = [one.side(name, accuracy(classes[np.load(logits).argmax(1)])) for name, (one, logits) in sides.items()]
    return Row("classifier", ours, peers, encoder_flop(run) * first_facts(sides)["tokens"])


def translation(bench: Bench, data: Path, models: Models) -> Row:
    return _translated(bench, data, models, "translation")


def translation_base(bench: Bench, data: Path, models: Models) -> Row:
    """Every output has 30 tokens, and no hypothesis leaves the beam."""
    fixed = "decode.length_ratio=0", "decode.length_extra=30", "decode.margin=null"
    return _translated(bench, data, models, "base", fixed, ("--length", 30))


def back_translation(bench: Bench, data: Path, models: Models) -> Row:
    """The stage has no command of its own, so the command line runs the same search through mode=predict."""
    run, file, output, beam = models.run("translation"), data / "test.zh", bench.scratch / "written.en", 4
    own = (run_python("-m", "benchmarks.api", "back_translate", run, file, output, beam), output) if bench.api else None
    return _translated(bench, data, models, "translation", [f"decode.beam={beam}"], ("--beam", beam), own)


def _translated(
    bench: Bench,
    data: Path,
    models: Models,
    model: str,
    settings: Sequence[str] = (),
    options: Sequence[object] = (),
    own: tuple[Finished, Path] | None = None,
) -> Row:
    """`settings` are nlplab's, and `options` say the same to the peer."""
    run, export, file = models.run(model), models.export(model), data / "test.zh"
    sides = {"nlplab": own or bench.predict(run, file, *settings)}
    for number, (name, flags) in enumerate({"CTranslate2": [], "CTranslate2, a batch a core": ["--parallel"]}.items()):
        output = bench.scratch / f"{number}.en"
        sides[name] = run_peer("translation_ctranslate2.py", export, file, output, *options, *flags), output
    references = [list(read_lines(data / "test.en"))]
    ours, *peers = (
        done.side(name, f"BLEU {sacrebleu.corpus_bleu(list(read_lines(output)), references, lowercase=True).score:.1f}")
        for name, (done, output) in sides.items()
    )
    return Row("translation", ours, peers, bench.flop_to_predict(run, file, *settings))


def _transformers(bench: Bench, run: Path, file: Path) -> dict[str, tuple[Finished, Path]]:
    return bench.peers("transformers", "encoder_predict.py", run / "model", file, OUTPUT)


def _optimised_onnx(bench: Bench, export: Path, file: Path, suffix: str) -> dict[str, tuple[Finished, Path]]:
    if not (export / "int8.onnx").exists():
        run_peer("encoder_onnx.py", "prepare", export)
    outputs = {kind: bench.scratch / f"{kind}{suffix}" for kind in ("fp32", "int8")}
    return {
        f"ONNX Runtime {kind}": (run_peer("encoder_onnx.py", kind, export, file, output), output)
        for kind, output in outputs.items()
    }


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
