import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nlplab
from nlplab import UserError
from nlplab.config.command import Command
from nlplab.config.compose import compose
from tests.kit import ROOT, cli


def settings_of(*arguments):
    return compose(Command.parse(arguments))


@pytest.mark.parametrize(
    "path",
    [
        "数据/评论.csv",
        "a(1).csv",
        "my file.csv",
        "a,b.csv",
        "epoch=9/x",
        "[old] a.csv",
        "007",
        "${oc.env:HOME}",
        "it's",
        r"C:\a\b",
    ],
)
def test_paths_arrive_as_typed(path):
    config = settings_of(f"data.train={path}", f"out={path}")
    assert config.data.train == config.out == path


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text("ab 数(),=:;{}#%&!*+-.\\/@", min_size=1))
def test_any_path_survives_the_grammar(path):
    assert Command.parse([f"out={path}"]).parsed()[0].value() == path


def test_home_and_lists_of_paths():
    assert settings_of("data.dir=~/a").data.dir == os.path.expanduser("~/a")
    assert settings_of("mode=compare", "runs=[运行 1, b(2)]").runs == ["运行 1", "b(2)"]
    assert settings_of("mode=compare", "runs=['a,b',c]").runs == ["a,b", "c"]


def test_free_text_needs_no_quotes():
    config = settings_of("data.columns.text=评论 内容", "task.positive=[删除,spam]")
    assert (config.data.columns.text, config.task.positive) == ("评论 内容", ["删除", "spam"])
    assert settings_of("task.positive=spam").task.positive == ["spam"]


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("task=toxcity", "Did you mean toxicity"),
        ("model=brt", "Did you mean bert"),
        ("model=distilbert-base-uncased", "model.name"),
        ("mode=predcit", "Did you mean predict"),
        ("trainer.max_epoch=3", "Did you mean trainer.max_epochs"),
        ("+trainer.detect_anomally=true", "Did you mean trainer.detect_anomaly"),
        ("lr=0.1", "Did you mean optim.lr"),
        ("optim.schedule=cosin", "Did you mean cosine"),
        ("task.sample_weights=metrik", "Did you mean metric"),
        ("optim.lr=fast", "Give a number"),
        ("optim.batch_size=0", "at least 1"),
        ("toy=maybe", "true or false"),
        ("seed=1,2", "Add -m"),
        ("mode=predict", "run is needed"),
        ("data=jigsaw", "data.dir is needed"),
        ("data.train=missing.csv", "does not exist"),
        ("toxicity", "not key=value"),
        ("--nonsense", "--help"),
    ],
)
def test_mistakes_get_a_remedy(argument, expected):
    with pytest.raises(UserError, match=expected):
        nlplab.run(argument)


def test_toy_sizes_yield_to_what_was_typed():
    config = settings_of("toy=true", "trainer.max_epochs=5")
    assert (config.trainer.max_epochs, config.data.max_rows) == (5, 200)


def test_a_mistake_exits_with_one_line_and_no_traceback():
    result = cli("task=toxcity")
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1


def test_help_lists_everything_and_imports_nothing_heavy():
    code = "import sys, nlplab.cli; nlplab.cli.main(['--help']); assert not {'hydra', 'numpy'} & set(sys.modules)"
    text = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert all(word in text for word in ("toxicity", "bert", "predict", "compare", "wandb"))


def test_a_group_typed_over_a_run_brings_its_own_settings():
    run = f"run={ROOT / 'tests/released/format-1/translation-transformer'}"
    kept, larger, other = (compose(Command.parse([run, *more])) for more in ([], ["size=big"], ["model=pretrained"]))
    fresh = compose(Command.parse(["task=translation", "model=pretrained"]))
    assert kept.model.width < 256 and larger.model.width == 1024
    assert other.optim.lr == fresh.optim.lr != kept.optim.lr
    assert other.data.train == larger.data.train == kept.data.train
