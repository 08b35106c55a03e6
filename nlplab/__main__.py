import gc
import sys

from nlplab.cli import main

if __name__ == "__main__":
    # The libraries make a million objects that last. Walking them all, during imports and at the exit, takes a second.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    status = main(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
