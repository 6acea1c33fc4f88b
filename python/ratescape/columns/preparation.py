"""What every call on the columns of an alignment starts with: a tree, a model and a sample."""

import functools
import math
import os
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ratescape import _core, options
from ratescape.columns.arrays import ColumnArrays, Sampler
from ratescape.columns.classes import SiteClasses, has_period_three, read_classes
from ratescape.columns.table import ColumnTable
from ratescape.errors import InputError, warn
from ratescape.formats.letters import Letters
from ratescape.io.batches import CHROMOSOME_SPAN, Batch
from ratescape.messages import listed
from ratescape.phylo.fitting import SATURATED, TreeFit, fit_letters
from ratescape.phylo.lengths import shape, with_known_lengths, with_weights
from ratescape.phylo.model import Model, model_for, read_model
from ratescape.phylo.parsimony import parsimony
from ratescape.phylo.selection import GAP, Sites
from ratescape.phylo.sources import Source, open_alignment
from ratescape.phylo.tree import Tree
from ratescape.progress import Progress

#: The tree and the model are fitted to all of an alignment of up to this many sites, and to more
#: than half as many of a longer one.
SAMPLE_SITES = 1 << 16
#: The categories of the gamma that they are fitted with, unless the model has its own.
_CATEGORIES = 4
#: The share of the log-likelihood that another matrix must gain to take the place of LG.
_FAR_BETTER = 0.01


@dataclass(frozen=True)
class Request:
    """The options that the calls on columns share, and those of rates from counts."""

    model: str | None = None
    site_class: Any = "auto"
    fixed_lengths: bool = False
    mask: Any = None
    reference: str | None = None
    first_position: int = 1
    count: str | None = None
    position: str | None = None
    chrom: str | None = None
    exposure: str | None = None
    independent: bool = False
    confidence_level: float = 0.95
    threads: int | None = None
    executor: Executor | None = None

    @classmethod
    def among(cls, arguments: dict[str, Any]) -> "Request":
        return cls(
            **{each.name: arguments[each.name] for each in fields(cls) if each.name in arguments}
        )


@dataclass(frozen=True)
class Prepared:
    table: ColumnTable
    #: What was to be fitted, and its fit to the sample.
    model: Model
    tree_fit: TreeFit
    tabulator: _core.Tabulator
    sample: ColumnArrays
    #: Whether the sample has every observed site.
    complete: bool
    #: Whether any sequence was left out.
    left_out: bool
    notes: tuple[str, ...]
    #: Those of them that a call warns of if its result is a table, which has no notes.
    warnings: tuple[str, ...]
    compute: _core.Compute

    @property
    def classes(self) -> int:
        return max(len(self.table.labels), 1)

    @cached_property
    def margins(self) -> tuple[list[float], bool]:
        """The logarithm of each class's mean and then xi, in the sample; and their convergence."""
        return self.tabulator.margins(self.compute, self.sample, self.classes)


def prepare(
    alignment: Any,
    tree: Any,
    request: Request,
    progress: Progress,
    *,
    frame: int | None = None,
    most: float = math.inf,
) -> Prepared:
    """Codons start at position `frame`, or the first. More than `most` sites are refused."""
    threads, site_class, first_position = (
        request.threads,
        request.site_class,
        request.first_position,
    )
    compute = options.compute(threads)
    if options.flag("fixed_lengths", request.fixed_lengths) and tree is None:
        raise InputError("fixed_lengths needs a tree")
    selection = request.mask, request.reference, first_position
    source, given = open_alignment(alignment, tree, *selection, progress)
    if source.size > most:
        raise InputError(
            f"{source.name} has {source.size:,} sites, and this takes at most {most:,}; "
            "scan it instead"
        )
    chosen, protein = model_for(request.model, source.alphabet), source.alphabet == "protein"
    if chosen.categories == 1:
        # Under equal rates, long branches would come out short against the others.
        chosen = replace(chosen, categories=_CATEGORIES)
    word = options.class_word(site_class)
    classes = _classes(source, site_class, word, frame or first_position)

    sampler = _sample(source, progress)
    coordinates, letters = sampler.arrays()
    progress.begin("Fitting the tree")
    notes = [*source.notes]
    fit = _fit_scale if request.fixed_lengths else _fit_lengths
    start, fitted, switched = given, None, []
    if start is None:
        fitted = fit(chosen, threads, source.names, letters, None)
        start = fitted.tree
    if request.model is None and protein:
        better, sketched = _better_matrix(compute, letters, start, chosen)
        start = start if request.fixed_lengths else sketched
        if better:
            switched = [f"{better} fits far better than LG, and was used."]
            chosen = replace(read_model(better), categories=_CATEGORIES)
    if fitted is None or switched:
        earlier = fitted.notes if fitted else ()
        fitted = fit(chosen, threads, source.names, letters, start)
        fitted = replace(fitted, notes=tuple(dict.fromkeys(earlier + fitted.notes)))
    if (kept := _informative(source, fitted, letters, complete=sampler.complete)) is not None:
        notes.append(
            f"Left out {listed([name for name in source.names if name not in kept])}: a sequence "
            "with no letters, or unrelated to the rest, would add any length at all to mu."
        )
        warn(notes[-1])
        letters, source = letters[[source.names.index(name) for name in kept]], source.only(kept)
        fitted = fit(chosen, threads, kept, letters, fitted.tree.pruned(kept).unrooted())
    weights = shape(with_weights(fitted.tree, len(coordinates)))
    counts, exposures = parsimony(compute, letters, protein, weights)
    notes += [*switched, *fitted.notes]
    if (
        word == "auto"
        and not (protein or source.chroms)
        and has_period_three(coordinates, counts, exposures)
    ):
        classes = SiteClasses.codon(frame or first_position)
        notes.append(
            "The alignment looks protein-coding: its changes have period three. So each codon "
            "position, counted from its first site, has its own mean rate."
        )
    batch = Batch(counts, 0, coordinates, classes.of(coordinates), False, exposures, None, letters)
    sample = ColumnArrays.of(batch, protein=protein).take(np.flatnonzero(exposures))
    # Tests of the grids make them finer.
    fineness = float(os.environ.get("RATESCAPE_FINENESS", 1))
    tabulator = _core.Tabulator(weights, fitted.numbers, fineness)
    table = ColumnTable(source, weights, classes, threads, progress)
    table.sites = len(sample.positions) if sampler.complete else None
    return Prepared(
        table,
        chosen,
        fitted,
        tabulator,
        sample,
        sampler.complete,
        kept is not None,
        tuple(notes),
        (*switched, *fitted.notes),
        compute,
    )


