"""The peer for translating: CTranslate2 in int8 on an exported run, in batches of similar length."""

import argparse
import json
import math
import os
import time
from pathlib import Path

import ctranslate2
from sentencepiece import SentencePieceProcessor

BATCH = 64


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("export", "input", "output"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--beam", type=int, default=8)
    parser.add_argument("--length", type=int, help="of every output; unset: at most what nlplab allows")
    parser.add_argument("--parallel", action="store_true", help="a batch on each core")
    options = parser.parse_args()
    source, target = (SentencePieceProcessor(str(options.export / f"{side}.model")) for side in ("source", "target"))
    cores = os.cpu_count() or 1
    workers = cores if options.parallel else 1
    threads = {"inter_threads": workers, "intra_threads": cores // workers}
    model = ctranslate2.Translator(str(options.export), "auto", compute_type="int8", **threads)
    lines = options.input.read_text(encoding="utf-8").removesuffix("\n").split("\n")

    start, rows = time.perf_counter(), source.encode(lines, out_type=str)
    order, size = sorted(range(len(rows)), key=lambda row: -len(rows[row])), min(BATCH, math.ceil(len(rows) / workers))
    pending = []
    for first in range(0, len(rows), size):
        batch = [rows[row] for row in order[first : first + size]]
        limits = {
            "max_decoding_length": options.length or 2 * len(batch[0]) + 12,
            "min_decoding_length": options.length or 1,
        }
        pending += model.translate_batch(batch, beam_size=options.beam, asynchronous=True, **limits)
    outputs = {row: target.decode(one.result().hypotheses[0]) for row, one in zip(order, pending, strict=True)}
    options.output.write_text(
        "".join(" ".join(outputs[row].split()) + "\n" for row in range(len(rows))), encoding="utf-8"
    )
    print(json.dumps({"seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main()
