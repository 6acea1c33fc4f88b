import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
import ratescape as rs
from ratescape.columns import preparation
from reference import columns as plain
from scipy import optimize
from trees import PAPER_MODEL, PAPER_TREE, scaled
from validation import columns as claims

TREE = scaled(PAPER_TREE, 4)
KNOWN = {"model": "JC", "fixed_lengths": True}


def simulate(sites, process=rs.Autoregressive(1, 0.7), rng=1):  # noqa: B008
    return rs.simulate_alignment(TREE, sites, process, model="JC", rng=rng)


@pytest.mark.parametrize("xi", [0.3, 1.5])
def test_the_fit_is_that_of_the_exact_bivariate_gamma(xi, monkeypatch):
    alignment = claims.with_gap_runs(
        simulate(1000, rs.Autoregressive(xi, 0.7)), np.random.default_rng(1)
    )
    fit = rs.fit_alignment(alignment, TREE, lags=2, **KNOWN)
    observed = (alignment.letters != ord("-")).sum(0) > 1
    assert fit.sites == observed.sum() < 1000

    def margin(mu, xi):
        return plain.independent(alignment, TREE, mu, xi)[0][observed].sum()

    values, posteriors = plain.independent(alignment, TREE, fit.mu, fit.xi)
    for change in (0.99, 1.01):
        assert (
            max(margin(fit.mu * change, fit.xi), margin(fit.mu, fit.xi * change))
            < values[observed].sum()
        )
    composite = 0
    for lag, rho in enumerate(fit.rho, 1):
        best = optimize.minimize_scalar(
            lambda rho, lag=lag: -plain.pair_gain(posteriors, fit.xi, rho, lag), bounds=(0.01, 0.95)
        )
        # The birth-death chain differs from the gamma by the square of its step.
        assert rho == pytest.approx(best.x, abs=0.01)
        composite += (values[lag:] + values[:-lag])[
            observed[lag:] & observed[:-lag]
        ].sum() - best.fun
    assert fit.log_likelihood == pytest.approx(composite, abs=0.5)
    # The usual grid is off by up to 1e-4 a site, which a finer one must remove.
    monkeypatch.setenv("RATESCAPE_FINENESS", "4")
    alone = rs.fit_alignment(alignment, TREE, lags=0, **KNOWN)
    assert alone.log_likelihood == pytest.approx(values[observed].sum(), abs=0.02)
    assert (alone.mu, alone.xi) == pytest.approx((fit.mu, fit.xi), rel=3e-3)
    assert alone.variance == "classical"


@pytest.mark.parametrize("name", ["ten primates", "40 taxa, xi 0.2"])
def test_the_bias_of_parsimony_is_gone(name):
    tree, xi, model = claims.BIAS[name]
    found = claims.estimates(tree, xi, model, 2)
    assert found[0] == pytest.approx(xi, rel=0.05)
    assert found[1] == pytest.approx(0.8, abs=0.03)


def test_equal_rates_give_xi_within_error_of_zero():
    fits = [
        rs.fit_alignment(simulate(5000, rs.Independent(0), seed), TREE, model="JC", lags=2)
        for seed in range(40)
    ]
    assert np.mean([fit.table()["lower"][1] == 0 for fit in fits]) >= 0.85
    assert any(
        fit.xi == 0 and np.isnan(fit.rho).all() and "equal rates" in fit.notes[0] for fit in fits
    )


def test_intervals_cover():
    assert all(
        0.89 <= share <= 0.995
        for share in claims.coverage(*claims.COVERAGE["ten primates"], 200, lags=2)
    )


def test_finer_grids_change_nothing_that_matters(monkeypatch):
    tree = claims.of_length(150, 15)
    alignment = rs.simulate_alignment(tree, 1500, rs.Autoregressive(1, 0.8), model="JC", rng=1)
    margins, rho = claims.refinement(alignment, tree, "JC", monkeypatch)
    assert 0 < margins < 0.005
    assert rho < 0.005


@pytest.mark.parametrize("kind", ["gaps", "codons"])
def test_neither_gaps_nor_codon_positions_make_correlation(kind):
    assert claims.rejections(kind, 60) < 0.15


