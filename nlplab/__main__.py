import atexit
import gc
import os
import sys

from nlplab.cli import main


def _leave(statuses: list[int]) -> None:
    """The last exit handler to run. What Python would do next, taking the libraries apart, can take a second."""
    for status in statuses:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    gc.set_threshold(*gc.get_threshold()[:2], 1000)  # a full collection walks all of the libraries' objects
    atexit.register(_leave, finished := list[int]())
    finished.append(main(sys.argv[1:]))
    sys.exit(finished[0])
