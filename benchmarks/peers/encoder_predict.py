"""The peer for comments or pairs: stock transformers on a run's weights, in nlplab's own length-sorted batches."""

import argparse
import json
import time
from pathlib import Path

import compiling
import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer
from tuning import ATTENTION, DEVICE, DTYPE

from nlplab.data.sampler import BATCH_TOKENS, sorted_batches


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "texts", "output"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args(compiling.ARGUMENTS)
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
    compiling.for_prediction(encoder, lambda: predict(texts[: compiling.WARM_UP_TEXTS]))
    start = time.perf_counter()
    scores, tokens = predict(texts)
    pd.DataFrame({"prediction": scores}).to_csv(options.output, index=False)
    print(json.dumps({"seconds": time.perf_counter() - start, "tokens": tokens}))


if __name__ == "__main__":
    main()
