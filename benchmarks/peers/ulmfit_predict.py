"""nn.LSTM on a ULMFiT run's weights: each distinct question once, in sorted batches, and then a pair's cosine."""

import json
import time
from pathlib import Path

import compiling
import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn

from nlplab.data.sampler import BATCH_TOKENS, sorted_batches
from nlplab.hardware import DTYPES, best_precision

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class Tower(nn.Module):
    def __init__(self, weights: dict[str, Tensor]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(*weights["embedding.weight"].shape)
        shapes = [weight.shape for name, weight in sorted(weights.items()) if "weight_ih" in name]
        self.layers = nn.ModuleList(nn.LSTM(width, gates // 4, batch_first=True) for gates, width in shapes)
        self.load_state_dict(weights)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        x = self.embedding(ids)
        for layer in self.layers:
            x = layer(x)[0]
        x, padding = x.float(), (torch.arange(ids.shape[1], device=DEVICE) >= lengths[:, None])[..., None]
        last, mean = x[torch.arange(len(x)), lengths - 1], x.masked_fill(padding, 0).sum(1) / lengths[:, None]
        return torch.cat([last, x.masked_fill(padding, -torch.inf).amax(1), mean], 1)


def main(model: Path, file: Path, output: Path) -> None:
    weights = load_file(model / "weights.safetensors")
    tower = Tower({name.removeprefix("tower."): one for name, one in weights.items() if name.startswith("tower.")})
    tower.to(DEVICE, DTYPES[best_precision(DEVICE)]).eval()
    tokenizer = Tokenizer.from_file(str(model / "encoder" / "tokenizer.json"))
    table = pd.read_csv(file, na_filter=False, dtype=str)[["question1", "question2"]]

    @torch.no_grad()
    def predict(pairs: np.ndarray) -> np.ndarray:
        places, texts = pd.factorize(pairs.ravel())
        ids = [torch.tensor(row.ids) for row in tokenizer.encode_batch_fast(list(texts))]
        lengths = np.array([len(row) for row in ids])
        plan, vectors = sorted_batches(lengths, BATCH_TOKENS[DEVICE.type]), []
        for rows in plan:
            padded = nn.utils.rnn.pad_sequence([ids[row] for row in rows], True)
            vectors.append(tower(padded.to(DEVICE), torch.from_numpy(lengths[rows]).to(DEVICE)))
        found = torch.cat(vectors)[np.argsort(plan.order)[places]]
        return torch.cosine_similarity(found[::2], found[1::2]).cpu().numpy()

    compiling.for_prediction(tower, lambda: predict(table.to_numpy()[: compiling.WARM_UP_TEXTS]))
    start = time.perf_counter()
    pd.DataFrame({"cosine": predict(table.to_numpy())}).to_csv(output, index=False)
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*map(Path, compiling.ARGUMENTS))
