"""Each mode of each task meets users' mistakes and odd texts in the same way. The models are the released ones."""

import csv
import shutil
from pathlib import Path

import pytest

import nlplab
from nlplab import UserError
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.data.sources import locate, submission_source
from nlplab.job import Job
from tests.kit import ROOT, read_csv, write_csv

RELEASED = ROOT / "tests" / "released" / "format-1"
RUNS = {
    "toxicity": RELEASED / "toxicity-bert",
    "pairs": RELEASED / "pairs-bert",
    "translation": RELEASED / "translation-transformer",
    "augmentation": RELEASED / "augmentation-bert",
}
QUICK = ["report.resamples=20", "trainer.precision=32"]
FILE = "我的 文件.csv"


def table(texts):
    """Rows that every task can read."""
    return [
        {"id": f"00{n}", "text": text, "target": n % 2, "label": ["billing", "account"][n % 2], "is_duplicate": n % 2}
        | {"question1": text, "question2": "why", "zh": f"{text} 好", "en": text, "Score": 1}
        for n, text in enumerate(texts)
    ]


COMMANDS = {
    **{f"{task} train": [f"task={task}", f"data.train={FILE}"] for task in RUNS},
    **{f"{task} score": ["mode=score", f"task={task}", f"data.test={FILE}", "predictions=none"] for task in RUNS},
    **{f"{task} predict": ["mode=predict", f"run={run}", f"input={FILE}"] for task, run in RUNS.items()},
    **{f"{task} evaluate": ["mode=evaluate", f"run={run}", f"data.test={FILE}"] for task, run in RUNS.items()},
    "dedupe": ["mode=dedupe", f"input={FILE}"],
    "augment": ["mode=augment", "task=augmentation", "augmenter=duplicate", f"data.train={FILE}"],
    "filter": ["mode=filter", f"data.train={FILE}"],
    "assess": ["mode=assess", f"input={FILE}"],
    "audit": ["mode=audit", f"run={RUNS['toxicity']}", f"data.test={FILE}"],
    "audit input": ["mode=audit", f"run={RUNS['toxicity']}", f"input={FILE}"],
}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_mode_reads_through_the_one_reader(command):
    """It gets past a title, semicolons and the encoding, and names the line of the broken quote."""
    rows = table(["one", "two"])
    with open(FILE, "w", encoding="gb18030", newline="") as file:
        csv.writer(file, delimiter=";").writerows([["标题"], rows[0], *(row.values() for row in rows)])
        file.write('"open;')
    with pytest.raises(UserError, match=f"{FILE}, line 5: a quote is not closed"):
        nlplab.run(*COMMANDS[command], "data.encoding=gb18030")


@pytest.mark.parametrize("task", RUNS)
def test_texts_stay_text_in_reports_and_spreadsheets(task, monkeypatch):
    monkeypatch.setenv("PRIVATE", "leaked")
    write_csv(FILE, table([f"{start}${{oc.env:PRIVATE}} <script>alert(1)</script>" for start in "=+-@" * 2]))
    run = nlplab.run(*COMMANDS[f"{task} evaluate"], *QUICK, "report.examples=true")
    page = (run.path / "report.html").read_text(encoding="utf-8")
    assert "${oc.env:PRIVATE} &lt;script&gt;" in page
    assert "<script>" not in page and "leaked" not in page
    if task != "translation":
        rows = read_csv(run.path / "predictions.csv")
        assert not any(cell.startswith(("=", "+", "-", "@")) for row in rows for cell in row.values())
        assert rows[1].get("id", "001") == "001"


def test_an_encoding_reaches_neither_a_runs_next_input_nor_predictions():
    config = shutil.copytree(RUNS["augmentation"], Path("run")) / "config.yaml"
    config.write_bytes(config.read_bytes().replace(b"encoding: utf-8", b"encoding: latin-1"))
    Path("test.csv").write_text("text,label\ncafé,billing\n", encoding="latin-1")
    Path("in.txt").write_text("café\n", encoding="utf-8")
    nlplab.run("mode=predict", "run=run", "input=in.txt", "output=out.csv")
    assert read_csv("out.csv")[0]["text"] == "café"
    files = ["data.test=test.csv", "data.encoding=latin-1", "predictions=out.csv"]
    assert nlplab.run("mode=score", "task=augmentation", *files, *QUICK).finished


