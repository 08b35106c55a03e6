"""python -m benchmarks NAME [options]: run nlplab and its peer in turn, and print the ratios with quality beside them.

A benchmark's module has `add_arguments(parser)` and `measure(options, scratch)`, which yields `Row`s.
"""

import argparse
import importlib
import pkgutil
import tempfile
from pathlib import Path

from benchmarks.harness import matmul_limit, show


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    tasks = parser.add_subparsers(required=True)
    for found in pkgutil.iter_modules([str(Path(__file__).parent)]):
        module = None if found.name == "__main__" else importlib.import_module(f"benchmarks.{found.name}")
        if module and hasattr(module, "measure"):
            own = tasks.add_parser(found.name, description=module.__doc__, help=module.__doc__)
            module.add_arguments(own)
            own.set_defaults(measure=module.measure)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:  # so every cache starts cold
        if rows := list(options.measure(options, Path(scratch))):
            show(rows, matmul_limit())


if __name__ == "__main__":
    main()
