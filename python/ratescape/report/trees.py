"""Trees, drawn with the errors of their branches."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from ratescape.arrays import Array
from ratescape.report.plots import BLUE, ORANGE, axes
from ratescape.report.text import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ratescape.phylo.tree import Tree

#: The most characters of a name that are shown.
_LONGEST_NAME = 44
#: The tallest figure, in inches. Larger trees get smaller names.
_TALLEST = 60


def _cut(name: str) -> str:
    name = printable(name)
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 3]}..."


def shortened(branches: pl.DataFrame) -> pl.DataFrame:
    """For display: an inner branch may be named by hundreds of tips."""
    return branches.with_columns(pl.Series("branch", map(_cut, branches["branch"])))


def tree_height(tips: int) -> float:
    """In inches."""
    return min(1.4 + (0.3 if tips <= 20 else 0.12) * tips + 3.6 * (tips > 20), _TALLEST)


def _hung_from(root: int, tree: "Tree") -> tuple[list[tuple[int, int, int]], Array]:
    """Each other node with its parent and branch, depth first; and each node's depth."""
    neighbours: list[list[tuple[int, int]]] = [[] for _ in range(len(tree.parents) + 1)]
    for node, parent in enumerate(tree.parents.tolist()):
        neighbours[node].append((parent, node))
        neighbours[parent].append((node, node))
    order, depths = [], np.zeros(len(neighbours))
    waiting = [(node, root, branch) for node, branch in neighbours[root][::-1]]
    while waiting:
        node, parent, branch = entry = waiting.pop()
        order.append(entry)
        depths[node] = depths[parent] + tree.lengths[branch]
        waiting += [(each, node, via) for each, via in neighbours[node][::-1] if each != parent]
    return order, depths


def _centre(tree: "Tree") -> int:
    """The inner node nearest the middle of the longest path, from which the tree looks even."""
    first = _hung_from(int(_hung_from(0, tree)[1].argmax()), tree)[1]
    second = _hung_from(int(first.argmax()), tree)[1]
    return len(tree.names) + int(np.maximum(first, second)[len(tree.names) :].argmin())


def plot_tree(tree: "Tree", se: Array, se_independent: Array, ax: "Axes | None") -> "Axes":
    """Each branch has a bar for each error, around the node that it ends at."""
    tips, root = len(tree.names), _centre(tree)
    ax = axes(ax, height=tree_height(tips))
    order, x = _hung_from(root, tree)
    lowest, highest = np.full(len(x), np.inf), np.full(len(x), -np.inf)
    leaves = [node for node, _, _ in order if node < tips]
    lowest[leaves] = highest[leaves] = np.arange(tips)
    for node, parent, _ in reversed(order):
        middle = (lowest[node] + highest[node]) / 2
        lowest[parent], highest[parent] = min(lowest[parent], middle), max(highest[parent], middle)
    y, (nodes, parents, branches) = (lowest + highest) / 2, np.array(order).T

    points = ax.bbox.height * 72 / ax.figure.dpi / tips
    thin = min(1.0, points / 8)
    ax.hlines(y[nodes], x[parents], x[nodes], color="0.15", linewidth=thin)
    ax.vlines(x[tips:], lowest[tips:], highest[tips:], color="0.15", linewidth=thin)
    ends = x.copy()
    bars = ((se, ORANGE, 0.45, 7, "correlated"), (se_independent, BLUE, 1, 2.5, "independent"))
    for errors, colour, alpha, width, rates in bars if np.isfinite(se).any() else ():
        # One vague branch must not squeeze the whole tree.
        reach = np.minimum(np.nan_to_num(errors[branches]), x.max() / 4)
        left, right = np.maximum(x[nodes] - reach, x[parents]), x[nodes] + reach
        ends[nodes] = np.maximum(ends[nodes], right)
        label = f"± 1 se, {rates} rates"
        ax.hlines(y[nodes], left, right, colour, alpha=alpha, linewidth=width * thin, label=label)
        ax.legend(frameon=False, ncols=2, loc="lower left", bbox_to_anchor=(0, 1), fontsize=9)
    for tip, name in enumerate(tree.names):
        ax.annotate(
            _cut(name),
            (ends[tip], y[tip]),
            (3, 0),
            textcoords="offset points",
            va="center",
            fontsize=min(9, 0.75 * points),
            parse_math=False,
        )
    ax.spines["left"].set_visible(False)
    ax.set(yticks=[], ylim=(tips - 0.3, -0.7), xlabel="Substitutions per site")
    ax.set_xlim(-0.01 * (ends.max() or 1), 1.01 * (ends.max() or 1))
    return ax
