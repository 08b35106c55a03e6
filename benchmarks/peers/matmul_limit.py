"""The most arithmetic that this machine does in a second, in the precision that nlplab trains in."""

import json
import time

import torch

from nlplab.hardware import DTYPES, best_precision


def main() -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    size = 2048 if device.type == "cpu" else 8192
    x, seconds = torch.randn(size, size, dtype=DTYPES[best_precision(device)], device=device), []
    for _ in range(12):
        start = time.perf_counter()
        (x @ x)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    print(json.dumps({"flop_per_second": 2 * size**3 / min(seconds)}))


if __name__ == "__main__":
    main()
