"""The rules of docs/architecture.md that can be read off the source."""

import ast
import importlib.util

import pytest

from tests.kit import ROOT

TASKS = sorted(file.stem for file in (ROOT / "conf" / "task").glob("*.yaml"))


def mentions(source, package):
    """The modules that `source` imports, at any depth and in any form, and its strings, which may name one too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def of_a_task(source, package):
    names = (name.removeprefix("nlplab.") for name in mentions(source, package))
    return [name for name in names if name.split(".")[0] in ("tasks", *TASKS)]


def test_the_core_neither_imports_nor_names_a_task():
    for file in (ROOT / "nlplab").rglob("*.py"):
        assert not of_a_task(file.read_bytes(), ".".join(file.parent.relative_to(ROOT).parts)), file


@pytest.mark.parametrize(
    "line",
    [
        "import os, nlplab.tasks.pairs",
        "from nlplab import ranks, tasks",
        "def f():\n    from ..tasks.pairs import task",
        "from tasks import pairs",
        "import_module('nlplab.tasks.pairs')",
        "if task == 'toxicity': pass",
    ],
)
def test_that_check_sees_every_form(line):
    assert of_a_task(line, "nlplab.modes")


@pytest.mark.parametrize("task", TASKS)
def test_a_task_imports_no_other(task):
    for file in (ROOT / "tasks" / task).rglob("*.py"):
        package = ".".join(("nlplab", *file.parent.relative_to(ROOT).parts))
        named = (name for name in mentions(file.read_bytes(), package) if name.startswith(("nlplab.tasks.", "tasks.")))
        assert all(name.startswith(f"nlplab.tasks.{task}.") for name in named), file


def test_every_model_is_put_through_the_shared_checks():
    models = {f"{file.parent.name}/{file.stem}" for file in ROOT.glob("conf/method/*/*.yaml") if file.stem != "default"}
    nodes = (node for file in ROOT.glob("tests/**/test_*.py") for node in ast.walk(ast.parse(file.read_bytes())))
    calls = (node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) == "check_model")
    assert not models - {ast.literal_eval(call.args[0]) for call in calls}, "Call tests.kit.check_model on each."
