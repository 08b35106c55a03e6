import pytest

from nlplab.reports.progress import progress


def test_inner_bars_share_the_outer_one_and_never_overfill_it():
    seen = []
    with progress("Rows", 100) as outer, outer.part(40), progress("Models", 2) as models:
        for _ in range(2):
            with models.part(1):
                for _ in range(2):  # a second pass has nothing left to fill
                    with progress("Batches", 8) as batches:
                        for _ in range(2):
                            batches.advance(4)
                            seen.append(outer.done)
    assert seen == pytest.approx([10, 20, 20, 20, 30, 40, 40, 40])
    assert outer.done == 40