def _fit_lengths(
    model: Model, threads: int | None, names: tuple[str, ...], letters: Letters, tree: Tree | None
) -> TreeFit:
    return fit_letters(names, letters, tree, model, threads)


def _fit_scale(
    model: Model, threads: int | None, names: tuple[str, ...], letters: Letters, tree: Tree | None
) -> TreeFit:
    """Keeps the tree's proportions. Its lengths may be in any unit."""
    assert tree is not None
    given = with_weights(with_known_lengths(tree, "fixed_lengths"))
    counts, exposures = parsimony(options.compute(threads), letters, model.protein, shape(given))
    unit = given.lengths / given.length * max(counts.sum(), 0.5) / max(exposures.sum(), 1)

    @functools.cache
    def fit(ln_factor: float, model: Model = model) -> TreeFit:
        return fit_letters(
            names,
            letters,
            replace(given, lengths=unit * np.exp(ln_factor)),
            model,
            threads,
            None,
            True,
        )

    if model.values is not None and model.frequencies != "fitted":
        # Nothing then depends on the scale but where the grid of rates is laid.
        return fit(0.2, replace(model, categories=1, alpha=None))
    from scipy import optimize

    best = optimize.fminbound(
        lambda at: -fit(at).log_likelihood,
        -0.5,
        3,
        xtol=0.01,
    )
    return fit(float(best))


def _better_matrix(
    compute: _core.Compute, letters: Letters, tree: Tree, usual: Model
) -> tuple[str | None, Tree]:
    """Any matrix that fits far better than the usual one, whose misfit would bias rho.

    All are tried on lengths that are roughly fitted to the usual one, which are returned too.
    """
    patterns = _core.Patterns(letters, True, None)
    found, values, reached, _ = patterns.sketch(compute, shape(tree), usual.numbers())
    gamma = usual.numbers().estimated(*values)

    def gain(name: str) -> float:
        numbers, counted = read_model(name).numbers(), name.endswith("+F")
        if counted:
            numbers = numbers._replace(frequencies=tuple(np.maximum(patterns.frequencies(), 1e-6)))
        numbers = numbers._replace(categories=gamma.categories, alpha=gamma.alpha)
        value = patterns.log_likelihoods(compute, found, numbers).sum()
        return float(value - reached - 19 * counted)

    gains = {name: gain(name) for name in ("mtREV", "JTT", "WAG", "LG+F")}
    best = max(gains, key=gains.__getitem__)
    better = gains[best] > max(10, -_FAR_BETTER * reached)
    return best if better else None, replace(tree, lengths=np.array(found[2]))


def _informative(
    source: Source, fitted: TreeFit, letters: Letters, *, complete: bool
) -> tuple[str, ...] | None:
    """The sequences whose own branches can be estimated, if that is not all and yet enough."""
    present = np.array(fitted.patterns().coverage()[0]) > 0
    useful = (present | (not complete)) & (fitted.tree.lengths[: len(letters)] <= SATURATED)
    if source.reference is not None:
        useful[source.reference] = True
    kept = tuple(name for name, keep in zip(source.names, useful, strict=True) if keep)
    return kept if 2 <= len(kept) < len(letters) else None


def _classes(source: Source, site_class: Any, word: str | None, frame: int) -> SiteClasses:
    if word == "codon":
        if source.alphabet == "protein":
            raise InputError("a protein alignment has no codon positions")
        return SiteClasses.codon(frame)
    if site_class is None or word:
        return SiteClasses()
    if isinstance(site_class, int | float) or (
        isinstance(site_class, str) and not Path(site_class).suffix
    ):
        raise InputError(f"site_class must be 'auto', 'codon', None or a table, not {site_class!r}")
    positions = source.data.positions if isinstance(source.data, Sites) else None
    return read_classes(site_class, source.chroms, positions)


def _sample(source: Source, progress: Progress) -> Sampler:
    """Of the coordinates and letters of the sites that have two signs or more besides gaps."""
    sampler = Sampler(SAMPLE_SITES)
    origins = {chrom: index * CHROMOSOME_SPAN for index, chrom in enumerate(source.chroms)}
    progress.begin("Sampling", source.size)
    for chrom, positions, letters in source.columns():
        one, two = np.zeros((2, len(positions)), bool)
        for row in letters:
            present = row != GAP
            two |= one & present
            one |= present
        sampler.add(np.flatnonzero(two), positions + origins.get(chrom, 0), letters)
        progress.advance(len(positions))
    if not sampler.seen:
        raise InputError(f"{source.name} has no unmasked column with letters in two sequences")
    return sampler
