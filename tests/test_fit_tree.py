import _thread
import itertools
import pickle
import threading
import time

import numpy as np
import polars as pl
import pytest
import ratescape as rs
from ratescape import options
from ratescape.phylo.branches import observed_information
from ratescape.phylo.model import read_model
from trees import PAPER_MODEL, PAPER_RATES, PAPER_TREE, random_tree, scaled, splits


@pytest.fixture(scope="module")
def gene():
    return rs.simulate_alignment(PAPER_TREE, 1500, PAPER_RATES, model=PAPER_MODEL, rng=3)


def test_lengths_and_parameters_are_recovered():
    tree, truth = random_tree(8, 1, 0.1), "GTR{1.5,4,0.7,1.2,6}+F{0.2,0.3,0.1,0.4}+G4{0.6}"
    alignment = rs.simulate_alignment(tree, 100_000, model=truth, rng=1)
    for model in (None, "GTR+FO+G4"):
        fit = rs.fit_tree(alignment, scaled(tree, np.nan), model=model)
        table, found = fit.branches(), read_model(fit.model)
        assert (np.abs(table["length"] - tree.lengths) < 4 * table["se_independent"]).all()
        np.testing.assert_allclose(found.values, read_model(truth).values, rtol=0.08)
        np.testing.assert_allclose(found.frequencies, [0.2, 0.3, 0.1, 0.4], atol=0.005)
        assert fit.alpha == pytest.approx(0.6, 0.04)


@pytest.mark.parametrize("model", ["F84", "TN93+G4", "GTR+FO+G4"])
def test_a_fit_is_a_maximum_whatever_the_start(gene, model):
    fits = [rs.fit_tree(gene, scaled(PAPER_TREE, each), model=model) for each in (1, 0, 900, -1)]
    assert np.ptp([fit.log_likelihood for fit in fits]) < 1e-4
    best = fits[0]
    again = rs.fit_tree(gene, best.tree, model=best.model, fixed_lengths=True)
    assert again.log_likelihood == pytest.approx(best.log_likelihood, abs=1e-5)
    for factors in np.random.default_rng(0).lognormal(0, 0.02, (10, 17)):
        moved = rs.fit_tree(gene, scaled(best.tree, factors), model=best.model, fixed_lengths=True)
        assert moved.log_likelihood < best.log_likelihood


def test_two_sequences_give_the_jukes_cantor_distance_and_error():
    fit = rs.fit_tree({"a": "A" * 1000, "b": "A" * 800 + "CG" * 100}, model="JC")
    row = fit.branches().row(0, named=True)
    assert fit.tree.length == pytest.approx(-0.75 * np.log(1 - 0.2 / 0.75), 1e-4)
    assert row["se_independent"] == pytest.approx(
        (0.2 * 0.8 / 1000) ** 0.5 / (1 - 0.2 / 0.75), 1e-3
    )


def every_topology(names):
    """By adding each tip to every branch, as nested pairs hung from the first."""

    def grown(node, tip):
        yield (node, tip)
        for side in range(2) if isinstance(node, tuple) else ():
            for child in grown(node[side], tip):
                yield (child, node[1 - side])

    shapes = [names[1]]
    for tip in names[2:]:
        shapes = [each for shape in shapes for each in grown(shape, tip)]
    return [f"{(names[0], shape)};" for shape in shapes]


@pytest.mark.parametrize("seed", range(6))
def test_the_search_finds_the_best_of_all_topologies(seed):
    model = "LG" if seed == 0 else "K80{3}"
    alignment = rs.simulate_alignment(
        random_tree(6, seed, 0.1), 80, rs.Independent(1), model=model, rng=seed
    )
    values = [
        rs.fit_tree(alignment, each, model=model).log_likelihood
        for each in every_topology(alignment.names)
    ]
    assert len(values) == 105
    assert rs.fit_tree(alignment, model=model).log_likelihood == pytest.approx(
        max(values), abs=0.01
    )


def test_a_search_of_many_tips_is_no_worse_than_the_true_topology():
    tree = random_tree(60, 4, 0.08)
    alignment = rs.simulate_alignment(tree, 300, rs.Independent(1), model=PAPER_MODEL, rng=4)
    found, true = (rs.fit_tree(alignment, each, model="HKY+G4") for each in (None, tree))
    assert found.log_likelihood > true.log_likelihood
    assert len(splits(found.tree) - splits(tree)) < 15


def test_known_rates_fit_better_than_a_gamma(gene):
    known = rs.fit_tree(gene, model="HKY", rates=gene.rates)
    assert known.log_likelihood > rs.fit_tree(gene, model="HKY+G4").log_likelihood + 50
    assert known.tree.length == pytest.approx(PAPER_TREE.length, 0.1)
    assert rs.fit_tree(gene, PAPER_TREE, rates=gene.rates).alpha == np.inf


def test_neither_threads_nor_kernels_change_a_bit(monkeypatch):
    alignment = rs.simulate_alignment(random_tree(14, 1, 0.2), 6000, PAPER_RATES, model="JC", rng=1)
    first = rs.fit_tree(alignment, model="K80+G4", threads=1)
    for threads, kernel in itertools.zip_longest([3, 2, 1], rs._core.kernels(), fillvalue=""):
        monkeypatch.setenv("RATESCAPE_KERNEL", kernel)
        other = rs.fit_tree(alignment, model="K80+G4", threads=threads)
        assert (other.tree, other.log_likelihood) == (first.tree, first.log_likelihood)
        assert other.branches().equals(first.branches())