def test_codon_positions_are_found_and_named():
    alignment = claims.null_alignment("codons", 0, 6000)
    fit = rs.fit_alignment(alignment, PAPER_TREE, model="K80", lags=12, first_position=11)
    assert "period three" in fit.notes[0]
    assert fit.rho.max() < 0.15
    means = fit.table()[-3:]
    assert means["parameter"].to_list() == ["mu_1", "mu_2", "mu_3"]
    np.testing.assert_allclose(means["estimate"] / fit.mu, [0.6, 0.3, 2.1], rtol=0.12)
    with pytest.warns(rs.FitWarning, match="multiples of three"):
        assert (
            rs.fit_alignment(alignment, PAPER_TREE, model="K80", lags=12, site_class=None).rho[2]
            > 0.3
        )
    assert not rs.fit_alignment(simulate(6000), TREE, model="JC", lags=2).notes


def test_classes_may_be_a_table_a_file_or_an_array(tmp_path):
    alignment, labels = claims.null_alignment("codons", 0), np.resize(["a", "b", "c"], 1500)
    table = pl.DataFrame({"position": range(1, 1501), "kind": labels})
    table.reverse().write_csv(tmp_path / "classes.csv")

    def estimates(site_class):
        return rs.fit_alignment(
            alignment, PAPER_TREE, model="K80", lags=2, site_class=site_class
        ).table()

    expected = estimates("codon")["estimate"]
    for given in (
        table,
        labels,
        tmp_path / "classes.csv",
        str(tmp_path / "classes.csv"),
        table.filter(pl.col("kind") != "c"),
    ):
        found = estimates(given)
        assert found["estimate"].equals(expected)
    assert found["parameter"][-1] == "mu_other"


def test_families_are_shared_with_the_counts():
    alignment = simulate(20_000, rng=0)
    fits = {
        name: rs.fit_alignment(alignment, TREE, lags=12, correlation=name, **KNOWN)
        for name in ("free", "exponential", "linear")
    }
    amplitude, decay = fits["exponential"].table()["estimate"][-2:]
    assert (amplitude, decay) == pytest.approx((1, 0.7), abs=0.06)
    assert min(fits, key=lambda name: fits[name].clic) == "exponential"
    assert fits["free"].p_correlation < 1e-20
    assert fits["free"].process.correlation(2) == pytest.approx(0.49, abs=0.06)


def test_a_stream_gives_the_fit_of_the_whole(monkeypatch):
    alignment = claims.with_gap_runs(simulate(40_000), np.random.default_rng(0))
    whole = rs.fit_alignment(alignment, TREE, lags=4, site_class="codon", threads=1, **KNOWN)
    assert (
        rs.fit_alignment(alignment, TREE, lags=4, site_class="codon", threads=3, **KNOWN)
        .table()
        .equals(whole.table())
    )
    monkeypatch.setattr(preparation, "SAMPLE_SITES", 4096)
    monkeypatch.setattr("ratescape.phylo.sources._BATCH_SITES", 3000)
    monkeypatch.setattr("ratescape.io.shares.FEWEST_ROWS", 16 * 7001)
    with ThreadPoolExecutor(2) as pool:
        for executor in (None, pool):
            found = rs.fit_alignment(
                alignment, TREE, lags=4, site_class="codon", executor=executor, **KNOWN
            )
            assert (found.sites, found.pairs.tolist()) == (whole.sites, whole.pairs.tolist())
            np.testing.assert_allclose(found.table()[:, 1:], whole.table()[:, 1:], rtol=2e-3)


def test_every_kernel_gives_the_same_bits(monkeypatch):
    alignment, found = simulate(900), []
    for kernel in rs._core.kernels():
        monkeypatch.setenv("RATESCAPE_KERNEL", kernel)
        found.append(
            (rs.fit_alignment(alignment, TREE, lags=7).table(), rs.site_rates(alignment, TREE))
        )
    assert all(fit.equals(found[0][0]) and rates.equals(found[0][1]) for fit, rates in found)


