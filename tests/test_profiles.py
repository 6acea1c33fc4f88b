import io
import pickle

import numpy as np
import polars as pl
import pytest
import ratescape as rs
from ratescape.cli import main
from ratescape.profiles.bases import BASES, Basis, daubechies
from scipy import optimize, stats
from validation import profiles as claims
from validation.columns import profile

RATES = profile("smooth", 92, np.random.default_rng(1))
ALIGNMENT, TREE = claims.family(RATES, 1)


def fit(alignment=ALIGNMENT, **options):
    return rs.fit_profile(alignment, TREE, model="Poisson", **options)


def exact(tree, rates):
    return rs.fit_tree(ALIGNMENT, tree, model="Poisson", rates=rates, fixed_lengths=True)


@pytest.mark.parametrize("name", BASES)
@pytest.mark.parametrize("sites", [2, 3, 7, 64, 92, 199])
def test_a_basis_spans_every_profile(name, sites):
    basis, values = Basis(name, sites), np.random.default_rng(0).normal(size=sites)
    functions = basis.matrix(range(1, sites))
    assert np.ptp(values - basis.coefficients(values) @ functions) < 1e-9
    if name != "fourier":
        np.testing.assert_allclose(functions @ functions.T, np.eye(sites - 1), atol=1e-10)
        np.testing.assert_allclose(functions.sum(1), 0, atol=1e-10)


def test_the_filters_are_daubechiess():
    root = 3**0.5
    np.testing.assert_allclose(
        daubechies(2), np.array([1 + root, 3 + root, 3 - root, 1 - root]) / 32**0.5
    )
    finest = Basis("d20", 256).matrix([150])[0]
    np.testing.assert_allclose(
        [finest @ np.linspace(-1, 1, 256) ** power for power in range(10)], 0, atol=1e-9
    )


def test_all_terms_give_each_site_its_likeliest_rate_in_every_basis():
    first = fit(terms="all")
    for name in BASES:
        other = fit(basis=name, terms=91)
        assert (other.log_likelihood, other.rates.tolist()) == (
            first.log_likelihood,
            first.rates.tolist(),
        )
    assert first.rates.mean() == pytest.approx(1)
    best = exact(first.tree, first.rates).site_log_likelihoods()
    assert best.sum() == pytest.approx(first.log_likelihood)
    for rate in np.geomspace(1e-3, 10, 25):
        assert (exact(first.tree, np.full(92, rate)).site_log_likelihoods() < best + 1e-4).all()
    constant = (ALIGNMENT.letters == ALIGNMENT.letters[0]).all(0)
    assert ((first.rates == 0) == constant).all()


@pytest.mark.parametrize(("name", "link"), [*((name, "identity") for name in BASES), ("d4", "log")])
def test_a_reduced_model_is_the_maximum_that_slsqp_finds(name, link):
    found = fit(basis=name, terms=12, link=link)
    terms, coefficients = found.coefficients()
    design = np.vstack([np.ones(92), Basis(name, 92).matrix(terms)]).T
    sums = np.log(found.rates) if link == "log" else found.rates
    assert np.ptp(sums - design[:, 1:] @ coefficients.to_numpy()) < 1e-5

    def loss(point):
        rates = np.exp(design @ point) if link == "log" else np.maximum(design @ point, 1e-9)
        return (
            0.05 * (link == "log") * point[1:] @ point[1:] - exact(found.tree, rates).log_likelihood
        )

    start = np.linalg.lstsq(design, sums)[0]
    limits = optimize.LinearConstraint(design, 0) if link == "identity" else ()
    rival = optimize.minimize(
        loss, 0.9 * start + 0.1 * np.eye(13)[0], method="SLSQP", constraints=limits
    )
    assert found.converged
    assert loss(start) < rival.fun + 1e-3
    assert (
        rs.fit_tree(ALIGNMENT, TREE, model="Poisson", rates=found.rates).log_likelihood
        < found.log_likelihood + 0.01
    )


def test_no_terms_reach_codemls_values(external):
    rows = pl.read_csv(external("data/proteins/codeml_results.tsv"), separator="\t")
    for name, model, rates, value in rows[:, :4].iter_rows():
        data, tree = (external(f"data/proteins/{name}.{end}") for end in ("fasta", "nwk"))
        path = rs.fit_profile(data, tree, model=model, terms=0).path()
        ours = path.filter(model="chosen" if rates == "equal" else "gamma")["log_likelihood"][0]
        assert -1e-4 < ours - value < 0.01


