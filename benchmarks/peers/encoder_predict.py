"""The peer for comments or pairs: stock transformers on a run's weights, in nlplab's own length-sorted batches."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer
from tuning import ATTENTION, DEVICE, DTYPE

from nlplab.data.sampler import sorted_batches
from nlplab.inference import BATCH_TOKENS

WARM_UP_TEXTS = 200  # under torch.compile, whose time is not counted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "texts", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    tokenizer = AutoTokenizer.from_pretrained(options.model / "encoder")
    encoder = AutoModel.from_pretrained(options.model / "encoder", dtype=DTYPE, attn_implementation=ATTENTION).to(
        DEVICE
    )
    bias, weight = (tensor for _, tensor in sorted(load_file(options.model / "head.safetensors", str(DEVICE)).items()))
    table = pd.read_csv(options.texts, na_filter=False, dtype=str).filter(["comment_text", "question1", "question2"])

    @torch.no_grad()
    def predict(texts: np.ndarray) -> tuple[np.ndarray, int]:
        encoded = tokenizer(*texts.T.tolist(), truncation=True, max_length=220)
        lengths, scores = np.array([len(ids) for ids in encoded.input_ids]), np.empty(len(texts))
        for rows in sorted_batches(lengths, BATCH_TOKENS[DEVICE.type]):
            chosen = {name: [values[row] for row in rows] for name, values in encoded.items()}
            pooled = encoder(**tokenizer.pad(chosen, return_tensors="pt").to(DEVICE)).pooler_output.float()
            scores[rows] = (pooled @ weight[0] + bias[0]).sigmoid().cpu().numpy()
        return scores, int(lengths.sum())

    texts = np.sort(table.to_numpy(), 1)  # a pair in alphabetical order, as nlplab reads it
    if options.compile:
        encoder.compile(dynamic=True, options={"freezing": True})
        predict(texts[:WARM_UP_TEXTS])
        torch.compiler.set_stance("eager_on_recompile")
    start = time.perf_counter()
    scores, tokens = predict(texts)
    pd.DataFrame({"prediction": scores}).to_csv(options.output, index=False)
    print(json.dumps({"seconds": time.perf_counter() - start, "tokens": tokens}))


if __name__ == "__main__":
    main()
