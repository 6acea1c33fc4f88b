"""Hidden Markov models of rate categories."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import UNCONVERGED, InputError, warn
from ratescape.forks import fork_safe
from ratescape.inference.intervals import critical_value
from ratescape.inference.sandwich import inverse_information
from ratescape.phylo.alignment import read_alignment
from ratescape.phylo.branches import MAX_TIPS_WITH_ERRORS, observed_information
from ratescape.phylo.fitting import fit_letters
from ratescape.phylo.lengths import shape, tree_for
from ratescape.phylo.model import model_for
from ratescape.phylo.selection import select_sites
from ratescape.phylo.tree import Tree
from ratescape.progress import Progress
from ratescape.report import text

_TITLES = {
    "yang": "Auto-discrete gamma (Yang)",
    "felsenstein-churchill": "Hidden Markov rates (Felsenstein & Churchill)",
}
MAX_STATES = 64


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class HmmFit(text.Reported):
    """A hidden Markov model of rate categories, fitted with the tree's lengths.

    Attributes
    ----------
    log_likelihood
        That of the whole alignment.
    alpha, xi
        The shape of the gamma, and its inverse.
    rho
        For "yang", the correlation of the normal variables behind neighbouring categories. For
        "felsenstein-churchill", the probability that a site keeps its neighbour's category rather
        than draw one. It is NaN if rates do not vary.
    independent_log_likelihood
        That of the same model with independent categories.
    tree, model
        With their estimates.
    chain, categories, sites, converged, notes, confidence_level, version
        How the fit was made, and anything to beware of.
    """

    log_likelihood: float
    independent_log_likelihood: float
    alpha: float
    rho: float
    tree: Tree
    model: str
    chain: str
    categories: int
    sites: int
    converged: bool
    notes: tuple[str, ...]
    confidence_level: float
    version: str = field(default=_core.__version__)
    #: Each parameter's name and estimate, and the error of its logarithm, or of atanh rho.
    _rows: tuple[tuple[str, float, float], ...]

    @property
    def xi(self) -> float:
        return 1 / self.alpha

    @fork_safe
    def table(self, *, confidence_level: float | None = None) -> pl.DataFrame:
        """`parameter`, `estimate`, `se`, `lower` and `upper`, from the observed information.

        The rows are `mu` (the tree's length), `alpha`, `xi`, `rho`, and the substitution model's
        own. The error of a parameter that was given, or is at a bound, is null.
        """
        level = options.confidence(confidence_level, self.confidence_level)
        critical, rows = float(critical_value(math.inf, level)), []
        for name, value, spread in self._rows:
            ends = np.minimum(critical * spread, 700) * np.array([-1, 1])
            if name == "rho":
                lower, upper = np.tanh(np.arctanh(value) + ends)
                lower = np.maximum(lower, -1 if self.chain == "yang" else 0)
                rows.append((name, value, spread * (1 - value**2), lower, upper))
            else:
                lower, upper = value * np.exp(ends)
                rows.append((name, value, spread * value, lower, upper))
        columns = ["parameter", "estimate", "se", "lower", "upper"]
        return pl.DataFrame(rows, columns, orient="row").fill_nan(None)

    def _report(self) -> text.Report:
        facts = [
            f"{self.sites:,} sites, {self.categories} categories, log-likelihood "
            f"{self.log_likelihood:.3f} ({self.independent_log_likelihood:.3f} if independent)",
            f"Model {self.model}",
        ]
        return text.Report(_TITLES[self.chain], facts, self.table, self.notes)


@fork_safe
def fit_hmm(
    alignment: Any,
    tree: Any = None,
    *,
    model: str | None = None,
    chain: Literal["yang", "felsenstein-churchill"] = "yang",
    categories: int = 4,
    mask: Any = None,
    reference: str | None = None,
    first_position: int = 1,
    confidence_level: float = 0.95,
    threads: int | None = None,
    progress: bool | None = None,
) -> HmmFit:
    """Fits a Markov chain of discrete gamma categories along an alignment.

    Parameters
    ----------
    chain
        "yang" is the auto-discrete gamma of Yang (1995), as in PAML. "felsenstein-churchill" keeps
        a category or draws afresh, as in Felsenstein & Churchill (1996).
    categories
        The number of them, unless `model` has its own. The other options are those of `fit_tree`.

    Examples
    --------
    >>> import ratescape as rs
    >>> tree, process = "((a:0.2,b:0.3):0.1,c:0.3,d:0.2);", rs.Autoregressive(1.0, 0.9)
    >>> alignment = rs.simulate_alignment(tree, 20_000, process, model="JC", rng=1)
    >>> round(rs.fit_hmm(alignment, tree, model="JC").rho, 1)
    0.9
    """
    options.one_of("chain", chain, _TITLES)
    level, compute = options.confidence(confidence_level), options.compute(threads)
    alignment = read_alignment(alignment)
    chosen = model_for(model, alignment.alphabet)
    if model is not None and chosen.categories > 1:
        if categories not in (4, chosen.categories):
            raise InputError(f"categories is {categories!r}, but the model has {chosen.categories}")
        categories = chosen.categories
    chosen = replace(
        chosen, categories=options.whole_number("categories", categories, 2, MAX_STATES)
    )
    letters = select_sites(alignment, mask, reference, first_position).letters
    bar = Progress()
    bar.begin("Fitting the chain")
    with bar.shown(progress):
        given = None if tree is None else tree_for(tree, alignment.names)
        start = fit_letters(alignment.names, letters, given, chosen, threads)
        patterns = start.patterns()
        (found, values, value, converged), rho, products = _core.fit_chain(
            compute, patterns, shape(start.tree), start.numbers, chain == "yang"
        )
        fitted, numbers = (
            replace(start.tree, lengths=np.array(found[2])),
            start.numbers.estimated(*values),
        )
        spreads = np.full(len(products), np.nan)
        if len(fitted.names) <= MAX_TIPS_WITH_ERRORS:
            spreads = _errors(
                observed_information(compute, patterns, fitted, numbers), fitted.lengths, products
            )

    notes, alpha = list(start.notes), numbers.alpha
    if not converged:
        notes.append(UNCONVERGED)
    warn(*notes)
    if alpha > 1000 or fitted.length == 0:
        rho = spreads[-1] = math.nan
        alpha = alpha if fitted.length else math.nan
        notes.append("The sites vary no more than equal rates would give, so rho is null.")
    # The kernels move the root of 1 / alpha.
    of_alpha = 2 * alpha**0.5 * spreads[-2] if numbers.alpha_fitted else math.nan
    rows = [
        ("mu", fitted.length, spreads[0] / (fitted.length or 1)),
        ("alpha", alpha, of_alpha),
        ("xi", 1 / alpha, of_alpha),
        ("rho", rho, spreads[-1]),
    ]
    rows += zip(chosen.estimated_names(), numbers.values, spreads[1:], strict=False)
    return HmmFit(
        log_likelihood=value,
        independent_log_likelihood=start.log_likelihood,
        alpha=alpha,
        rho=rho,
        tree=fitted,
        model=str(chosen.estimated(*values)),
        chain=chain,
        categories=chosen.categories,
        sites=letters.shape[1],
        converged=converged,
        notes=tuple(notes),
        confidence_level=level,
        _rows=tuple((name, float(estimate), float(spread)) for name, estimate, spread in rows),
    )


def _errors(independent: Array, lengths: Array, products: list[list[float]]) -> Array:
    """Those of the tree's length, of each of the model's coordinates, and of atanh rho.

    `products` is the chain's information in just those directions. It takes the place there of
    that of `independent` sites, which stands in for the branches' proportions alone.
    """
    size, branches = len(independent) + 1, len(lengths)
    matrix = np.pad(independent, (0, 1))
    matrix[-1, -1] = 1
    directions = np.eye(size)[branches - 1 :]
    directions[0] = np.pad(lengths, (0, size - branches))
    known = np.array([bool(each) for each in products]) & (
        np.einsum("ij,jk,ik->i", directions, matrix, directions) > 0
    )
    free = np.r_[matrix.diagonal()[:branches] > 0, known[1:]]
    if not known.any():
        return np.full(len(products), np.nan)
    along, exact = (
        directions[known],
        np.array([products[row] for row in np.flatnonzero(known)]) * free,
    )
    rough = along @ matrix
    for sign, product in ((-1, rough), (1, exact)):
        within = product @ along.T
        matrix = (
            matrix
            + sign * product.T @ np.linalg.pinv((within + within.T) / 2, hermitian=True) @ product
        )
    inverse = inverse_information(matrix * free * free[:, None])[0]
    directions[0, :branches] = 1
    variances = np.einsum("ij,ij->i", directions @ inverse, directions)
    return np.sqrt(np.where(known & (variances > 0), variances, np.nan))
