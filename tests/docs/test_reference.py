"""The docs name every key of conf/, and their links lead somewhere."""

import functools
import re

import pytest
import yaml

from nlplab.config.settings import Settings
from tests.kit import ROOT

PAGES = {file: file.read_text(encoding="utf-8") for file in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}
REFERENCE = ROOT / "docs" / "reference.md"
CORE = ("config.yaml", "trainer/", "optim/", "logger/", "data/")  # their keys are in the reference itself
NOT_SETTINGS = r"^(\w+\.)?defaults$|^(when_toy|hydra|ablations)\.|(^|\.)(kind|_target_|uses_devices)$"
OWN_NAMES = ("model.members", "model.systems", "study.settings")  # under these, the user picks the keys


def keys_of(file):
    """The keys that a config file sets, as they are typed."""
    text = file.read_text(encoding="utf-8")
    prefix = "" if "@package _global_" in text or file.name == "config.yaml" else f"{file.parent.name}."
    keys = (key for key, _ in Settings(yaml.safe_load(text)).leaves(prefix) if not re.search(NOT_SETTINGS, key))
    return {next((own for own in OWN_NAMES if key.startswith(f"{own}.")), key) for key in keys}


@functools.cache
def names_in(page):
    """What stands in backticks as a key does, or is set in a command. `.c` after `a.b` is `a.c`."""
    names = [""]
    for name in map("".join, re.findall(r"`([\w.*]+)`|([\w.]+)=", page)):
        names.append(names[-1].rpartition(".")[0] + name if name.startswith(".") else name)
    return set(names)


def documents(page, key):
    """A page names a key in full, by its ending if it also names its section, or by a subsection as in `a.b.*`."""
    parts, names = key.split("."), names_in(page)
    cuts = [(".".join(parts[:cut]) + ".", ".".join(parts[cut:])) for cut in range(1, len(parts))]
    by_ending = any(ending in names and any(name.startswith(section) for name in names) for section, ending in cuts)
    return key in names or by_ending or any(f"{section}*" in names for section, _ in cuts[1:])


def pages_for(file):
    """A task's key counts only on a page about that task, since `model.dropout` means something else for each."""
    place = file.relative_to(ROOT / "conf").as_posix()
    if place.startswith(CORE):
        return [PAGES[REFERENCE]]
    task = re.match(r"(?:task|method)/(\w+)", place)
    return [page for page in PAGES.values() if not task or f"task={task[1]}" in page or f"({task[1]}.md" in page]


def test_every_key_is_documented():
    files = [file for file in (ROOT / "conf").rglob("*.yaml") if "hydra" not in file.parts]  # those keys are Hydra's
    missing = [
        f"{key} ({file.relative_to(ROOT)})"
        for file in files
        for key in keys_of(file)
        if not any(documents(page, key) for page in pages_for(file))
    ]
    assert not missing, "\n".join(missing)


@pytest.mark.parametrize("file", PAGES, ids=lambda file: file.name)
def test_links_lead_somewhere(file):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[file]):
        target = (file.parent / path).resolve() if path else file
        assert target.exists(), path
        titles = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.M)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles], (
            anchor
        )
