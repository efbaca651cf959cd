"""A single decision tree, applied and put into words. `c45` and `id3` differ in how it is grown."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from medclf.core.compiled import kernel
from medclf.core.dataset import Column
from medclf.core.errors import InputError
from medclf.learn import forms
from medclf.learn.base import Classifier, require
from medclf.learn.decision import Decision
from medclf.learn.tree_growth import TINY, Tree, branch_of, compact, linked

Path = tuple[tuple[int, int], ...]  # (node, branch taken), from the root down


class Branch(NamedTuple):
    """A node in words: the condition that leads to it, and its class with its counts."""

    condition: str
    called: str
    verdict: str
    children: list[Branch]


class DecisionTree(Classifier):
    """Nodes are numbered level by level; see `Tree` for `tests_`, `cuts_`, `branches_`, `counts_`.

    `columns_` names the columns and values that are tested. A leaf that no training row reached
    answers as its parent would.
    """

    columns_: tuple[Column, ...]
    keeps_likeliest = states_verdicts = True

    def predict_proba(self, X: Any) -> np.ndarray:
        rows = self._coded(self._new_rows(X))
        tree = self._tree()
        shares, answers = _shares_and_answers(tree)
        probabilities = np.zeros((len(rows), len(self.classes_)))
        _walk(rows, tree, shares, answers, probabilities)
        return probabilities / probabilities.sum(axis=1, keepdims=True)

    def describe(self, decision: Decision | None = None) -> str:
        """The tree, its size, and an if-then rule for each leaf that holds training rows."""
        tree = self._tree()
        verdicts = self._verdicts(tree, decision)
        lines, rules = [], []
        for node, path in _depth_first(tree):
            leaf = tree.tests[node] < 0
            if path:
                line = "|   " * (len(path) - 1) + self._conditions(path[-1:])
                lines.append(f"{line}: {verdicts[node]}" if leaf else line)
            if leaf and tree.counts[node].any():
                rules.append(f"IF {self._conditions(path) or 'true'} THEN {verdicts[node]}")
        sizes = [f"Leaves: {np.sum(tree.tests < 0)}", f"Size: {len(tree.tests)}"]
        key = "In brackets: training rows / those of another class."
        return "\n".join([*(lines or verdicts), "", *sizes, "", "Rules:", *rules, "", key])

    def branches(self, decision: Decision) -> Branch:
        """The root, and through it the whole tree, to be drawn."""
        tree = self._tree()
        verdicts, nodes = self._verdicts(tree, decision), {}
        for node, path in _depth_first(tree):
            called = verdicts[node].rpartition(" (")[0]
            nodes[node] = Branch(self._conditions(path[-1:]), called, verdicts[node], [])
            if path:
                nodes[path[-1][0]].children.append(nodes[node])
        return nodes[0]

    def explain(self, X: Any, decision: Decision | None = None) -> list[str]:
        """Each row's path through the tree, to a leaf or to the first value that is missing."""
        rows = self._coded(self._new_rows(X))
        tree = self._tree()
        verdicts = self._verdicts(tree, decision)
        tests, cuts, first = tree.tests.tolist(), tree.cuts.tolist(), tree.first.tolist()
        called = (decision or Decision.likeliest(self.classes_)).names(self.predict_proba(X))
        texts: dict[tuple[int, str], str] = {}
        explanations = []
        for row, verdict in zip(rows.tolist(), called.tolist(), strict=True):
            node, path = 0, []
            while tests[node] >= 0 and (branch := branch_of(row[tests[node]], cuts[node])) >= 0:
                path.append((node, branch))
                node = first[node] + branch
            if (node, verdict) not in texts:
                end = f"so {verdicts[node]}"
                if tests[node] >= 0:
                    name = self.columns_[tests[node]].name
                    end = (
                        f"{name} is missing, so all its branches count by their size; so {verdict}"
                    )
                steps = (self._conditions((step,)) for step in path)
                texts[node, verdict] = "; ".join([*steps, end])
            explanations.append(texts[node, verdict])
        return explanations

    def as_forms(self) -> list[forms.Form]:
        """The tree, with the condition that leads to each node."""
        tree = self._tree()
        shares, answers = _shares_and_answers(tree)
        spans = enumerate(zip(tree.first.tolist(), tree.branches.tolist(), strict=True))
        children = [list(range(first, first + count)) or [node] for node, (first, count) in spans]
        conditions = {node: self._conditions(path[-1:]) for node, path in _depth_first(tree)}
        labels, width = [conditions[node] for node in range(len(shares))], len(self.classes_)
        root = np.zeros(1, int)
        walk = forms.Trees(root, tree.tests, tree.cuts, children, answers, width, shares, labels)
        return [walk, forms.Shares()]

    def _coded(self, X: np.ndarray) -> np.ndarray:
        """The table as the tree sees it, with any code that names no value made missing."""
        require(len(self.columns_) == X.shape[1])
        arity = self._arity()
        unknown = (arity > 0) & ((X < 0) | (arity <= X))
        return np.ascontiguousarray(np.where(unknown, np.nan, X))

    def _arity(self) -> np.ndarray:
        return np.array([len(column.values or ()) for column in self.columns_], dtype=np.int64)

    def _training(self, X: np.ndarray, codes: np.ndarray, weights: np.ndarray) -> tuple[Any, ...]:
        """The table by column, and the labels and weights, of the rows that have weight."""
        used = weights > 0
        if weights.sum() < 100 * TINY * used.sum():
            raise InputError("A tree counts sample weights as rows; scale them to a mean near 1.")
        return np.ascontiguousarray(self._coded(X[used]).T), codes[used], weights[used]

    def _keep(self, grown: Tree) -> None:
        """Store a tree, and the share of its information gain that each column gave."""
        tree = compact(grown)
        self.tests_, self.cuts_, self.branches_ = tree.tests, tree.cuts, tree.branches
        self.counts_ = tree.counts[:, : len(self.classes_)]
        totals = self.counts_.sum(axis=1)
        shares = self.counts_ / np.maximum(totals, TINY)[:, None]
        entropy = -(self.counts_ * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1)
        gains = entropy - np.bincount(_parents(tree), entropy[1:], len(totals))
        inner = tree.tests >= 0
        by_column = np.bincount(tree.tests[inner], gains[inner].clip(0), len(self.columns_))
        self.importances_ = by_column / (by_column.sum() or 1.0)

    def _tree(self) -> Tree:
        """The stored tree, checked so that no walk can leave its arrays."""
        tests, branches, count = self.tests_, self.branches_, len(self.tests_)
        require(tests.shape == branches.shape == self.cuts_.shape == (count,))
        require(self.counts_.shape == (count, len(self.classes_)) and count > 0)
        require(tests.dtype == branches.dtype == np.int64 and tests.max() < len(self.columns_))
        inner, arity = tests >= 0, self._arity()[tests.clip(0)]
        require(np.array_equal(branches, inner * np.where(arity > 0, arity, 2)))
        require(np.array_equal(np.isnan(self.cuts_[inner]), arity[inner] > 0))
        tree = linked(tests, self.cuts_, branches, self.counts_)
        require(branches.sum() == count - 1 and np.all(tree.first > np.arange(count)))
        return tree

    def _verdicts(self, tree: Tree, decision: Decision | None) -> list[str]:
        """For each node, its class and `(rows/errors)`."""
        answers = _shares_and_answers(tree)[1]
        answers /= answers.sum(axis=1, keepdims=True)  # as `predict_proba` does, to the last bit
        names = (decision or Decision.likeliest(self.classes_)).names(answers)
        totals = tree.counts.sum(axis=1)
        errors = tree.counts.sum(axis=1, where=names[:, None] != self.classes_).round(2)
        return [
            f"{name} ({total:.10g}/{wrong:.10g})" if wrong else f"{name} ({total:.10g})"
            for name, total, wrong in zip(names, totals.round(2), errors, strict=True)
        ]

    def _conditions(self, path: Path) -> str:
        """The tests on a path; of two in one direction on one column, the later says all."""
        texts = {}
        for node, branch in path:
            column = self.columns_[self.tests_[node]]
            if column.values:
                texts[column.name, branch] = f"{column.name} = {column.values[branch]}"
            else:
                sign = ">" if branch else "<="
                texts[column.name, branch] = f"{column.name} {sign} {self.cuts_[node]:.10g}"
        return " AND ".join(texts.values())


