import atexit
import gc
import os
import sys

from nlplab.cli import main

status: int | None = None  # unset if an error escapes


def _leave() -> None:
    """The last exit handler to run. What Python would do next, taking the libraries apart, can take a second."""
    if status is not None:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    gc.set_threshold(*gc.get_threshold()[:2], 1000)  # a full collection walks all of the libraries' objects
    atexit.register(_leave)
    status = main(sys.argv[1:])
    sys.exit(status)
