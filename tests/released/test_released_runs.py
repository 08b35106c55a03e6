"""Run folders of every format version still open. NAME.json pairs inputs with what the run NAME predicted for them.

They are tiny models trained on the samples, and are never written again: a new format gets a folder of its own.
"""

import json
import shutil
from pathlib import Path

import pytest

import nlplab

RECORDS = sorted(Path(__file__).parent.glob("format-*/*.json"))


@pytest.mark.parametrize("record", RECORDS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_released_run_predicts_and_compares(record):
    inputs, expected = zip(*json.loads(record.read_text(encoding="utf-8")), strict=True)
    for copy in ("a", "b"):
        shutil.copytree(record.with_suffix(""), copy)
    predicted = nlplab.load("a", "trainer.precision=32").predict(inputs)
    assert predicted == [pytest.approx(one, abs=1e-5) for one in expected]
    assert "No clear difference" in nlplab.run("mode=compare", "runs=[a,b]").info["verdicts"][0]
