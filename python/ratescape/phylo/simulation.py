"""Alignments drawn along a tree."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ratescape import _core, options
from ratescape.arrays import Array
from ratescape.errors import InputError
from ratescape.formats.letters import Letters
from ratescape.options import Rng, seed_from
from ratescape.phylo.alignment import Alignment
from ratescape.phylo.lengths import shape, site_rates_given, with_known_lengths
from ratescape.phylo.model import Model, Numbers, read_model
from ratescape.phylo.selection import GAP
from ratescape.phylo.tree import Tree, read_tree
from ratescape.simulate.draws import MAX_SITES, simulate_rates
from ratescape.simulate.processes import RateProcess

MAX_LETTERS = 1 << 34


def truth(tree: Any, sites: int, process: object, model: str) -> tuple[Tree, int, Model]:
    """The tree, length and model of a simulation, checked."""
    tree = with_known_lengths(read_tree(tree).unrooted(), "a simulation")
    sites = options.whole_number("sites", sites, 1, min(MAX_SITES, MAX_LETTERS // len(tree.names)))
    known = read_model(model)
    known.check_complete()
    if isinstance(process, RateProcess) and process.xi == 0 and (known.alpha or np.inf) < 100:
        raise InputError(f"the process has equal rates, but the model {model!r} a gamma; drop one")
    return tree, sites, known


def evolved(
    compute: _core.Compute,
    tree: Tree,
    model: Numbers,
    rates: Array,
    seed: int,
    missing: NDArray[np.bool_] | None = None,
) -> Letters:
    """Letters at these rates, with gaps where they are `missing`."""
    letters = np.empty((len(tree.names), len(rates)), np.uint8)
    _core.simulate_sequences(compute, seed, shape(tree), model, rates, letters)
    if missing is not None:
        letters[missing] = GAP
    return letters


def simulate_alignment(
    tree: Any,
    sites: int,
    process: RateProcess | ArrayLike | None = None,
    *,
    model: str,
    rng: Rng = None,
    threads: int | None = None,
) -> Alignment:
    """Evolves sequences along a tree, each site at its own rate.

    Parameters
    ----------
    tree
        As `read_tree` takes it, with lengths in substitutions per site.
    sites
        The length of the alignment.
    process
        A rate process, whose rates are continuous, or an array with the rate of each site. Either
        takes the place of any gamma in `model`. Without one, rates are drawn from that gamma's
        categories, the very ones that `fit_tree` uses, or else are equal.
    model
        With its values, such as "JC", "LG" or "HKY{4.03}+F{0.21,0.28,0.11,0.40}". Frequencies that
        are not given are equal, or a protein model's own.
    rng
        A seed or a NumPy `Generator`; by default a fresh seed.
    threads
        The number of threads; by default all cores. It does not change the draws.

    Returns
    -------
    The alignment, with the true rates in `rates` and the seed in `seed`.

    Examples
    --------
    >>> import ratescape as rs
    >>> process = rs.Autoregressive(1.0, 0.8)
    >>> alignment = rs.simulate_alignment("(a:0.1,b:0.2,c:0.3);", 500, process, model="JC", rng=1)
    >>> alignment.names, alignment.sites, alignment.rates.shape
    (('a', 'b', 'c'), 500, (500,))
    """
    tree, sites, known = truth(tree, sites, process, model)
    seed = seed_from(rng)
    if isinstance(process, RateProcess):
        rates = simulate_rates(sites, process, rng=seed, threads=threads)
    elif process is not None:
        rates = site_rates_given(process, sites, "process, unless a rate process,").copy()
    elif known.categories > 1 and known.alpha is None:
        raise InputError(f"give a rate process, or the shape of the gamma, as in '{model}{{0.5}}'")
    else:
        categories = _core.gamma_rates(known.alpha or 1, known.categories)
        rates = np.random.default_rng(seed).choice(categories, sites)
    return Alignment(
        names=tree.names,
        letters=evolved(options.compute(threads), tree, known.numbers(), rates, seed),
        alphabet="protein" if known.protein else "dna",
        rates=rates,
        seed=seed,
    )
