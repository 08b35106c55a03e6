"""The peer for prediction: stock transformers on a run's weights, in nlplab's own length-sorted batches."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer
from tuning import best_attention

from nlplab.data.sampler import sorted_batches
from nlplab.hardware import DTYPES, best_precision
from nlplab.inference import BATCH_TOKENS


def main(model_folder: Path, texts_file: Path, output: Path) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    tokenizer = AutoTokenizer.from_pretrained(model_folder / "encoder")
    encoder = AutoModel.from_pretrained(model_folder / "encoder", dtype=DTYPES[best_precision(device)]).to(device)
    encoder.set_attn_implementation(best_attention(device))
    head = load_file(model_folder / "head.safetensors", str(device))
    texts = pd.read_csv(texts_file, na_filter=False, dtype=str).comment_text.tolist()

    start = time.perf_counter()
    encoded = tokenizer(texts, truncation=True, max_length=220).input_ids
    scores = np.empty(len(texts))
    with torch.inference_mode():
        for rows in sorted_batches(np.array([len(ids) for ids in encoded]), BATCH_TOKENS[device.type]):
            batch = tokenizer.pad({"input_ids": [encoded[row] for row in rows]}, return_tensors="pt").to(device)
            pooled = encoder(**batch).pooler_output.float()
            scores[rows] = (pooled @ head["weight"][0] + head["bias"][0]).sigmoid().cpu().numpy()
    pd.DataFrame({"prediction": scores}).to_csv(output, index=False)
    print(json.dumps({"seconds": time.perf_counter() - start, "texts": len(texts), "tokens": sum(map(len, encoded))}))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
