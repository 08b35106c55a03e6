import pytest

from nlplab.tasks.translation.flags import flags_of, flags_section

SOURCE = "这家公司去年在上海新开了35家商店。"
GOOD = "The company opened 35 new shops in Shanghai last year."


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        (SOURCE, GOOD, []),
        (SOURCE, "The company opened 35 new new new shops in Shanghai.", ["repetition"]),
        (SOURCE, "The company opened 35 shops in Shanghai, in Shanghai last year.", ["repetition"]),
        ("他说他早就吃过了。", "He said that he had had his meal.", []),
        ("快跑，快跑，快跑！", "Run, run, run!", []),
        (SOURCE, "The company opened 35 new 商店 in Shanghai last year.", ["untranslated text"]),
        (SOURCE, "The company opened new shops in Shanghai last year.", ["dropped numbers"]),
        (SOURCE, "The company opened 53 new shops in Shanghai last year.", ["dropped numbers"]),
        ("3月有１２５万人来访。", "1.25 million people came in March.", []),
        ("那是在80年代。", "That was in the 1980s.", []),
        (SOURCE, "35 shops.", ["very short output"]),
        ("你好。", "", ["very short output"]),
        ("", "", []),
    ],
)
def test_chinese_to_english(source, output, expected):
    assert flags_of(source, output, "zh", "en") == expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (SOURCE, []),
        ("这家公司去年在 Shanghai 高高兴兴地新开了35家商店。", []),
        ("这家公司去年新开了35家商店新开了35家商店。", ["repetition"]),
        (GOOD, ["untranslated text"]),
    ],
)
def test_english_to_chinese(output, expected):
    assert flags_of(GOOD, output, "en", "zh") == expected


def test_copied_words_are_untranslated_but_copied_names_are_not():
    source = "The New York Stock Exchange closed early on that day."
    assert flags_of(source, "Die New York Stock Exchange schloss an dem Tag früher.", "en", "de") == []
    assert flags_of(source, "Die Börse in New York closed early on that Tag.", "en", "de") == ["untranslated text"]


def test_other_scripts_raise_no_false_alarm():
    source = "I would like to go to the market tomorrow."
    assert flags_of(source, "พรุ่งนี้ฉันอยากไปตลาด", "en", "th") == []
    assert flags_of(source, "मैं कल मामा के साथ बाज़ार जाना चाहूँगा।", "en", "hi") == []


def test_the_section_counts_sentences_and_quotes_none():
    section = flags_section([SOURCE] * 4, [GOOD, "", GOOD, "Shops."], "zh", "en")
    assert [row[:4] for row in section.rows] == [
        ["repetition", 0, "0.0%", None],
        ["untranslated text", 0, "0.0%", None],
        ["dropped numbers", 2, "50.0%", 2],
        ["very short output", 2, "50.0%", 2],
    ]
    assert "Shops" not in repr(section)
