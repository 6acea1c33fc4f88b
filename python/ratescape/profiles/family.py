"""An alignment and its topology, with the fits that profiles start from and are compared with."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import InputError
from ratescape.formats.letters import Letters, missing_letters
from ratescape.phylo.alignment import read_alignment
from ratescape.phylo.fitting import TreeFit, fit_letters
from ratescape.phylo.lengths import shape, tree_for, with_weights
from ratescape.phylo.model import Model, Numbers, model_for
from ratescape.phylo.parsimony import parsimony
from ratescape.phylo.selection import Positions, select_sites
from ratescape.phylo.simulation import evolved
from ratescape.phylo.tree import Tree

#: Those of the paper's discrete gamma.
CATEGORIES = 8


@dataclass(frozen=True, eq=False)
class Family:
    letters: Letters
    positions: Positions
    tree: Tree
    #: With equal rates; and the categories, and any given shape, of the gamma it is compared with.
    model: Model
    categories: int
    alpha: float | None
    threads: int | None

    @classmethod
    def read(
        cls, alignment: Any, tree: Any, model: str | None, threads: int | None, *selection: Any
    ) -> "Family":
        """`selection` is the mask, the reference and the first position."""
        alignment = read_alignment(alignment)
        chosen = model_for(model, alignment.alphabet)
        letters, positions, _, _ = select_sites(alignment, *selection)
        if len(positions) < 2:
            raise InputError("a profile needs at least two sites")
        if tree is None:
            searched = replace(chosen, categories=max(chosen.categories, 4))
            topology = fit_letters(alignment.names, letters, None, searched, threads).tree
        else:
            topology = tree_for(tree, alignment.names)
        categories = (
            chosen.categories if model is not None and chosen.categories > 1 else CATEGORIES
        )
        family = cls(
            letters,
            positions,
            topology,
            replace(chosen, categories=1, alpha=None),
            categories,
            chosen.alpha,
            threads,
        )
        if family.equal.tree.length == 0 or not family.counts[0].any():
            raise InputError(
                "the alignment has no substitutions, so its sites have no relative rates"
            )
        return family

    @property
    def sites(self) -> int:
        return len(self.positions)

    @property
    def compute(self) -> _core.Compute:
        return options.compute(self.threads)

    def fit(
        self, tree: Tree, model: Model, rates: Array | None = None, *, held: bool = False
    ) -> TreeFit:
        return fit_letters(self.tree.names, self.letters, tree, model, self.threads, rates, held)

    @cached_property
    def equal(self) -> TreeFit:
        return self.fit(self.tree, self.model)

    @cached_property
    def gamma(self) -> TreeFit:
        return self.fit(
            self.tree, replace(self.model, categories=self.categories, alpha=self.alpha)
        )

    @cached_property
    def counts(self) -> tuple[Any, Array]:
        """By parsimony, with the exposures."""
        return parsimony(
            self.compute,
            self.letters,
            self.model.protein,
            shape(with_weights(self.equal.tree, self.sites)),
        )

    @property
    def parameters(self) -> int:
        """Those of the tree and the substitution model."""
        branches = len(self.tree.lengths) - (len(self.tree.names) == 2)
        frequencies = len(self.equal.numbers.frequencies) - 1
        return (
            branches
            + len(self.model.estimated_names())
            + frequencies * (self.model.frequencies in ("counted", "fitted"))
        )

    def curves(self, tree: Tree, numbers: Numbers, fineness: float = 3) -> _core.Curves:
        usable = tree if tree.length else replace(tree, lengths=tree.lengths + 1e-8)
        return _core.Curves(self.compute, self.letters, shape(usable), numbers, fineness)

    def simulated(self, fit: TreeFit, rates: Array, seed: int) -> "Family":
        """Other letters, with the same gaps, from that fit's tree and model."""
        missing = missing_letters(self.letters, protein=self.model.protein)
        letters = evolved(options.compute(1), fit.tree, fit.numbers, rates, seed, missing)
        return replace(self, letters=letters, tree=fit.tree, threads=1)
