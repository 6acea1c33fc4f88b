"""Maximum-likelihood trees."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import UNCONVERGED, InputError, warn
from ratescape.forks import fork_safe
from ratescape.formats.letters import Letters
from ratescape.messages import listed
from ratescape.phylo.alignment import read_alignment
from ratescape.phylo.branches import (
    MAX_TIPS_WITH_ERRORS,
    BranchErrors,
    added_covariance,
    branch_errors,
)
from ratescape.phylo.lengths import shape, site_rates_given, tree_for, with_known_lengths
from ratescape.phylo.model import Model, Numbers, model_for
from ratescape.phylo.selection import select_sites
from ratescape.phylo.tree import Tree
from ratescape.progress import Progress
from ratescape.report import text, trees

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: A search holds a distance for each pair of sequences, and its time grows with their cube.
MAX_TIPS_SEARCHED = 10_000
#: Beyond this many substitutions a site, a branch's ends are as good as unrelated.
SATURATED = 10


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TreeFit(text.Reported):
    """A tree and a substitution model, fitted to an alignment.

    Attributes
    ----------
    tree
        Unrooted, with lengths in substitutions per site.
    log_likelihood
        That of independent sites.
    alpha
        The shape of the gamma: infinite if the model has none.
    model
        The model with its estimates, as text that `fit_tree` and `simulate_alignment` take.
    sites, converged, notes, confidence_level, version
        The number of columns; whether a maximum was reached; anything to beware of; and how the
        fit was made.
    """

    tree: Tree
    log_likelihood: float
    sites: int
    converged: bool
    notes: tuple[str, ...]
    confidence_level: float
    version: str = field(default=_core.__version__)
    estimates: Model
    #: The same at full precision, with what was fitted still marked as such.
    numbers: Numbers
    _letters: Letters
    _rates: Array | None
    _lengths_held: bool
    _threads: int | None

    @property
    def model(self) -> str:
        return str(self.estimates)

    @property
    def substitution_model(self) -> str:
        """`model` without its gamma."""
        return str(replace(self.estimates, categories=1))

    @property
    def alpha(self) -> float:
        return self.estimates.alpha or math.inf

    def patterns(self) -> _core.Patterns:
        return _core.Patterns(self._letters, self.estimates.protein, self._rates)

    def site_log_likelihoods(self) -> Array:
        """The log-likelihood of each site. They add up to `log_likelihood`."""
        compute = options.compute(self._threads)
        return self.patterns().log_likelihoods(compute, shape(self.tree), self.numbers)

    @cached_property
    def _errors(self) -> BranchErrors:
        if self._lengths_held or len(self.tree.names) > MAX_TIPS_WITH_ERRORS:
            return BranchErrors.unknown(self.tree.lengths)
        compute = options.compute(self._threads)
        return branch_errors(compute, self.patterns(), self.tree, self.numbers)

    def added_covariance(self) -> Array:
        """What estimating the branches' proportions and the model adds to that of ln mu and xi."""
        if self._lengths_held and not self.numbers.fitted:
            return np.zeros((2, 2))
        compute = options.compute(self._threads)
        return added_covariance(
            compute, self.patterns(), self.tree, self.numbers, held=self._lengths_held
        )

    def branches(self, *, confidence_level: float | None = None) -> pl.DataFrame:
        """The length of each branch, with its errors.

        Returns
        -------
        `branch` is a tip's name, or the names on the smaller side. `se` allows for correlation
        between the rates of sites, and is never below `se_independent`, which does not. `lower`
        and `upper` follow from `se`. A branch of length 0 has the error that one substitution would
        give it. Errors are null for a branch that the data cannot tell from its neighbours.
        """
        level = options.confidence(confidence_level, self.confidence_level)
        columns = self._errors.columns(level)
        return pl.DataFrame({"branch": self.tree.branch_names(), **columns}, nan_to_null=True)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the tree with both errors of each length, and returns the axes."""
        return trees.plot_tree(self.tree, self._errors.se, self._errors.se_independent, ax)

    def _report(self) -> text.Report:
        facts = [
            f"{len(self.tree.names):,} sequences, {self.sites:,} sites, "
            f"log-likelihood {self.log_likelihood:.4f}, length {text.number(self.tree.length)}",
            f"Model {self.model}",
        ]
        return text.Report(
            "Maximum-likelihood tree", facts, lambda: trees.shortened(self.branches()), self.notes
        )


@fork_safe
def fit_tree(
    alignment: Any,
    tree: Any = None,
    *,
    model: str | None = None,
    rates: ArrayLike | None = None,
    fixed_lengths: bool = False,
    mask: Any = None,
    reference: str | None = None,
    first_position: int = 1,
    confidence_level: float = 0.95,
    threads: int | None = None,
    progress: bool | None = None,
) -> TreeFit:
    """Fits branch lengths and a substitution model by maximum likelihood.

    Parameters
    ----------
    alignment
        As `read_alignment` takes it.
    tree
        A topology to keep. Without one, the likeliest is searched for.
    model
        Such as "HKY+G4", "LG+F+G8" or "HKY{4.03}+F{0.21,0.28,0.11,0.40}". Values in braces are
        held, and the rest estimated. By default "GTR+F+G4", or "LG+G4" for protein.
    rates
        A known rate for each site, which multiplies all its branch lengths. The default model then
        has no gamma; one that is asked for varies the rates further.
    fixed_lengths
        Whether to keep the tree's lengths too.
    mask, reference, first_position
        Sites to leave out, as in `count_substitutions`.
    confidence_level
        Of the intervals in `branches()`.
    threads
        The number of threads; by default all cores. It does not change the result.
    progress
        Whether long work shows that it is going on; by default, if standard error is a terminal.

    Examples
    --------
    >>> import ratescape as rs
    >>> tree = "((a:0.1,b:0.2):0.1,c:0.3,d:0.1);"
    >>> alignment = rs.simulate_alignment(tree, 50_000, rs.Independent(1), model="K80{4}", rng=1)
    >>> fit = rs.fit_tree(alignment, model="K80+G8")
    >>> fit.branches().select("branch", pl.col("length").round(1)).rows()
    [('a', 0.1), ('b', 0.2), ('c', 0.3), ('d', 0.1), ('c,d', 0.1)]
    """
    level, alignment = options.confidence(confidence_level), read_alignment(alignment)
    chosen = model_for(model, alignment.alphabet)
    letters = select_sites(alignment, mask, reference, first_position).letters
    known = None if rates is None else site_rates_given(rates, letters.shape[1], "rates").copy()
    if known is not None and model is None:
        chosen = replace(chosen, categories=1)
    if options.flag("fixed_lengths", fixed_lengths) and tree is None:
        raise InputError("fixed_lengths needs a tree")
    bar = Progress()
    bar.begin("Fitting the tree")
    with bar.shown(progress):
        given = None if tree is None else tree_for(tree, alignment.names)
        found = fit_letters(alignment.names, letters, given, chosen, threads, known, fixed_lengths)
    warn(*found.notes)
    return replace(found, confidence_level=level)


def fit_letters(
    names: tuple[str, ...],
    letters: Letters,
    tree: Tree | None,
    model: Model,
    threads: int | None,
    rates: Array | None = None,
    lengths_held: bool = False,
) -> TreeFit:
    """`tree` is unrooted, and its tips are `names`."""
    compute, numbers, notes = options.compute(threads), model.numbers(), []
    if tree is None and not 2 <= len(names) <= MAX_TIPS_SEARCHED:
        raise InputError(
            f"a tree is searched for from 2 to {MAX_TIPS_SEARCHED:,} sequences, not {len(names):,}"
        )
    patterns = _core.Patterns(letters, model.protein, rates)
    present, shared = patterns.coverage()
    if not shared:
        raise InputError("no column of the alignment has letters in two sequences")
    if tree is None:
        (found, values, value, converged), seen = patterns.search(compute, numbers)
        tree = Tree(names=names, parents=np.array(found[1]), lengths=np.array(found[2]))
        if seen < letters.shape[1]:
            notes.append(f"To save memory, {seen:,} evenly spaced sites chose the topology.")
    else:
        start = with_known_lengths(tree, "fixed_lengths") if lengths_held else tree
        found, values, value, converged = patterns.fit(compute, shape(start), numbers, lengths_held)
        tree = replace(tree, lengths=np.array(found[2]))
    if empty := [name for name, sites in zip(names, present, strict=True) if not sites]:
        notes.append(f"There are no letters in {listed(empty)}, so any place or length fits.")
    if not lengths_held and (saturated := np.count_nonzero(tree.lengths > SATURATED)):
        notes.append(
            f"{saturated} of the branches are longer than {SATURATED}: the sequences across them "
            "look unrelated, or are not aligned."
        )
    if not converged:
        notes.append(UNCONVERGED)
    return TreeFit(
        tree=tree,
        log_likelihood=value,
        sites=letters.shape[1],
        converged=converged,
        notes=tuple(notes),
        confidence_level=0.95,
        estimates=model.estimated(*values),
        numbers=numbers.estimated(*values),
        _letters=letters,
        _rates=rates,
        _lengths_held=lengths_held,
        _threads=threads,
    )