@pytest.mark.parametrize(
    "tree",
    [
        "((a:1,b:2):3,(c:1,d:1):1);",
        "(((a,b),c,d));",
        "(((a:0,b:-0.1)95:3,((c:4):1,d[x]:5):1):5);",
        "(d,c,(b,a)label);",
    ],
)
def test_the_way_a_topology_is_written_does_not_matter(tree):
    alignment = rs.simulate_alignment("((a:.1,b:.1):.1,c:.1,d:.1);", 300, model="JC", rng=1)
    plain, fit = (rs.fit_tree(alignment, each, model="JC") for each in ("((a,b),c,d);", tree))
    assert fit.log_likelihood == pytest.approx(plain.log_likelihood, abs=1e-4)
    assert fit.branches()["branch"].to_list() == ["a", "b", "c", "d", "c,d"]


def test_a_polytomy_is_kept(gene):
    star = rs.fit_tree(gene, f"({','.join(gene.names)});", model="HKY")
    assert star.branches().height == 10
    assert star.log_likelihood < rs.fit_tree(gene, PAPER_TREE, model="HKY").log_likelihood


def test_a_branch_at_zero_has_an_upper_limit(gene):
    twins = {name: gene.sequence(name) for name in gene.names} | {"Twin": gene.sequence("Human")}
    rows = (
        rs.fit_tree(twins, model="HKY+G4")
        .branches()
        .filter(pl.col("branch").is_in(["Human", "Twin"]))
    )
    assert rows["length"].to_list() == rows["lower"].to_list() == [0, 0]
    # No substitution in n sites bounds a length at a few over n.
    assert (rows["upper"] * gene.sites).is_between(3, 9).all()


def test_identical_sequences_give_a_tree_of_no_length():
    fit = rs.fit_tree(dict.fromkeys("abcdef", "ACGTTGCA" * 10))
    assert (fit.tree.length, fit.converged) == (0, True)
    assert fit.log_likelihood == pytest.approx(80 * np.log(0.25), abs=1e-4)
    assert (fit.branches()["upper"] > 0).all()


def test_a_sequence_of_gaps_is_named_and_has_no_error(gene):
    sequences = {name: gene.sequence(name) for name in gene.names}
    with pytest.warns(rs.FitWarning, match="no letters in 'Empty'"):
        fit = rs.fit_tree(sequences | {"Empty": "-" * gene.sites}, model="HKY")
    assert fit.log_likelihood == pytest.approx(
        rs.fit_tree(sequences, model="HKY").log_likelihood, abs=1e-3
    )
    assert fit.branches().filter(branch="Empty")["se"].to_list() == [None]


def test_masked_sites_are_left_out(gene):
    regions = pl.DataFrame({"start": [0, 500], "end": [700, 900]})
    rest = {name: gene.sequence(name)[900:] for name in gene.names}
    masked, cut = rs.fit_tree(gene, PAPER_TREE, mask=regions), rs.fit_tree(rest, PAPER_TREE)
    assert masked.log_likelihood == pytest.approx(cut.log_likelihood, abs=1e-4)


@pytest.mark.parametrize(
    ("alignment", "options", "message"),
    [
        ({"a": "ACGT"}, {}, "from 2 to"),
        ({"a": "AC--", "b": "--GT"}, {}, "no column .* in two sequences"),
        ({"a": "ACGT", "b": "ACG"}, {}, "'b'"),
        ({"a": "AC", "b": "AC", "c": "AC"}, {"tree": "(a,b,d);"}, "'d'"),
        ({"a": "AC", "b": "AC"}, {"tree": "(a,b);", "fixed_lengths": True}, "has no length"),
        ({"a": "AC", "b": "AC"}, {"rates": [1, np.nan]}, "nan at site 2"),
        ({"a": "AC", "b": "AC"}, {"rates": [1]}, "each of the 2 sites"),
    ],
)
def test_bad_input_names_the_cause(alignment, options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit_tree(alignment, **options)


def test_the_result_pickles_prints_and_plots(gene):
    names = (r"$\bad$ <b>", *gene.names[1:])
    fit = rs.fit_tree(rs.Alignment(names=names, letters=gene.letters, alphabet="dna"))
    assert pickle.loads(pickle.dumps(fit)).branches().equals(fit.branches())
    assert "&lt;b&gt;" in fit._repr_html_()
    assert f"{fit.log_likelihood:.4f}" in repr(fit)
    ax = fit.plot()
    ax.figure.canvas.draw()
    assert {text.get_text() for text in ax.texts} == set(names)


def test_ctrl_c_stops_a_search():
    alignment = rs.simulate_alignment(
        random_tree(800, 1), 1000, rs.Independent(1), model="LG", rng=1
    )
    threading.Timer(0.5, _thread.interrupt_main).start()
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        rs.fit_tree(alignment)
    # The search itself would take minutes.
    assert time.monotonic() - start < 30


@pytest.mark.parametrize("model", ["GTR+G4", "HKY+G4"])
def test_the_added_covariance_is_that_of_the_whole_information(model):
    tree = random_tree(12, 3, 0.2)
    drawn = rs.simulate_alignment(tree, 800, rs.Independent(1), model="K80{4}", rng=1)
    fit = rs.fit_tree(drawn, tree, model=model)
    lengths, compute = fit.tree.lengths, options.compute(1)
    whole = observed_information(compute, fit.patterns(), fit.tree, fit.numbers)
    directions, slopes = np.zeros((2, 2, len(whole)))
    directions[0, : len(lengths)], slopes[0, : len(lengths)] = lengths, 1 / lengths.sum()
    directions[1, -1], slopes[1, -1] = 1, 2 / fit.alpha**0.5
    along = slopes @ directions.T
    alone = along @ np.linalg.inv(directions @ whole @ directions.T) @ along.T
    expected = slopes @ np.linalg.pinv(whole) @ slopes.T - alone
    np.testing.assert_allclose(fit.added_covariance(), expected, rtol=0.05)