def test_the_fit_can_be_pickled_and_bootstrapped():
    drawn = rs.simulate_alignment(TREE, 900, rs.Autoregressive(1, 0.7), model=PAPER_MODEL, rng=1)
    fit = pickle.loads(pickle.dumps(rs.fit_alignment(drawn, model="HKY")))
    assert fit.tree.length == pytest.approx(fit.mu)
    assert (
        rs.bootstrap(fit.tree, fit.sites, fit.process, model=fit.model, n_resamples=5).refit
        == "HKY+F+G4"
    )


def test_identical_sequences_have_no_rates_to_fit():
    fit = rs.fit_alignment(dict.fromkeys("abcd", "ACGT" * 30))
    assert fit.mu == 0
    assert "no substitutions" in fit.notes[0]
    with pytest.raises(rs.InputError, match="no substitutions"):
        rs.site_rates(dict.fromkeys("abcd", "ACGT" * 30))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"site_class": "triplet"}, "site_class must be"),
        ({"site_class": [1, 2]}, "2 classes for 60 sites"),
        ({"site_class": {"position": [1, 1], "class": [1, 2]}}, "position 1 twice"),
        ({"site_class": {"position": [99], "class": [1]}}, "none of the sites"),
        ({"site_class": {"position": [1, 2], "class": ["a", None]}}, "row 1"),
        ({"lags": 60}, "fewer than the sites"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(rs.InputError, match=message):
        rs.fit_alignment(simulate(60), TREE, model="JC", **options)


def test_nd5(external):
    second = rs.fit_alignment(
        external("data/primates/primate_nd5_pos2.fasta"), PAPER_TREE, model="JC"
    )
    assert (second.xi, second.rho[0]) == pytest.approx((1.94, 0.60), abs=0.02)
    whole = rs.fit_alignment(external("data/primates/primate_nd5.fasta"))
    assert "period three" in whole.notes[0]
    assert whole.rho[2] < 0.7


def test_fixed_lengths_may_be_in_any_unit():
    drawn = rs.simulate_alignment(TREE, 1500, rs.Autoregressive(1, 0.7), model=PAPER_MODEL, rng=1)
    for model in ("HKY", PAPER_MODEL):
        usual, years = (
            rs.fit_alignment(drawn, scaled(TREE, unit), model=model, lags=1, fixed_lengths=True)
            for unit in (1, 3e8)
        )
        np.testing.assert_allclose(usual.table()[:, 1:], years.table()[:, 1:], rtol=1e-4)
        assert usual.mu == pytest.approx(TREE.length, rel=0.15)


def test_sites_that_only_identical_sequences_have_are_still_sites():
    drawn = simulate(300)
    sequences = {name: "-" * 60 + drawn.sequence(name)[60:] for name in drawn.names}
    sequences |= dict.fromkeys(["Human", "Twin"], drawn.sequence("Human"))
    assert rs.fit_alignment(sequences, model="JC", lags=1).sites == 300


def test_a_sequence_of_gaps_adds_nothing_to_mu():
    drawn = simulate(300)
    sequences = {name: drawn.sequence(name) for name in drawn.names[1:]}
    with pytest.warns(rs.FitWarning, match="Left out 'Chimpanzee'"):
        fit = rs.fit_alignment({"Chimpanzee": "-" * 300} | sequences, TREE, model="JC", lags=1)
    assert fit.mu == pytest.approx(
        rs.fit_alignment(sequences, TREE.pruned(sequences), model="JC", lags=1).mu, 1e-3
    )


def test_regions_on_the_minus_strand_keep_their_frame_when_codons_are_found_unasked():
    rates = np.resize([0.5, 0.1, 2.4], 1500)
    alignment = rs.simulate_alignment(TREE, 1500, rates, model="JC", rng=1)
    regions = pl.DataFrame({"start": [0], "end": [900], "strand": ["-"]})
    found, asked = (
        rs.scan_alignment(alignment, TREE, regions=regions, site_class=word, **KNOWN)
        for word in ("auto", "Codon")
    )
    assert found.equals(asked)
    assert found["mu_1"][0] > found["mu_3"][0]
