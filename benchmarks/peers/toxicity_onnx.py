"""ONNX Runtime on an exported run, in nlplab's own length-sorted batches. `prepare` writes a BERT's faster models."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from tokenizers import Tokenizer

from nlplab.data.sampler import sorted_batches

BATCH_TOKENS = 2048  # nlplab.inference has it too, but would import torch


def prepare(export: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(export / "model.onnx"), "bert").save_model_to_file(str(export / "fp32.onnx"))
    options = {"per_channel": True, "weight_type": QuantType.QInt8, "extra_options": {"DefaultTensorType": 1}}
    quantize_dynamic(export / "fp32.onnx", export / "int8.onnx", **options)


def predict(kind: str, export: Path, texts_file: Path, output: Path) -> None:
    session = onnxruntime.InferenceSession(export / f"{kind}.onnx")
    tokenizer = Tokenizer.from_file(str(export / "tokenizer.json"))
    texts = pd.read_csv(texts_file, na_filter=False, dtype=str).comment_text.tolist()

    start = time.perf_counter()
    encoded = tokenizer.encode_batch_fast(texts)
    ids, mask = np.array([row.ids for row in encoded]), np.array([row.attention_mask for row in encoded])
    lengths, scores = mask.sum(1), np.empty(len(texts))
    for rows in sorted_batches(lengths, BATCH_TOKENS):
        longest = lengths[rows].max()
        scores[rows] = session.run(None, {"input_ids": ids[rows, :longest], "attention_mask": mask[rows, :longest]})[0][
            :, 0
        ]
    pd.DataFrame({"prediction": scores}).to_csv(output, index=False)
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    kind, *paths = sys.argv[1:]
    prepare(*map(Path, paths)) if kind == "prepare" else predict(kind, *map(Path, paths))
