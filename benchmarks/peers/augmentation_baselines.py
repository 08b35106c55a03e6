"""The peers for few-shot classification: TF-IDF, frozen mpnet, and BERT in a plain loop with fused AdamW."""

import argparse
import csv
import json
import time
from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

Classify = Callable[[pd.DataFrame], np.ndarray]  # training rows to the test rows' labels
STEP_SECONDS: list[float] = []


def tfidf(test: list[str], steps: int) -> Classify:
    from sklearn.feature_extraction.text import TfidfVectorizer

    def classify(train: pd.DataFrame) -> np.ndarray:
        words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
        return (
            LogisticRegression(alpha=0.01)
            .fit(words.fit_transform(train.text), train.label)
            .predict(words.transform(test))
        )

    return classify


def mpnet(test: list[str], steps: int) -> Classify:
    from sentence_transformers import SentenceTransformer

    from nlplab.hardware import DTYPES, best_precision

    encoder = SentenceTransformer("sentence-transformers/all-mpnet-base-v2")
    encoder.to(DTYPES[best_precision(encoder.device)])
    vectors = encoder.encode(test)
    return lambda train: (
        LogisticRegression(alpha=0.01).fit(encoder.encode(list(train.text)), train.label).predict(vectors)
    )


def bert(test: list[str], steps: int) -> Classify:
    import torch
    import transformers

    from nlplab.hardware import DTYPES, best_precision

    name, device = "google-bert/bert-base-uncased", torch.device("cuda" if torch.cuda.is_available() else "cpu")
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    half = DTYPES[best_precision(device)] == torch.bfloat16

    def encode(texts: list[str]) -> transformers.BatchEncoding:
        return tokenizer(texts, padding=True, return_tensors="pt").to(device)

    def classify(train: pd.DataFrame) -> np.ndarray:
        torch.manual_seed(0)
        classes, labels = np.unique(train.label.to_numpy(str), return_inverse=True)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(name, num_labels=len(classes))
        optimizer = torch.optim.AdamW(model.to(device).train().parameters(), 4e-5, fused=True)
        schedule = transformers.get_linear_schedule_with_warmup(optimizer, steps // 10, steps)
        start = time.perf_counter()
        for _ in range(steps):
            rows = torch.randperm(len(train))[:8].numpy()
            with torch.autocast(device.type, torch.bfloat16, enabled=half):
                loss = model(
                    **encode(list(train.text.iloc[rows])), labels=torch.tensor(labels[rows], device=device)
                ).loss
            loss.backward()
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
        STEP_SECONDS.append(time.perf_counter() - start)
        model.eval().to(torch.bfloat16 if half else torch.float32)
        with torch.inference_mode():
            batches = [model(**encode(test[first : first + 64])).logits for first in range(0, len(test), 64)]
        return classes[torch.cat(batches).argmax(1).cpu().numpy()]

    return classify


def main() -> None:
    baselines = {"tfidf": tfidf, "mpnet": mpnet, "bert": bert}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", choices=baselines)
    parser.add_argument("test")
    parser.add_argument("train", nargs="+")
    parser.add_argument("--steps", type=int, default=100)
    options = parser.parse_args()

    test = pd.read_csv(
        options.test, sep="\t", names=["label", "text"], quoting=csv.QUOTE_NONE, na_filter=False, dtype=str
    )
    test = test.sort_values("text", key=lambda texts: texts.str.len())  # little padding
    start = time.perf_counter()
    classify = baselines[options.baseline](list(test.text), options.steps)
    accuracies = [
        (classify(pd.read_csv(file, na_filter=False, dtype=str)) == test.label).mean() for file in options.train
    ]
    print(
        json.dumps(
            {"seconds": time.perf_counter() - start, "step_seconds": sum(STEP_SECONDS), "accuracies": accuracies}
        )
    )


if __name__ == "__main__":
    main()