def test_the_path_is_nested_and_its_criteria_choose():
    by_aic, by_bic = fit(), fit(terms="bic")
    search = by_aic.path().filter(model="search")
    assert search["terms"].to_list() == list(range(92))
    assert search["log_likelihood"].diff().min() > -0.05
    assert (by_aic.terms, by_bic.terms) == (search["aic"].arg_min(), search["bic"].arg_min())
    assert by_aic.aic == 2 * (11 + by_aic.terms - by_aic.log_likelihood) == by_aic.path()["aic"][-1]
    assert by_bic.terms < by_aic.terms


def test_forward_and_backward_searches_do_no_worse_than_the_heuristic():
    usual = fit(terms=6)
    for search in ("forward", "backward"):
        assert fit(terms=6, search=search).terms == 6
        assert fit(terms="bic", search=search).bic < fit(terms="bic").bic + 5
    assert fit(terms=6, search="forward").log_likelihood > usual.log_likelihood - 0.5


@pytest.mark.parametrize("search", ["heuristic", "forward", "backward"])
def test_a_long_alignment_has_a_thinned_path(search):
    rates = np.repeat([0.3, 1.7, 1, 1], 100)
    found = fit(
        rs.simulate_alignment(TREE, 400, rates, model="Poisson", rng=1), terms="bic", search=search
    )
    assert found.path().height < 50
    assert found.rates[:100].mean() < 0.6 < 1.3 < found.rates[100:200].mean()


def test_reversible_jump_is_closer_to_a_smooth_truth_than_aic():
    sampled = fit(basis="cosine", search="reversible-jump", sweeps=400, rng=1)
    errors = [np.std(each.rates - RATES) for each in (sampled, fit(basis="cosine"))]
    assert errors[0] < errors[1]
    assert sampled.coefficients()["probability"].max() > 0.9
    assert np.array_equal(
        sampled.rates, fit(basis="cosine", search="reversible-jump", sweeps=400, rng=1).rates
    )


def test_with_no_data_the_jumps_sample_their_prior():
    """Half of the terms at each level are in, on average."""
    gaps = {name: ALIGNMENT.sequence(name)[:8] + "-" * 56 for name in ALIGNMENT.names}
    included = fit(gaps, search="reversible-jump", sweeps=6000, rng=1).coefficients()["probability"]
    assert included[[2, 4, 5, 6, *range(8, 15)]].mean() == pytest.approx(0.5, abs=0.06)


def test_the_chain_and_the_direct_intervals_agree():
    found = fit(terms="all")
    direct, chain = found.intervals(), found.intervals(method="mcmc", sweeps=1200, rng=1)
    assert chain["ess"].median() > 100
    assert np.median(np.abs(np.log(chain["upper"] / direct["upper"]))) < 0.08
    assert (
        np.mean((direct["lower"].to_numpy() < RATES) & (direct["upper"].to_numpy() > RATES)) > 0.9
    )
    reduced = fit(terms=4).intervals(method="mcmc", sweeps=300, rng=1)
    assert (reduced["upper"] - reduced["lower"]).mean() < 0.5 * (
        direct["upper"] - direct["lower"]
    ).mean()


def test_only_terms_fixed_beforehand_get_a_chi_square():
    for method in ("lrt", "wald"):
        fixed = fit(terms=[1, 2, 3]).test(method)
        assert fixed.p_value == pytest.approx(stats.chi2.sf(fixed.statistic, 3))
        for terms in (3, "all"):
            chosen = fit(terms=terms).test(method, n_resamples=9, rng=1)
            assert (chosen.degrees_of_freedom, len(chosen.null_distribution)) == (None, 9)


def test_simulations_do_not_depend_on_threads():
    first, second = (fit(threads=threads).test("cox", n_resamples=6, rng=1) for threads in (1, 3))
    assert np.array_equal(first.null_distribution, second.null_distribution)
    # Choosing terms beats the gamma even where the gamma is true.
    assert first.null_distribution.min() > 10


def test_size_and_power():
    assert claims.rejections("independent", "permutation", 60, terms=0) < 0.15
    assert claims.rejections("autocorrelated", "permutation", 30, terms=0) > 0.75
    assert claims.rejections("equal", "wald", 100, terms=[1, 2, 3, 4, 5]) < 0.12
    assert claims.differences(None, 25, close=True)[0] <= 0.16
    for method in ("wald", "lrt"):
        assert claims.differences(None, 30, method=method, terms=[1, 2, 3, 4, 5])[0] < 0.2


