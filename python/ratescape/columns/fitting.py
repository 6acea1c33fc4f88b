"""Fitting correlated rates to the columns of an alignment."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ratescape import _core
from ratescape.arrays import Array
from ratescape.columns.arrays import ColumnPass
from ratescape.columns.preparation import Prepared, Request, prepare
from ratescape.errors import warn
from ratescape.forks import fork_safe
from ratescape.inference.fitting import Settings, fit_evidence
from ratescape.inference.result import Fit
from ratescape.inference.shape import Shape
from ratescape.io.shares import SharedTable
from ratescape.progress import Progress

#: The most passes over a long alignment that its margins may take. Two or three are usual.
_MOST_PASSES = 30


class ColumnEvidence:
    """The passes over an alignment that a fit needs."""

    def __init__(self, prepared: Prepared, shared: SharedTable) -> None:
        self.prepared, self._shared = prepared, shared
        self.name: str = prepared.table.name
        self.labels: Sequence[object] = prepared.table.labels
        self._protein = prepared.sample.protein
        self._margins, self.converged = prepared.margins
        self._sites = len(prepared.sample.positions)
        for _ in range(0 if prepared.complete else _MOST_PASSES):
            found = shared.feed(self._margin_pass, 0, "Fitting mu and xi")
            self._margins, self.converged, self._sites = found.kernel.finish()
            if self.converged:
                break

    def _margin_pass(self) -> ColumnPass[_core.MarginPass]:
        kernel = _core.MarginPass(self.prepared.compute, self.prepared.tabulator, self._margins)
        return ColumnPass(kernel, protein=self._protein)

    def expected_sites(self) -> int:
        return self._sites

    @cached_property
    def _added(self) -> list[list[float]]:
        self.prepared.table.progress.begin("Finding the errors")
        added: list[list[float]] = self.prepared.tree_fit.added_covariance().tolist()
        return added

    def model(self, lags: int) -> _core.PairModel:
        compute, tabulator = self.prepared.compute, self.prepared.tabulator

        def pair_pass() -> ColumnPass[_core.PairPass]:
            kernel = _core.PairPass(compute, tabulator, self._margins, lags, self._sites)
            return ColumnPass(kernel, protein=self._protein)

        return self._shared.feed(pair_pass, max(lags, 1), "Summing pairs").kernel.finish(
            self._added
        )

    def variability(
        self, model: _core.PairModel, parameters: Array, *, truncated: bool
    ) -> tuple[Array, float]:
        found = model.variability(parameters)
        assert found is not None
        return found

    def shape(self, model: _core.PairModel, parameters: Array) -> Shape | None:
        prepared = self.prepared
        found = prepared.tabulator.shape(
            prepared.compute, prepared.sample, parameters[: model.head], len(model.pairs)
        )
        return found and Shape(*found)


@fork_safe
def fit_alignment(
    alignment: Any,
    tree: Any = None,
    *,
    model: str | None = None,
    lags: int | Literal["auto"] = "auto",
    correlation: Literal["free", "exponential", "linear"] = "free",
    site_class: Any = "auto",
    fixed_lengths: bool = False,
    mask: Any = None,
    reference: str | None = None,
    first_position: int = 1,
    confidence_level: float = 0.95,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fits correlated gamma rates to an alignment, by the likelihood of pairs of its columns.

    Unlike a fit of parsimony counts, it allows for the substitutions that cannot be seen. `mu` is
    the length of the tree. The options not described here are those of `fit`.

    Parameters
    ----------
    alignment
        As `read_alignment` takes it; or a MAF file, or a pattern or list of them, to stream.
    tree, model, fixed_lengths
        As in `fit_tree`. A long alignment's lengths and model are fitted to a sample of it, and
        the errors allow for that. Without a tree, one is searched for.
    site_class
        "auto" gives the codon positions their own means if the alignment plainly has period three,
        and says so in `notes`. "codon" does so regardless, and None never. A table or file with
        the columns `position` and `class`, or an array with a class for each site, gives others.
    mask, reference, first_position
        Which sites to use, as in `count_substitutions`.

    Examples
    --------
    >>> import ratescape as rs
    >>> tree, process = "((a:0.2,b:0.3):0.1,c:0.3,d:0.2);", rs.Autoregressive(1.0, 0.8)
    >>> alignment = rs.simulate_alignment(tree, 200_000, process, model="JC", rng=1)
    >>> fit = rs.fit_alignment(alignment, tree, model="JC", lags=2)
    >>> round(fit.mu, 1), round(fit.xi, 1), fit.rho.round(1)
    (1.1, 1.0, array([0.8, 0.6]))
    """
    request, bar = Request.among(locals()), Progress()
    settings = Settings(lags, correlation, "adaptive", confidence_level)
    with bar.shown(progress):
        prepared = prepare(alignment, tree, request, bar)
        evidence = ColumnEvidence(prepared, SharedTable(prepared.table, executor, threads))
        return fit_columns(evidence, settings)


def fit_columns(evidence: ColumnEvidence, settings: Settings) -> Fit:
    prepared, fit = evidence.prepared, fit_evidence(evidence, settings)
    doubts = [
        *prepared.tree_fit.notes,
        *["The fit of mu and xi stopped short of a maximum."] * (not evidence.converged),
    ]
    if not prepared.sample.protein and _rises_at_threes(fit):
        doubts.append(
            "rho is higher at multiples of three, as when genes lie in different frames. Give "
            "site_class each site's codon position, or fit the genes one by one."
        )
    warn(*doubts)
    tree_fit = prepared.tree_fit
    scale = fit.mu / tree_fit.tree.length if tree_fit.tree.length and fit.mu >= 0 else 1
    return replace(
        fit,
        converged=fit.converged and evidence.converged,
        notes=tuple(dict.fromkeys([*prepared.notes, *doubts, *fit.notes])),
        tree=replace(tree_fit.tree, lengths=tree_fit.tree.lengths * scale),
        model=tree_fit.substitution_model,
    )


def _rises_at_threes(fit: Fit) -> bool:
    """Whether lags 3, 6 and 9 stand well above those on either side of them."""
    if fit.lags < 10 or fit.correlation != "free" or np.isnan(fit.rho[:10]).any():
        return False
    contrast = np.array([0, *[-0.5, 1, -0.5] * 3]) / 3
    excess, variance = contrast @ fit.rho[:10], contrast @ fit.cov[2:12, 2:12] @ contrast
    return bool(excess > 0.2 and excess**2 > 9 * variance)
