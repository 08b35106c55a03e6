"""Signs of a broken translation that need neither a reference nor a rater. They are hints, not judgements."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import regex

from nlplab.reports.sections import Table

from .languages import Language

FLAGS = {
    "repetition": "a word three times in a row, or a phrase twice, where the source repeats nothing",
    "untranslated text": "the source's script, or a run of its words, is left in the output",
    "dropped numbers": "a number above 20 in the source has no counterpart in digits",
    "very short output": "empty, or under half of the length that the source suggests",
}
BY_CHARACTER = ("zh", "ja")
_UNSPACED = r"\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}ー"
CHARACTER = regex.compile(f"[{_UNSPACED}]")
# A word or, in Chinese and Japanese, one character.
UNIT = regex.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+(?:['’.,-][^\W{_UNSPACED}]+)*")
_NUMBER = re.compile(r"\d+(?:,\d{3}(?!\d))*(?:\.\d+)?")

WORDS_PER_CHARACTER = 0.6
LONGEST_LOOP = 12  # units in a phrase that is looked for twice in a row
COPIED_RUN = 4  # lower-case words; names are rightly copied
LARGEST_SPELLED_OUT = 20  # months, hours and small counts often become words
SHORTEST_JUDGED = 6  # words in a source whose translation's length means something


def flags_of(source: str, output: str, source_language: str, target_language: str) -> list[str]:
    """The names of the `FLAGS` that one translation raises."""
    source, output = (unicodedata.normalize("NFKC", text) for text in (source, output))
    source_units, output_units = UNIT.findall(source), UNIT.findall(output)
    raised = (
        _loops(output_units) and not _loops(source_units),
        _is_untranslated(source_units, output_units, source_language, target_language),
        _drops_number(source, output),
        _is_short(source_units, output_units, target_language),
    )
    return [name for name, is_raised in zip(FLAGS, raised, strict=True) if is_raised]


def flags_section(sources: Sequence[str], outputs: Sequence[str], source_language: str, target_language: str) -> Table:
    """How many of `outputs` raise each flag. It quotes no text."""
    counts: Counter[str] = Counter()
    first: dict[str, int] = {}
    for line, (source, output) in enumerate(zip(sources, outputs, strict=True), 1):
        for name in flags_of(source, output, source_language, target_language):
            counts[name] += 1
            first.setdefault(name, line)
    shares = {name: f"{counts[name] / max(1, len(sources)):.1%}" for name in FLAGS}
    rows = [[name, counts[name], shares[name], first.get(name), meaning] for name, meaning in FLAGS.items()]
    caption = "Found by rules, without a reference. Good translations raise some too, so read the lines."
    return Table("Automatic flags", ["flag", "sentences", "share", "first line", "meaning"], rows, caption=caption)


def _words(units: Sequence[str]) -> float:
    return sum(WORDS_PER_CHARACTER if CHARACTER.match(unit) else 1 for unit in units)


def _loops(units: Sequence[str]) -> bool:
    units = [unit.casefold() for unit in units]
    for period in range(1, min(LONGEST_LOOP, len(units) // 2) + 1):
        echo = 0.0  # the length, in words, of the stretch that equals what came `period` units before it
        run = 0
        for earlier, unit in zip(units, units[period:], strict=False):
            run, echo = (run + 1, echo + _words([unit])) if unit == earlier else (0, 0.0)
            if run >= period and echo >= 2:
                return True
    return False


def _is_untranslated(source: list[str], output: list[str], source_language: str, target_language: str) -> bool:
    def runs(units: list[str]) -> set[tuple[str, ...]]:
        every = zip(*(units[start:] for start in range(COPIED_RUN)), strict=False)
        return {run for run in every if all(map(str.islower, run))}

    if source_language in BY_CHARACTER and target_language not in BY_CHARACTER:
        return any(map(CHARACTER.match, output))
    return (source == output and len(source) >= COPIED_RUN) or bool(runs(source) & runs(output))


def _drops_number(source: str, output: str) -> bool:
    """Only significant digits are compared, as 1.5万 is 15,000 and 80年代 the 1980s."""
    kept = " ".join(re.sub(r"\D", "", number) for number in _NUMBER.findall(output))
    large = (n for n in _NUMBER.findall(source) if float(n.replace(",", "")) > LARGEST_SPELLED_OUT)
    return any(re.sub(r"\D", "", number).strip("0") not in kept for number in large)


def _is_short(source: list[str], output: list[str], target_language: str) -> bool:
    countable = target_language in BY_CHARACTER or not Language(target_language).characters_per_word  # not so Thai
    expected = _words(source) if countable else 0
    return bool(source and not output) or (expected >= SHORTEST_JUDGED and _words(output) < expected / 2)
