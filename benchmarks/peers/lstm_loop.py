"""Plain training loops over nn.LSTM in fp32, with fused AdamW: the toxicity BiLSTM and ULMFiT's language model.

They read the texts with a run's own vocabulary, and pad each batch to its longest row.
"""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path

import compiling
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

BATCH_SIZE, BATCHES_PER_POOL = 64, 50


class BiLstm(nn.Module):
    def __init__(self, words: int, width: int = 128, hidden: int = 200) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, width, 0, _weight=0.1 * torch.randn(words, width))
        self.lstm = nn.LSTM(width, hidden, 2, batch_first=True, bidirectional=True)
        self.dense = nn.ModuleList(nn.Linear(4 * hidden, 4 * hidden) for _ in range(2))
        self.head = nn.Linear(4 * hidden, 1)

    def logits(self, ids: Tensor) -> Tensor:
        states = self.lstm(self.embedding(ids))[0]
        pooled = torch.cat([states.amax(1), states.mean(1)], 1)
        return self.head(pooled + sum(dense(pooled).relu() for dense in self.dense))[:, 0]

    def forward(self, ids: Tensor, targets: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(self.logits(ids), targets)

    def quality(self, ids: Tensor, targets: Tensor) -> str:
        scores, toxic = self.logits(ids), targets >= 0.5
        return f"auc {(scores[toxic, None] > scores[~toxic]).float().mean():.3f}"


class LanguageModel(nn.Module):
    """Without AWD-LSTM's dropouts and penalties, which would only slow it."""

    def __init__(self, words: int, width: int = 400, hidden: int = 1152) -> None:
        super().__init__()
        sizes = (width, hidden), (hidden, hidden), (hidden, width)
        self.layers = nn.ModuleList(nn.LSTM(a, b, batch_first=True) for a, b in sizes)
        self.decoder = nn.Linear(width, words)

    def forward(self, ids: Tensor, _: Tensor) -> Tensor:
        x, real = F.embedding(ids[:, :-1], self.decoder.weight), ids[:, 1:] > 0
        for layer in self.layers:
            x = layer(x)[0]
        return F.cross_entropy(self.decoder(x[real]), ids[:, 1:][real])

    def quality(self, ids: Tensor, targets: Tensor) -> str:
        return f"dev loss {self(ids, targets):.2f}"


def batches(lengths: np.ndarray, grouped: bool) -> Iterator[np.ndarray]:
    for pool in np.array_split(
        np.random.permutation(len(lengths)), -(-len(lengths) // (BATCH_SIZE * BATCHES_PER_POOL))
    ):
        pool = pool[np.argsort(-lengths[pool])] if grouped else pool
        yield from (pool[start : start + BATCH_SIZE] for start in range(0, len(pool), BATCH_SIZE))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("lstm", "ulmfit"))
    parser.add_argument("rows", type=Path, help="JSON with the words, and ids and targets for training and held out")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--grouped", action="store_true", help="batch rows of like length")
    options = parser.parse_args(compiling.ARGUMENTS)
    saved = json.loads(options.rows.read_text(encoding="utf-8"))
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    (ids, targets), held_out = (
        ([torch.tensor(row or [0]) for row in one["ids"]], torch.tensor(one["targets"], device=device))
        for one in saved["splits"]
    )
    network = (BiLstm if options.kind == "lstm" else LanguageModel)(saved["words"]).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), 2e-3, fused=True)
    compiling.for_training(network)

    clock, lengths = compiling.Clock(), np.array([len(row) for row in ids])
    for rows in (rows for _ in range(options.epochs) for rows in batches(lengths, options.grouped)):
        clock.on_step_begin()
        optimizer.zero_grad()
        loss = network(nn.utils.rnn.pad_sequence([ids[row] for row in rows], True).to(device), targets[rows])
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        optimizer.step()
        clock.on_step_end()
    with torch.no_grad(), torch.compiler.set_stance("force_eager"):
        quality = network.quality(nn.utils.rnn.pad_sequence(held_out[0], True).to(device), held_out[1])
    print(json.dumps({"seconds": clock.seconds(), "quality": quality}))


if __name__ == "__main__":
    main()
