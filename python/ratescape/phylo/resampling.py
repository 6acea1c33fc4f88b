"""The parametric bootstrap of a tree (Deng & Moore 2009, section 4)."""

import math
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ratescape import _core, executors, options
from ratescape.arrays import Array
from ratescape.errors import InputError, warn
from ratescape.forks import fork_safe
from ratescape.messages import listed
from ratescape.options import Rng, seed_from
from ratescape.phylo.alignment import read_only
from ratescape.phylo.lengths import Shape, shape
from ratescape.phylo.model import Numbers, model_for
from ratescape.phylo.simulation import truth
from ratescape.phylo.tree import Tree
from ratescape.progress import Progress
from ratescape.report import text, trees
from ratescape.simulate.processes import Independent, RateProcess

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The most lengths that a result holds, for each of its two processes.
MAX_LENGTHS = 100_000_000
#: The replicates are sent to workers in about so many batches.
_BATCHES = 100


class Design(NamedTuple):
    """What the kernels simulate and fit."""

    tree: Shape
    sites: int
    model: Numbers
    process: tuple[float, list[tuple[int, float]], list[tuple[float, float]]]
    refit: Numbers
    searched: bool
    seed: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Bootstrap(text.Reported):
    """Trees estimated from alignments that were simulated on a known one.

    Attributes
    ----------
    topology_recovery
        The share of replicates that have every clade of `tree`.
    lengths
        For each replicate, its estimate of each row of `branches()`. It is NaN where the search did
        not find that branch, or left it with length 0 within the tree.
    independent
        The same bootstrap with independent rates of the same xi.
    tree, sites, process, model, refit, fixed_topology, n_resamples, seed
        How it was made, with `confidence_level` and `version`.
    unconverged
        The number of replicates whose fit stopped short of a maximum.
    """

    tree: Tree
    sites: int
    process: RateProcess
    model: str
    refit: str
    fixed_topology: bool
    seed: int
    confidence_level: float
    lengths: Array
    unconverged: int
    version: str = field(default=_core.__version__)
    #: For each clade that has a name: its row, and then those of the branches within it.
    _named: tuple[tuple[str, list[int]], ...]
    _independent: "Bootstrap | None" = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "lengths", read_only(self.lengths, np.float64))

    def __setstate__(self, state: dict[str, Any]) -> None:
        Bootstrap.__init__(self, **state)

    @property
    def n_resamples(self) -> int:
        return len(self.lengths)

    @property
    def notes(self) -> tuple[str, ...]:
        stopped = (
            f"{self.unconverged:,} of the {self.n_resamples:,} replicates stopped short of a "
            "maximum."
        )
        return (stopped,) * (self.unconverged > self.n_resamples / 100)

    @property
    def independent(self) -> "Bootstrap":
        return self._independent or self

    @property
    def topology_recovery(self) -> float:
        return float(self._found().all(1).mean())

    def _found(self) -> NDArray[np.bool_]:
        """On a fixed topology, a clade is recovered if its branch has any length."""
        found: NDArray[np.bool_] = self.lengths > 0
        found[:, : len(self.tree.names)] = True
        return found

    def _summaries(self, given: str, level: float) -> pl.DataFrame:
        lengths = self.lengths[self._found().all(1)] if given == "topology" else self.lengths
        branches = np.tile(np.arange(lengths.shape[1]), len(lengths))
        draws = pl.DataFrame({"row": branches, "length": lengths.ravel()}, nan_to_null=True)
        length = pl.col("length")
        found = draws.group_by("row").agg(
            se=length.std(),
            mean=length.mean(),
            median=length.median(),
            lower=length.quantile((1 - level) / 2, "linear"),
            upper=length.quantile((1 + level) / 2, "linear"),
        )
        rows = pl.DataFrame({"row": np.arange(lengths.shape[1])})
        return rows.join(found, "row", "left", maintain_order="left").drop("row")

    @fork_safe
    def branches(
        self,
        *,
        given: Literal["branch", "topology"] = "branch",
        confidence_level: float | None = None,
    ) -> pl.DataFrame:
        """The spread of the estimates of each branch.

        Parameters
        ----------
        given
            Which replicates count: those that found the branch, or as in the paper's Table 3 those
            that found the whole topology.

        Returns
        -------
        `branch` and its true `length`; the standard deviation of its estimates, `se`, and that with
        independent rates; their `mean`, `median`, and quantiles `lower` and `upper`; `support`, the
        share of replicates that recover it; and `se_increase`, which is 0.2 if `se` is 20% above
        `se_independent`. A summary of too few replicates is null.
        """
        options.one_of("given", given, ("branch", "topology"))
        level = options.confidence(confidence_level, self.confidence_level)
        ours, usual = (each._summaries(given, level) for each in (self, self.independent))
        se, se_independent = ours["se"], usual["se"]
        return pl.DataFrame(
            {
                "branch": self.tree.branch_names(),
                "length": self.tree.lengths,
                "se": se,
                "se_independent": se_independent,
                **ours.drop("se").to_dict(),
                "support": self._found().mean(0),
                "se_increase": se / se_independent.replace(0, None) - 1,
            }
        )

    def clades(
        self, named: Mapping[str, Collection[str]] | None = None, *, subtrees: bool = False
    ) -> pl.DataFrame:
        """How often each clade is recovered, as `support` and `support_independent`.

        Each inner branch has a row. Then come the clades that were named, here or in `bootstrap`,
        and if there are several a last row for all of them together. With `subtrees`, as in the
        paper, a named clade counts only with every branch within it too.
        """
        chosen = self._named if named is None else _clade_rows(self.tree, named)
        inner = list(enumerate(self.tree.branch_names()))[len(self.tree.names) :]
        groups = [(name, [row]) for row, name in inner] + [
            (name, rows[: None if subtrees else 1]) for name, rows in chosen
        ]
        if len(chosen) > 1:
            groups.append(
                (
                    " and ".join(name for name, _ in chosen),
                    [row for _, rows in groups[len(inner) :] for row in rows],
                )
            )
        ours, usual = self._found(), self.independent._found()
        return pl.DataFrame(
            [
                (name, ours[:, rows].all(1).mean(), usual[:, rows].all(1).mean())
                for name, rows in groups
            ],
            {"clade": pl.String, "support": pl.Float64, "support_independent": pl.Float64},
            orient="row",
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the tree with both errors of each length, and returns the axes."""
        table = self.branches()
        return trees.plot_tree(
            self.tree, table["se"].to_numpy(), table["se_independent"].to_numpy(), ax
        )

    def _report(self) -> text.Report:
        recovered = (
            "Every branch kept a length" if self.fixed_topology else "The topology was recovered"
        )
        named = self.clades()[len(self.tree.parents) - len(self.tree.names) :].rows()
        shares = [(recovered, self.topology_recovery, self.independent.topology_recovery)]
        shares += [(f"{name}: recovered", ours, usual) for name, ours, usual in named]
        facts = [
            f"{self.n_resamples:,} replicates of {self.sites:,} sites, seed {self.seed}",
            f"Simulated under {self.model} with {self.process}; refitted under {self.refit}",
            *(f"{what} in {a:.1%} ({b:.1%} with independent rates)" for what, a, b in shares),
        ]
        return text.Report(
            "Parametric bootstrap", facts, lambda: trees.shortened(self.branches()), self.notes
        )


def _clade_rows(
    tree: Tree, named: Mapping[str, Collection[str]]
) -> tuple[tuple[str, list[int]], ...]:
    if not isinstance(named, Mapping):
        raise InputError(f"clades must map a name to the tips of each clade, not {named!r}")
    splits, rows = tree.splits(), []
    for name, members in named.items():
        tips = [members] if isinstance(members, str) else list(members)
        if unknown := [tip for tip in tips if tip not in tree.names]:
            raise InputError(f"the clade {name!r} has {listed(unknown)}, which the tree does not")
        inside = np.isin(tree.names, tips)
        differences = (splits != inside).sum(1)
        matches = np.flatnonzero(differences % len(tree.names) == 0)
        if not len(matches):
            raise InputError(
                f"{name!r} is not a clade: no branch parts {listed(tips)} from the rest"
            )
        outside = splits[:, ~inside]
        within = np.flatnonzero(outside.all(1) | ~outside.any(1))
        rows.append((str(name), [int(matches[0]), *within.tolist()]))
    return tuple(rows)


def _replicates(design: Design, first: int, end: int, threads: int | None) -> tuple[Array, int]:
    return _core.bootstrap(options.compute(threads), design, first, end)


def bootstrap(
    tree: Any,
    sites: int,
    process: RateProcess,
    *,
    model: str,
    refit: str | None = None,
    n_resamples: int = 1000,
    fixed_topology: bool = False,
    clades: Mapping[str, Collection[str]] | None = None,
    confidence_level: float = 0.95,
    rng: Rng = None,
    threads: int | None = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Bootstrap:
    """Simulates alignments with correlated rates on a tree, and estimates the tree from each.

    As many are simulated with independent rates, to show what correlation adds to the errors.

    Parameters
    ----------
    tree, sites, process, model
        What to simulate, as in `simulate_alignment`. `process` is a rate process.
    refit
        The model that each replicate is fitted with, such as the paper's "F84{2}". By default it is
        the kind that was simulated, with its parameters estimated, and a gamma if rates vary.
    n_resamples
        The number of replicates.
    fixed_topology
        Whether to fit lengths on the true topology, rather than search for one.
    clades
        Groups of tips by name, whose recovery is reported alone and together.
    confidence_level
        Of the quantiles in `branches()`.
    rng
        A seed or a NumPy `Generator`; by default a fresh seed.
    threads, executor, progress
        As in `fit`. They do not change the result.

    Examples
    --------
    >>> import ratescape as rs
    >>> tree, process = "((a:0.1,b:0.1):0.1,c:0.1,d:0.1);", rs.MovingSum(1.26, 0.73, 27)
    >>> rs.bootstrap(tree, 600, process, model="JC", n_resamples=100, rng=1).topology_recovery
    1.0
    """
    if not isinstance(process, RateProcess):
        raise InputError(f"process must be a rate process such as Independent(xi), not {process!r}")
    tree, sites, known = truth(tree, sites, process, model)
    count = options.whole_number("n_resamples", n_resamples, 1, MAX_LENGTHS // len(tree.parents))
    fitted = known.freed(known.categories if known.categories > 1 else 4 if process.xi else 1)
    if refit is not None:
        fitted = model_for(refit, "protein" if known.protein else "dna")
    level, named = options.confidence(confidence_level), _clade_rows(tree, clades) if clades else ()
    seed, executor, bar = seed_from(rng), executors.usable(executor), Progress()
    threads = threads if executor is None else threads or 1
    batch = max(math.ceil(count / _BATCHES), 4 * options.compute(threads).threads)

    def run(rates: RateProcess, task: str) -> Bootstrap:
        components = (rates.xi, *rates.components())
        design = Design(
            shape(tree),
            sites,
            known.numbers(),
            components,
            fitted.numbers(),
            not fixed_topology,
            seed,
        )
        calls = [(design, at, min(at + batch, count), threads) for at in range(0, count, batch)]
        parts, failures = zip(
            *executors.in_order(executor, _replicates, calls, bar, task), strict=True
        )
        lengths = np.concatenate(parts).reshape(count, -1)
        if not fixed_topology:
            # A branch of length 0 is a polytomy that the search happened to resolve this way.
            inner = lengths[:, len(tree.names) :]
            inner[inner == 0] = np.nan
        return Bootstrap(
            tree=tree,
            sites=sites,
            process=rates,
            model=str(replace(known, categories=1)),
            refit=str(fitted),
            fixed_topology=bool(fixed_topology),
            seed=seed,
            confidence_level=level,
            lengths=lengths,
            unconverged=sum(failures),
            _named=named,
        )

    with bar.shown(progress):
        result = with_independent(run, process)
    warn(*result.notes)
    return result


def with_independent(
    run: Callable[[RateProcess, str], Bootstrap], process: RateProcess
) -> Bootstrap:
    """Runs a bootstrap, and again with independent rates if those of the process are not."""
    result = run(process, "Resampling")
    if process.correlation(1) == 0:
        return result
    return replace(result, _independent=run(Independent(process.xi), "Independent rates"))
