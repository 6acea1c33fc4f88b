"""The errors of branch lengths, with and without allowance for correlated rates."""

import math
from typing import NamedTuple

import numpy as np

from ratescape import _core
from ratescape.arrays import Array
from ratescape.inference import intervals
from ratescape.inference.sandwich import inverse_information
from ratescape.phylo.lengths import shape
from ratescape.phylo.model import Numbers
from ratescape.phylo.tree import Tree

#: J has an entry for each pair of branches.
MAX_TIPS_WITH_ERRORS = 2000
#: Squared scores that add up to less than this are rounding errors.
_UNSEEN = 1e-9


class BranchErrors(NamedTuple):
    """NaN marks an error that cannot be had."""

    length: Array
    se: Array
    se_independent: Array
    degrees: float

    @classmethod
    def unknown(cls, lengths: Array) -> "BranchErrors":
        return cls(lengths, lengths * np.nan, lengths * np.nan, math.inf)

    def columns(self, confidence_level: float) -> dict[str, Array]:
        critical = intervals.critical_value(self.degrees, confidence_level)
        lower, upper = intervals.for_length(self.length, self.se, critical)
        errors = {"se": self.se, "se_independent": self.se_independent}
        return {"length": self.length, **errors, "lower": lower, "upper": upper}


def _derivatives(
    compute: _core.Compute, patterns: _core.Patterns, tree: Tree, model: Numbers
) -> tuple[Array, Array, Array]:
    """J in the lengths and the model's coordinates, the gradient, and summed squared scores."""
    information, gradient, squares = patterns.information(compute, shape(tree), model)
    # A length at 0 is no stationary point, and counts as known for the errors of the others.
    free = squares > _UNSEEN
    free[: len(tree.lengths)] &= tree.lengths > 0
    return information.reshape(len(free), -1) * free * free[:, None], gradient, squares


def observed_information(
    compute: _core.Compute, patterns: _core.Patterns, tree: Tree, model: Numbers
) -> Array:
    return _derivatives(compute, patterns, tree, model)[0]


def added_covariance(
    compute: _core.Compute, patterns: _core.Patterns, tree: Tree, model: Numbers, *, held: bool
) -> Array:
    """The covariance of ln mu and xi, less what it would be if nothing else were estimated."""
    information, branches = observed_information(compute, patterns, tree, model), len(tree.lengths)
    # The directions that change ln mu alone and the root of xi alone, and the slopes of both.
    directions, slopes = np.zeros((2, 2, len(information)))
    directions[0, :branches], slopes[0, :branches] = tree.lengths, 1 / (tree.length or 1)
    if model.alpha_fitted:
        directions[1, -1], slopes[1, -1] = 1, 2 / model.alpha**0.5

    def covariance(basis: Array | None) -> Array:
        within = information if basis is None else basis @ information @ basis.T
        along = slopes if basis is None else slopes @ basis.T
        found: Array = along @ inverse_information(within)[0] @ along.T
        return found

    moving = np.vstack([directions[0], np.eye(len(information))[branches:]]) if held else None
    values, vectors = np.linalg.eigh(covariance(moving) - covariance(directions))
    added: Array = vectors * np.maximum(values, 0) @ vectors.T
    return added


def branch_errors(
    compute: _core.Compute, patterns: _core.Patterns, tree: Tree, model: Numbers
) -> BranchErrors:
    information, gradient, squares = _derivatives(compute, patterns, tree, model)
    variability, degrees = patterns.variability(compute, shape(tree), model)
    lengths, branches = tree.lengths, slice(len(tree.lengths))
    inverse, separable = inverse_information(information)
    usual = np.where(separable & (inverse.diagonal() > 0), inverse.diagonal(), np.nan)[branches]
    # At 0 the score is about minus the number of sites, whose inverse is one substitution.
    single = 1 / np.maximum(gradient**2 + squares, _UNSEEN)[branches]
    usual = np.where((lengths == 0) & (squares[branches] > _UNSEEN), single, usual)
    robust = np.einsum("ij,ij->i", inverse[branches] @ variability, inverse[branches])
    # Correlated rates can only add variance, so a smaller estimate is noise.
    se, se_independent = np.sqrt(np.maximum(robust, usual)), np.sqrt(usual)
    if len(tree.names) == 2:
        se[1] = se_independent[1] = np.nan
    return BranchErrors(lengths, se, se_independent, degrees or math.inf)
