"""ONNX Runtime on an export, in nlplab's own length-sorted batches: comments to scores, or questions to vectors.

`prepare` writes a BERT's faster models.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from tokenizers import Tokenizer

from nlplab.data.sampler import BATCH_TOKENS, sorted_batches


def prepare(export: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(export / "model.onnx"), "bert").save_model_to_file(str(export / "fp32.onnx"))
    options = {"per_channel": True, "weight_type": QuantType.QInt8, "extra_options": {"DefaultTensorType": 1}}
    quantize_dynamic(export / "fp32.onnx", export / "int8.onnx", **options)


def predict(kind: str, export: Path, texts_file: Path, output: Path) -> None:
    session = onnxruntime.InferenceSession(export / f"{kind}.onnx")
    tokenizer = Tokenizer.from_file(str(export / "tokenizer.json"))
    table = pd.read_csv(texts_file, na_filter=False, dtype=str)
    pairs = table.filter(like="question").to_numpy()
    texts = list(pd.unique(pairs.ravel()) if pairs.size else table.comment_text)

    start = time.perf_counter()
    encoded = tokenizer.encode_batch_fast(texts)
    ids, mask = np.array([row.ids for row in encoded]), np.array([row.attention_mask for row in encoded])
    lengths, outputs = mask.sum(1), []
    for rows in (plan := sorted_batches(lengths, BATCH_TOKENS["cpu"])):
        batch = rows, slice(lengths[rows].max())
        outputs += session.run(None, {"input_ids": ids[batch], "attention_mask": mask[batch]})
    found = np.concatenate(outputs)[np.argsort(plan.order)]
    np.save(output, found) if pairs.size else pd.DataFrame({"prediction": found[:, 0]}).to_csv(output, index=False)
    print(json.dumps({"seconds": time.perf_counter() - start, "tokens": int(lengths.sum())}))


if __name__ == "__main__":
    kind, *paths = sys.argv[1:]
    prepare(*map(Path, paths)) if kind == "prepare" else predict(kind, *map(Path, paths))
