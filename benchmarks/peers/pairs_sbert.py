"""The peers that sentence-transformers gives: python pairs_sbert.py JOB MODEL INPUT [OUTPUT]"""

import json
import tempfile
import time
from pathlib import Path
from typing import Any

import compiling
import numpy as np
import pandas as pd
import sentence_transformers as st
import torch
from sentence_transformers.sentence_transformer import losses
from tuning import ATTENTION, DEVICE, DTYPE, TRAINER_OPTIONS, TrainerClock

from nlplab.data.sampler import BATCH_TOKENS

QUESTIONS = ["question1", "question2"]


def _read(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, na_filter=False)


def _texts(table: pd.DataFrame) -> list[str]:
    """A table's texts, or its distinct questions."""
    return table.text.tolist() if "text" in table else list(pd.unique(table[QUESTIONS].to_numpy().ravel()))


def _when_ready(model: Any, texts: list[str]) -> float:
    compiling.for_prediction(model[0].auto_model, lambda: _vectors(model, texts[: compiling.WARM_UP_TEXTS]))
    return time.perf_counter()


def _fit(model: Any, loss: Any, table: pd.DataFrame, batch_size: int, rate: float = 1e-4) -> dict[str, float]:
    """One epoch."""
    from datasets import Dataset

    with tempfile.TemporaryDirectory() as folder:
        sizes = {"num_train_epochs": 1, "per_device_train_batch_size": batch_size, "learning_rate": rate}
        arguments = st.SentenceTransformerTrainingArguments(folder, **sizes, **TRAINER_OPTIONS)
        trainer = st.SentenceTransformerTrainer(model, arguments, Dataset.from_pandas(table), loss=loss)
        trainer.add_callback(clock := TrainerClock())
        compiling.for_training(model)
        trainer.train()
    torch.compiler.set_stance("force_eager")
    return {
        "seconds": clock.seconds(),
        "tokens": _tokens(model, table.drop(columns="label", errors="ignore").to_numpy().ravel()),
    }


def _tokens(model: Any, texts: Any) -> int:
    return sum(map(len, model.tokenizer(list(texts), truncation=True, max_length=model.max_seq_length).input_ids))


def _batch_size(model: Any, texts: list[str]) -> int:
    return max(1, BATCH_TOKENS[DEVICE.type] * len(texts[:100]) // _tokens(model, texts[:100]))


def _vectors(model: Any, texts: list[str]) -> np.ndarray:
    return model.to(DTYPE).encode(texts, batch_size=_batch_size(model, texts))


def _cosines(model: Any, pairs: pd.DataFrame) -> np.ndarray:
    places, texts = pd.factorize(pairs[QUESTIONS].to_numpy().ravel())
    vectors = _vectors(model, list(texts))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors[places[::2]] * vectors[places[1::2]]).sum(1)


def train(model: Any, folder: Path, output: Path) -> dict[str, float]:
    """Train on labelled pairs, calibrate on dev, and predict test."""
    from sklearn.linear_model import LogisticRegression

    rows, dev, test = (_read(folder / f"{name}.csv") for name in ("train", "dev", "test"))
    facts = _fit(model, losses.OnlineContrastiveLoss(model), rows[QUESTIONS].assign(label=rows.is_duplicate * 1.0), 64)
    platt = LogisticRegression(alpha=1e-4).fit(_cosines(model, dev)[:, None], dev.is_duplicate)
    predictions = {"id": test.id, "is_duplicate": platt.predict_proba(_cosines(model, test)[:, None])[:, 1]}
    pd.DataFrame(predictions).to_csv(output, index=False)
    return facts


def setfit(model: Any, folder: Path) -> dict[str, float]:
    """SetFit's recipe, with a partner of its own class and one of another for each row."""
    from sklearn.linear_model import LogisticRegression

    rows, test, random = _read(folder / "train.csv"), _read(folder / "test.csv"), np.random.default_rng(0)
    drawn = [
        (row.text, random.choice(rows.text[(rows.label == row.label) == same].tolist()), float(same))
        for row in rows.itertuples()
        for same in (True, False)
    ]
    facts = _fit(model, losses.CosineSimilarityLoss(model), pd.DataFrame(drawn, columns=["a", "b", "label"]), 16, 5e-5)
    head = LogisticRegression(alpha=1 / 30).fit(_vectors(model, rows.text.tolist()), rows.label)
    return facts | {"accuracy": head.score(_vectors(model, test.text.tolist()), test.label)}


def triplets(model: Any, file: Path) -> dict[str, float]:
    return _fit(
        model, losses.TripletLoss(model, lambda a, b: (a - b).square().sum(1), triplet_margin=1), _read(file), 96
    )


def encode(model: Any, file: Path, output: Path) -> dict[str, float]:
    texts = _texts(_read(file))
    start = _when_ready(model, texts)
    np.save(output, _vectors(model, texts))
    return {"seconds": time.perf_counter() - start, "tokens": _tokens(model, texts)}


def cosines(model: Any, file: Path, output: Path) -> dict[str, float]:
    table = _read(file)
    start = _when_ready(model, _texts(table))
    pd.DataFrame({"cosine": _cosines(model, table)}).to_csv(output, index=False)
    return {"seconds": time.perf_counter() - start, "tokens": _tokens(model, _texts(table))}


def dedupe(model: Any, file: Path, output: Path) -> dict[str, float]:
    """Each text's ten nearest, by exact search."""
    texts = _read(file).text.tolist()
    found = st.util.paraphrase_mining(
        model, texts, batch_size=_batch_size(model, texts), top_k=10, max_pairs=10 * len(texts)
    )
    pd.DataFrame(found, columns=["score", "first", "second"]).to_csv(output, index=False)
    return {}


class _Vectors(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model({"input_ids": input_ids, "attention_mask": attention_mask})["sentence_embedding"]


def export(model: Any, folder: Path) -> dict[str, float]:
    """What encoder_onnx.py reads."""
    folder.mkdir()
    example = model.tokenizer(["A text", "And another text"], padding=True, truncation=True, return_tensors="pt")
    inputs, axes = (example.input_ids, example.attention_mask), {0: "rows", 1: "tokens"}
    model.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))  # with that call's padding and limit
    torch.onnx.export(_Vectors(model.cpu()).eval(), inputs, folder / "model.onnx", dynamic_shapes=(axes, axes))
    return {}


def main(job: str, name: str, *paths: str) -> None:
    exact, using = (train, setfit, triplets, export), (encode, cosines, dedupe)
    work: Any = next(one for one in (*exact, *using) if one.__name__ == job)
    model = st.SentenceTransformer(name, model_kwargs={"attn_implementation": ATTENTION})
    print(json.dumps(work(model.to(DTYPE) if work in using else model, *map(Path, paths))))


if __name__ == "__main__":
    main(*compiling.ARGUMENTS)
