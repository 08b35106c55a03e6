import importlib
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nlplab
from nlplab import keys
from nlplab.cache import Cache
from nlplab.config.command import Command
from nlplab.config.compose import compose
from nlplab.context import Context
from nlplab.reports import terminal


def new_context(max_gb=None):
    return Context(Cache(Path("cache"), max_gb), compose(Command.parse([])))


def copy(context, folder, file, times=1, seconds=0):
    with open("calls", "a") as calls:
        calls.write("x")
    time.sleep(seconds)
    terminal.note("Copied.")
    (folder / "copy").write_text(file.read_text() * times)
    return {"times": times}


def fail_once(context, folder):
    if not (folder / "progress").exists():
        (folder / "progress").touch()
        raise KeyboardInterrupt


@pytest.fixture
def file():
    Path("a.txt").write_text("one")
    return Path("a.txt")


def test_a_stage_is_keyed_by_content_and_settings_not_by_path(file, capsys, monkeypatch):
    monkeypatch.setattr("nlplab.stages.NOTABLE_SECONDS", 0)
    context = new_context()
    first = context.stage("copy", copy, file=file, times=1)
    with terminal.fresh_notes(False):
        moved = context.stage("copy", copy, file=file.rename("b.txt"), times=1)
        assert (moved.reused, moved.info, terminal.notes()) == (True, {"times": 1}, ["Copied."])
    assert not context.stage("copy", copy, file=Path("b.txt"), times=2).reused
    assert "Running copy again: times is 2, was 1." in capsys.readouterr().err

    before = os.stat("b.txt")
    Path("b.txt").write_text("two")  # in place, with the same size and time
    os.utime("b.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    edited = context.stage("copy", copy, file=Path("b.txt"), times=1)
    assert [(stage.path / "copy").read_text() for stage in (first, edited)] == ["one", "two"]
    assert "file changed" in capsys.readouterr().err


def test_editing_imported_code_changes_the_key(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_stage.py").write_text("def build(context, folder):\n    from my_helper import VALUE\n")
    function, digests = importlib.import_module("my_stage").build, set()
    for value in (1, 2):
        Path("my_helper.py").write_text(f"VALUE = {value}\n")
        keys._parse.cache_clear()
        keys._closure_digest.cache_clear()
        digests.add(keys.digest(function))
    del sys.modules["my_stage"]
    assert len(digests) == 2


def test_a_closure_cannot_smuggle_in_a_setting(file):
    with pytest.raises(TypeError, match="captures variables"):
        new_context().stage("bad", lambda context, folder: file.read_text())


def test_two_jobs_that_need_one_stage_compute_it_once(file):
    contexts = [new_context(), new_context()]
    with ThreadPoolExecutor(2) as pool:
        stages = list(pool.map(lambda context: context.stage("copy", copy, file=file, seconds=0.5), contexts))
    assert sorted(stage.reused for stage in stages) == [False, True]
    assert Path("calls").read_text() == "x"


def test_an_interrupted_stage_keeps_its_work_even_through_clean():
    with pytest.raises(KeyboardInterrupt), (context := new_context()).cache.session():
        context.stage("slow", fail_once)
    nlplab.run("mode=clean", "cache.dir=cache")
    assert not new_context().stage("slow", fail_once).reused


def test_the_cap_drops_the_least_recently_used(file):
    context, paths = new_context(max_gb=70_000 / 1e9), []
    with context.cache.session():
        for times in (10_000, 10_001, 10_002, 10_000):
            paths.append(context.stage("copy", copy, file=file, times=times).path)
            time.sleep(0.02)
    assert [path.exists() for path in paths[:3]] == [True, False, True]


def test_clean_spares_running_jobs_and_foreign_files(file, capsys):
    Path("cache/mine/data").mkdir(parents=True)
    with (context := new_context()).cache.session():
        stage = context.stage("copy", copy, file=file)
        nlplab.run("mode=clean", "cache.dir=cache")
        assert stage.path.exists()
    nlplab.run("mode=clean", "cache.dir=cache", "dry_run=true")
    assert stage.path.exists()
    assert "copy" in capsys.readouterr().out
    nlplab.run("mode=clean", "cache.dir=cache")
    assert not stage.path.exists()
    assert Path("cache/mine/data").exists()
