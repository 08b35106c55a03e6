"""Counts the products with weights in one of nlplab's commands: python -m benchmarks.arithmetic OVERRIDES

For work whose size shows only in doing it, such as a search. Counting costs time, so this run is never the timed one.
"""

import json
import sys

from torch import Tensor, nn

import nlplab
from nlplab.nn.frozen import PrepackedLinear
from nlplab.nn.int8 import Int8Product


def main(*overrides: str) -> None:
    products: list[tuple[int, bool]] = []

    def count(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        if isinstance(module, nn.Linear | Int8Product | PrepackedLinear):
            products.append((2 * inputs[0].numel() * output.shape[-1], output.requires_grad))

    nn.modules.module.register_module_forward_hook(count)
    nlplab.run(*overrides)
    training = 3 * sum(flop for flop, learns in products if learns)  # a product forwards, and two backwards
    print(json.dumps({"training": training, "prediction": sum(flop for flop, learns in products if not learns)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
