"""The peer for training BERT on comments or on pairs: transformers' Trainer with length grouping and fused AdamW."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import compiling
import pandas as pd
import torch
import transformers
from tuning import ATTENTION, TRAINER_OPTIONS, TrainerClock

MODEL, MAX_LENGTH = "google-bert/bert-base-uncased", 220


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("predictions")
    parser.add_argument("--frozen", type=int, default=10)
    parser.add_argument("--rate", type=float, default=1e-4)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=32)
    options = parser.parse_args(compiling.ARGUMENTS)

    transformers.set_seed(1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.BertForSequenceClassification.from_pretrained(
        MODEL, num_labels=1, problem_type="multi_label_classification", attn_implementation=ATTENTION
    )
    for part in [model.bert.embeddings, *model.bert.encoder.layer[: options.frozen]] if options.frozen else []:
        part.requires_grad_(False)
    compiling.for_training(model)
    train, test = (pd.read_csv(options.data / f"{name}.csv", na_filter=False) for name in ("train", "test"))
    *inputs, label = ["comment_text", "target"] if "target" in train else ["question1", "question2", "is_duplicate"]

    def examples(table: pd.DataFrame) -> list[dict[str, Any]]:
        encoded = tokenizer(*(table[name].tolist() for name in inputs), truncation=True, max_length=MAX_LENGTH)
        rows = zip(encoded.input_ids, encoded.token_type_ids, table[label], strict=True)
        return [{"input_ids": ids, "token_type_ids": types, "labels": [float(y)]} for ids, types, y in rows]

    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            train_sampling_strategy="group_by_length",
            per_device_train_batch_size=options.batch_size,
            per_device_eval_batch_size=32,
            learning_rate=options.rate,
            num_train_epochs=options.epochs,
            seed=1,
            **TRAINER_OPTIONS,
        )
        trainer = transformers.Trainer(model, arguments, train_dataset=examples(train), processing_class=tokenizer)
        trainer.add_callback(clock := TrainerClock())
        trainer.train()
        arguments.train_sampling_strategy = "sequential"  # it also orders prediction
        test = test.sort_values(inputs[0], key=lambda texts: texts.str.len())
        with torch.compiler.set_stance("force_eager"):
            logits = torch.tensor(trainer.predict(examples(test)).predictions[:, 0])
    scores = pd.DataFrame({"id": test.id, label.replace("target", "prediction"): logits.double().sigmoid().numpy()})
    scores.to_csv(options.predictions, index=False)
    print(json.dumps({"seconds": clock.seconds()}))


if __name__ == "__main__":
    main()