def test_rejected_pairs_are_inert_and_kept_ones_exact():
    pairs = [("=你好，世界，朋友们", "=hello there, my dear friends"), ("=1+1", "")]
    write_csv(FILE, [{"zh": zh, "en": en} for zh, en in pairs])
    run = nlplab.run(*COMMANDS["filter"])
    assert (run.path / "kept.en").read_text(encoding="utf-8") == "=hello there, my dear friends\n"
    assert "\t'=1+1\t" in (run.path / "rejected.tsv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", ["toxicity-bert", "toxicity-lstm", "pairs-bert", "pairs-cross_encoder", "pairs-ulmfit", "augmentation-bert"]
)
def test_a_megabyte_of_text_is_bounded_and_leaves_its_batch_alone(name, monkeypatch):
    from nlplab import inference

    def inputs(*texts):
        return [(text, "why") if "pairs" in name else text for text in texts]

    model, tokens, batches = nlplab.load(RELEASED / name, "trainer.precision=32"), [], inference.sorted_batches
    monkeypatch.setattr(
        inference, "sorted_batches", lambda lengths, most: tokens.append(lengths.sum()) or batches(lengths, most)
    )
    (alone,) = model.predict(inputs("thank you"))
    assert model.predict(inputs("so long " * 125_000, "thank you"))[1] == pytest.approx(alone, abs=1e-5)
    assert max(tokens) < 20_000


def test_a_megabyte_to_translate_is_cut_and_counted(capsys):
    Path("in.txt").write_text("他喜欢猫。" * 70_000 + "\n你好\n", encoding="utf-8")
    settings = ["trainer.precision=32", "task.max_characters=50"]
    nlplab.run("mode=predict", f"run={RUNS['translation']}", "input=in.txt", *settings)
    written, said = capsys.readouterr()
    assert "1 input row was cut to 50 characters" in said
    assert written.splitlines() == nlplab.load(RUNS["translation"], *settings).predict(["他喜欢猫。" * 11, "你好"])


def test_classes_that_the_model_or_the_test_set_lacks_are_named():
    write_csv(FILE, [*table(["a"]), {**table(["b"])[0], "label": "weather"}])
    with pytest.raises(UserError, match=f"{FILE}, line 3: label is 'weather', which is not one of account, billing"):
        nlplab.run(*COMMANDS["augmentation evaluate"])
    write_csv("numbers.csv", [{"label": 0}, {"label": 1}])
    with pytest.raises(UserError, match="labels such as '0', but the test set's classes are billing, weather"):
        nlplab.run(*COMMANDS["augmentation score"], "predictions=numbers.csv")


@pytest.mark.parametrize("other", ["CAFÉ", "cafe\u0301"])
def test_two_spellings_do_not_become_two_classes(other):
    write_csv(FILE, [{"text": f"row {n}", "label": ["café", other, "tea"][n % 3]} for n in range(15)])
    with pytest.raises(UserError, match="differ only in case or in the form of a letter"):
        nlplab.run(*COMMANDS["augmentation train"])


@pytest.mark.parametrize("task", RUNS)
def test_a_model_that_cannot_be_downloaded_is_named(task):
    model = ["model=pretrained"] * (task == "translation")
    with pytest.raises(UserError, match=r"(?s)Cannot load the model 'no/such'.*download it elsewhere"):
        nlplab.run(f"task={task}", *model, "model.name=no/such", "toy=true")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_half_downloaded_model_is_named(name):
    file = shutil.copytree(RUNS["toxicity"] / "model" / "encoder", Path("half")) / name
    file.write_bytes(file.read_bytes()[:200])
    with pytest.raises(UserError, match=r"(?s)Cannot load the model 'half'.*download it again"):
        nlplab.run("model.name=half", "toy=true")


def test_pipes_and_misleading_output_names_are_refused():
    with pytest.raises(UserError, match="cannot come from a pipe"):
        nlplab.run("data.train=-")
    write_csv(FILE, table(["a"]))
    with pytest.raises(UserError, match="would hold plain text"):
        nlplab.run(*COMMANDS["toxicity predict"], "output=scores.xlsx")


@pytest.mark.parametrize(("task", "preset"), [("toxicity", "jigsaw"), ("pairs", "quora")])
def test_a_preset_takes_kaggles_test_file_for_the_submission_unless_there_is_a_dev_file(task, preset):
    job = Job(compose(Command.parse([f"task={task}", f"data={preset}", "data.dir=."])))

    def found():
        return locate(job.task, job.context, job.task.reader())["test"], submission_source(
            job.config.data, job.task.reader()
        )

    Path("train.csv").touch(), Path("test.csv").touch()
    assert found() == ([], "test.csv")
    Path("dev.csv").touch()
    assert found() == (["test.csv"], None)
