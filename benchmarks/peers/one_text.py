"""One text at a time, through nlplab's Python API or transformers.pipeline, which is `stock` or `tuned`."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

WARM_UP = 5


def scorer(library: str, folder: str, texts: list[str]) -> Callable[[str], float]:
    if library == "nlplab":
        import nlplab

        model = nlplab.load(folder)
        return lambda text: model.predict([text])[0]
    from transformers import pipeline

    options = {}
    if library == "tuned":
        from tuning import ATTENTION, DTYPE

        options = {"dtype": DTYPE, "model_kwargs": {"attn_implementation": ATTENTION}}
    classify = pipeline("text-classification", folder, truncation=True, **options)
    if library == "tuned":
        import compiling

        compiling.for_prediction(classify.model, lambda: classify(texts[:WARM_UP]))
    return lambda text: classify(text)[0]["score"]


def main(library: str, folder: str, file: str) -> None:
    texts = Path(file).read_text(encoding="utf-8").splitlines()
    score, seconds, scores = scorer(library, folder, texts), [], []
    for text in texts:
        start = time.perf_counter()
        scores.append(score(text))
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"seconds": statistics.fmean(seconds[WARM_UP:] or seconds), "score": statistics.fmean(scores)}))


if __name__ == "__main__":
    main(*sys.argv[1:4])
