import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
import ratescape as rs
from trees import PAPER_CLADES, PAPER_MODEL, PAPER_RATES, PAPER_TREE


def paper(n_resamples, **options):
    options = {"refit": "F84{2}", "rng": 1, "n_resamples": n_resamples} | options
    return rs.bootstrap(PAPER_TREE, 600, PAPER_RATES, model=PAPER_MODEL, **options)


@pytest.fixture(scope="module")
def result():
    return paper(1000, clades=PAPER_CLADES)


def test_the_papers_figures(result):
    table = result.branches(given="topology")
    orangutan, tarsier = (
        table.filter(branch=name).row(0, named=True) for name in ("Orangutan", "Tarsier")
    )
    assert (orangutan["mean"], tarsier["mean"]) == pytest.approx((0.0496, 0.0569), abs=0.002)
    assert (orangutan["se"], tarsier["se"]) == pytest.approx((0.0132, 0.0149), rel=0.1)
    assert orangutan["se_independent"] == pytest.approx(0.0095, rel=0.1)
    assert orangutan["se_increase"] == pytest.approx(0.388, abs=0.15)
    assert result.topology_recovery == pytest.approx(0.761, abs=0.05)
    subtrees = result.clades(subtrees=True)["support"][-3:]
    # Our search recovers each up to 0.02 more often than dnaml did, and these have errors of 0.01.
    np.testing.assert_allclose(subtrees, [0.922, 0.958, 0.885], atol=0.04)


def test_the_tables_summarise_the_replicates(result):
    table, lengths = result.branches(confidence_level=0.9), result.lengths
    np.testing.assert_allclose(table["se"], np.nanstd(lengths, 0, ddof=1))
    np.testing.assert_allclose(table["upper"], np.nanquantile(lengths, 0.95, 0))
    np.testing.assert_allclose(table["support"], 1 - np.isnan(lengths).mean(0))
    support = dict(result.clades().select("clade", "support").rows())
    assert support["Clade 1"] == support["Bonobo,Chimpanzee,Human"]
    assert result.topology_recovery < support["Clade 1 and Clade 2"] < support["Clade 1"]


def test_the_default_refit_has_a_gamma_and_little_bias():
    found = paper(300, refit=None, fixed_topology=True)
    assert found.refit == "HKY+F+G4"
    assert not np.isnan(found.lengths).any()
    assert found.branches()["mean"].sum() == pytest.approx(PAPER_TREE.length, rel=0.04)


def test_a_clade_that_is_not_there_is_recovered_by_chance_alone():
    found = rs.bootstrap("((a:.1,b:.1):0,c:.1,d:.1);", 100, rs.Independent(0), model="JC", rng=1)
    assert found.refit == "JC"
    assert 0.15 < found.topology_recovery < 1 / 3
    assert (found.branches()["se_increase"] == 0).all()


def test_threads_executors_and_the_number_of_replicates_change_none_of_them(result):
    spawned = ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))
    with spawned, ThreadPoolExecutor(2) as threads:
        for options in (
            {"threads": 1},
            {"threads": 3},
            {"executor": spawned},
            {"executor": threads},
        ):
            found = paper(30, **options)
            np.testing.assert_array_equal(found.lengths, result.lengths[:30])
            np.testing.assert_array_equal(
                found.independent.lengths, result.independent.lengths[:30]
            )


def test_the_first_replicate_is_like_the_rest():
    firsts = np.array(
        [paper(2, rng=seed, fixed_topology=True).lengths.sum(1) for seed in range(150)]
    )
    assert firsts[:, 0].mean() == pytest.approx(firsts[:, 1].mean(), abs=0.035)
    assert firsts[:, 0].std() == pytest.approx(firsts[:, 1].std(), rel=0.3)


def test_the_result_pickles_prints_and_plots(result):
    copy = pickle.loads(pickle.dumps(result))
    assert copy.branches().equals(result.branches())
    assert not copy.lengths.flags.writeable
    assert "Clade 1 and Clade 2" in repr(result)
    assert "<table>" in result._repr_html_()
    assert len(result.plot().texts) == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clades": {"x": ["Human", "Lemur"]}}, "'x' is not a clade"),
        ({"clades": {"x": ["Human", "Yeti"]}}, "'Yeti', which the tree does not"),
        ({"refit": "LG"}, "model of protein"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rs.InputError, match=message):
        paper(5, **options)


def test_two_tips_give_their_distance():
    found = rs.bootstrap(
        "(a:0.1,b:0.2);", 5000, rs.Independent(0), model="JC", n_resamples=20, rng=1
    )
    np.testing.assert_allclose(found.lengths.sum(1), 0.3, rtol=0.15)
