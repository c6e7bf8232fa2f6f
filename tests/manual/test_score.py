"""The measuring kit, and the evaluation pages that take their tables from it."""

import numpy as np
import pytest
from scipy import stats

from tools.score import store
from tools.score.figures import Figure, figure


@pytest.mark.parametrize("page", sorted(store.PAGES.glob("*.md")), ids=lambda page: page.name)
def test_a_pages_tables_are_the_stored_figures(page):
    assert page.read_text() == store.with_tables(page.read_text(), store.load())


def test_the_interval_is_that_of_the_takes_and_not_of_their_frames():
    takes = np.random.default_rng(1).normal(0.5, 0.1, 100)
    found = figure(np.repeat(takes[:, None], 50, axis=1), "%", "higher")
    assert found.value == pytest.approx(100 * takes.mean(), abs=0.01)
    assert found.interval == pytest.approx(196 * stats.sem(takes), rel=0.15)


@pytest.mark.parametrize(
    ("value", "better", "is_worse"),
    [
        (84, "higher", True),
        (86, "higher", False),
        (99, "higher", False),
        (96, "lower", True),
        (50, "lower", False),
        (50, "", False),
        (np.nan, "lower", True),
    ],
)
def test_worse_is_beyond_the_interval_of_the_difference(value, better, is_worse):
    now, stored = Figure(value, 4, "%", better, 5), Figure(90, 3, "%", better, 20)
    assert now.is_worse_than(stored) == is_worse


def test_saving_replaces_one_trial_in_the_file_and_on_the_page(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "STORED", tmp_path)
    monkeypatch.setattr(store, "PAGES", tmp_path)
    (page := tmp_path / "page.md").write_text("Before\n\n<!-- score: a.b -->\n|old|\n\nAfter\n")
    other = {("x", "y"): Figure(1.0, 0.0, "", "", 2)}
    store.save("a.other", other)
    store.save("a.b", other)
    table = {("wood, thin", "found"): Figure(91.26, 2.0, "%", "higher", 9)}
    store.save("a.b", table)
    assert store.load() == {"a.other": other, "a.b": table}
    assert "-->\n||found, %|\n|---|---|\n|wood, thin|91.3±2.0|\n\nAfter\n" in page.read_text()


def test_the_quick_forms_figures_are_kept_apart_and_reach_no_page(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "STORED", tmp_path)
    monkeypatch.setattr(store, "PAGES", tmp_path)
    (tmp_path / "quick").mkdir()
    (page := tmp_path / "page.md").write_text("<!-- score: a.b -->\n")
    whole, quick = ({("x", "y"): Figure(value, 0.0, "", "", 2)} for value in (1.0, 7.0))
    store.save("a.b", whole)
    store.save("a.b", quick, is_quick=True)
    assert (store.load(), store.load(is_quick=True)) == ({"a.b": whole}, {"a.b": quick})
    assert page.read_text().endswith("|x|1.0|\n")
