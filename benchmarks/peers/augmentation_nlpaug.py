"""The peer for masked-LM augmentation: nlpaug in batches of similar length, with bf16 where the chip has it."""

import json
import time

import compiling
import pandas as pd
import torch
from nlpaug.augmenter.word import ContextualWordEmbsAug
from transformers import BertTokenizer
from tuning import ATTENTION, DEVICE, DTYPE

BATCH = 32


def main(rows_file: str, output: str) -> None:
    # nlpaug calls a private method that transformers 5 no longer has.
    BertTokenizer._convert_token_to_id = BertTokenizer.convert_tokens_to_ids
    options = {"model_type": "bert", "aug_p": 1 / 7, "aug_max": None, "batch_size": BATCH, "device": DEVICE.type}
    augmenter = ContextualWordEmbsAug("google-bert/bert-base-uncased", **options)
    augmenter.model.model.set_attn_implementation(ATTENTION or "sdpa")
    if torch.bfloat16 == DTYPE:
        augmenter.model.model.to(torch.bfloat16).register_forward_hook(lambda _, inputs, out: (out.logits.float(),))
    texts = pd.read_csv(rows_file, na_filter=False, dtype=str).text
    compiling.for_prediction(augmenter.model.model, lambda: augmenter.augment(list(texts[:BATCH])))

    start = time.perf_counter()
    ordered = texts.sort_values(key=lambda column: column.str.len())
    new = [text for i in range(0, len(texts), BATCH) for text in augmenter.augment(list(ordered.iloc[i : i + BATCH]))]
    pd.DataFrame({"text": new}, ordered.index).sort_index().to_csv(output, index=False)
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*compiling.ARGUMENTS)
