"""Every Python process of `make test-portable` starts with this."""

import locale
import multiprocessing

locale.setlocale(locale.LC_CTYPE, "C")
multiprocessing.set_start_method("spawn", force=True)
