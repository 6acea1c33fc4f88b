"""The errors of branch lengths, with and without allowance for correlated rates."""

import math
from dataclasses import replace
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
#: The products with J that each direction takes, and the largest relative step in finding one.
_DEPTH, _STEP = 6, 1e-3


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
    """The covariance of ln mu and xi, less what it would be if nothing else were estimated.

    The whole of J would cost the square of the branches. It is needed only on the few directions
    that its products with those of ln mu and xi lead to: a Krylov space.
    """
    gradient, squares = patterns.gradient(compute, shape(tree), model, [])
    branches, free = len(tree.lengths), squares > _UNSEEN
    free[:branches] &= tree.lengths > 0
    # In these units J has about 1 on its diagonal.
    units = free / np.sqrt(np.maximum(squares, _UNSEEN))
    sizes = np.append(np.maximum(tree.lengths, 1e-300), np.ones(len(free) - branches))
    # The directions that change ln mu alone and the root of xi alone, and the slopes of both.
    fresh, slopes = np.zeros((2, 2, len(free)))
    fresh[0, :branches], slopes[0, :branches] = tree.lengths, 1 / (tree.length or 1)
    if model.alpha_fitted:
        fresh[1, -1], slopes[1, -1], sizes[-1] = 1, 2 / model.alpha**0.5, model.alpha**-0.5
    fresh, slopes = fresh * np.sqrt(squares) * free, slopes * units

    def product(direction: Array) -> Array:
        scale = _STEP / np.abs(direction * units / sizes).max()
        step = direction * units * scale
        moved = shape(replace(tree, lengths=tree.lengths + step[:branches]))
        there = patterns.gradient(compute, moved, model, step[branches:].tolist())[0]
        found: Array = (gradient - there) / scale * units
        return found

    basis, products, covariances = np.zeros((0, len(free))), np.zeros((0, len(free))), []
    for _ in range(2 if held else _DEPTH):
        before = len(basis)
        for direction in fresh:
            rest = direction - direction @ basis.T @ basis
            if (norm := np.linalg.norm(rest)) > 1e-4 * np.linalg.norm(direction):
                basis = np.vstack([basis, rest / norm])
                products = np.vstack([products, product(basis[-1])])
        within, along = basis @ products.T, slopes @ basis.T
        covariances.append(along @ inverse_information((within + within.T) / 2)[0] @ along.T)
        fresh = (
            np.eye(len(free) - branches, len(free), branches) * free if held else products[before:]
        )
    values, vectors = np.linalg.eigh(covariances[-1] - covariances[0])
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
