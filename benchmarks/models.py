"""The trained runs that prediction is timed with. One that its folder lacks is trained there, and kept."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.harness import run_python

MINILM = "model.name=cross-encoder/ms-marco-MiniLM-L6-v2"  # small, and not tuned on Quora
_QUORA = ["task=pairs", "data.dir={}/pairs/quora", "trainer.max_epochs=1", "trainer.limit_train_batches=100"]
_HATEXPLAIN, _TATOEBA = "data.dir={}/toxicity/hatexplain", "data.dir={}/translation/tatoeba"
RECIPES = {
    "toxicity": ["task=toxicity", _HATEXPLAIN],
    "lstm": ["task=toxicity", "model=lstm", _HATEXPLAIN],
    "bi-encoder": [*_QUORA, MINILM],
    "cross-encoder": [*_QUORA, MINILM, "model=cross_encoder"],
    "ulmfit": [*_QUORA, "model=ulmfit", "model.finetune.epochs=1"],
    "classifier": ["task=augmentation", "model=embedding", "data.train={}/classification/sst2/dev.tsv"],
    "translation": ["task=translation", _TATOEBA],
    # The paper's Base size with all but random weights, which therefore writes until it is stopped.
    "base": [
        "task=translation",
        "size=base",
        "data.train={}/translation/mixed/ted",
        "data.max_held_out=4",
        "trainer.fast_dev_run=true",
        "optim.batch_tokens=256",
    ],
}


@dataclass(frozen=True)
class Models:
    folder: Path
    root: Path  # of the public data

    def run(self, name: str) -> Path:
        return self._made(name, *(setting.format(self.root) for setting in RECIPES[name]))

    def export(self, name: str, *overrides: str) -> Path:
        return self._made(f"{name}-export", "mode=export", f"run={self.run(name)}", *overrides)

    def _made(self, name: str, *overrides: str) -> Path:
        if not (self.folder / name).exists():
            run_python("-m", "nlplab", *overrides, f"out={self.folder / name}")
        return self.folder / name
