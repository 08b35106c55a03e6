"""The memory that back-translation needs, on Linux: python -m benchmarks.back_translation RUN LINES

RUN is a finished Transformer from Chinese. Outputs are cut to a few tokens, to save time.
"""

import sys
import tempfile
import threading
from pathlib import Path

import pyarrow as pa

import nlplab
from nlplab.data.rows import Rows, write_rows


def megabytes() -> dict[str, int]:
    """RssAnon is what the process owns. VmRSS adds mapped files, which the system can drop at any time."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return {name: int(fields[name].split()[0]) // 1024 for name in ("RssAnon", "VmRSS")}


def main(run: Path, lines: int, scratch: Path) -> None:
    # Here, since python -m benchmarks imports this file, and must not load torch.
    from nlplab.tasks.translation.search import Search
    from nlplab.tasks.translation.techniques.back_translation import back_translate

    parts = (range(start, min(start + 1000, lines)) for start in range(0, lines, 1000))
    write_rows(scratch / "text.arrow", (pa.table({"text": [f"他买{n}个杯子。" for n in part]}) for part in parts))
    context, search = nlplab.load(run).context, Search("greedy", 1, 0.0, 1, 1.0, None, 0.0, 3)
    peaks, finished = megabytes(), threading.Event()

    def watch() -> None:
        while not finished.wait(0.05):
            peaks.update({name: max(size, peaks[name]) for name, size in megabytes().items()})

    threading.Thread(target=watch, daemon=True).start()
    back_translate(context, scratch, Rows.open(scratch / "text.arrow", ""), run / "model", search, False, 256, 1)
    finished.set()
    print(f"{len(Rows.open(scratch / 'rows.arrow', '')):,} lines; peak MB: {peaks}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), int(sys.argv[2]), Path(folder))