def test_a_comparison_finds_where_two_families_differ():
    other, tree = claims.family(RATES * np.repeat([1, 12, 1], [32, 16, 44]) / 2, 2, 1.8)
    options = {"trees": (TREE, tree), "model": "Poisson"}
    found = pickle.loads(
        pickle.dumps(rs.compare_profiles(ALIGNMENT, other, **options, n_resamples=39, rng=1))
    )
    assert found.p_value == found.p_regional == 0.025
    start, end, _, _ = found.regions().filter(faster="second").row(0)
    assert (start, end) == pytest.approx((32, 48), abs=8)
    assert found.table()["log_ratio"][32:48].mean() < -0.5
    assert len(found.plot().lines) == 3
    for method in ("wald", "lrt"):
        assert (
            rs.compare_profiles(
                ALIGNMENT, other, **options, method=method, terms=range(1, 8)
            ).p_value
            < 0.01
        )


def test_awkward_alignments():
    with pytest.raises(rs.InputError, match="no substitutions"):
        rs.fit_profile(dict.fromkeys("abc", "ACGT" * 5))
    pair = rs.fit_profile({"a": "ACGTACGTAAAA", "b": "ACGTACGTCCGA"}, model="JC", terms="all")
    assert pair.table()["capped"].to_list() == [False] * 8 + [True] * 3 + [False]
    assert "3 of the sites are saturated" in pair.notes[0]
    gappy = fit(
        {
            name: ALIGNMENT.sequence(name)[:40] + "-" * 9 + ALIGNMENT.sequence(name)[40:]
            for name in ALIGNMENT.names
        }
    )
    assert gappy.table().filter(~pl.col("observed"))["position"].to_list() == list(range(41, 50))
    assert gappy.rates[40:49].max() < 5
    assert gappy.test(rng=1).p_value < 0.05
    with pytest.raises(rs.InputError, match="92 and 31 columns"):
        rs.compare_profiles(
            ALIGNMENT, {name: ALIGNMENT.sequence(name)[:31] for name in ALIGNMENT.names}
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basis": "db2"}, "basis must be"),
        ({"terms": 92}, "from 0 to 91"),
        ({"terms": [0]}, "each term"),
        ({"terms": "cv"}, "terms, unless numbers"),
        ({"search": "reversible-jump", "basis": "fourier"}, "orthonormal"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rs.InputError, match=message):
        fit(**options)


def test_the_result_pickles_prints_and_plots():
    found = pickle.loads(pickle.dumps(fit()))
    assert f"{found.terms} haar terms" in repr(found)
    marked = found.plot(regions={"start": [10], "end": [20], "name": ["$CDR"]})
    marked.figure.canvas.draw()
    assert marked.texts[0].get_text() == "$CDR"
    assert found.plot_path().get_xlabel() == "Number of terms"
    assert "p =" in found.test(rng=1).plot().get_legend_handles_labels()[1][-1]


def test_the_commands(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    ALIGNMENT.write("a.fasta")
    TREE.write("t.nwk")
    options = ["--model", "Poisson", "--seed", "1", "--plot", "p.png"]
    assert (
        main(
            ["profile", "a.fasta", "--tree", "t.nwk", "--terms", "1,2", "--path", "m.csv", *options]
        )
        == 0
    )
    out, err = capsys.readouterr()
    assert (
        pl.read_csv(io.StringIO(out), separator="\t")["rate"].to_list()
        == fit(terms=[1, 2]).rates.tolist()
    )
    assert "permutation" in err
    assert (
        main(
            [
                "compare",
                "a.fasta",
                "a.fasta",
                "--trees",
                "t.nwk",
                "t.nwk",
                "--n-resamples",
                "19",
                "--regions",
                "r.csv",
                *options,
            ]
        )
        == 0
    )
    assert (
        pl.read_csv(io.StringIO(capsys.readouterr().out), separator="\t")["log_ratio"].abs().max()
        == 0
    )
    assert main(["profile", "a.fasta", "-o", "m.csv", "--path", "m.csv"]) == 2


def test_terms_may_be_an_array():
    assert fit(terms=np.array([1, 2])).log_likelihood == fit(terms=[1, 2]).log_likelihood


def test_a_given_alpha_is_that_of_the_gamma_on_the_path():
    path = rs.fit_profile(ALIGNMENT, TREE, model="Poisson+G4{0.1}", terms=1).path()
    held = rs.fit_tree(ALIGNMENT, TREE, model="Poisson+G4{0.1}").log_likelihood
    assert path.filter(model="gamma")["log_likelihood"][0] == pytest.approx(held, abs=1e-3)
