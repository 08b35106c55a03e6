"""What tests of any task share: tiny models, the command line, and the checks that every model must pass."""

import csv
import os
import re
import shutil
import string
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import nlplab

ROOT = Path(__file__).parents[1]
TOXICITY_SAMPLE = ROOT / "tasks" / "toxicity" / "sample"
# For each watched training, by its stage's key: the optimised parameters that have had no gradient yet.
WITHOUT_GRADIENT = {}


def read_csv(path):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_csv(path, rows):
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def tiny_encoder(folder, texts, kind="bert", **sizes):
    """A random encoder of a Hugging Face `kind`, with a tokenizer that knows the words of `texts`."""
    import torch
    from transformers import AutoConfig, AutoModel, BertTokenizer

    words = sorted({word for text in texts for word in re.findall(r"\w\w+", text.lower())})
    letters = string.ascii_lowercase + string.digits
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocabulary = [*special, *letters, *string.punctuation, *(f"##{letter}" for letter in letters), *words]
    BertTokenizer(vocab={token: index for index, token in enumerate(vocabulary)}).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "initializer_range": 0.1, **sizes}
    sizes.setdefault("max_position_embeddings", 128)
    sizes["hidden_dim" if kind == "distilbert" else "intermediate_size"] = 2 * sizes["hidden_size"]
    ids = {"pad_token_id": 0, "bos_token_id": 2, "cls_token_id": 2, "eos_token_id": 3, "sep_token_id": 3}
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, vocab_size=len(vocabulary), **ids, **sizes)
    AutoModel.from_config(config).save_pretrained(folder)
    return folder


def start(*arguments, env=None, launcher=(), **options):
    """`python -m nlplab` in another process, on this checkout."""
    environment = {**os.environ, "PYTHONPATH": str(ROOT), **(env or {})}
    command = [sys.executable, *launcher, "-m", "nlplab", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, env=environment, encoding="utf-8", **pipes, **options)


def finish(process, stdin=""):
    try:
        stdout, stderr = process.communicate(stdin, timeout=600)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def cli(*arguments, stdin="", **options):
    return finish(start(*arguments, **options), stdin)


@contextmanager
def watching_gradients():
    from nlplab.training.learner import Learner

    original = Learner.configure_optimizers

    def watched(learner):
        optimizer = original(learner)
        optimised = {parameter for group in optimizer.param_groups for parameter in group["params"]}
        named = {f"{type(learner).__name__}.{name}": p for name, p in learner.named_parameters() if p in optimised}
        waiting = set(named)
        WITHOUT_GRADIENT[Path(learner.trainer.default_root_dir).stem] = waiting
        optimizer.register_step_pre_hook(lambda *_: waiting.difference_update(_with_gradient(named)))
        return optimizer

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Learner, "configure_optimizers", watched)
        yield


def _with_gradient(parameters):
    return [name for name, parameter in parameters.items() if parameter.grad is not None]


def check_model(name, run, inputs, *, score, beats, tolerance=1e-5):
    """What every model must pass. test_structure.py looks for a call with each `name`, such as "toxicity/bert".

    It learns, so that its `score` beats what an untrained one gets; each of its trainings gave every optimised
    parameter a gradient; and it reloads to the same outputs, alone as in a batch.
    """
    assert f"{run.config.task.kind}/{run.config.model.kind}" == name
    assert score > beats
    for stage in run.info["stages"]:
        assert "train_seconds" not in stage or not WITHOUT_GRADIENT[stage["key"]]
    check_saved_model(run, inputs, tolerance)


def check_saved_model(run, inputs, tolerance=1e-5):
    """A copy of the run folder predicts as the run does, and the same alone as in a batch."""

    def same(first, second):
        return all(a == pytest.approx(b, abs=tolerance) for a, b in zip(first, second, strict=True))

    expected = nlplab.load(run.path, "trainer.precision=32").predict(inputs)
    copy = shutil.copytree(run.path, Path.cwd() / f"copy of {run.path.name}")
    model = nlplab.load(copy, "trainer.precision=32", "cache.dir=no-cache")
    assert same(model.predict(inputs), expected)
    assert same([model.predict([one])[0] for one in inputs], expected)
    assert not Path("no-cache").exists()
    assert not [file for file in (copy / "model").rglob("*") if file.suffix in (".pt", ".pkl", ".ckpt", ".joblib")]
