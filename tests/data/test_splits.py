import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nlplab import UserError
from nlplab.config.settings import Settings
from nlplab.data.splits import DEV, TEST, TRAIN, draw_split

PLAN = Settings({"seed": 0, "dev_size": 0.1, "test_size": 0.2, "split_as": "auto", "folds": None, "fold": 0})


def draw(columns, disjoint=("text",), stratify=None, wanted=("dev", "test"), **plan):
    return draw_split(pa.table(columns), list(wanted), list(disjoint), stratify, PLAN.replace(**plan))


def texts(count):
    return [f"text {index}" for index in range(count)]


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60), st.integers(0, 90)), min_size=1), st.integers(0, 9))
def test_no_text_or_group_is_on_two_sides(rows, seed):
    first, second = ([f"Question  {row[side]}" for row in rows] for side in (0, 1))
    groups = [f"user{row[2]}" for row in rows]
    columns = {"a": first, "b": [text.upper().replace("  ", " ") for text in second], "split_by": groups}
    sides = draw(columns, ("a", "b"), seed=seed)
    seen = {}
    for side, *keys in zip(sides, first, second, groups, strict=True):
        assert all(seen.setdefault(key, side) == side for key in keys)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 80), min_size=1, max_size=5), st.floats(0.05, 0.4), st.integers(0, 9))
def test_each_class_is_held_out_in_proportion_to_within_a_row(sizes, share, seed):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    columns = {"text": texts(len(labels)), "label": labels.astype(str)}
    sides = draw(columns, stratify="label", seed=seed, test_size=share)
    for side, wanted in ((TEST, share), (DEV, 0.1)):
        assert np.bincount(labels, sides == side) == pytest.approx(wanted * np.array(sizes), abs=1)


def test_sizes_and_classes_are_in_proportion():
    target = (np.arange(1000) < 100).astype(float)
    sides = draw({"text": texts(1000), "target": target}, stratify="target", dev_size=50)
    assert np.bincount(sides).tolist() == [750, 50, 200]
    assert np.bincount(sides, target).tolist() == [75, 5, 20]


def test_the_split_follows_the_data_seed_and_not_the_row_order():
    sides = draw({"text": texts(200)})
    assert (draw({"text": texts(200)[::-1]})[::-1] == sides).all()
    assert (draw({"text": texts(200)}, seed=1) != sides).any()


@pytest.mark.parametrize(("wanted", "held"), [(("dev", "test"), TEST), (("dev",), DEV)])
def test_folds_hold_out_each_row_once(wanted, held):
    folds = [draw({"text": texts(103)}, wanted=wanted, folds=5, fold=fold) == held for fold in range(5)]
    assert (np.sum(folds, axis=0) == 1).all()


def test_the_latest_rows_are_held_out():
    days = np.random.default_rng(0).permutation(np.arange("2020-01-01", "2020-04-10", dtype="datetime64[D]"))
    sides = draw({"text": texts(100), "split_by": [f"{day} 10:50:41.98+00" for day in days]})
    assert days[sides == TRAIN].max() < days[sides == DEV].min() < days[sides == DEV].max() < days[sides == TEST].min()


def test_ambiguous_dates_are_not_guessed():
    with pytest.raises(UserError, match="01/02/2024"):
        draw({"text": texts(2), "split_by": ["01/02/2024", "02/01/2024"]})
