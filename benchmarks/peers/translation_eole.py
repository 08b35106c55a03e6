"""An epoch of Eole at nlplab's size, in bf16 where the chip has it. It runs in Eole's own environment."""

import itertools
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from eole.config.run import TrainConfig
from eole.train_single import main as train
from eole.trainer import Trainer


def settings(saved: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A word is an id."""
    for index, (side, size) in enumerate((("src", "source_size"), ("tgt", "target_size"))):
        (folder / f"vocab.{side}").write_text("".join(f"{word}\t1\n" for word in range(3, saved[size])))
        for split in ("train", "dev"):
            (folder / f"{split}.{side}").write_text("".join(" ".join(map(str, x[index])) + "\n" for x in saved[split]))
    corpora = {
        name: {f"path_{side}": str(folder / f"{split}.{side}") for side in ("src", "tgt")}
        for name, split in (("corpus", "train"), ("valid", "dev"))
    }
    tokens = sum(max(map(len, pair)) + 1 for pair in saved["train"])
    steps = max(-(-len(saved["train"]) // saved["batch_size"]), -(-tokens // saved["batch_tokens"]))
    bf16 = torch.cuda.is_available() or torch.cpu._is_avx512_bf16_supported()
    return {
        "data": corpora,
        **{f"{side}_vocab": str(folder / f"vocab.{side}") for side in ("src", "tgt")},
        "seed": 1,
        "model": {
            "architecture": "transformer",
            "hidden_size": saved["width"],
            "heads": saved["heads"],
            "transformer_ff": saved["feed_forward"],
            **{stack: {"layers": saved[f"{stack}_layers"]} for stack in ("encoder", "decoder")},
            "share_decoder_embeddings": True,
            "embeddings": {"word_vec_size": saved["width"], "position_encoding_type": "SinusoidalInterleaved"},
        },
        "training": {
            "model_path": str(folder / "model"),
            "gpu_ranks": [0] * torch.cuda.is_available(),
            "compute_dtype": "bf16" if bf16 else "fp32",
            "use_amp": True,  # faster than its pure bf16, and than its torch_compile
            "batch_type": "tokens",
            "batch_size": min(saved["batch_tokens"], -(-tokens // steps) + 256),
            "valid_batch_size": saved["batch_tokens"],
            "bucket_size": len(saved["train"]),
            "num_workers": 0,
            "optim": "adamw",
            "adam_beta2": 0.98,
            "learning_rate": 1e-3,
            "max_grad_norm": 1.0,
            "label_smoothing": 0.1,
            "normalization": "tokens",
            "dropout": [saved["dropout"]],
            "attention_dropout": [0.0],
            "param_init_method": "xavier_uniform",
        },
    }


def main(file: str) -> None:
    saved = json.loads(Path(file).read_text(encoding="utf-8"))
    facts, whole_step, whole_training = {"seconds": 0.0, "rows": 0}, Trainer._train_step, Trainer.train

    def step(trainer: Any, batches: list[Any], *arguments: Any, **options: Any) -> None:
        start = time.perf_counter()
        whole_step(trainer, batches, *arguments, **options)
        facts["seconds"] += time.perf_counter() - start
        facts["rows"] += len(batches[0]["src"])

    def training(trainer: Any, batches: Any, *arguments: Any, **options: Any) -> None:
        trainer.model_saver = None
        epoch = itertools.takewhile(lambda _: facts["rows"] < len(saved["train"]), batches)  # Eole's own never ends
        whole_training(trainer, epoch, *arguments, **options)
        facts["loss"] = trainer.validate(options["valid_iter"]).xent()

    Trainer._train_step, Trainer.train = step, training
    with tempfile.TemporaryDirectory() as folder:
        config = TrainConfig(**settings(saved, Path(folder)))
        train(config, device_id=0 if torch.cuda.is_available() else -1)
    print(json.dumps(facts))


if __name__ == "__main__":
    main(*sys.argv[1:])
