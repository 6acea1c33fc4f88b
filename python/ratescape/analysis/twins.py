"""Alignments like the user's: the fitted tree and model, with its gaps and its classes' means."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ratescape import _core, executors, options
from ratescape.arrays import Array
from ratescape.columns.preparation import Prepared
from ratescape.formats.letters import Letters, missing_letters
from ratescape.inference.result import Fit
from ratescape.options import seed_from
from ratescape.phylo.lengths import shape
from ratescape.phylo.resampling import Bootstrap, with_independent
from ratescape.phylo.simulation import evolved
from ratescape.phylo.tree import Tree
from ratescape.progress import Progress
from ratescape.simulate.draws import simulate_rates
from ratescape.simulate.processes import RateProcess

#: The replicates of a bootstrap that is not told how many. Between these, it refits about so many
#: letters of DNA in all, an amino acid costing as much as several.
_FEWEST, _MOST, _LETTERS, _AMINO_ACID = 30, 1000, 10_000_000, 8


@dataclass(frozen=True)
class Twins:
    prepared: Prepared
    fit: Fit
    threads: int | None

    @cached_property
    def tree(self) -> Tree:
        assert self.fit.tree is not None
        return self.fit.tree

    @cached_property
    def places(self) -> NDArray[np.int64]:
        """Each site's place in a draw of rates. A hole is cut short where correlation ends."""
        steps = np.diff(self.prepared.sample.positions, prepend=self.prepared.sample.positions[0])
        return np.cumsum(np.minimum(steps, 2 * self.fit.lags + 1))

    @cached_property
    def _factors(self) -> Array:
        means = np.exp(self.prepared.margins[0][:-1])[self.prepared.sample.classes]
        factors: Array = means / means.mean()
        return factors

    @cached_property
    def _missing(self) -> NDArray[np.bool_]:
        return missing_letters(self.prepared.sample.letters, protein=self.prepared.sample.protein)

    def rates(self, process: RateProcess, rng: np.random.Generator) -> Array:
        drawn = simulate_rates(self.places[-1] + 1, process, rng=rng, threads=1)
        return drawn[self.places] * self._factors

    def letters(self, rates: Array, rng: np.random.Generator) -> Letters:
        numbers = self.prepared.tree_fit.numbers
        return evolved(options.compute(1), self.tree, numbers, rates, seed_from(rng), self._missing)

    def usual_resamples(self) -> int:
        sample = self.prepared.sample
        cost = sample.letters.size * (_AMINO_ACID if sample.protein else 1)
        return min(max(int(round(_LETTERS / cost, -1)), _FEWEST), _MOST)

    def bootstrap(self, count: int, seed: int, bar: Progress) -> Bootstrap:
        """Each twin is fitted as the alignment was, on its topology."""
        fitted, start = self.prepared.tree_fit, shape(self.prepared.tree_fit.tree)

        def run(process: RateProcess, task: str) -> Bootstrap:
            def replicate(rng: np.random.Generator) -> tuple[list[float], bool]:
                letters = self.letters(self.rates(process, rng), rng)
                patterns = _core.Patterns(letters, fitted.estimates.protein, None)
                found = patterns.refit(options.compute(1), start, fitted.numbers)
                return found[0][2], found[3]

            rows = executors.replicates(replicate, count, seed, self.threads, bar, task)
            return Bootstrap(
                tree=self.tree,
                sites=len(self.places),
                process=process,
                model=fitted.substitution_model,
                refit=str(self.prepared.model),
                fixed_topology=True,
                seed=seed,
                confidence_level=self.fit.confidence_level,
                lengths=np.array([lengths for lengths, _ in rows]),
                unconverged=sum(not converged for _, converged in rows),
                _named=(),
            )

        return with_independent(run, self.fit.process)
