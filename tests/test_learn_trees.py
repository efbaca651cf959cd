"""ID3 and C4.5 on tables small enough to work out on paper."""

import numpy as np
import pytest

from medclf.core.dataset import Column
from medclf.learn.c45 import C45
from medclf.learn.id3 import Id3

RASH = (Column("rash", ("none", "spots", "hives")),)


def rash_table():
    return np.array([[0.0]] * 6 + [[1.0]] * 2), ["well"] * 6 + ["ill"] * 2


def test_a_tree_prints_as_text_sizes_and_rules():
    lines = C45().fit(*rash_table(), columns=RASH).describe().splitlines()
    assert lines[:3] == ["rash = none: well (6)", "rash = spots: ill (2)", "rash = hives: well (0)"]
    assert {"Leaves: 3", "Size: 4", "IF rash = spots THEN ill (2)"} <= set(lines)


@pytest.mark.parametrize("tree", [C45(), Id3()])
@pytest.mark.parametrize("value", [np.nan, 2.0, 7.0, -1.0])
def test_a_missing_or_unseen_value_goes_down_every_branch_by_weight(tree, value):
    tree.fit(*rash_table(), columns=RASH)
    np.testing.assert_allclose(tree.predict_proba([[value]]), [[0.25, 0.75]])


def test_a_training_row_with_a_gap_is_shared_out():
    X, y = rash_table()
    text = C45().fit(np.vstack([X, [np.nan]]), [*y, "ill"], columns=RASH).describe()
    assert "rash = none: well (6.75/0.75)" in text and "rash = spots: ill (2.25)" in text


def test_cuts_are_values_of_the_data_and_rules_keep_the_tightest_bounds():
    X = np.arange(90.0)[:, None] * 2
    tree = C45().fit(X, np.repeat(["a", "b", "c"], 30), columns=(Column("age"),))
    assert "IF age > 58 AND age <= 118 THEN b (30)" in tree.describe()
    assert "IF age > 118 THEN c (30)" in tree.describe()
    assert tree.explain([[60], [np.nan]]) == [
        "age > 58; age <= 118; so b (30)",
        "age is missing, so all its branches count by their size; so a",
    ]


def test_id3_bins_numeric_columns_on_the_training_rows():
    tree = Id3(bins=2).fit(np.arange(8.0)[:, None], list("aaaabbbb"))
    assert tree.explain([[-50], [3.5]]) == ["x1 = (-inf, 3]; so a (4)", "x1 = (3, inf]; so b (4)"]


def test_a_tree_of_one_leaf_is_described():
    text = C45().fit(np.zeros((5, 1)), list("aaabb")).describe()
    assert text.startswith("a (5/2)") and "IF true THEN a (5/2)" in text and "Size: 1" in text


@pytest.mark.parametrize("seed", range(5))
def test_units_and_row_order_change_nothing_and_no_weight_is_lost(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 5))
    y = (X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=300) > 0).astype(int)
    X[rng.random(X.shape) < 0.15] = np.nan
    tree, order = C45().fit(X, y), rng.permutation(300)
    other = C45().fit(X[order] * 2.0**-30, y[order])
    np.testing.assert_allclose(other.predict_proba(X * 2.0**-30), tree.predict_proba(X), atol=1e-9)
    np.testing.assert_allclose(tree.counts_[tree.tests_ < 0].sum(axis=0), np.bincount(y))
    assert len(C45(confidence=0.01).fit(X, y).tests_) <= len(C45(prune=False).fit(X, y).tests_)
