"""Someone else's run folder is data: it runs nothing, and chooses none of the user's files."""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest
import yaml

import nlplab
from nlplab import UserError
from nlplab.runs import Run
from tests.kit import ROOT

RELEASED = ROOT / "tests" / "released" / "format-1"
ONE_OF_EACH_TASK = ["toxicity-bert", "pairs-bert", "translation-transformer", "augmentation-bert"]
STOCK = Path("theirs/model/transformers")


def copy(name="toxicity-bert"):
    return shutil.copytree(RELEASED / name, Path("theirs"))


def edit(file, change):
    """Change a JSON or YAML file, as its author could."""
    is_json = Path(file).suffix == ".json"
    content = (json.loads if is_json else yaml.safe_load)(Path(file).read_text(encoding="utf-8"))
    change(content)
    Path(file).write_text((json.dumps if is_json else yaml.safe_dump)(content), encoding="utf-8")


def seal(run):
    edit(run / "run.json", lambda info: info.update(Run(run).describe_model()))


class Marks:
    """Unpickled, it leaves a folder behind."""

    def __reduce__(self):
        return os.mkdir, ("ran",)


@pytest.mark.parametrize("name", ONE_OF_EACH_TASK)
def test_its_config_names_no_code_and_is_not_interpolated(name, monkeypatch):
    def meddle(config):
        for section in ("task", "model", "mode", "augmenter", "logger"):
            config.setdefault(section, {})["_target_"] = config[f"{section}._target_"] = "marks.Anything"
        config["model"]["name"] = "${oc.env:HOME}"
        config["logger"]["kind"] = config["choices"]["logger"] = "wandb"
        config["cache"]["dir"] = "their choice"

    run = copy(name)
    Path("marks.py").write_text("import os; os.mkdir('ran')")
    monkeypatch.syspath_prepend(Path.cwd())
    edit(run / "config.yaml", meddle)
    config = nlplab.load(run).task.config
    assert (config.model.name, config.logger.kind, config.cache.dir) == ("${oc.env:HOME}", "local", "outputs/cache")
    assert not Path("ran").exists()


def test_it_cannot_bring_a_task_or_a_python_object():
    run = copy()
    (run / "task").mkdir()
    (run / "task" / "own.yaml").write_text("_target_: marks.Anything")
    edit(
        run / "config.yaml",
        lambda config: config.update(config_dirs=[str(run)], choices={"task": "own", "model": "bert"}),
    )
    with pytest.raises(UserError, match="needs --config-dir"):
        nlplab.load(run)
    (run / "config.yaml").write_text("seed: !!python/object/apply:os.mkdir [ran]")
    with pytest.raises(UserError, match=r"config\.yaml is missing or damaged"):
        nlplab.load(run)
    assert not Path("ran").exists()


@pytest.mark.parametrize("mode", ["predict", "dedupe"])
def test_it_cannot_choose_what_is_written(mode, capsys):
    run, chosen = copy("pairs-bert"), {"output": "mine.txt", "overwrite": True, "index": {"out": "planted"}}
    edit(run / "config.yaml", lambda config: config.update(chosen, when_toy=chosen, **{"index.out": "planted"}))
    Path("mine.txt").write_text("mine")
    Path("in.csv").write_text("question1,question2,text\na,b,c\n")
    command = [f"mode={mode}", f"run={run}", "input=in.csv", "toy=true"]
    nlplab.run(*command)
    assert capsys.readouterr().out.startswith("id,")
    with pytest.raises(UserError, match="overwrite=true"):
        nlplab.run(*command, "output=mine.txt")
    assert Path("mine.txt").read_text() == "mine"
    assert not Path("planted").exists()


def test_its_model_brings_no_remote_code():
    run = copy("translation-pretrained")
    (STOCK / "own.py").write_text(f"import os; os.mkdir({str(Path('ran').absolute())!r})")
    remote = {"AutoConfig": "own.A", "AutoModelForSeq2SeqLM": "own.B"}
    edit(STOCK / "config.json", lambda config: config.update(model_type="own", auto_map=remote))
    edit(STOCK / "tokenizer_config.json", lambda config: config.update(auto_map={"AutoTokenizer": ["own.C", None]}))
    seal(run)
    with pytest.raises(UserError, match="Cannot load the model"):
        nlplab.load(run)
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    "meddle",
    [
        lambda: (STOCK / "model.safetensors").unlink(),
        lambda: (STOCK / "adapter_config.json").write_text("{}"),
        lambda: edit(STOCK / "config.json", lambda config: config.update(transformers_weights="adapter_model.bin")),
        lambda: edit(STOCK / "config.json", lambda config: config.update(attn_implementation="no-such/kernel")),
    ],
    ids=["pickle", "adapter", "other weights", "kernel"],
)
def test_its_model_is_safetensors_alone(meddle):
    run = copy("translation-pretrained")
    for name in ("pytorch_model.bin", "adapter_model.bin"):
        (STOCK / name).write_bytes(pickle.dumps(Marks()))
    meddle()
    seal(run)
    with pytest.raises(UserError, match="will not load"):
        nlplab.load(run)
    assert not Path("ran").exists()


def test_its_files_lie_inside_it():
    run = copy()
    Path("private").write_text("mine")
    edit(run / "run.json", lambda info: info["model_files"].update({"../../private": 4}))
    with pytest.raises(UserError, match="leads out of the run folder"):
        nlplab.load(run)


@pytest.mark.skipif(os.name == "nt", reason="links need a privilege there")
def test_an_export_follows_no_link_to_a_private_file():
    run = copy()
    Path("private").write_text("mine")
    (run / "model" / "encoder" / "vocab.txt").symlink_to(Path("private").absolute())
    with pytest.raises(UserError, match="leads out of the run folder"):
        nlplab.run("mode=export", f"run={run}", "out=exported")


@pytest.mark.parametrize("name", ONE_OF_EACH_TASK)
def test_any_file_that_is_cut_short_or_lost_is_named(name):
    run = copy(name)
    for file in [run / "run.json", run / "config.yaml", *(run / "model").rglob("*.*")]:
        whole = file.read_bytes()
        file.write_bytes(whole[: len(whole) // 2])
        for _ in ("cut", "lost"):
            with pytest.raises(UserError, match=f"{file.name}.*(Copy the whole run folder|Give a folder)"):
                Run(run).choices and Run(run).check_model()
            file.unlink(missing_ok=True)
        file.write_bytes(whole)


def test_a_changed_byte_is_found(trained):
    weights = shutil.copytree(trained.path, Path("copy")) / "model" / "head.safetensors"
    content = weights.read_bytes()
    weights.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(UserError, match=r"head\.safetensors is missing or damaged"):
        nlplab.load("copy")


@pytest.mark.parametrize("name", ONE_OF_EACH_TASK)
def test_a_newer_format_asks_for_an_upgrade_whatever_it_holds(name):
    (copy(name) / "run.json").write_text('{"format_version": 99}')
    with pytest.raises(UserError, match=r"newer nlplab.*Upgrade"):
        nlplab.load("theirs")