def _parents(tree: Tree) -> np.ndarray:
    """The parent of every node but the root."""
    return np.repeat(np.arange(len(tree.tests)), tree.branches)


def _shares_and_answers(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
    """Each node's share of its parent's rows, and its class probabilities."""
    parents = np.append(0, _parents(tree))
    totals = tree.counts.sum(axis=1)
    source = np.arange(len(totals))
    for empty in np.flatnonzero(totals <= 0):
        source[empty] = source[parents[empty]]
    return totals / totals[source[parents]], tree.counts[source] / totals[source, None]


def _depth_first(tree: Tree) -> Iterator[tuple[int, Path]]:
    pending: list[tuple[int, Path]] = [(0, ())]
    while pending:
        node, path = pending.pop()
        yield node, path
        for branch in reversed(range(tree.branches[node])):
            pending.append((tree.first[node] + branch, (*path, (node, branch))))


@kernel
def _walk(
    rows: np.ndarray, tree: Tree, shares: np.ndarray, answers: np.ndarray, sums: np.ndarray
) -> None:
    nodes, weights = np.zeros(len(shares), np.int64), np.zeros(len(shares))
    for row in range(len(rows)):
        nodes[0], weights[0], waiting = 0, 1.0, 1
        while waiting:
            waiting -= 1
            node, weight = nodes[waiting], weights[waiting]
            if tree.tests[node] < 0:
                for label in range(answers.shape[1]):
                    sums[row, label] += weight * answers[node, label]
                continue
            taken = branch_of(rows[row, tree.tests[node]], tree.cuts[node])
            for branch in range(tree.branches[node]):
                if taken < 0 or taken == branch:
                    child = tree.first[node] + branch
                    nodes[waiting] = child
                    weights[waiting] = weight * shares[child] if taken < 0 else weight
                    waiting += 1
